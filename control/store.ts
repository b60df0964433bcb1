import type { BlockSpec, MCPBlock } from "../crds/block.ts";
import type { VersionedSnapshot } from "../lib/channel/messages.ts";
import type { Resources, Workload } from "../policy/compile/resources.ts";

/** Where the control plane reads resources and keeps what it has published: Kubernetes, or files. */
export interface Store {
  /** The namespaces that hold a resource of ours. */
  namespaces(): string[];
  /** One namespace's resources. The control plane must not be started before this is complete. */
  resources(namespace: string): Resources;
  /**
   * Asks the source of truth, not a cache, whether `resources` still holds all that bears on the namespace's
   * snapshots. A lagging cache looks like "no policy", so nothing that could loosen is published without this.
   * `loosened` are the workloads whose snapshots wait for the answer.
   */
  isCurrent(namespace: string, resources: Resources, loosened: readonly Workload[]): Promise<boolean>;
  /** What was last published for this server or MCPGateway, by its uid, if that survives and is authentic. */
  published(workload: Workload): Promise<VersionedSnapshot | undefined>;
  /** Makes the snapshot durable. Throws if it could not, or if another writer has published a later revision. */
  publish(workload: Workload, snapshot: VersionedSnapshot): Promise<void>;
}

/** The Secrets and ConfigMaps that the control plane itself reads. A change to one must have its namespace compiled. */
export interface ReferenceStore {
  /** Its values by key. Nothing if there is no such object. */
  read(kind: "Secret" | "ConfigMap", namespace: string, name: string): Promise<ReadonlyMap<string, string> | undefined>;
  /** Why `read` gives nothing for this Secret, whether or not it is there. */
  secretRefusal?(namespace: string, name: string): string | undefined;
}

/** In a cluster, it tells a block that was made over the API from one that a manifest holds. */
export const ORIGIN_LABEL = "mcp-hangar.io/origin";

/** It has no owner: a block that went with its server would be lifted by a restore, or by making the server again. */
export interface NewBlock {
  namespace: string;
  name: string;
  spec: BlockSpec;
  labels?: Record<string, string>;
}

/** Where blocks that are made at run time are kept. */
export interface BlockWriter {
  /** The namespace whose blocks reach every other. */
  readonly fleetNamespace: string;
  /** Makes the block. It never replaces one: it throws `BlockExists` if the name is taken. */
  put(block: NewBlock): Promise<void>;
  /** Gives false if there was no such block. */
  remove(namespace: string, name: string): Promise<boolean>;
  /** Whether the block is written in a file, from which `remove` cannot take it. */
  isInFile?(block: MCPBlock): boolean;
  /** Every block, however it was made. It may lag behind a write. */
  list(namespace?: string): MCPBlock[];
}

export class BlockExists extends Error {
  /** The block that has the name. */
  readonly found: MCPBlock;

  constructor(found: MCPBlock) {
    super(`there is already a block ${found.metadata.name} in namespace ${found.metadata.namespace}`);
    this.found = found;
  }
}
