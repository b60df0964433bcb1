import type { Tool } from "../call.ts";
import { memo } from "./memo.ts";
import { foldCase, isObject } from "./values.ts";

// MCP 2026-07-28, Streamable HTTP, "Custom Headers from Tool Parameters": a property marked `x-mcp-header` is
// repeated in an `Mcp-Param-*` header.

const ANNOTATION = "x-mcp-header";
const TOKEN = /^[\w!#$%&'*+.^`|~-]{1,256}$/;
const MIRRORED_TYPES: unknown[] = ["string", "boolean", "integer"];
/** @limit Arguments that one tool marks with `x-mcp-header`. A tool with more is withheld. */
const MAX_MIRRORS = 64;
const SCHEMA_MAPS = ["patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"];
const SUBSCHEMAS = [
  "items",
  "prefixItems",
  "additionalItems",
  "unevaluatedItems",
  "contains",
  "additionalProperties",
  "unevaluatedProperties",
  "propertyNames",
  "allOf",
  "anyOf",
  "oneOf",
  "not",
  "if",
  "then",
  "else",
  "contentSchema",
];

export interface Mirror {
  /** As the schema spells it. */
  token: string;
  /** In lower case. */
  header: string;
  path: string[];
}

interface Annotated {
  token: unknown;
  type: unknown;
  /** Absent if the way from the root is not `properties` alone. */
  path: string[] | undefined;
}

function collect(schema: unknown, path: string[] | undefined, found: Annotated[]): void {
  if (Array.isArray(schema)) for (const item of schema) collect(item, undefined, found);
  if (!isObject(schema)) return;
  if (Object.hasOwn(schema, ANNOTATION)) found.push({ token: schema[ANNOTATION], type: schema.type, path });
  if (isObject(schema.properties)) {
    for (const [name, property] of Object.entries(schema.properties)) collect(property, path && [...path, name], found);
  }
  for (const keyword of SUBSCHEMAS) collect(schema[keyword], undefined, found);
  for (const keyword of SCHEMA_MAPS)
    if (isObject(schema[keyword])) collect(Object.values(schema[keyword]), undefined, found);
}

/** The tool's annotations, or why they break MCP's rules. One bad annotation spoils them all. */
export const mirrorsOf = memo((tool: Tool): { mirrors: Mirror[]; fault?: string } => {
  const found: Annotated[] = [];
  collect(tool.inputSchema, [], found);
  const invalid = (why: string): { mirrors: Mirror[]; fault: string } => ({
    mirrors: [],
    fault: `an ${ANNOTATION} ${why}`,
  });
  if (found.length > MAX_MIRRORS) return invalid(`is over the limit of ${MAX_MIRRORS} in one tool`);
  const mirrors: Mirror[] = [];
  for (const { token, type, path } of found) {
    if (typeof token !== "string" || !TOKEN.test(token)) return invalid("is not an HTTP token of up to 256 characters");
    if (!path?.length) return invalid("is not on a property that is reached through properties alone");
    const types = [type].flat().filter((name) => name !== "null");
    if (types.length !== 1 || !MIRRORED_TYPES.includes(types[0]))
      return invalid("is on a property that is not a string, boolean or integer");
    const header = `mcp-param-${token.toLowerCase()}`;
    if (mirrors.some((other) => other.header === header)) return invalid("is used twice");
    mirrors.push({ token, header, path });
  }
  return { mirrors };
});

/** A key in another letter case counts too, since some servers take it for the same argument. */
export function argumentAt(args: unknown, path: readonly string[]): unknown {
  let value = args;
  for (const step of path) {
    if (!isObject(value)) return undefined;
    const folded = foldCase(step);
    const key = Object.hasOwn(value, step) ? step : Object.keys(value).find((other) => foldCase(other) === folded);
    value = key === undefined ? undefined : value[key];
  }
  return value ?? undefined;
}

export function isMirrorable(value: unknown): value is string | boolean | number {
  return typeof value === "string" || typeof value === "boolean" || Number.isSafeInteger(value);
}

/** What each `Mcp-Param-*` header must say, by lower-case name. It is read from the body, in any revision. */
export function mirroredValues(tool: Tool, args: unknown): Map<string, string> {
  const values = new Map<string, string>();
  for (const { header, path } of mirrorsOf(tool).mirrors) {
    const value = argumentAt(args, path);
    if (isMirrorable(value)) values.set(header, String(value));
  }
  return values;
}
