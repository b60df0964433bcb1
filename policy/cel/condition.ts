import { type CelInput, parse, plan } from "@bufbuild/cel";
import type { Call, Tool } from "../call.ts";
import { spend } from "../cost.ts";
import { argumentsOf, callerValue, toolValue } from "./bindings.ts";
import { checkExpression } from "./check.ts";
import { meterLoops } from "./costs.ts";
import { ENVIRONMENT, NO_SHORT_CIRCUIT, noteUnreadable, WHOLE_LISTS, WITHIN_FUNCTIONS } from "./environment.ts";
import { misspellingFinder, namedKeysOf } from "./named-keys.ts";
import { forgetStates } from "./regular-expression.ts";
import { remembered } from "./remembered.ts";
import { type Expr, literalOf, lookupOf, mentions, nameOf, nodesOf } from "./syntax.ts";

/** @limit Items of a list or object, in a condition that loops over arguments. More deny the call. */
const MAX_LOOP_ITEMS = 10_000;
/**
 * The library builds the list of `map` or `filter` as a chain, which costs the square of its length to read.
 * @limit Items of a list or object, in a condition that uses `map` or `filter` on arguments. More deny the call.
 */
const MAX_BUILT_ITEMS = 1000;

export interface CelCondition {
  needsDefinition: boolean;
  readsArguments: boolean;
  /** Its strings, if it reads the caller. Any of them may be a user, a group or a tenant. */
  callerLiterals: string[];
  /**
   * Whether it holds, or why that cannot be said. The library's own messages quote values, so none is passed on.
   * Throws a `Halt` past the limit of steps.
   */
  evaluate(call: Call, definition: Tool | undefined): boolean | string;
}

function itemLimitOf({ exprKind }: Expr): number {
  if (exprKind.case !== "comprehensionExpr" || !mentions(exprKind.value.iterRange, "args")) return Infinity;
  return exprKind.value.accuInit?.exprKind.case === "listExpr" ? MAX_BUILT_ITEMS : MAX_LOOP_ITEMS;
}

function withinCallsIn(expr: Expr): number {
  return nodesOf(expr).filter(
    ({ exprKind }) => exprKind.case === "callExpr" && WITHIN_FUNCTIONS.includes(exprKind.value.function),
  ).length;
}

/** Whether the answer for one path or URL could keep another from being read. */
function maySkipValues(expr: Expr): boolean {
  const isLoopOverValues = (node: Expr): boolean =>
    node.exprKind.case === "comprehensionExpr" && withinCallsIn(node) > 0;
  return withinCallsIn(expr) > 1 || nodesOf(expr).some(isLoopOverValues);
}

/** The library makes an error for each missing key or wrong type, and a stack trace is most of what one costs. */
function withoutStackTraces<T>(run: () => T): T {
  const { stackTraceLimit } = Error;
  Error.stackTraceLimit = 0;
  try {
    return run();
  } finally {
    Error.stackTraceLimit = stackTraceLimit;
  }
}

function build(source: string): CelCondition {
  const { expr } = parse(source);
  checkExpression(expr);
  meterLoops(expr);
  const program = plan(ENVIRONMENT, expr);
  let onWholeLists: typeof program | undefined;
  const readAll = maySkipValues(expr) ? plan(NO_SHORT_CIRCUIT, expr) : undefined;
  const nodes = nodesOf(expr);
  const hasLoop = nodes.some(({ exprKind }) => exprKind.case === "comprehensionExpr");
  const readsArguments = mentions(expr, "args");
  const maxItems = Math.min(...nodes.map(itemLimitOf));
  const needsDefinition = nodes
    .map(lookupOf)
    .some((lookup) => nameOf(lookup?.holder) === "tool" && lookup?.key === "annotations");
  const named = namedKeysOf(expr);
  const misspeltAtTop = misspellingFinder(named.top);
  const misspeltAnywhere = misspellingFinder(named.anywhere);

  const problemIn = (call: Call): string | undefined => {
    const args = argumentsOf(call);
    if (!args) return "the arguments could not be inspected";
    if (call.isRounded) return "a number has more digits than can be compared exactly";
    if (args.widest > maxItems) return `a list or object is over the limit of ${maxItems} items`;
    return misspeltAtTop(args.topKeys) ?? misspeltAnywhere(args.allKeys);
  };

  const outcomeOf = (variables: Record<string, CelInput>): boolean | string => {
    const result = program(variables);
    if (typeof result === "boolean") return result;
    if (!(result instanceof Error)) return "it gave neither true nor false";
    // A list that is partly within may make the rule hold, with its own action and message, but never pass it.
    onWholeLists ??= plan(WHOLE_LISTS, expr);
    const second = onWholeLists(variables);
    if (second === false) return "a list is only partly within a directory or hosts that it names";
    return second === true || "a value that it reads is missing or has the wrong type";
  };

  return {
    needsDefinition,
    readsArguments,
    callerLiterals: mentions(expr, "caller") ? nodes.flatMap((node) => literalOf(node) ?? []) : [],
    evaluate(call, definition) {
      if (needsDefinition && !definition) return "the tool's definition could not be learned";
      const problem = readsArguments ? problemIn(call) : undefined;
      if (problem !== undefined) return problem;
      const variables = {
        args: (readsArguments && argumentsOf(call)?.value) || null,
        tool: toolValue(call.tool, needsDefinition ? definition : undefined),
        caller: callerValue(call.caller),
      };
      forgetStates();
      const run = (): boolean | string => {
        readAll?.(variables);
        return outcomeOf(variables);
      };
      const { result, unreadable } = noteUnreadable(() => (hasLoop ? withoutStackTraces(run) : run()));
      // CEL turns a `Halt` into an error, which `||` and `&&` may drop.
      spend(0);
      return unreadable ?? result;
    },
  };
}

/** The condition that the CEL text states, or why it is refused. */
export const conditionOf = remembered(16_384, (source): CelCondition | string => {
  if (!source.isWellFormed()) return "it holds a lone surrogate";
  try {
    return build(source);
  } catch (error) {
    if (error instanceof RangeError) return "it is nested too deeply";
    return (error as Error).message.replace(/^<input>:(\d+):(\d+):/, "syntax error at line $1, column $2:");
  }
});
