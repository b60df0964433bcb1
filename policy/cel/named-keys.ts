import { spend } from "../cost.ts";
import { quote } from "../quote.ts";
import { foldCase } from "../match/values.ts";
import { type Expr, literalOf, lookupOf, mentions, nameOf, nodesOf } from "./syntax.ts";

const STEPS_PER_KEY = 10;

/** The keys that a rule looks up: in `args` itself, and in anything that it cannot be seen not to take from `args`. */
export interface NamedKeys {
  top: string[];
  anywhere: string[];
}

export function namedKeysOf(expr: Expr): NamedKeys {
  const nodes = nodesOf(expr);
  const loops = nodes.flatMap(({ exprKind }) => (exprKind.case === "comprehensionExpr" ? [exprKind.value] : []));
  const sources = ["args", ...loops.map(({ iterVar }) => iterVar)];
  const literals = nodes.flatMap((node) => literalOf(node) ?? []);
  // Where a key is computed, or the keys are looped over, any string in the rule may stand for one.
  const named: NamedKeys = { top: [], anywhere: [] };
  for (const { iterRange } of loops) {
    if (mentions(iterRange, "args")) named[nameOf(iterRange) === "args" ? "top" : "anywhere"].push(...literals);
  }
  for (const { holder, key, computed } of nodes.flatMap((node) => lookupOf(node) ?? [])) {
    if (!sources.some((source) => mentions(holder, source))) continue;
    named[nameOf(holder) === "args" ? "top" : "anywhere"].push(
      ...(computed ? literals : key === undefined ? [] : [key]),
    );
  }
  return named;
}

/** Finds a named key of which the arguments have another spelling. A server that ignores case would obey that one. */
export function misspellingFinder(named: readonly string[]): (keys: Iterable<string>) => string | undefined {
  const exact = new Set(named);
  const byFolded = new Map(named.map((key) => [foldCase(key), key]));
  return (keys) => {
    if (exact.size === 0) return undefined;
    for (const key of keys) {
      spend(STEPS_PER_KEY + key.length);
      const meant = exact.has(key) ? undefined : byFolded.get(foldCase(key));
      if (meant !== undefined) return `an argument's key differs from ${quote(meant)} only in letter case`;
    }
    return undefined;
  };
}
