import type { Push, Report } from "../lib/channel/messages.ts";

/** Who a connected sidecar has proved to be. */
export interface ReplicaIdentity {
  serverUid: string;
  namespace: string;
  /** The pod's uid, or any name that is unique among the server's replicas. */
  replica: string;
  /** The pod's name. */
  name?: string;
}

export interface Replica extends ReplicaIdentity {
  send(push: Push): void;
  /** Absent until the sidecar has reported on this connection. */
  report?: Report;
}

/** The sidecars that are connected now. A new connection of a replica replaces its old one. */
export class Fleet {
  readonly #byServer = new Map<string, Map<string, Replica>>();

  add(replica: Replica): void {
    const replicas = this.#byServer.get(replica.serverUid) ?? new Map<string, Replica>();
    this.#byServer.set(replica.serverUid, replicas.set(replica.replica, replica));
  }

  remove(replica: Replica): void {
    const replicas = this.#byServer.get(replica.serverUid);
    if (replicas?.get(replica.replica) !== replica) return;
    replicas.delete(replica.replica);
    if (replicas.size === 0) this.#byServer.delete(replica.serverUid);
  }

  of(serverUid: string): Replica[] {
    return [...(this.#byServer.get(serverUid)?.values() ?? [])];
  }

  /** The names that any replica now reports. During a rollout they may differ. */
  toolsOf(serverUid: string): string[] {
    return [...new Set(this.of(serverUid).flatMap(({ report }) => report?.upstream.tools ?? []))];
  }
}
