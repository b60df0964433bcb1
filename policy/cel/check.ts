import { likelySpelling } from "../../crds/validate/suggest.ts";
import { quote } from "../quote.ts";
import { ENVIRONMENT } from "./environment.ts";
import { isHostPattern } from "./hosts.ts";
import { isPlainRelative, segmentsOf } from "./paths.ts";
import { MAX_PATTERN_STEPS, regularExpression } from "./regular-expression.ts";
import { type CallNode, childrenOf, type Expr, INDEX, literalOf, lookupOf, mentions, nameOf } from "./syntax.ts";

// The library checks syntax alone. These checks refuse a rule that could never work, or whose cost could grow
// faster than the size of the arguments.

/** @limit Levels of nesting in a condition. A deeper one does not compile. */
const MAX_DEPTH = 100;

/** The defaults for a tool that leaves a hint out (MCP 2025-11-25, Schema Reference, `ToolAnnotations`). */
export const DEFAULT_HINTS = { readOnlyHint: false, destructiveHint: true, idempotentHint: false, openWorldHint: true };

const FIELDS: ReadonlyMap<string, string[]> = new Map([
  ["tool", ["name", "annotations"]],
  ["tool.annotations", ["title", ...Object.keys(DEFAULT_HINTS)]],
  ["caller", ["id", "groups", "tenant", "issuer"]],
]);
const VARIABLES = ["args", "tool", "caller"];
const TYPE_NAMES = ["bool", "bytes", "double", "int", "list", "map", "null_type", "string", "type", "uint"];
const ACCUMULATOR = "@result";
const OPERATORS = [INDEX, "_?_:_", "_&&_", "_||_"];

interface Loop {
  variable: string;
  /** The caller chooses how often it runs. */
  isOverArguments: boolean;
  isOverArgumentNames: boolean;
}

/** `caller.id` and the like, for an expression that is one. */
function fixedPathOf(expr: Expr | undefined): string | undefined {
  const name = nameOf(expr);
  if (name !== undefined) return FIELDS.has(name) ? name : undefined;
  const lookup = expr && lookupOf(expr);
  const holder = lookup?.key === undefined ? undefined : fixedPathOf(lookup.holder);
  return holder && `${holder}.${lookup?.key}`;
}

function checkField(holder: string, key: string | undefined): void {
  const fields = FIELDS.get(holder);
  if (!fields) throw new Error(`${holder} has no fields`);
  if (key === undefined) throw new Error(`name a field of ${holder}: ${fields.join(", ")}`);
  if (!fields.includes(key)) throw new Error(`${holder} has no field ${quote(key)}; it has ${fields.join(", ")}`);
}

function checkName(name: string, loop: Loop | undefined): void {
  if (FIELDS.has(name)) checkField(name, undefined);
  if (name === "args" && loop?.isOverArguments) {
    throw new Error("a loop over arguments may read only its own item, or its cost is unbounded; move args out of it");
  }
  if (!["args", ACCUMULATOR, loop?.variable, ...TYPE_NAMES].includes(name)) {
    throw new Error(`there is no variable ${quote(name)}; use ${VARIABLES.join(", ")}`);
  }
}

function checkPattern(pattern: string | undefined): void {
  if (pattern === undefined) throw new Error("the pattern of matches must be a literal string");
  if (regularExpression(pattern).size > MAX_PATTERN_STEPS) {
    throw new Error(`a regular expression is over the limit of ${MAX_PATTERN_STEPS} steps; use smaller counts`);
  }
}

function checkHosts(hosts: Expr): void {
  const patterns = hosts.exprKind.case === "listExpr" ? hosts.exprKind.value.elements : [hosts];
  for (const pattern of patterns.map(literalOf)) {
    if (pattern === undefined) throw new Error("the hosts of hostWithin must be literal strings");
    if (!isHostPattern(pattern)) throw new Error(`${quote(pattern)} is not a host; write example.com or *.example.com`);
  }
}

