import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { shown } from "../../../crds/validate/suggest.ts";
import type { Reference } from "../../../lib/references.ts";
import { CANNOT_DECRYPT } from "../../manifests/sops.ts";

interface KeyRef {
  name: string;
  key: string;
  optional?: boolean;
}

export interface ValueSource {
  secretKeyRef?: KeyRef;
  configMapKeyRef?: KeyRef;
}

/** Reads a key of a Secret or a ConfigMap in the files. An optional key that is missing gives neither field. */
export function readKey(
  set: ManifestSet,
  namespace: string,
  source: ValueSource,
): { value?: string; problem?: string } {
  const ref = source.secretKeyRef ?? source.configMapKeyRef;
  if (!ref) return {};
  const kind = source.secretKeyRef ? "Secret" : "ConfigMap";
  const { name, key, optional } = ref;
  if (set.find(kind, namespace, name)?.encryptedKeys?.includes(key))
    return { problem: `the key ${shown(key)} of ${kind} "${name}" ${CANNOT_DECRYPT}` };
  const value = set.valuesOf(kind, namespace, name)?.get(key);
  if (value !== undefined) return { value };
  if (optional) return {};
  return { problem: `these files have no ${kind} "${name}" with the key ${shown(key)} in namespace ${namespace}` };
}

/** Reads every key of a Secret or a ConfigMap in the files. An optional one that is missing has none. */
export function readAllKeys(
  set: ManifestSet,
  namespace: string,
  { kind, name, optional }: Reference,
): { values?: Map<string, string>; problem?: string } {
  if (set.find(kind, namespace, name)?.encryptedKeys?.length) return { problem: `${kind} "${name}" ${CANNOT_DECRYPT}` };
  const values = set.valuesOf(kind, namespace, name);
  return values || optional
    ? { values }
    : { problem: `these files have no ${kind} "${name}" in namespace ${namespace}` };
}
