import { isDeepStrictEqual } from "node:util";
import type { Effect } from "../../policy/call.ts";
import { rulesFor } from "../../policy/gates/l7-conditions.ts";
import { DEFAULT_DENY_CONTENT } from "../../policy/gates/l7-content.ts";
import { patternsIn } from "../../policy/gates/l7-payload.ts";
import { judgePolicy } from "../../policy/gates/l7.ts";
import { canonicalJson } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";
import { allPatternsOf, credentialGroupsOf, type Pattern, patternsOf } from "../../policy/match/patterns.ts";
import type { BoundPolicy, ConditionRule, RuleSet, Snapshot } from "../../policy/snapshot.ts";
import { type Prediction, EFFECTS, certain } from "./prediction.ts";
import type { Evidence, PastEvaluation } from "./evidence.ts";
import { LACKS, lackOf } from "./reads.ts";
import { unmetByServer } from "../../policy/gates/l7-requirements.ts";

/** A rule that the log cannot settle, and the effects that it has if it matches or fails. */
interface UnknownRule {
  field: string;
  pattern?: string;
  lacks: string;
  effects: Effect[];
}

const EVERY_TOOL = ["*"];
const rulesText = memo((ruleSet: RuleSet) => canonicalJson({ ...ruleSet, mode: "" }));

/** How the same condition came out when the call was made. */
export function pastResultOf({ when }: ConditionRule, { pastEvaluations, call }: Evidence): boolean | undefined {
  for (const { ruleSet, effects, record } of pastEvaluations) {
    const same = rulesFor(ruleSet, call.tool ?? "").find((rule) => rule.when === when);
    if (!same) continue;
    if (record?.rule?.field === "rules" && record.rule.pattern === same.name) {
      const hasFailed = record.reasons?.some((reason) => reason.includes("could not be evaluated")) ?? true;
      if (!hasFailed) return true;
    } else if (!effects.includes("deny") && (same.action === "Deny" || !effects.includes("hold"))) return false;
  }
  return undefined;
}

/** A group of credentials has no matcher: every copy of arguments hides those. */
type Sought = Pattern | (Omit<Pattern, "matcher"> & { matcher?: undefined });

const soughtBy = memo(({ arguments: rules }: RuleSet): Sought[] => [
  ...credentialGroupsOf(rules).map((name): Sought => ({ name, field: "secretPatterns" })),
  ...patternsOf(rules),
]);

/** Whether a mark with the pattern's name was made by this very pattern. */
function marksSame(pattern: Pattern, before: Snapshot | undefined): boolean {
  const namesakes = before ? allPatternsOf(before).filter(({ name }) => name === pattern.name) : [];
  return namesakes.length > 0 && namesakes.every(({ regex }) => regex === pattern.regex);
}

function hasSecret(sought: Sought, { pastEvaluations, concealed, call, before }: Evidence): boolean | undefined {
  const { name, field, regex } = sought;
  for (const { ruleSet, effects, record } of pastEvaluations) {
    if (!soughtBy(ruleSet).some((past) => past.name === name && past.regex === regex)) continue;
    if (record?.rule?.field === `arguments.deny.${field}` && record.rule.pattern === name) return true;
    if (!effects.includes("deny")) return false;
  }
  const isMarked = concealed?.some(({ why }) => why === `secret pattern ${name}`);
  if (isMarked && (!sought.matcher || marksSame(sought, before))) return true;
  if (concealed?.length !== 0) return undefined;
  if (!sought.matcher) return false;
  const { found, isOverLimit } = patternsIn(call, [sought]);
  return isOverLimit ? undefined : found.length > 0;
}

function* unknownHeaderRules({ headers }: RuleSet, { pastEvaluations }: Evidence): Generator<UnknownRule> {
  if (!headers) return;
  const lists = [
    ["deny", ["deny"]],
    ["requireApproval", ["hold", "deny"]],
    ["allow", ["allow"]],
  ] as const;
  for (const [list, effects] of lists) {
    const isRuledOut = pastEvaluations.some(
      (past) =>
        list !== "allow" &&
        !effects.some((effect) => past.effects.includes(effect)) &&
        isDeepStrictEqual(past.ruleSet.headers?.[list], headers[list]),
    );
    if (headers[list].length > 0 && !isRuledOut)
      yield { field: `headers.${list}`, lacks: "the call's headers", effects: [...effects] };
  }
}

