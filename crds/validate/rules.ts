import { type CelInput, celEnv, type CelResult, parse, plan } from "@bufbuild/cel";
import { celName, type ValidationRule, WITH_NO_CLUSTER } from "../fields.ts";
import { type SchemaField, type FieldProblem, fieldsOf, isRecord, type Schema, schemaOfKey } from "../schema.ts";

const environment = celEnv();
const programs = new Map<string, (bindings: { self: CelInput }) => CelResult>();

/** Integers become CEL ints, as in the API server. Maps keep a key such as `constructor` harmless. */
function celValue(schema: Schema, value: unknown): CelInput {
  if (Array.isArray(value)) return value.map((item) => celValue(schema.items ?? {}, item));
  if (!isRecord(value)) return schema.type === "integer" ? BigInt(value as number) : (value as CelInput);
  return new Map(
    Object.entries(value).flatMap(([key, child]) => {
      const childSchema = schemaOfKey(schema, key);
      return childSchema ? [[schema.properties ? celName(key) : key, celValue(childSchema, child)] as const] : [];
    }),
  );
}

function holds(rule: string, self: CelInput): boolean {
  const program = programs.get(rule) ?? plan(environment, parse(rule));
  programs.set(rule, program);
  // An error is returned, not thrown, and fails the rule.
  return program({ self }) === true;
}

export function* brokenRules({ schema, value, path }: SchemaField, rules: ValidationRule[]): Generator<FieldProblem> {
  const self = celValue(schema, value);
  for (const { rule, [WITH_NO_CLUSTER]: inForce = rule, message, fieldPath = "" } of rules) {
    if (holds(inForce, self)) continue;
    const field = [...path, ...fieldPath.split(".").slice(1)];
    yield { path: field.length === 0 && rule.includes("metadata.name") ? ["metadata", "name"] : field, message };
  }
}

/** Evaluates the CRD's own CEL text on a value of the right structure. A rule about a change has nothing to judge. */
export function* ruleProblems(root: Schema, resource: unknown): Generator<FieldProblem> {
  for (const field of fieldsOf(root, resource)) {
    const rules = field.schema["x-kubernetes-validations"]?.filter(({ rule }) => !/\boldSelf\b/.test(rule));
    if (rules) yield* brokenRules(field, rules);
  }
}
