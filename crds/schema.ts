import type { ValidationRule } from "./fields.ts";

export type Path = (string | number)[];

export interface FieldProblem {
  path: Path;
  message: string;
}

/** The keywords that are read outside ajv. */
export interface Schema {
  type?: string;
  default?: unknown;
  properties?: Record<string, Schema>;
  additionalProperties?: Schema;
  items?: Schema;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-validations"?: ValidationRule[];
}

export interface SchemaField {
  schema: Schema;
  value: unknown;
  path: Path;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function schemaOfKey({ properties, additionalProperties }: Schema, key: string): Schema | undefined {
  return properties && Object.hasOwn(properties, key) ? properties[key] : additionalProperties;
}

/** Every value that the schema describes, parents first. */
export function* fieldsOf(schema: Schema, value: unknown, path: Path = []): Generator<SchemaField> {
  yield { schema, value, path };
  if (Array.isArray(value) && schema.items) {
    for (const [index, item] of value.entries()) yield* fieldsOf(schema.items, item, [...path, index]);
  } else if (isRecord(value)) {
    for (const [key, child] of Object.entries(value)) {
      const childSchema = schemaOfKey(schema, key);
      if (childSchema) yield* fieldsOf(childSchema, child, [...path, key]);
    }
  }
}

/** A copy as the API server would store it: a null field is absent, and an absent one takes its default. */
export function withDefaults(schema: Schema, value: unknown): unknown {
  const { items, properties = {} } = schema;
  if (Array.isArray(value) && items) return value.map((item) => withDefaults(items, item));
  if (!isRecord(value)) return value;
  const defaults = Object.entries(properties).flatMap(([key, field]) =>
    field.default === undefined ? [] : [[key, field.default] as const],
  );
  // An unknown field is kept even when null, to be refused.
  const given = Object.entries(value).filter(([key, child]) => child !== null || !schemaOfKey(schema, key));
  return Object.fromEntries(
    [...defaults, ...given].map(([key, child]) => {
      const childSchema = schemaOfKey(schema, key);
      return [key, childSchema ? withDefaults(childSchema, child) : child];
    }),
  );
}
