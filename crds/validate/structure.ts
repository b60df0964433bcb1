import { Ajv, type DefinedError } from "ajv";
import { aboutHangarField } from "./hangar-fields.ts";
import { type SchemaField, type FieldProblem, fieldsOf, isRecord, type Path, type Schema } from "../schema.ts";
import { advice, likelySpelling, shown } from "./suggest.ts";

const ajv = new Ajv({ allErrors: true, verbose: true, strict: false, validateFormats: false });

const TYPE_NAMES: Record<string, string> = {
  array: "a list",
  boolean: "true or false",
  integer: "a whole number",
  object: "a mapping",
  string: "a string",
};

function* unknownFields(kind: string, { schema, value, path }: SchemaField): Generator<FieldProblem> {
  if (!schema.properties || !isRecord(value)) return;
  const known = Object.keys(schema.properties);
  for (const key of Object.keys(value).filter((name) => !known.includes(name))) {
    const inner = known.find((name) => Object.hasOwn(schema.properties?.[name]?.properties ?? {}, key));
    const hint = inner && !likelySpelling(key, known) ? `it belongs under "${inner}"` : advice(key, known);
    yield { path: [...path, key], message: aboutHangarField(kind, [...path, key]) ?? `unknown field; ${hint}` };
  }
}

function* repeatedKeys({ schema, value, path }: SchemaField): Generator<FieldProblem> {
  const [key] = schema["x-kubernetes-list-map-keys"] ?? [];
  if (!key || !Array.isArray(value)) return;
  const seen = new Set<string>();
  for (const [index, item] of (value as unknown[]).entries()) {
    const name = isRecord(item) ? item[key] : undefined;
    if (typeof name !== "string") continue;
    if (seen.has(name)) yield { path: [...path, index, key], message: `${shown(name)} is used twice in this list` };
    seen.add(name);
  }
}

/** Turns ajv's JSON Pointer into a path, telling an index from a key that looks like one. */
function pathOf(pointer: string, root: unknown): Path {
  let value = root;
  return pointer
    .split("/")
    .slice(1)
    .map((escaped) => {
      const key = escaped.replaceAll("~1", "/").replaceAll("~0", "~");
      const step = Array.isArray(value) ? Number(key) : key;
      value = (value as Record<string, unknown>)[key];
      return step;
    });
}

/** Shows a value only where it is one of a fixed set: any other may be a credential. */
function describe(error: DefinedError): string | undefined {
  const { data } = error;
  // The only anyOf is a quantity's, whose two branches say nothing useful alone.
  if (error.schemaPath.includes("/anyOf/")) return undefined;
  switch (error.keyword) {
    case "anyOf":
      return 'must be a whole number or a string; write a fraction as "0.5" or 500m';
    case "required": {
      const { missingProperty } = error.params;
      const { properties = {} } = error.parentSchema as Schema;
      // A misspelt field has been reported as unknown, with the right spelling.
      const unknown = Object.keys(data as object).filter((key) => !Object.hasOwn(properties, key));
      if (unknown.some((key) => likelySpelling(key, Object.keys(properties)) === missingProperty)) return undefined;
      const choices = (properties[missingProperty] as { enum?: string[] } | undefined)?.enum;
      return choices ? `is required; write one of ${choices.join(", ")}` : "is required";
    }
    case "enum":
      if (typeof data !== "string") return undefined;
      return `${shown(data)} is not allowed; ${advice(data, error.params.allowedValues as string[])}`;
    case "type": {
      const { type } = error.params;
      const needsQuotes = type === "string" && typeof data !== "object";
      const hint = needsQuotes ? `; YAML reads this as a ${typeof data}, so put it in quotes` : "";
      return `must be ${TYPE_NAMES[type] ?? type}${hint}`;
    }
    case "pattern":
      return `is malformed. ${String(error.parentSchema?.description)} It must match ${error.params.pattern}`;
    default:
      return error.message?.replace("NOT", "not");
  }
}

/** All that the schema says of a value, but for its CEL rules. */
export function structureProblems(kind: string, schema: Schema, value: unknown): FieldProblem[] {
  const problems = [...fieldsOf(schema, value)].flatMap((field) => [
    ...unknownFields(kind, field),
    ...repeatedKeys(field),
  ]);
  const validate = ajv.compile(schema);
  if (validate(value)) return problems;
  for (const error of validate.errors as DefinedError[]) {
    const path = pathOf(error.instancePath, value);
    if (error.keyword === "required") path.push(error.params.missingProperty);
    const message = describe(error);
    if (message) problems.push({ path, message });
  }
  return problems;
}
