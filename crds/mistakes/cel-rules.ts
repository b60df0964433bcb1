import type { ValidationRule } from "../fields.ts";
import type { KindName } from "../kinds.ts";
import type { Schema } from "../schema.ts";
import { NO_VALUE, loosensIfNull } from "./nulls.ts";
import { placeOfKey } from "./places.ts";
import { loosensAt, type TextMistake, textMistakesAt } from "./texts.ts";

interface Bounded extends Schema {
  required?: string[];
  maxItems?: number;
  maxProperties?: number;
  maxLength?: number;
  nullable?: boolean;
}

/** The API server refuses a CRD with a rule whose estimated cost is over ten million. */
const MAX_RULE_COST = 9_500_000;

/** As the API server estimates it. The operator finds the mistakes that cost too much to find here. */
function isAffordable({ text, unless }: TextMistake, { maxLength = Infinity }: Bounded, count: number): boolean {
  const patternLength = text.source.length + (unless?.source.length ?? 0);
  return count * Math.ceil(maxLength * 0.4) * Math.ceil(patternLength / 4) <= MAX_RULE_COST;
}

function textRule({ text, unless, advice }: TextMistake): ValidationRule {
  const matches = ({ source }: RegExp): string => `self.matches(${JSON.stringify(source)})`;
  return { rule: `!${matches(text)}${unless ? ` || ${matches(unless)}` : ""}`, message: advice };
}

/** `has` is false for a null field, but a loop over the object still meets its key. */
function nullRule(key: string): ValidationRule {
  return { rule: `has(self.${key}) || !dyn(self).exists(k, k == '${key}')`, message: NO_VALUE, fieldPath: `.${key}` };
}

const NULL_ENTRY: ValidationRule = { rule: "self.all(k, dyn(self[k]) != null)", message: `an entry ${NO_VALUE}` };

/**
 * The schema of a spec, with rules that refuse the mistakes that would loosen a rule. The API server drops a null
 * before any rule sees it, unless the field is nullable.
 */
export function refusingMistakes(kind: KindName, schema: Bounded, place = "", count = 1): Bounded {
  const { properties, additionalProperties: values, items, required = [], maxItems, maxProperties } = schema;
  const result = { ...schema };
  const rules = textMistakesAt(place)
    .filter((mistake) => schema.type === "string" && loosensAt(mistake, place) && isAffordable(mistake, schema, count))
    .map(textRule);
  const child = (key: string, field: Bounded, times: number, refusal: ValidationRule): Bounded => {
    const at = placeOfKey(place, schema, key);
    const refusing = refusingMistakes(kind, field, at, count * times);
    if (required.includes(key) || !loosensIfNull(kind, at)) return refusing;
    rules.push(refusal);
    return { ...refusing, nullable: true };
  };
  if (items) result.items = refusingMistakes(kind, items, `${place}[]`, count * (maxItems ?? Infinity));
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
