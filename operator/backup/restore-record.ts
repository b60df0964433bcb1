import { gunzipSync, gzipSync } from "node:zlib";
import type { Workload } from "../../policy/compile/resources.ts";
import type { KubeObject } from "../kube/objects.ts";

// What `hangar restore` leaves for the operator, as Secrets in its namespace: the pages of the broker's database,
// and last of all a record.

export const RESTORE_PREFIX = "hangar-gate-restore-";
/** On the record alone. */
export const RESTORE_LABEL = "mcp-hangar.io/restore";
export const PAGE_FIELD = "rows.json.gz";
const RECORD_FIELD = "restore.json.gz";
/**
 * After this, whatever takes a name is a newcomer, and gets nobody's grants.
 * @limit How long restored grants wait for their server or MCPGateway to appear.
 */
const ATTACH_MS = 30 * 86_400_000;

export type Secret = KubeObject & { data?: Record<string, string> };

export interface WorkloadRef {
  kind: Workload["kind"];
  namespace: string;
  name: string;
  uid: string;
}

export interface RestoreRecord {
  backupId: string;
  backupTime: string;
  /** As the API server named them to the command. */
  by: string;
  restoredAt: number;
  /** With the uids that the backup knows. */
  workloads: WorkloadRef[];
  pages: number;
  isLogged?: boolean;
}

export function pageName(backupId: string, index: number): string {
  return `${RESTORE_PREFIX}${backupId}-${index}`;
}

export function recordData(record: RestoreRecord): Record<string, string> {
  return { [RECORD_FIELD]: gzipSync(JSON.stringify(record)).toString("base64") };
}

export function recordIn({ data }: Secret): RestoreRecord {
  return JSON.parse(gunzipSync(Buffer.from(data?.[RECORD_FIELD] ?? "", "base64")).toString()) as RestoreRecord;
}

/** The earlier workloads whose grants may still be attached. */
export function attachableIn({ restoredAt, workloads }: RestoreRecord): WorkloadRef[] {
  return Date.now() < restoredAt + ATTACH_MS ? workloads : [];
}