function checkDirectory(name: string, directory: string | undefined): void {
  if (directory === undefined) return;
  const must = `the directory ${quote(directory)} must be`;
  if (name === "pathWithin" && !segmentsOf(directory))
    throw new Error(`${must} an absolute path with no '..' or backslash; for relative paths, use relativePathWithin`);
  if (name === "relativePathWithin" && !isPlainRelative(directory))
    throw new Error(`${must} a plain relative path, such as 'docs' or '.'; for absolute paths, use pathWithin`);
}

function noSuchFunction(name: string): Error {
  const names = [...ENVIRONMENT.funcs].map((each) => each.name).filter((each) => /^[a-z]/.test(each));
  const byCase = /^(?:to)?(lower|upper)(?:case)?$/i.exec(name)?.[1]?.toLowerCase();
  const nearest = byCase ? `${byCase}Ascii` : likelySpelling(name, names);
  return new Error(`there is no function ${quote(name)}${nearest ? `; did you mean ${nearest}?` : ""}`);
}

function checkCall({ function: name, target, args }: CallNode, loop: Loop | undefined): void {
  if (OPERATORS.includes(name)) return;
  const overloads = [...(ENVIRONMENT.funcs.find(name) ?? [])];
  if (overloads.length === 0) throw noSuchFunction(name);
  if (!overloads.some((each) => each.arguments.length === args.length && !each.target === !target)) {
    const forms = overloads.map(
      (each) => `${each.target ? "_." : ""}${name}(${each.arguments.map(() => "_").join(", ")})`,
    );
    throw new Error(`${name} is written ${[...new Set(forms)].join(" or ")}`);
  }
  const [first, second] = args;
  const isCallers = (expr?: Expr): boolean =>
    mentions(expr, "args") || (loop?.isOverArguments === true && mentions(expr, loop.variable));
  if (name === "contains" && isCallers(target) && isCallers(first)) {
    throw new Error("the cost of searching one argument for another is unbounded");
  }
  if (name === "matches") checkPattern(literalOf(first));
  if (name === "hostWithin" && second) checkHosts(second);
  if (name === "format" && literalOf(target) === undefined) throw new Error("format must follow a literal string");
  checkDirectory(name, literalOf(second));
}

/** Throws an error that says what is wrong with the expression, if anything is. */
export function checkExpression(expr: Expr, loop?: Loop, isInLoop = false, depth = 0): void {
  if (depth > MAX_DEPTH) throw new Error(`it is nested deeper than the limit of ${MAX_DEPTH} levels`);
  const { case: kind, value } = expr.exprKind;
  const lookup = lookupOf(expr);
  const holder = fixedPathOf(lookup?.holder);
  if (lookup && holder !== undefined && (kind === "selectExpr" || holder !== "caller.groups")) {
    if (nameOf(lookup.holder) === undefined && lookup.holder) checkExpression(lookup.holder, loop, isInLoop, depth + 1);
    return checkField(holder, lookup.key);
  }
  // `args.all(name, args[name] ...)` reads each argument once.
  if (loop?.isOverArgumentNames && nameOf(lookup?.holder) === "args" && nameOf(lookup?.computed) === loop.variable)
    return;

  if (kind === "comprehensionExpr") {
    const { iterVar: variable, iterRange, loopStep } = value;
    if (isInLoop)
      throw new Error(
        "loops (all, exists, exists_one, map, filter) may not be nested or chained, or the cost is unbounded",
      );
    if (VARIABLES.includes(variable)) throw new Error(`a loop's variable may not be named ${variable}`);
    const inner = {
      variable,
      isOverArguments: mentions(iterRange, "args"),
      isOverArgumentNames: nameOf(iterRange) === "args",
    };
    if (iterRange) checkExpression(iterRange, undefined, true, depth + 1);
    if (loopStep) checkExpression(loopStep, inner, true, depth + 1);
    return;
  }
  if (kind === "identExpr") checkName(value.name, loop);
  if (kind === "callExpr") checkCall(value, loop);
  if (kind === "structExpr" && value.messageName !== "")
    throw new Error(`there is no type ${quote(value.messageName)}`);
  for (const child of childrenOf(expr)) checkExpression(child, loop, isInLoop, depth + 1);
}
