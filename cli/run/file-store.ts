import { isDeepStrictEqual } from "node:util";
import { ApiError } from "../../control/api/errors.ts";
import { BlockExists, type BlockWriter, type NewBlock, type ReferenceStore, type Store } from "../../control/store.ts";
import type { MCPBlock } from "../../crds/block.ts";
import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import { durationMs } from "../../policy/compile/duration.ts";
import type { BrokerAddress, Resources } from "../../policy/compile/resources.ts";
import { sourceOf } from "../../policy/names.ts";
import type { DenyAllReason } from "../../policy/snapshot.ts";
import { placeOf } from "../manifests/finding.ts";
import { type ManifestEntry, FLEET_NAMESPACE, ManifestSet } from "../manifests/manifest-set.ts";
import type { DenyAllReasons } from "./reload/follow.ts";
import type { LocalGateways } from "./plan/local-gateways.ts";
import type { StoredBlocks } from "./state/stored-blocks.ts";

const NOT_APPLIED = { source: "default:edit-not-applied" };

/** Resources from files. Its sidecars end with the process, so no snapshot needs to outlast the control plane's own. */
export class FileStore implements Store, BlockWriter, ReferenceStore {
  broker: BrokerAddress | undefined;
  readonly fleetNamespace = FLEET_NAMESPACE;
  readonly #stored: StoredBlocks;
  readonly #gateways: LocalGateways;
  /** The last good set, replaced whole. */
  #set = new ManifestSet();
  /** Blocks from files that have not been taken as a whole, or not yet. */
  readonly #early = new Map<string, ManifestEntry<"MCPBlock">>();
  #denyAllReasons = new Map<string, DenyAllReason>();

  constructor(stored: StoredBlocks, gateways: LocalGateways) {
    this.#gateways = gateways;
    this.#stored = stored;
  }

  replace(set: ManifestSet): void {
    this.#set = set;
    this.#early.clear();
  }

  /** Callers are told the rule's reason, so it names no file. */
  denyAll(reasons: DenyAllReasons): void {
    const reason = "an edit of its manifests cannot be applied yet; see the messages of hangar run";
    this.#denyAllReasons = new Map(reasons.keys().map((uid) => [uid, { rule: NOT_APPLIED, reason }]));
  }

  graceSecondsOf(uid: string): number {
    const server = this.#set.all("MCPServer").find(({ resource }) => resource.metadata.uid === uid)?.resource;
    return durationMs(server?.spec.shutdownGracePeriod ?? "30s") / 1000;
  }

  /** Adds the set's new and changed blocks to all that is in force, and gives them. */
  addBlocksOf(set: ManifestSet): MCPBlock[] {
    const added = set.all("MCPBlock").filter(
      ({
        resource: {
          metadata: { namespace, name },
          spec,
        },
      }) => this.list(namespace).every((held) => held.metadata.name !== name || !isDeepStrictEqual(held.spec, spec)),
    );
    for (const entry of added) this.#early.set(sourceOf(entry.resource), entry);
    return added.map(({ resource }) => resource);
  }

  namespaces(): string[] {
    const workloads = [...this.#set.all("MCPServer"), ...this.#set.all("MCPGateway")];
    return [...new Set(workloads.map(({ resource }) => resource.metadata.namespace))];
  }

  resources(namespace: string): Resources {
    const blocks = this.list().filter(({ metadata }) => [namespace, FLEET_NAMESPACE].includes(metadata.namespace));
    const { gateways = [], servers, groups, namespaces } = this.#set.resources();
    const joining: Resources["joining"] = {
      gateways,
      servers,
      groups,
      namespaces,
      addressOf: (server) => this.#gateways.addressOf(server),
    };
    return { ...this.#set.resources(namespace), blocks, joining, closures: this.#denyAllReasons, broker: this.broker };
  }

  read(
    kind: "Secret" | "ConfigMap",
    namespace: string,
    name: string,
  ): Promise<ReadonlyMap<string, string> | undefined> {
    return Promise.resolve(this.#set.valuesOf(kind, namespace, name));
  }

  /** The set is the source of truth, not a cache of one. */
  isCurrent(): Promise<boolean> {
    return Promise.resolve(true);
  }

  published(): Promise<VersionedSnapshot | undefined> {
    return Promise.resolve(undefined);
  }

  publish(): Promise<void> {
    return Promise.resolve();
  }

  list(namespace?: string): MCPBlock[] {
    const written = [...this.#set.all("MCPBlock"), ...this.#early.values()].map(({ resource }) => resource);
    return [...written, ...this.#stored.all()].filter(
      ({ metadata }) => namespace === undefined || metadata.namespace === namespace,
    );
  }

  isInFile(block: MCPBlock): boolean {
    const source = sourceOf(block);
    return this.#early.has(source) || this.#set.entries.has(source);
  }

  async put(block: NewBlock): Promise<void> {
    const found = this.list(block.namespace).find(({ metadata }) => metadata.name === block.name);
    if (found) throw new BlockExists(found);
    await this.#stored.put(block);
  }

  async remove(namespace: string, name: string): Promise<boolean> {
    const wasStored = await this.#stored.remove(namespace, name);
    const source = sourceOf({ kind: "MCPBlock", metadata: { namespace, name } });
    const place = (this.#early.get(source) ?? this.#set.entries.get(source))?.locate({
      path: ["metadata", "name"],
      message: "",
    });
    if (place) throw new ApiError(409, "ConflictError", `this block is written at ${placeOf(place)}; remove it there`);
    return wasStored;
  }
}
