import Type, { type Static } from "typebox";
import { validator } from "../../lib/validator.ts";
import { sha256 } from "../../policy/hash.ts";
import type { KubeObject } from "../kube/objects.ts";
import { MANAGED_LABELS } from "../manifests/metadata.ts";

/** An annotation, since nothing else is sure to be restored together with its resource. */
export const LAST_ENFORCED_ANNOTATION = "mcp-hangar.io/last-enforced";
export const RECORD_MAP_PREFIX = "hangar-gate-last-enforced-";
/**
 * Half of what all annotations may take.
 * @limit The annotation `mcp-hangar.io/last-enforced`. Past it, a restored server denies every call until you remove
 * the annotation.
 */
export const MAX_RECORD_BYTES = 128 * 1024;

const strings = Type.Array(Type.String());
const schema = Type.Object({
  /** Those of the resource that it was written on. A restored resource has another uid, and a copy another name. */
  uid: Type.String(),
  name: Type.String(),
  restrictions: Type.Optional(strings),
  flatOwners: Type.Optional(Type.Array(strings)),
  /** While a policy does not compile. It is sealed, since whoever can edit the policy can edit this. */
  lastGood: Type.Optional(Type.Object({ ruleSet: Type.String(), seal: Type.String() })),
});
/** What the operator knows of a resource, and could not work out again in another cluster. */
export type LastEnforced = Static<typeof schema>;
const isRecord = validator<LastEnforced>(schema);

export function parseRecord(text: string | undefined): LastEnforced | undefined {
  if (text === undefined) return undefined;
  try {
    const record: unknown = JSON.parse(text);
    return isRecord(record) ? record : undefined;
  } catch {
    return undefined;
  }
}

export function recordTextOn({ metadata }: KubeObject): string | undefined {
  return metadata.annotations?.[LAST_ENFORCED_ANNOTATION];
}

/** The record that a resource was restored with. */
export function inheritedRecordOn(resource: KubeObject): LastEnforced | undefined {
  const record = parseRecord(recordTextOn(resource));
  return record?.uid === resource.metadata.uid ? undefined : record;
}

export function recordMapName(source: string): string {
  return RECORD_MAP_PREFIX + sha256(source).slice(-20);
}

/** A manifest from Git has no record. A backup brings it in this ConfigMap, in the operator's namespace. */
export function recordMap(
  source: string,
  record: string,
  namespace: string,
): KubeObject & { data: Record<string, string> } {
  return { metadata: { namespace, name: recordMapName(source), labels: MANAGED_LABELS }, data: { source, record } };
}
