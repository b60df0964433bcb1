import { isRoundedNumber, isObject } from "../../lib/mcp/json.ts";
import type { Concealed } from "../../lib/record/redact.ts";
import type { Call, Effect, Gate, ToolFacts } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import type { RuleSet, Snapshot } from "../../policy/snapshot.ts";
import type { LoggedCall, VerdictRecord } from "../logs/calls.ts";
import type { LoggedRules } from "../../control/explain/logged-rules.ts";

/** A rule set that judged the call, and what it is known to have said. */
export interface PastEvaluation {
  ruleSet: RuleSet;
  effects: readonly Effect[];
  /** The record that names its deciding rule. */
  record?: VerdictRecord;
}

/** What the log establishes about one call. */
export interface Evidence {
  verdict: VerdictRecord;
  /** With no groups and no arguments where the log has none. */
  call: Call;
  /** The call as it was judged then, if the files would give it another caller. */
  callThen?: Call;
  now: number;
  hasGroups: boolean;
  /** Where `call.arguments` differs from what was sent. Absent if the log has no copy. */
  concealed?: Concealed[];
  /** The server's snapshot at the time, if the log has it. */
  before?: Snapshot;
  pastEvaluations: PastEvaluation[];
  /** Those of `--tools`. */
  definitions?: ToolFacts;
  /** The log shows that those of `--tools` are not what the server had then. */
  hadOtherDefinition?: boolean;
  /** With `--tools`: the digest that the tool had then, if the log shows it. */
  digest?: string;
}

const PLAIN_HASH_OF_NO_ARGUMENTS = sha256("{}");
const MAY_BE_ROUNDED = /[\d.]{16}|\d[eE]/;

/** In the judge's order. */
const GATES: Gate[] = [
  "snapshot",
  "block",
  "access",
  "withdrawal",
  "drift",
  "unknown",
  "projection",
  "pin",
  "headers",
  "schema",
  "l7",
  "rate_limit",
  "credential",
  "approval",
];

export function effectOf({ gate, outcome }: VerdictRecord): Effect {
  return gate === "approval" ? "hold" : outcome === "allow" ? "allow" : "deny";
}

/** Whether this gate of the server saw the call and did not deny it. */
export function gotPast(verdict: VerdictRecord, gate: Gate): boolean {
  return verdict.outcome === "allow" || GATES.indexOf(verdict.gate ?? "framing") > GATES.indexOf(gate);
}

/** A record of schema version 1 shows it by its hash, which has no key. */
export function hadNoArguments(verdict: VerdictRecord): boolean {
  return verdict.arguments_empty === true || verdict.arguments_hash === PLAIN_HASH_OF_NO_ARGUMENTS;
}

function copyOf(verdict: VerdictRecord): { text: string; value: Call["arguments"]; isRounded: boolean } | undefined {
  const isEmpty = hadNoArguments(verdict);
  const text = isEmpty ? "{}" : verdict.arguments_redacted;
  if (typeof text !== "string" || !(isEmpty || Array.isArray(verdict.arguments_concealed))) return undefined;
  let isRounded = false;
  const notice = (_key: string, parsed: unknown, context?: { source?: string }): unknown => {
    isRounded ||= typeof parsed === "number" && isRoundedNumber(context?.source ?? "0");
    return parsed;
  };
  try {
    const value: unknown = JSON.parse(text, MAY_BE_ROUNDED.test(text) ? notice : undefined);
    return isObject(value) ? { text, value, isRounded } : undefined;
  } catch {
    return undefined;
  }
}

function pastEvaluationsOf(
  { verdict, observed, isWhole }: LoggedCall,
  rules: LoggedRules,
  before?: Snapshot,
): PastEvaluation[] {
  const pastEvaluations: PastEvaluation[] = [];
  const add = (record: VerdictRecord, effect: Effect): void => {
    const ruleSet = rules.ruleSet(record.policy_id);
    if (ruleSet) pastEvaluations.push({ ruleSet, effects: [effect], record });
  };
  if (verdict.gate === "l7" || verdict.gate === "approval") add(verdict, effectOf(verdict));
  for (const finding of observed) add(finding, finding.would_be_action === "deny" ? "deny" : "hold");

  const isPast = gotPast(verdict, "l7");
  for (const { ruleSet, policyId } of before?.policies ?? []) {
    if (policyId === verdict.policy_id || observed.some((finding) => finding.policy_id === policyId)) continue;
    if (ruleSet.mode === "Audit") {
      if (isWhole && (isPast || verdict.gate === "l7")) pastEvaluations.push({ ruleSet, effects: ["allow"] });
    } else if (isPast)
      pastEvaluations.push({ ruleSet, effects: effectOf(verdict) === "allow" ? ["allow"] : ["allow", "hold"] });
  }
  return pastEvaluations;
}

export function evidenceOf(logged: LoggedCall, rules: LoggedRules): Evidence {
  const { verdict } = logged;
  const { method = "", tool, prompt, gateway, identity_context: who, arguments_bytes: bytes } = verdict;
  const snapshot = rules.snapshot(verdict.snapshot_id);
  const before = snapshot?.front ? undefined : snapshot;
  const copy = copyOf(verdict);
  const call: Call = {
    method,
    tool,
    prompt,
    gateway,
    caller: who
      ? {
          id: who.user_id,
          issuer: who.issuer,
          type: who.principal_type,
          tenant: who.tenant_id ?? undefined,
          groups: who.groups ?? [],
          credential: who.credential,
        }
      : undefined,
    payload: { text: copy?.text ?? "", bytes: bytes ?? 0, rest: "" },
    arguments: copy?.value,
    isRounded: copy?.isRounded,
  };
  return {
    verdict,
    call,
    now: Date.parse(verdict.occurred_at),
    hasGroups: !who || who.groups !== undefined,
    concealed: copy && (verdict.arguments_concealed ?? []),
    before,
    pastEvaluations: pastEvaluationsOf(logged, rules, before),
  };
}
