import type { ValidationRule } from "../fields.ts";
import type { KindName } from "../kinds.ts";
import type { Schema } from "../schema.ts";
import { NO_VALUE, opensIfNull } from "./nulls.ts";
import { placeOfKey } from "./places.ts";
import { opensAt, type TextSlip, textSlipsAt } from "./texts.ts";

interface Bounded extends Schema {
  required?: string[];
  maxItems?: number;
  maxProperties?: number;
  maxLength?: number;
  nullable?: boolean;
}

/** The API server refuses a CRD with a rule whose estimated cost is over ten million. */
const MAX_RULE_COST = 9_500_000;

/** As the API server estimates it. The operator finds the slips that cost too much to find here. */
function isAffordable({ text, unless }: TextSlip, { maxLength = Infinity }: Bounded, count: number): boolean {
  const patternLength = text.source.length + (unless?.source.length ?? 0);
  return count * Math.ceil(maxLength * 0.4) * Math.ceil(patternLength / 4) <= MAX_RULE_COST;
}

function textRule({ text, unless, advice }: TextSlip): ValidationRule {
  const matches = ({ source }: RegExp): string => `self.matches(${JSON.stringify(source)})`;
  return { rule: `!${matches(text)}${unless ? ` || ${matches(unless)}` : ""}`, message: advice };
}

/** `has` is false for a null field, but a loop over the object still meets its key. */
function nullRule(key: string): ValidationRule {
  return { rule: `has(self.${key}) || !dyn(self).exists(k, k == '${key}')`, message: NO_VALUE, fieldPath: `.${key}` };
}

const NULL_ENTRY: ValidationRule = { rule: "self.all(k, dyn(self[k]) != null)", message: `an entry ${NO_VALUE}` };

/**
 * The schema of a spec, with rules that refuse the slips that would open something. The API server drops a null
 * before any rule sees it, unless the field is nullable.
 */
export function refusingSlips(kind: KindName, schema: Bounded, place = "", count = 1): Bounded {
  const { properties, additionalProperties: values, items, required = [], maxItems, maxProperties } = schema;
  const result = { ...schema };
  const rules = textSlipsAt(place)
    .filter((slip) => schema.type === "string" && opensAt(slip, place) && isAffordable(slip, schema, count))
    .map(textRule);
  const child = (key: string, field: Bounded, times: number, refusal: ValidationRule): Bounded => {
    const at = placeOfKey(place, schema, key);
    const refusing = refusingSlips(kind, field, at, count * times);
    if (required.includes(key) || !opensIfNull(kind, at)) return refusing;
    rules.push(refusal);
    return { ...refusing, nullable: true };
  };
  if (items) result.items = refusingSlips(kind, items, `${place}[]`, count * (maxItems ?? Infinity));
  if (values) result.additionalProperties = child("*", values, maxProperties ?? Infinity, NULL_ENTRY);
  if (properties) {
    const fields = Object.entries(properties).map(
      ([key, field]) => [key, child(key, field, 1, nullRule(key))] as const,
    );
    result.properties = Object.fromEntries(fields);
  }
  if (rules.length > 0) result["x-kubernetes-validations"] = [...(schema["x-kubernetes-validations"] ?? []), ...rules];
  return result;
}
