import { Ajv, type AnySchema, type ValidateFunction } from "ajv";
import { Ajv2019 } from "ajv/dist/2019.js";
import { Ajv2020 } from "ajv/dist/2020.js";
import { LRUCache } from "lru-cache";
import { Halt } from "../cost.ts";
import { quote } from "../quote.ts";
import { memo } from "./memo.ts";
import { installMeter, Meter, meteredRegExp } from "./schema-meter.ts";
import { isObject, type JsonObject } from "./values.ts";

/** @limit Characters in a tool's schema. A larger one counts as a violation. */
const MAX_SCHEMA_CHARACTERS = 256 * 1024;
/** @limit Levels of nesting in a tool's schema. A deeper one counts as a violation. */
const MAX_SCHEMA_DEPTH = 64;
const REMEMBERED_SCHEMAS = 256;
const MAX_FAULT_LENGTH = 300;
const UNUSABLE = "the schema cannot be used";

/** MCP 2025-11-25, Base Protocol, "JSON Schema Usage". */
const DEFAULT_DIALECT = "json-schema.org/draft/2020-12/schema";
const DIALECTS = new Map<string, typeof Ajv>([
  [DEFAULT_DIALECT, Ajv2020],
  ["json-schema.org/draft/2019-09/schema", Ajv2019],
  ["json-schema.org/draft-07/schema", Ajv],
  ["json-schema.org/draft-06/schema", Ajv],
]);

/** Validation is synchronous, so one meter serves all. */
const meter = new Meter();

function isDeeperThan(levels: number, value: unknown): boolean {
  if (typeof value !== "object" || value === null) return false;
  return levels === 0 || Object.values(value).some((inner) => isDeeperThan(levels - 1, inner));
}

function compile(schema: JsonObject): ValidateFunction | string {
  const { $schema = DEFAULT_DIALECT } = schema;
  const Dialect = typeof $schema === "string" && DIALECTS.get($schema.replace(/^https?:\/\/|#$/g, ""));
  if (!Dialect) return "its $schema is not 2020-12, 2019-09, draft-07 or draft-06";
  if (schema.$async) return "it uses $async";
  if (isDeeperThan(MAX_SCHEMA_DEPTH, schema)) return `it is nested deeper than the limit of ${MAX_SCHEMA_DEPTH} levels`;
  // Each schema has an instance of its own, so that none can reach or replace another through `$id`.
  const ajv = new Dialect({
    strict: false,
    meta: false,
    validateSchema: false,
    validateFormats: false,
    inlineRefs: false,
    ownProperties: true,
    multipleOfPrecision: 9,
    logger: false,
    code: { regExp: meteredRegExp(meter), optimize: false },
  });
  installMeter(ajv, meter);
  meter.refill();
  try {
    return ajv.compile(schema as AnySchema);
  } catch (error) {
    return error instanceof Halt ? error.message : quote((error as Error).message.slice(0, MAX_FAULT_LENGTH));
  }
}

/** Every listing brings new objects for the same schemas. */
const byText = new LRUCache<string, ValidateFunction | string>({ max: REMEMBERED_SCHEMAS });

const validatorOf = memo((schema: JsonObject): ValidateFunction | string => {
  const text = JSON.stringify(schema);
  if (text.length > MAX_SCHEMA_CHARACTERS) return `it is over the limit of ${MAX_SCHEMA_CHARACTERS} characters`;
  const validator = byText.get(text) ?? compile(schema);
  byText.set(text, validator);
  return validator;
});

function faultOf(schema: unknown, value: unknown, refusesOtherCase: boolean, isOverShare = false): string | undefined {
  if (typeof schema === "boolean") return schema ? undefined : "the schema allows no value";
  const validate = isObject(schema) ? validatorOf(schema) : "it is missing or is not an object";
  if (typeof validate === "string") return `${UNUSABLE}: ${validate}`;
  meter.refill(isOverShare);
  meter.refusesOtherCase = refusesOtherCase;
  try {
    if (validate(value)) return undefined;
  } catch (error) {
    return error instanceof Halt ? error.message : "the check could not be finished";
  }
  // The place in the schema is given, because the place in the value is made of the value's keys.
  const error = validate.errors?.at(-1);
  return `${quote(String(error?.schemaPath))} ${error?.message}`;
}

function clipped(fault: string | undefined): string | undefined {
  return fault?.slice(0, MAX_FAULT_LENGTH).replace(/\p{C}/gu, "?");
}

/** Why the value does not fit the schema, or could not be checked. It quotes nothing of the value. */
export function schemaFault(schema: unknown, value: unknown): string | undefined {
  return clipped(faultOf(schema, value, false));
}

/** The same for arguments. A server that ignores case would read `Path` as a `path` that was never checked. */
export function argumentsFault(schema: unknown, args: unknown, isOverShare = false): string | undefined {
  return clipped(faultOf(schema, args, true, isOverShare));
}
