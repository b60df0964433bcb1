import type { ValidationRule } from "../../crds/fields.ts";
import { code, codes, escaped, table } from "./markdown.ts";

/** The keywords of JSON Schema that the pages show. */
export interface Schema {
  $ref?: string;
  type?: string | string[];
  description?: string;
  default?: unknown;
  const?: unknown;
  enum?: unknown[];
  anyOf?: Schema[];
  required?: string[];
  properties?: Record<string, Schema>;
  additionalProperties?: Schema | boolean;
  definitions?: Record<string, Schema>;
  items?: Schema;
  minimum?: number;
  maximum?: number;
  maxLength?: number;
  minItems?: number;
  maxItems?: number;
  maxProperties?: number;
  "x-kubernetes-list-map-keys"?: string[];
  "x-kubernetes-int-or-string"?: boolean;
  "x-kubernetes-validations"?: ValidationRule[];
}

export interface Field {
  path: string;
  schema: Schema;
  isRequired: boolean;
}

/** A list's items, or a map's values. */
function memberOf({ items, additionalProperties }: Schema): Schema | undefined {
  return items ?? (typeof additionalProperties === "object" ? additionalProperties : undefined);
}

export function typeOf(schema: Schema): string {
  const member = memberOf(schema);
  if (member) return `${schema.items ? "list" : "map"} of ${typeOf(member)}`;
  if (schema["x-kubernetes-int-or-string"]) return "integer or string";
  const types = schema.anyOf?.map(typeOf) ?? [schema.type ?? typeof (schema.const ?? schema.enum?.[0] ?? {})].flat();
  return [...new Set(types)].join(" or ");
}

function range(least: number | undefined, most: number | undefined, unit = ""): string {
  const [from, to] = [least, most].map((bound) => bound?.toLocaleString("en-US"));
  if (from && to) return `${from} to ${to}${unit}`;
  return to ? `at most ${to}${unit}` : from ? `at least ${from}${unit}` : "";
}

export function limitsOf(schema: Schema): string {
  const choices = schema.enum ?? (schema.anyOf ?? [schema]).flatMap((choice) => choice.const ?? []);
  const member = memberOf(schema);
  const each = member && limitsOf(member);
  const keys = schema["x-kubernetes-list-map-keys"];
  const limits = [
    codes(choices),
    range(schema.minimum, schema.maximum),
    range(undefined, schema.maxLength, " characters"),
    range(schema.minItems || undefined, schema.maxItems, " items"),
    range(undefined, schema.maxProperties, " entries"),
    keys && `unique ${codes(keys)}`,
    each && `each ${each}`,
  ];
  return limits.filter(Boolean).join("; ");
}

/** The fields directly in an object, or in the members of a list or map. */
export function childrenOf(schema: Schema, path = ""): Field[] {
  const member = memberOf(schema);
  if (member) return childrenOf(member, `${path}${schema.items ? "[]" : ".*"}`);
  return Object.entries(schema.properties ?? {}).map(([name, child]) => ({
    path: path ? `${path}.${name}` : name,
    schema: child,
    isRequired: schema.required?.includes(name) ?? false,
  }));
}

export function descendantsOf(schema: Schema, path = ""): Field[] {
  return childrenOf(schema, path).flatMap((child) => [child, ...descendantsOf(child.schema, child.path)]);
}

/** With that of its members, if they are plain values and theirs says more than a name for them. */
export function descriptionOf(schema: Schema): string {
  const member = memberOf(schema);
  const each = member?.properties ? "" : (member?.description ?? "");
  return escaped(`${schema.description ?? ""} ${each.split(" ").length > 4 ? `Each: ${each}` : ""}`);
}

export function fieldTable(fields: Field[], nameOf = ({ path }: Field): string => code(path)): string {
  const rows = fields.map((field) => {
    const { schema, isRequired } = field;
    const fallback = schema.default === undefined ? (isRequired ? "required" : "") : code(schema.default);
    return [nameOf(field), typeOf(schema), fallback, limitsOf(schema), descriptionOf(schema)];
  });
  return table(["Field", "Type", "Default", "Limits", "Description"], rows);
}

function messagesOf(schema: Schema): string[] {
  const member = memberOf(schema);
  const own = schema["x-kubernetes-validations"]?.map(({ message }) => message) ?? [];
  return [...own, ...(member ? messagesOf(member) : [])];
}

export function ruleTable(fields: Pick<Field, "path" | "schema">[]): string {
  const rules = fields.flatMap(({ path, schema }) => messagesOf(schema).map((message) => ({ path, message })));
  const rows = [...Map.groupBy(rules, ({ message }) => message)].map(([message, same]) => [
    codes([...new Set(same.map(({ path }) => path))]),
    escaped(message),
  ]);
  return table(["Checked on", "Validation rule"], rows);
}
