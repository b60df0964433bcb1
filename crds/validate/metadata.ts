import { map, object, optional, text } from "../fields.ts";
import type { FieldProblem, Schema } from "../schema.ts";

const DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
const DNS_NAME = `${DNS_LABEL}(\\.${DNS_LABEL})*`;
const WORD = "[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?";
const KEY = new RegExp(`^((?=[^/]{1,253}/)${DNS_NAME}/)?${WORD}$`);
const MAX_ANNOTATION_BYTES = 256 * 1024;

/** Written by the API server or by controllers, so `kubectl get -o yaml` prints them. They are not read. */
const UNREAD = [
  "creationTimestamp",
  "deletionGracePeriodSeconds",
  "deletionTimestamp",
  "finalizers",
  "generateName",
  "generation",
  "managedFields",
  "ownerReferences",
  "resourceVersion",
  "selfLink",
  "uid",
];

export interface GivenMetadata {
  name: string;
  namespace?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
}

export const namespaceName = text("Lower-case letters, digits and dashes.", 63, { pattern: `^${DNS_LABEL}$` });
const objectName = text("Lower-case letters, digits, dashes and dots.", 253, { pattern: `^${DNS_NAME}$` });
const labelValue = text("Letters, digits, dashes, dots and underscores.", 63, {
  minLength: 0,
  pattern: `^(${WORD})?$`,
});

export function metadataSchema(name = objectName): Schema {
  const schema = object({
    name,
    namespace: optional({ ...namespaceName, minLength: 0, pattern: `^(${DNS_LABEL})?$` }),
    labels: optional(map(labelValue, "Labels.", 1024)),
    annotations: optional(map(text("An annotation.", MAX_ANNOTATION_BYTES, { minLength: 0 }), "Annotations.", 1024)),
  }) as Schema;
  return { ...schema, properties: { ...schema.properties, ...Object.fromEntries(UNREAD.map((key) => [key, {}])) } };
}

export function* metadataProblems({ labels = {}, annotations = {} }: GivenMetadata): Generator<FieldProblem> {
  const message = "a key is an optional DNS prefix and a slash, then up to 63 letters, digits, '-', '_' and '.'";
  for (const key of Object.keys(labels)) {
    if (!KEY.test(key)) yield { path: ["metadata", "labels", key], message };
  }
  for (const key of Object.keys(annotations)) {
    if (!KEY.test(key.toLowerCase())) yield { path: ["metadata", "annotations", key], message };
  }
  if (Buffer.byteLength(Object.entries(annotations).flat().join("")) > MAX_ANNOTATION_BYTES) {
    yield { path: ["metadata", "annotations"], message: `over the limit of ${MAX_ANNOTATION_BYTES} bytes in all` };
  }
}
