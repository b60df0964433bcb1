import { _, type Ajv, type KeywordCxt, type Options } from "ajv";
import { RE2JS } from "re2js";
import { CHEAP_STEPS, Halt, OVER_SHARE, spend } from "../cost.ts";
import { canonicalJson } from "../hash.ts";
import { quote } from "../quote.ts";
import { foldCase, isObject } from "./values.ts";

// A schema comes from the server and can be made to run for ever. So each keyword pays for its work, wherever a
// `$ref` leads, and the work is counted rather than timed, so that a verdict does not depend on the load.

/** @limit Characters of a pattern in a tool's schema. A longer one counts as a violation. */
const MAX_PATTERN_LENGTH = 2048;
const CHARACTERS_PER_STEP = 16;
const MATCHES_PER_STEP = 4;
const STEPS_PER_KEY = 4;
const STEPS_TO_COMPILE_KEYWORD = 1000;
const STEPS_TO_COMPILE_ENTRY = 1000;
const STEPS_TO_COMPILE_VALUE = 5000;
const STEPS_TO_COMPILE_INSTRUCTION = 20;
/**
 * @limit Steps of one schema check: enough for 50,000 small objects, or to compile about 2,000 keywords. More count as
 * a violation.
 */
const MAX_STEPS = 4_000_000;
/** What one step of a schema costs in those of a caller's share. */
const SHARE_STEPS_PER_STEP = 10;

export class Meter {
  /** Whether a key that differs only by case from a named property halts. */
  refusesOtherCase = false;
  #left = MAX_STEPS;
  #isOverShare = false;

  refill(isOverShare = false): void {
    this.#isOverShare = isOverShare;
    this.#left = isOverShare ? CHEAP_STEPS / SHARE_STEPS_PER_STEP : MAX_STEPS;
  }

  spend(steps: number): void {
    this.#left -= steps;
    if (this.#left < 0)
      throw new Halt(this.#isOverShare ? OVER_SHARE : `the check is over the limit of ${MAX_STEPS} steps`);
    spend(steps * SHARE_STEPS_PER_STEP);
  }
}

function widthOf(value: unknown): number {
  if (typeof value === "string") return value.length / CHARACTERS_PER_STEP;
  if (Array.isArray(value)) return value.length;
  return isObject(value) ? Object.keys(value).length * STEPS_PER_KEY : 0;
}

export function meteredRegExp(meter: Meter): NonNullable<Options["code"]>["regExp"] {
  const engine = (pattern: string): { test(text: string): boolean; toString(): string } => {
    if (pattern.length > MAX_PATTERN_LENGTH)
      throw new Halt(`a pattern is over the limit of ${MAX_PATTERN_LENGTH} characters`);
    const program = RE2JS.compile(RE2JS.translateRegExp(pattern));
    const size = program.programSize();
    meter.spend(STEPS_TO_COMPILE_VALUE + size * STEPS_TO_COMPILE_INSTRUCTION);
    return {
      test: (text) => {
        meter.spend(1 + (text.length * size) / MATCHES_PER_STEP);
        return program.test(text);
      },
      // Ajv tells patterns apart by this.
      toString: () => pattern,
    };
  };
  return Object.assign(engine, { code: "re2js" });
}

/** Ajv compares each value with each other. A set of their canonical texts does the same in linear time. */
function replaceComparisons(ajv: Ajv, meter: Meter): void {
  const textOf = (value: unknown): string => {
    const isNested = typeof value === "object" && value !== null;
    const text = isNested ? canonicalJson(value) : JSON.stringify(value);
    meter.spend(STEPS_PER_KEY + text.length / (isNested ? 1 : CHARACTERS_PER_STEP));
    return text;
  };
  const among = (values: unknown[]): ((data: unknown) => boolean) => {
    meter.spend(STEPS_TO_COMPILE_VALUE);
    const texts = new Set(values.map(textOf));
    return (data) => texts.has(textOf(data));
  };
  ajv.removeKeyword("enum").removeKeyword("const").removeKeyword("uniqueItems");
  ajv.addKeyword({
    keyword: "enum",
    schemaType: "array",
    compile: among,
    errors: false,
    error: { message: "must be one of the allowed values" },
  });
  ajv.addKeyword({
    keyword: "const",
    compile: (value: unknown) => among([value]),
    errors: false,
    error: { message: "must be the allowed value" },
  });
  ajv.addKeyword({
    keyword: "uniqueItems",
    type: "array",
    schemaType: "boolean",
    validate: (isOn: boolean, items: unknown[]) => !isOn || new Set(items.map(textOf)).size === items.length,
    errors: false,
    error: { message: "must not repeat an item" },
  });
}

function caseCheck(properties: object, meter: Meter): (data: object) => void {
  const named = new Map(Object.keys(properties).map((name) => [foldCase(name), name]));
  return (data) => {
    if (!meter.refusesOtherCase) return;
    for (const key of Object.keys(data)) {
      meter.spend(widthOf(key));
      const meant = Object.hasOwn(properties, key) ? undefined : named.get(foldCase(key));
      if (meant !== undefined) throw new Halt(`a key differs only by letter case from ${quote(meant)}`);
    }
  };
}

/** Gives what makes the code of a keyword pay before it runs. */
function chargeEmitter(meter: Meter): (context: KeywordCxt) => void {
  // Ajv takes quadratic time over the values that its code refers to, so all keywords share one function.
  const charges: { steps: number; checkCase?: (data: object) => void }[] = [];
  const pay = (index: number, value: object): void => {
    meter.spend((charges[index]?.steps ?? 0) + widthOf(value));
    charges[index]?.checkCase?.(value);
  };
  return (context) => {
    const { gen, keyword, data } = context;
    const schema: unknown = context.schema;
    const members = isObject(schema) ? Object.values(schema) : [schema].flat();
    // Under `dependencies` and `dependentRequired`, each member is a list of names to look for.
    const entries = (keyword.startsWith("dependen") ? members.flat() : members).length;
    meter.spend(STEPS_TO_COMPILE_KEYWORD + entries * STEPS_TO_COMPILE_ENTRY);
    const checkCase = keyword === "properties" && isObject(schema) ? caseCheck(schema, meter) : undefined;
    const index = charges.push({ steps: 1 + STEPS_PER_KEY * entries, checkCase }) - 1;
    gen.code(_`${gen.scopeValue("func", { ref: pay })}(${index}, ${data})`);
  };
}

export function installMeter(ajv: Ajv, meter: Meter): void {
  replaceComparisons(ajv, meter);
  const emitCharge = chargeEmitter(meter);
  for (const rule of Object.values(ajv.RULES.all)) {
    if (typeof rule !== "object" || !("code" in rule.definition)) continue;
    const { definition } = rule;
    const code = (context: KeywordCxt, ruleType?: string): void => {
      emitCharge(context);
      definition.code(context, ruleType);
    };
    rule.definition = { ...definition, code };
  }
}
