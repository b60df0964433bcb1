import { type CelEnv, type CelValue, isCelList, isCelMap, parse } from "@bufbuild/cel";
import { spend } from "../cost.ts";
import { type Expr, IN, nodesOf } from "./syntax.ts";

// What CEL's standard functions and loops pay. The library counts nothing itself.

const STEPS_PER_ITEM = 10;
const STEPS_PER_NODE = 30;
const STEPS_PER_CONSTANT = 2;
/** Parsing an integer takes more than linear time. */
const STEPS_PER_DIGIT = 25;
const STEPS_PER_TIME_ZONE = 10_000;
/** `format` makes a number formatter for each clause, and may write each byte of a string as two digits. */
const STEPS_PER_CLAUSE = 5000;
const STEPS_PER_FORMATTED_ITEM = 200;
const STEPS_PER_FORMATTED_CHARACTER = 50;
const COMPARED_CHARACTERS_PER_STEP = 16;

/** Pays for one turn of a loop. No rule can spell its name. */
export const ITERATION = "@iteration";

function lengthOf(value: CelValue | undefined): number {
  return typeof value === "string" || value instanceof Uint8Array ? value.length : 0;
}

function itemsOf(value: CelValue | undefined): number {
  return isCelList(value) || isCelMap(value) ? value.size : 0;
}

function payToCompare(value: CelValue | undefined): void {
  if (!isCelList(value) && !isCelMap(value))
    return spend(lengthOf(value) / (typeof value === "string" ? COMPARED_CHARACTERS_PER_STEP : 1));
  spend(value.size * STEPS_PER_ITEM);
  for (const item of value.values()) payToCompare(item);
}

function payToFormat(value: CelValue | undefined): void {
  spend(STEPS_PER_FORMATTED_ITEM + lengthOf(value) * STEPS_PER_FORMATTED_CHARACTER);
  if (isCelMap(value)) for (const key of value.keys()) payToFormat(key);
  if (isCelList(value) || isCelMap(value)) for (const item of value.values()) payToFormat(item);
}

/** `first` is the target of a method. */
type Pay = (first: CelValue | undefined, second: CelValue | undefined) => void;

const payForEquality: Pay = (first, second) => {
  if (itemsOf(first) === itemsOf(second) && lengthOf(first) === lengthOf(second)) payToCompare(first);
};
const payForInteger: Pay = (text) => spend(lengthOf(text) * STEPS_PER_DIGIT);
const payForAffix: Pay = (_text, affix) => spend(lengthOf(affix));
const payForTimeZone: Pay = (_time, zone) => spend(zone === undefined ? 0 : STEPS_PER_TIME_ZONE + lengthOf(zone));
const payForText: Pay = (first, second) => spend((lengthOf(first) + lengthOf(second)) / 4);

const PAY_BY_NAME: Record<string, Pay> = {
  "_==_": payForEquality,
  "_!=_": payForEquality,
  // A map is searched key by key for a number.
  [IN]: (key, holder) => (isCelList(holder) ? payToCompare(holder) : spend(lengthOf(key) || itemsOf(holder))),
  "_+_": (first, second) => {
    payForText(first, second);
    spend((itemsOf(first) + itemsOf(second)) * STEPS_PER_ITEM);
  },
  size: (value) => spend(lengthOf(value)),
  int: payForInteger,
  uint: payForInteger,
  format: (template, values) => {
    spend(itemsOf(values) * STEPS_PER_CLAUSE);
    payToFormat(template);
    payToFormat(values);
  },
  startsWith: payForAffix,
  endsWith: payForAffix,
};

/** These read no text, or pay as they go. */
const UNMETERED = ["type", "dyn", "matches", ITERATION];

/** Makes each function of the environment pay before it runs. */
export function metered(environment: CelEnv): CelEnv {
  for (const name of new Set([...environment.funcs].map((each) => each.name))) {
    const overloads = environment.funcs.find(name);
    if (!overloads || UNMETERED.includes(name)) continue;
    const pay = PAY_BY_NAME[name] ?? (name.startsWith("get") ? payForTimeZone : payForText);
    const call = overloads.call.bind(overloads);
    overloads.call = (id, target, args) => {
      if (target === undefined) pay(args[0], args[1]);
      else pay(target, args[0]);
      return call(id, target, args);
    };
  }
  return environment;
}

/** Rewrites each loop's condition, so that every turn pays for the size of the loop's body. */
export function meterLoops(expr: Expr): void {
  for (const { exprKind } of nodesOf(expr)) {
    if (exprKind.case !== "comprehensionExpr") continue;
    const loop = exprKind.value;
    const steps = nodesOf(loop.loopStep).reduce(
      (sum, node) => sum + (node.exprKind.case === "constExpr" ? STEPS_PER_CONSTANT : STEPS_PER_NODE),
      0,
    );
    const paying = parse(`f(${steps}.0)`).expr;
    if (paying.exprKind.case !== "callExpr" || !loop.loopCondition) throw new Error("a loop cannot be metered");
    paying.exprKind.value.function = ITERATION;
    paying.exprKind.value.args.push(loop.loopCondition);
    loop.loopCondition = paying;
  }
}
