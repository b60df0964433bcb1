import { type ApprovalTerms, DEFAULT_TERMS } from "../crds/approval-terms.ts";
import type { Call, Facts, Verdict } from "./call.ts";
import { durationMs } from "./compile/duration.ts";
import { accessGate } from "./gates/access.ts";
import { judgePolicy } from "./gates/l7.ts";
import type { Snapshot } from "./snapshot.ts";

/** What all the rules that hold a call ask for together. */
export interface ApprovalRequirements {
  sources: string[];
  /** Whoever decides must be on every list. */
  approvers: string[][];
  allowSelf: boolean;
  holdMs: number;
  timeoutMs: number;
}

function* holdsOn(snapshot: Snapshot, call: Call, facts: Facts): Generator<[Verdict, ApprovalTerms]> {
  const byAccess = accessGate(snapshot, call, facts, []);
  if (byAccess?.effect === "hold") yield [byAccess, snapshot.guards?.toolAccess?.approvals ?? DEFAULT_TERMS];
  for (const policy of snapshot.policies) {
    if (policy.ruleSet.mode !== "Enforce") continue;
    const verdict = judgePolicy(policy, call, facts, snapshot);
    if (verdict.effect === "hold") yield [verdict, policy.ruleSet.approvals ?? DEFAULT_TERMS];
  }
}

/** For a call that the judge holds. The strictest terms win, so a team's rule cannot ease a guardrail's. */
export function approvalRequirementsOf(snapshot: Snapshot, call: Call, facts: Facts): ApprovalRequirements {
  const holds = [...holdsOn(snapshot, call, facts)];
  const terms = holds.map(([, each]) => each);
  const lists = terms.flatMap(({ approvers }) => (approvers ? [JSON.stringify([...new Set(approvers)].sort())] : []));
  return {
    sources: holds.map(([{ rule }]) => rule.source),
    approvers: [...new Set(lists)].sort().map((list) => JSON.parse(list) as string[]),
    allowSelf: terms.every(({ allowSelf }) => allowSelf),
    holdMs: Math.min(...terms.map(({ hold }) => durationMs(hold))),
    timeoutMs: Math.min(...terms.map(({ timeout }) => durationMs(timeout))),
  };
}
