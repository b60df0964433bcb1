import { API_VERSION } from "../common.ts";
import { resourceSchema } from "../definition.ts";
import { map, text } from "../fields.ts";
import { KINDS } from "../kinds.ts";
import { metadataSchema, namespaceName } from "./metadata.ts";
import type { Schema } from "../schema.ts";

export interface KnownKind {
  kind: string;
  apiVersion: string;
  schema: Schema;
}

const MAX_VALUE_LENGTH = 2 * 1024 * 1024;
const plainData = map(text("Text.", MAX_VALUE_LENGTH, { minLength: 0 }), "Values by key.", 100_000) as Schema;
const base64 = text("Base64; plain text belongs in stringData.", MAX_VALUE_LENGTH, {
  minLength: 0,
  pattern: "^[A-Za-z0-9+/\\r\\n]*(=[\\r\\n]*){0,2}$",
});
const encodedData = map(base64, "Values by key.", 100_000) as Schema;

/** A manifest's `status` is taken whatever it holds and is not read, as when it is applied. */
function known(kind: string, apiVersion: string, schema: Schema & { required?: string[] }): [string, KnownKind] {
  const properties = { apiVersion: {}, kind: {}, ...schema.properties, status: {} };
  const metadata = metadataSchema(kind === "Namespace" ? namespaceName : undefined);
  const required = ["metadata", ...(schema.required ?? [])];
  const whole = { ...schema, type: "object", required, properties: { ...properties, metadata } };
  return [kind, { kind, apiVersion, schema: whole }];
}

/** The kinds that are read from manifests: every one of ours, and those of Kubernetes that ours refer to. */
export const KNOWN_KINDS: ReadonlyMap<string, KnownKind> = new Map([
  ...Object.values(KINDS).map((definition) => known(definition.kind, API_VERSION, resourceSchema(definition))),
  known("Namespace", "v1", { properties: { spec: {} } }),
  known("Secret", "v1", { properties: { data: encodedData, stringData: plainData, type: {}, immutable: {} } }),
  known("ConfigMap", "v1", { properties: { data: plainData, binaryData: encodedData, immutable: {} } }),
]);
