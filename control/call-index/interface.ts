import type { JsonObject } from "../../lib/mcp/json.ts";
import type { CallGap, IndexedCall } from "../api/wire/calls.ts";

// What the call index is given and asked. Queries and answers are plain JSON, so that they can cross the channel.

/** Who sent some lines, as its connection proved. Nothing here may come from a line. */
export interface CallSource {
  /**
   * `ControlPlane` is the operator or `hangar run` itself, with the namespace "". Only its decisions on approvals are
   * kept, and it must send all of its chain like any other source.
   */
  kind: "MCPServer" | "MCPGateway" | "ControlPlane";
  uid: string;
  /** `<name>.<namespace>` */
  id: string;
  namespace: string;
}

/** What a viewer may see. The control plane has checked their rights. */
export interface Reach {
  /** The workloads in these namespaces, and those with these uids. Unset: all. */
  only?: { namespaces: string[]; uids: string[] };
  tenant?: string;
}

/** A call must match all that is set. Times are in ms since the epoch; `until` is exclusive. */
export interface CallFilter {
  /** A caller's id or email. */
  user?: string;
  server?: string;
  gateway?: string;
  tool?: string;
  outcome?: "allow" | "deny";
  credential?: string;
  correlation_id?: string;
  source_address?: string;
  namespace?: string;
  since?: number;
  until?: number;
}

export type CallPosition = [at: number, id: number];

export type IndexQuery =
  | { type: "namespaces" }
  | { type: "search"; reach: Reach; filter: CallFilter; after?: CallPosition; limit: number }
  | { type: "call"; reach: Reach; filter: CallFilter };

export interface IndexAnswer {
  /** Those that have records, also of deleted workloads. */
  namespaces?: string[];
  /** For `call`, each verdict that has the id, first the one that arrived first. */
  calls?: IndexedCall[];
  /** Set if more calls match. */
  next?: CallPosition;
  gaps?: CallGap[];
  hasMoreGaps?: boolean;
  /** All records of the first of `calls`, with the decision on its approval. */
  records?: JsonObject[];
  /** The `SnapshotApplied` and `EgressPolicySet` records that those name. */
  rules?: JsonObject[];
}

/** Its message may be shown to a user of the API. */
export class CallIndexUnavailable extends Error {}

export type AskCallIndex = (query: IndexQuery) => Promise<IndexAnswer>;

export interface CallIndex {
  /**
   * Takes lines of the source's log, of every event type, since a missing `seq` is a gap. Lines may come twice or
   * out of order. It rejects only if the database fails, and then the same lines can be given again.
   *
   * A chain that several workloads share, as under `hangar run`, is given with a function that names each record's
   * workload. The chain itself, and any record that the function leaves out, is then the source's.
   */
  ingest(
    source: CallSource,
    lines: readonly string[],
    ownerOf?: (record: JsonObject) => CallSource | undefined,
  ): Promise<void>;
  ask: AskCallIndex;
  close(): Promise<void>;
}

export interface Retention {
  maxAgeMs: number;
  maxBytes: number;
}
