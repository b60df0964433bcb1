import type { Call, Tool } from "../call.ts";
import { loadCel } from "../cel/load.cjs";
import { firstMatch } from "../match/cached-globs.ts";
import { quote } from "../quote.ts";
import type { ConditionRule, RuleSet } from "../snapshot.ts";
import type { Match } from "./l7-match.ts";

export function rulesFor({ rules = [] }: RuleSet, tool: string): ConditionRule[] {
  return rules.filter(({ tools }) => firstMatch(tools, tool) !== undefined);
}

/** The CEL rules that hold for the call. One that cannot be evaluated denies, whatever its action. */
export function conditionMatches(rules: ConditionRule[], call: Call, definition: Tool | undefined): Match[] {
  return rules.flatMap(({ name, when, action, message }): Match | [] => {
    const condition = loadCel().conditionOf(when);
    const outcome =
      typeof condition === "string" ? "this sidecar cannot compile it" : condition.evaluate(call, definition);
    if (outcome === false) return [];
    const where = { ruleKind: "arguments", field: "rules", pattern: name } as const;
    if (outcome !== true) {
      // The author's message says what is allowed, which helps a caller whose value could not be read.
      const help = message && action === "Deny" ? `. ${message}` : "";
      return { ...where, effect: "deny", reason: `rule ${quote(name)} could not be evaluated: ${outcome}${help}` };
    }
    const reason = `the call matched rule ${quote(name)}${message ? `: ${message}` : ""}`;
    return { ...where, effect: action === "Deny" ? "deny" : "hold", reason };
  });
}
