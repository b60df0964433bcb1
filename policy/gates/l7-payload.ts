import type { Call, Facts, Payload } from "../call.ts";
import { CHEAP_STEPS, MAX_STEPS, OVER_SHARE } from "../cost.ts";
import type { JsonString } from "../match/json-strings.ts";
import {
  credentialGroupsOf,
  hasMatch,
  isProtocolMeta,
  type Pattern,
  patternsOf,
  searchWithin,
  valuesOf,
} from "../match/patterns.ts";
import { secretsIn } from "../match/secrets.ts";
import { quote } from "../quote.ts";
import type { RuleSet } from "../snapshot.ts";
import type { Match } from "./l7-match.ts";

const OVER_LIMIT = `the search is over the limit of ${MAX_STEPS} steps; send less text, or have an administrator simplify the patterns`;

function violation(field: string, pattern: string | undefined, reason: string): Match {
  return { effect: "deny", ruleKind: "arguments", field, pattern, reason };
}

export function isTooLarge({ arguments: { maxPayloadBytes } }: RuleSet, payload: Payload | undefined): boolean {
  return maxPayloadBytes !== null && payload !== undefined && payload.bytes > maxPayloadBytes;
}

export function hasPayloadRules({ arguments: { maxPayloadBytes, secretPatterns, patterns } }: RuleSet): boolean {
  return maxPayloadBytes !== null || secretPatterns.length > 0 || patterns !== undefined;
}

function secretMatch({ name, field }: Pick<Pattern, "name" | "field">): Match {
  return violation(`arguments.deny.${field}`, name, `arguments contain a secret matching ${quote(name)}`);
}

/** All that the caller has written. Ids, the name that is called and MCP's own `_meta` match a pattern only by chance. */
function* dataOf({ tool, method }: Call, { text, rest }: Payload): Generator<JsonString> {
  const isArguments = tool !== undefined || method === "prompts/get";
  for (const value of valuesOf(text)) if (isArguments || !isProtocolMeta(value.path, 0)) yield value;
  for (const value of valuesOf(rest)) {
    const { path, isKey } = value;
    const isEnvelope = path[0] === "id" || (path.length <= 2 && (isKey || path[1] === "name"));
    if (!isEnvelope && !isProtocolMeta(path, 1)) yield value;
  }
}

/** The patterns that the call's data matches, and whether the search ended early. */
export function patternsIn(
  call: Call,
  patterns: readonly Pattern[],
  limit = MAX_STEPS,
): { found: Pattern[]; isOverLimit: boolean } {
  const left = new Set(patterns);
  const { isOverLimit } = searchWithin(limit, patterns, () => {
    for (const { value } of call.payload ? dataOf(call, call.payload) : []) {
      for (const pattern of left) if (hasMatch(value, pattern)) left.delete(pattern);
      if (left.size === 0) return;
    }
  });
  return { found: patterns.filter((pattern) => !left.has(pattern)), isOverLimit };
}

/** The rules on size, secrets and patterns, which cover every method that carries data. */
export function payloadMatches(ruleSet: RuleSet, call: Call, { isOverCostShare }: Facts): Match[] {
  if (!hasPayloadRules(ruleSet)) return [];
  const { payload } = call;
  if (!payload)
    return [violation("arguments.deny", undefined, "arguments could not be inspected for policy violations")];

  const matches: Match[] = [];
  if (isTooLarge(ruleSet, payload)) {
    const limit = String(ruleSet.arguments.maxPayloadBytes);
    const reason = `argument payload ${payload.bytes} bytes exceeds limit of ${limit}`;
    matches.push(violation("arguments.deny.maxPayloadBytes", limit, reason));
  }
  for (const name of secretsIn(payload.text + payload.rest, credentialGroupsOf(ruleSet.arguments)))
    matches.push(secretMatch({ name, field: "secretPatterns" }));

  const patterns = patternsOf(ruleSet.arguments);
  if (patterns.length === 0) return matches;
  // A call that is denied anyway gets few steps.
  const { found, isOverLimit } = patternsIn(call, patterns, matches[0] || isOverCostShare ? CHEAP_STEPS : MAX_STEPS);
  matches.push(...found.map(secretMatch));
  if (matches[0] || !isOverLimit) return matches;
  const reason = `arguments could not be searched for patterns: ${isOverCostShare ? OVER_SHARE : OVER_LIMIT}`;
  return [violation("arguments.deny", undefined, reason)];
}