/** The rule set with only those rules that the log settles, those that it does not, and a secret that was seen. */
function split(ruleSet: RuleSet, evidence: Evidence): { known: RuleSet; unknownRules: UnknownRule[]; secret?: Sought } {
  const { call, verdict, concealed } = evidence;
  const unknownRules = call.tool === undefined ? [] : [...unknownHeaderRules(ruleSet, evidence)];
  const rules: ConditionRule[] = [];
  for (const rule of call.tool === undefined ? [] : rulesFor(ruleSet, call.tool)) {
    const wasTrue = pastResultOf(rule, evidence);
    const lacks = lackOf(rule.when, evidence);
    const effects: Effect[] = rule.action === "Deny" ? ["deny"] : ["hold", "deny"];
    if (wasTrue) rules.push({ ...rule, when: "true" });
    else if (wasTrue === false) continue;
    else if (lacks) unknownRules.push({ field: "rules", pattern: rule.name, lacks, effects });
    else rules.push(rule);
  }

  const { maxPayloadBytes } = ruleSet.arguments;
  if (maxPayloadBytes !== null && verdict.arguments_bytes === undefined)
    unknownRules.push({ field: "arguments.deny.maxPayloadBytes", lacks: "the arguments' size", effects: ["deny"] });
  const answers = Map.groupBy(soughtBy(ruleSet), (sought) => hasSecret(sought, evidence));
  const [unknown] = answers.get(undefined) ?? [];
  if (unknown) {
    const lacks = concealed ? LACKS.concealed : LACKS.arguments;
    unknownRules.push({ field: `arguments.deny.${unknown.field}`, lacks, effects: ["deny"] });
  }
  return {
    known: { ...ruleSet, headers: undefined, rules, arguments: { secretPatterns: [], maxPayloadBytes } },
    unknownRules,
    secret: answers.get(true)?.[0],
  };
}

/** The default for prompts and resources comes last, so a call that it denied had passed the rest of the rule set. */
function beforeContentDefault(past: PastEvaluation): PastEvaluation {
  const { ruleSet, record } = past;
  return record?.rule?.field === DEFAULT_DENY_CONTENT ? { ruleSet, effects: ["allow"] } : past;
}

/** The judge runs on what is known, and once more for each way in which an unknown rule could admit the call. */
export function predictPolicy(policy: BoundPolicy, snapshot: Snapshot, logged: Evidence): Prediction {
  const { source } = policy;
  const evidence = { ...logged, pastEvaluations: logged.pastEvaluations.map(beforeContentDefault) };
  const { call, now, pastEvaluations } = evidence;
  // The same rules give the same answer, unless it hangs on the server's spec, which the files may have changed.
  const identical = pastEvaluations.find(
    ({ ruleSet, record }) =>
      rulesText(ruleSet) === rulesText(policy.ruleSet) &&
      !record?.rule?.field?.startsWith("require.") &&
      !unmetByServer(policy, snapshot),
  );
  if (identical?.effects.length === 1)
    return { effects: identical.effects, rule: { ...identical.record?.rule, source } };

  const { known, unknownRules, secret } = split(policy.ruleSet, evidence);
  const judgeWith = (ruleSet: RuleSet): ReturnType<typeof judgePolicy> =>
    judgePolicy({ ...policy, ruleSet }, call, { now, ...evidence.definitions }, snapshot);
  const predicted = judgeWith(known);
  if (secret && predicted.effect !== "deny")
    return certain({ effect: "deny", rule: { source, field: `arguments.deny.${secret.field}`, pattern: secret.name } });

  const effectIfMatched = (effect: Effect): Effect => {
    if (effect === "deny") return effect;
    const list = effect === "hold" ? "requireApproval" : "allow";
    return judgeWith({ ...known, tools: { ...known.tools, [list]: EVERY_TOOL } }).effect;
  };
  const possible = new Set([predicted.effect]);
  let first: UnknownRule | undefined;
  for (const unknownRule of unknownRules) {
    for (const effect of unknownRule.effects) possible.add(effectIfMatched(effect));
    if (possible.size > 1) first ??= unknownRule;
  }
  if (!first || secret) return certain(predicted);
  const effects = identical?.effects.filter((effect) => possible.has(effect)) ?? [];
  return {
    effects: effects.length > 0 ? effects : EFFECTS.filter((effect) => possible.has(effect)),
    rule: { source, field: first.field, pattern: first.pattern },
    lacks: first.lacks,
  };
}
