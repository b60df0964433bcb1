import type { Call, Facts, Verdict, Tool } from "../call.ts";
import { firstMatch } from "../match/cached-globs.ts";
import { quote } from "../quote.ts";
import type { BoundPolicy, RuleSet, Snapshot } from "../snapshot.ts";
import { conditionMatches, rulesFor } from "./l7-conditions.ts";
import { contentMatch } from "./l7-content.ts";
import { headerMatches, headersMayAdmit, unconsultedReasons } from "./l7-headers.ts";
import { LISTS, type Match } from "./l7-match.ts";
import { isTooLarge, payloadMatches } from "./l7-payload.ts";
import { unmetByCall, unmetByCaller } from "./l7-requirements.ts";

function nameMatch({ tools }: RuleSet, tool: string): Match | undefined {
  for (const { list, effect, wording } of LISTS) {
    const pattern = firstMatch(tools[list], tool);
    if (pattern === undefined) continue;
    return {
      effect,
      ruleKind: "tool",
      field: `tools.${list}`,
      pattern,
      reason: `tool ${quote(tool)} matched ${wording}`,
    };
  }
  return undefined;
}

function defaultMatch({ defaultAction }: RuleSet, tool: string): Match {
  const reason = `tool ${quote(tool)} matched no rule; applying default action`;
  return { effect: defaultAction === "Allow" ? "allow" : "deny", ruleKind: "tool", field: "defaultAction", reason };
}

function verdictOf({ source, policyId }: BoundPolicy, match: Match, reasons = [match.reason]): Verdict {
  const { effect, ruleKind, field, pattern } = match;
  return {
    effect,
    gate: "l7",
    ruleKind,
    policyId,
    rule: { source, field, ...(pattern !== undefined && { pattern }) },
    reasons,
  };
}

function reasonsOf(matches: Match[]): string[] {
  return matches.map(({ reason }) => reason);
}

function judgeTool(policy: BoundPolicy, tool: string, call: Call, facts: Facts): Verdict {
  const { tool: definition } = facts;
  const { ruleSet } = policy;
  const byName = nameMatch(ruleSet, tool);
  if (byName?.effect === "deny") return verdictOf(policy, byName);

  const isOversize = isTooLarge(ruleSet, call.payload);
  const conditions = conditionMatches(rulesFor(ruleSet, tool), call, facts, isOversize);
  if (isOversize && conditions.isOverLimit) {
    const denials = payloadMatches(ruleSet, call, facts);
    if (denials[0]) return verdictOf(policy, denials[0], reasonsOf(denials));
  }

  const matches = [...(byName ? [byName] : []), ...headerMatches(ruleSet, call, definition), ...conditions.matches];
  const admission =
    matches.find(({ effect }) => effect === "hold") ??
    matches.find(({ effect }) => effect === "allow") ??
    defaultMatch(ruleSet, tool);
  const reasons = [
    admission.reason,
    ...(admission.field === "defaultAction" ? unconsultedReasons(ruleSet, call, definition) : []),
  ];
  // A rule that ran out of steps might have admitted the call, so its reason is given.
  if (admission.effect === "deny" && !conditions.isOverLimit) return verdictOf(policy, admission, reasons);

  const denials = [...matches.filter(({ effect }) => effect === "deny"), ...payloadMatches(ruleSet, call, facts)];
  if (!denials[0]) return verdictOf(policy, admission, reasons);
  const refusalReasons = reasonsOf(denials);
  return { ...verdictOf(policy, denials[0], [...reasons, ...refusalReasons]), refusalReasons };
}

/**
 * The verdict of one policy, alone and whatever its mode. Any deny wins, then require-approval, then allow, then
 * the default. Rules on tools, headers and conditions say nothing about other methods.
 */
export function judgePolicy(policy: BoundPolicy, call: Call, facts: Facts, snapshot: Snapshot): Verdict {
  const unmet = unmetByCall(policy, call, snapshot);
  if (unmet) return verdictOf(policy, unmet);
  if (call.tool !== undefined) return judgeTool(policy, call.tool, call, facts);
  const denials = payloadMatches(policy.ruleSet, call, facts);
  if (denials[0]) return verdictOf(policy, denials[0], reasonsOf(denials));
  const byDefault = contentMatch(policy.ruleSet, call, snapshot);
  if (byDefault) return verdictOf(policy, byDefault);
  const reason = `method ${quote(call.method)} broke no argument rule`;
  return verdictOf(policy, { effect: "allow", ruleKind: "arguments", field: "arguments.deny", reason });
}

/** Whether the policy denies the tool, prompt or resource whatever the arguments. */
export function isDeniedByName(policy: BoundPolicy, entry: Call, snapshot: Snapshot, definition?: Tool): boolean {
  if (unmetByCaller(policy, entry, snapshot)) return true;
  const { ruleSet } = policy;
  const { tool } = entry;
  if (tool === undefined) return contentMatch(ruleSet, entry, snapshot) !== undefined;
  const byName = nameMatch(ruleSet, tool);
  if (byName) return byName.effect === "deny";
  return (
    ruleSet.defaultAction === "Deny" &&
    !headersMayAdmit(ruleSet, definition) &&
    rulesFor(ruleSet, tool).every(({ action }) => action === "Deny")
  );
}
