import { DRIFT_LABEL } from "../../control/drift.ts";
import { ORIGIN_LABEL } from "../../control/store.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { BLOCK_PREFIXES } from "../../policy/access/causes.ts";
import { MANAGED_LABELS } from "../manifests/metadata.ts";
import { RECORD_MAP_PREFIX } from "../store/last-enforced.ts";
import type { KubeObject, ObjectMeta } from "./objects.ts";

/** On all that Git lacks, with the value "true". */
export const BACKUP_LABEL = "mcp-hangar.io/backup";

/** On the operator's own lock of a package. Its value is the ecosystem. */
export const STORED_LOCK_LABEL = "mcp-hangar.io/stored-lock";

export type StateKind =
  | "block"
  | "approval"
  | "identity"
  | "broker keys"
  | "workload keys"
  | "checkpoint keys"
  | "definitions"
  | "history"
  | "package lock"
  | "last enforced"
  | "snapshot";

/** Which part of the state that Git lacks this object holds, if any. */
export function stateKindOf(kind: string, { name, labels = {} }: ObjectMeta): StateKind | undefined {
  const isManaged = Object.entries(MANAGED_LABELS).every(([key, value]) => labels[key] === value);
  if (kind === "MCPApproval") return "approval";
  if (kind === "MCPBlock") {
    const isRunTime = ORIGIN_LABEL in labels || DRIFT_LABEL in labels || name.startsWith(BLOCK_PREFIXES.withdrawal);
    return isRunTime || labels[BACKUP_LABEL] === "true" ? "block" : undefined;
  }
  if (kind === "Secret") {
    if (name === "hangar-gate-identity") return "identity";
    if (name === `${BROKER_NAME}-keys`) return "broker keys";
    if ("mcp-hangar.io/definitions" in labels) return "definitions";
    if (STORED_LOCK_LABEL in labels) return "package lock";
    if (isManaged && name.endsWith("-gateway-key")) return "workload keys";
  }
  if (kind === "ConfigMap") {
    if (name === "hangar-gate-audit-key") return "checkpoint keys";
    if ("mcp-hangar.io/policy-history" in labels) return "history";
    if (isManaged && name.startsWith(RECORD_MAP_PREFIX)) return "last enforced";
    if (isManaged && name.endsWith("-snapshot")) return "snapshot";
  }
  return undefined;
}

/** Every write passes here, so no writer can leave the label off. */
export function withBackupLabel<T extends KubeObject>(kind: string, object: T): T {
  const { metadata } = object;
  if (!stateKindOf(kind, metadata)) return object;
  return { ...object, metadata: { ...metadata, labels: { ...metadata.labels, [BACKUP_LABEL]: "true" } } };
}
