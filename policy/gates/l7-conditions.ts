import type { Call, Facts } from "../call.ts";
import { loadCel } from "../cel/load.cjs";
import { CHEAP_STEPS, MAX_STEPS, OVER_SHARE, withStepLimit } from "../cost.ts";
import { firstMatch } from "../match/cached-globs.ts";
import { quote } from "../quote.ts";
import type { ConditionRule, RuleSet } from "../snapshot.ts";
import type { Match } from "./l7-match.ts";

const OVER_LIMIT =
  `the policy's rules are over the limit of ${MAX_STEPS} steps for one call; ` +
  "send shorter text and lists, or have an administrator simplify the rules";

export function rulesFor({ rules = [] }: RuleSet, tool: string): ConditionRule[] {
  return rules.filter(({ tools }) => firstMatch(tools, tool) !== undefined);
}

function matchOf({ name, action, message }: ConditionRule, outcome: true | string): Match {
  const where = { ruleKind: "arguments", field: "rules", pattern: name } as const;
  if (outcome !== true) {
    // The author's message says what is allowed, which helps a caller whose value could not be read.
    const help = message && action === "Deny" ? `. ${message}` : "";
    return { ...where, effect: "deny", reason: `rule ${quote(name)} could not be evaluated: ${outcome}${help}` };
  }
  const reason = `the call matched rule ${quote(name)}${message ? `: ${message}` : ""}`;
  return { ...where, effect: action === "Deny" ? "deny" : "hold", reason };
}

/**
 * The CEL rules that hold for the call. One that cannot be evaluated denies, whatever its action. So does the one at
 * which the steps run out, and none after it is run. A call that is denied anyway gets few steps.
 */
export function conditionMatches(
  rules: ConditionRule[],
  call: Call,
  { tool, isOverCostShare }: Facts,
  isDeniedAnyway: boolean,
): { matches: Match[]; isOverLimit: boolean } {
  const matches: Match[] = [];
  let at = 0;
  const { isOverLimit } = withStepLimit(isDeniedAnyway || isOverCostShare ? CHEAP_STEPS : MAX_STEPS, () => {
    for (const rule of rules) {
      const condition = loadCel().conditionOf(rule.when);
      const outcome = typeof condition === "string" ? "this sidecar cannot compile it" : condition.evaluate(call, tool);
      if (outcome !== false) matches.push(matchOf(rule, outcome));
      at++;
    }
  });
  const unfinished = rules[at];
  if (unfinished) matches.push(matchOf(unfinished, isOverCostShare ? OVER_SHARE : OVER_LIMIT));
  return { matches, isOverLimit };
}
