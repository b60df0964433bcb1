import { FINANCIAL_GROUPS, SECRET_GROUPS, type SecretGroup } from "../../crds/egress-policy.ts";
import { Halt, spend, withStepLimit } from "../cost.ts";
import type { Snapshot, TextRules } from "../snapshot.ts";
import { type JsonPath, type JsonString, stringsOf } from "./json-strings.ts";
import { loadFinancial, loadRegexMatcher } from "./load.cjs";
import { memo } from "./memo.ts";

// A policy's own patterns, card numbers and IBANs. Unlike a credential, one of these may be a number or hold any
// character, so it is sought in each decoded key, string and number apart, and the search pays for its steps.

const STEPS_PER_VALUE = 15;
const CHARACTERS_PER_STEP = 4;
const STEPS_PER_SEARCH = 10;
/** For the memory of a match, and of the mark that replaces it. */
const STEPS_PER_MATCH = 200;

export interface Span {
  start: number;
  end: number;
}

export interface Matcher {
  minLength: number;
  test(text: string): boolean;
  /** In order, and with no overlap. */
  spans(text: string): Iterable<Span>;
}

export interface Pattern {
  name: string;
  /** The field that names it. */
  field: "secretPatterns" | "patterns";
  /** Absent for one that is built in. */
  regex?: string;
  matcher: Matcher;
}

export interface PatternSpan extends Span {
  group: string;
}

function halt(): never {
  throw new Halt("this sidecar cannot compile a pattern");
}

/** What a newer operator has accepted and this sidecar cannot compile ends the search, which fails closed. */
function matcherOf(regex: string): Matcher {
  const matcher = loadRegexMatcher().regexMatcher(regex);
  return typeof matcher === "string" ? { minLength: 0, test: halt, spans: halt } : matcher;
}

export const credentialGroupsOf = memo(({ secretPatterns }: TextRules): SecretGroup[] =>
  SECRET_GROUPS.filter((group) => secretPatterns.includes(group)),
);

export const patternsOf = memo(({ secretPatterns, patterns = [] }: TextRules): Pattern[] => [
  ...FINANCIAL_GROUPS.filter((name) => secretPatterns.includes(name)).map(
    (name): Pattern => ({ name, field: "secretPatterns", matcher: loadFinancial().FINANCIAL_MATCHERS[name] }),
  ),
  ...patterns.map(({ name, regex }): Pattern => ({ name, field: "patterns", regex, matcher: matcherOf(regex) })),
]);

/** What any policy seeks, in either mode and direction. Nothing that is written down may match one. */
export const allPatternsOf = memo(({ policies }: Snapshot): Pattern[] => {
  const all = policies.flatMap(({ ruleSet }) => [ruleSet.arguments, ruleSet.results ?? []].flat().flatMap(patternsOf));
  return [...new Map(all.map((pattern) => [`${pattern.name} ${pattern.regex}`, pattern])).values()];
});

/** Runs a search under a limit. What it pays does not depend on earlier searches. */
export function searchWithin(
  limit: number,
  patterns: readonly Pattern[],
  search: () => void,
): { isOverLimit: boolean } {
  if (patterns.some(({ regex }) => regex !== undefined)) loadRegexMatcher().startSearch();
  return withStepLimit(limit, search);
}

export function hasMatch(text: string, { matcher }: Pattern): boolean {
  spend(text.length < matcher.minLength ? 1 : STEPS_PER_SEARCH);
  return text.length >= matcher.minLength && matcher.test(text);
}

/** Where the patterns match in plain text, pattern by pattern. */
export function patternSpans(text: string, patterns: readonly Pattern[]): PatternSpan[] {
  const spans: PatternSpan[] = [];
  for (const { name, matcher } of patterns) {
    spend(text.length < matcher.minLength ? 1 : STEPS_PER_SEARCH);
    if (text.length < matcher.minLength) continue;
    for (const { start, end } of matcher.spans(text)) {
      spend(STEPS_PER_MATCH);
      spans.push({ group: name, start, end });
    }
  }
  return spans;
}

/** Every key, string and number of a JSON text. */
export function* valuesOf(text: string): Generator<JsonString> {
  spend(text.length / CHARACTERS_PER_STEP);
  for (const value of stringsOf(text, true)) {
    spend(STEPS_PER_VALUE);
    yield value;
  }
}

const PROTOCOL_META = /^(?:progressToken|traceparent|tracestate)$|^(?:io\.modelcontextprotocol|mcp-hangar\.io)\//;

/** Whether the path leads to what MCP itself keeps in the `_meta` at that depth, such as a revision's date. */
export function isProtocolMeta(path: JsonPath, depth: number): boolean {
  return path[depth] === "_meta" && PROTOCOL_META.test(String(path[depth + 1]));
}
