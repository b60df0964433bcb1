import { isDeepStrictEqual } from "node:util";
import type { Store } from "../../control/store.ts";
import { type VersionedSnapshot, readSnapshot } from "../../lib/channel/messages.ts";
import { SNAPSHOT_FILE, TRUST_FILE } from "../../lib/channel/sidecar-config.ts";
import { sign, verify } from "../../lib/channel/signed.ts";
import { mayJoin } from "../../policy/compile/joining.ts";
import { goodRuleSetsIn } from "../../policy/compile/policy.ts";
import type { BaseImages, BrokerAddress, Namespace, Resources, Workload } from "../../policy/compile/resources.ts";
import type { Caches, ConfigMap } from "../caches/caches.ts";
import { Guardrails } from "./guardrails.ts";
import type { Keyring } from "../identity/keyring.ts";
import { gatewaysNamedBy, namespacesHolding, serversNaming } from "../caches/joining.ts";
import { isOwnOrOrphan, NameTaken } from "../kube/children.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import { type Address, type ApiType, controllerOf, type KubeObject, TYPES } from "../kube/objects.ts";
import { childMetadata, snapshotMapName } from "../manifests/metadata.ts";
import { peerUrlOf } from "../manifests/service.ts";
import type { Options } from "../options.ts";
import type { OwnedBlocks } from "./owned-blocks.ts";
import { Restored } from "./restored.ts";

/** Up to this many servers are confirmed by name, and more by listing their namespace. */
const FEW_SERVERS = 4;

function namespacesOf(object: KubeObject | undefined): Namespace[] {
  if (!object) return [];
  const { name, labels = {}, deletionTimestamp } = object.metadata;
  return [{ name, labels, terminating: deletionTimestamp !== undefined }];
}

/** What of a resource bears on snapshots. A write to its status leaves this as it was. */
export function versionOf({ metadata }: KubeObject): string {
  return JSON.stringify([metadata.uid, metadata.generation, metadata.labels, metadata.deletionTimestamp]);
}

/** Reads resources from the watches, and keeps each workload's signed snapshot in the ConfigMap that its pods mount. */
export class KubeStore implements Store {
  readonly fleetNamespace: string;
  readonly guardrails: Guardrails;
  readonly restored: Restored;
  /** Nothing until the broker has keys. */
  broker: BrokerAddress | undefined;
  readonly #clusterDomain: string;
  readonly #baseImages: BaseImages | undefined;
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #keyring: Keyring;
  readonly #ownedBlocks: OwnedBlocks;
  /** Servers whose last write failed, so that the cache may not show what is stored. */
  readonly #lastWriteFailed = new Set<string>();
  /** By uid, the snapshot last signed or verified here, so that replacing it takes no second check of the same text. */
  readonly #verified = new Map<string, { signed: string; versioned: VersionedSnapshot }>();
  /** The texts that the present keys have signed. */
  #signed = new WeakMap<object, Promise<string>>();

  constructor(client: KubeClient, caches: Caches, keyring: Keyring, ownedBlocks: OwnedBlocks, options: Options) {
    this.fleetNamespace = options.namespace;
    this.#clusterDomain = options.installation.clusterDomain;
    this.#baseImages = options.installation.packages?.baseImages;
    this.restored = new Restored(caches, keyring, options.namespace);
    this.guardrails = new Guardrails(caches.guardrails, this.restored);
    this.#client = client;
    this.#caches = caches;
    let { snapshotKeys } = keyring;
    this.#keyring = keyring.on("changed", () => {
      if (snapshotKeys !== keyring.snapshotKeys) this.#signed = new WeakMap();
      ({ snapshotKeys } = keyring);
    });
    this.#ownedBlocks = ownedBlocks;
    caches.onWorkloadChange((_, before, after) => {
      if (before && before.metadata.uid !== after?.metadata.uid) {
        this.#lastWriteFailed.delete(before.metadata.uid);
        this.#verified.delete(before.metadata.uid);
      }
    });
  }

  namespaces(): string[] {
    const { policies, groups } = this.#caches;
    return namespacesHolding([...this.#caches.workloads(), ...policies.all(), ...groups.all()]);
  }

  namespace(name: string): Namespace | undefined {
    return namespacesOf(this.#caches.namespaces.get({ name }))[0];
  }

  resources(namespace: string): Resources {
    const servers = this.#caches.serversIn(namespace);
    const gateways = this.#caches.gatewaysIn(namespace);
    // Only those admitted: another team's edits must not hold up this namespace's snapshots in `isCurrent`.
    const members = serversNaming(this.#caches, gateways).filter((server) =>
      gateways.some((gateway) => mayJoin(server, gateway, this.namespace(server.metadata.namespace))),
    );
    const theirNamespaces = namespacesHolding(members);
    const policies = this.#caches.policiesIn(namespace);
    return {
      servers,
      gateways,
      joining: {
        gateways: gatewaysNamedBy(this.#caches, [...servers, ...members]),
        servers: members,
        groups: theirNamespaces.flatMap((name) => this.#caches.groupsIn(name)),
        namespaces: theirNamespaces.flatMap((name) => this.namespace(name) ?? []),
        addressOf: (server) => ({ url: peerUrlOf(server, this.#clusterDomain) }),
      },
      policies,
      groups: this.#caches.groupsIn(namespace),
      namespaces: namespacesOf(this.#caches.namespaces.get({ name: namespace })),
      // With none to govern, the control plane can forget the namespace.
      clusterPolicies: servers.length + gateways.length > 0 ? this.#caches.guardrails.all() : [],
      lastGood: [...this.guardrails.lastGood, ...policies.flatMap((policy) => this.restored.lastGoodOf(policy) ?? [])],
      predecessors: new Map(
        [...servers, ...gateways].map((one) => [one.metadata.uid, this.restored.predecessorsOf(one)]),
      ),
      blocks: this.#blockNamespaces(namespace).flatMap((name) => this.#caches.blocksIn(name)),
      fleetNamespace: this.fleetNamespace,
      broker: this.broker,
      baseImages: this.#baseImages,
    };
  }

  /** After a restart, only the stored snapshots hold the last good rule set of a guardrail that does not compile. */
  async recallGuardrails(): Promise<void> {
    if (!this.guardrails.hasProblems) return;
    for (const workload of this.#caches.servers.all()) {
      const cached = this.#caches.configMaps.get({
        namespace: workload.metadata.namespace,
        name: snapshotMapName(workload),
      });
      const stored = await this.#snapshotIn(cached, workload);
      for (const policy of stored ? goodRuleSetsIn(stored.snapshot) : []) this.guardrails.recall(policy);
    }
  }

  async isCurrent(namespace: string, resources: Resources, loosened: readonly Workload[]): Promise<boolean> {
    if (this.#ownedBlocks.isMissingIn(namespace)) return false;
    const versions = async (type: ApiType, addresses: Address[] = [{ namespace }]): Promise<Set<string>> => {
      const lists = addresses.map(({ namespace, name }) =>
        this.#client.list<KubeObject>(type, { namespace, name, metadataOnly: true }),
      );
      return new Set((await Promise.all(lists)).flatMap(({ items }) => items.map(versionOf)));
    };
    const within = (namespaces: string[]): Address[] => namespaces.map((namespace) => ({ namespace }));
    const { joining } = resources;
    // One server's spec bears on no other server's snapshot, only on an MCPGateway's.
    const isFew = loosened.length <= FEW_SERVERS && loosened.every(({ kind }) => kind === "MCPServer");
    const knownServers = isFew ? loosened : [...resources.servers, ...(joining?.servers ?? [])];
    const knownGateways = [...(resources.gateways ?? []), ...(joining?.gateways ?? [])];
    const [servers, gateways, policies, groups, guardrails, blocks] = await Promise.all([
      versions(
        TYPES.server,
        isFew ? loosened.map(({ metadata }) => metadata) : within(namespacesHolding(knownServers)),
      ),
      versions(TYPES.gateway, within(namespacesHolding(knownGateways))),
      versions(TYPES.policy),
      versions(TYPES.group),
      versions(TYPES.guardrail, [{}]),
      versions(TYPES.block, within(this.#blockNamespaces(namespace))),
    ]);
    // Read last: a policy that went with its namespace then always shows that namespace as terminating.
    const [live, ...others] = await Promise.all(
      [namespace, ...namespacesHolding(joining?.servers ?? [])].map((name) =>
        this.#client.get<KubeObject>(TYPES.namespace, { name }),
      ),
    );
    return (
      isDeepStrictEqual(namespacesOf(live), resources.namespaces) &&
      isDeepStrictEqual(others.flatMap(namespacesOf), joining?.namespaces ?? []) &&
      isDeepStrictEqual(policies, new Set(resources.policies.map(versionOf))) &&
      isDeepStrictEqual(groups, new Set(resources.groups.map(versionOf))) &&
      isDeepStrictEqual(guardrails, new Set(resources.clusterPolicies?.map(versionOf))) &&
      isDeepStrictEqual(blocks, new Set(resources.blocks?.map(versionOf))) &&
      // A server or an MCPGateway that the cache lacks loosens no other's snapshot.
      knownServers.every((server) => servers.has(versionOf(server))) &&
      knownGateways.every((gateway) => gateways.has(versionOf(gateway)))
    );
  }

  async published(workload: Workload): Promise<VersionedSnapshot | undefined> {
    return this.#snapshotIn(await this.#read(workload), workload);
  }

  async publish(workload: Workload, versioned: VersionedSnapshot): Promise<void> {
    const { uid } = workload.metadata;
    try {
      await this.#write(workload, versioned, await this.#read(workload));
      this.#lastWriteFailed.delete(uid);
    } catch (error) {
      this.#lastWriteFailed.add(uid);
      // No pod can start in such a namespace, so none can miss this, and those that still run must be closed.
      const isTerminating = hasCode(error, 403) && error.causes.includes("NamespaceTerminating");
      if (!isTerminating || versioned.snapshot.closures.length === 0) throw error;
    }
  }

  /** Puts back a ConfigMap that was deleted or edited, and renews the trust in it. */
  async repair(workload: Workload, versioned: VersionedSnapshot): Promise<void> {
    const wanted = await this.#manifest(workload, versioned);
    const isIntact = (found?: ConfigMap): boolean =>
      isDeepStrictEqual(found?.data, wanted.data) &&
      !found?.immutable &&
      controllerOf(found)?.uid === workload.metadata.uid &&
      Object.entries(wanted.metadata.labels ?? {}).every(([key, value]) => found?.metadata.labels?.[key] === value);
    if (isIntact(this.#caches.configMaps.get(wanted.metadata))) return;
    const live = await this.#client.get<ConfigMap>(TYPES.configMap, wanted.metadata);
    const isOvertaken = ((await this.#snapshotIn(live, workload))?.revision ?? 0) > versioned.revision;
    if (!isIntact(live) && !isOvertaken) await this.#write(workload, versioned, live);
  }

  /** False while a workload's ConfigMap has earlier authorities or signatures, and can still be written. */
  async hasPresentKeys(workload: Workload): Promise<boolean> {
    const { namespace, uid, deletionTimestamp } = workload.metadata;
    const found = this.#caches.configMaps.get({ namespace, name: snapshotMapName(workload) });
    if (controllerOf(found)?.uid !== uid || deletionTimestamp || this.namespace(namespace)?.terminating) return true;
    return found?.data?.[TRUST_FILE] === (await this.#signOnce("trust", this.#keyring.trust));
  }

  /** Throws `NameTaken` if the server's ConfigMap cannot be made. */
  async checkName(workload: Workload): Promise<void> {
    await this.#claim(workload, await this.#read(workload));
  }

  #blockNamespaces(namespace: string): string[] {
    return [...new Set([namespace, this.fleetNamespace])];
  }

  /** A ConfigMap is the server's if it was made for the server or its snapshot is in it. Gives that snapshot. */
  async #claim(workload: Workload, found: ConfigMap | undefined): Promise<VersionedSnapshot | undefined> {
    const stored = await this.#snapshotIn(found, workload);
    const wanted = { metadata: childMetadata(workload, snapshotMapName(workload)) };
    if (!found || stored || isOwnOrOrphan(found, wanted)) return stored;
    throw new NameTaken(TYPES.configMap, wanted, found);
  }

  async #read(workload: Workload): Promise<ConfigMap | undefined> {
    const address = { namespace: workload.metadata.namespace, name: snapshotMapName(workload) };
    const cached = this.#lastWriteFailed.has(workload.metadata.uid) ? undefined : this.#caches.configMaps.get(address);
    return cached ?? this.#client.get<ConfigMap>(TYPES.configMap, address);
  }

  async #write(workload: Workload, versioned: VersionedSnapshot, found: ConfigMap | undefined): Promise<void> {
    const wanted = await this.#manifest(workload, versioned);
    const stored = await this.#claim(workload, found);
    if (stored && stored.revision >= versioned.revision && !isDeepStrictEqual(stored, versioned)) {
      throw new Error(`revision ${stored.revision} has already been stored`);
    }
    if (found?.immutable) await this.#remove(found);
    const kept = found?.immutable ? undefined : found?.metadata;
    const labels = { ...kept?.labels, ...wanted.metadata.labels };
    await this.#client.save(TYPES.configMap, {
      ...wanted,
      metadata: { ...kept, ...wanted.metadata, labels },
    });
    this.#verified.set(workload.metadata.uid, { signed: wanted.data?.[SNAPSHOT_FILE] ?? "", versioned });
  }

  /** Nothing can make it mutable again, and until it is replaced no block or guardrail would reach the server. */
  async #remove(immutable: ConfigMap): Promise<void> {
    const { finalizers, ...metadata } = immutable.metadata;
    if (finalizers?.length) await this.#client.save(TYPES.configMap, { ...immutable, metadata });
    await this.#client.delete(TYPES.configMap, immutable);
  }

  #signOnce(kind: "snapshot" | "trust", content: object): Promise<string> {
    const signed = this.#signed.get(content) ?? sign(kind, content, ...this.#keyring.snapshotKeys.signing);
    this.#signed.set(content, signed);
    return signed;
  }

  async #manifest(workload: Workload, versioned: VersionedSnapshot): Promise<ConfigMap> {
    // Both are signed before either is awaited, so that they have the same keys.
    const [snapshot, trust] = [this.#signOnce("snapshot", versioned), this.#signOnce("trust", this.#keyring.trust)];
    return {
      metadata: childMetadata(workload, snapshotMapName(workload)),
      data: {
        [SNAPSHOT_FILE]: await snapshot,
        [TRUST_FILE]: await trust,
      },
    };
  }

  /** Anyone who can edit the ConfigMap can put anything in it, another server's signed snapshot included. */
  async #snapshotIn(found: ConfigMap | undefined, workload: Workload): Promise<VersionedSnapshot | undefined> {
    const signed = found?.data?.[SNAPSHOT_FILE];
    if (!signed) return undefined;
    const { uid } = workload.metadata;
    const known = this.#verified.get(uid);
    if (known?.signed === signed) return known.versioned;
    const [signedByThisKey, { accepted, readable }] = [this.#signed, this.#keyring.snapshotKeys];
    const versioned = (await verify("snapshot", signed, accepted).catch(() => undefined)) as
      | VersionedSnapshot
      | undefined;
    if (!versioned || typeof readSnapshot(versioned, uid) === "string") return undefined;
    this.#verified.set(uid, { signed, versioned });
    // During a rotation the text may lack a signature, and after one it may have one too many.
    if (readable.length === 1 && this.#keyring.versionsOf("snapshots").revision === 0)
      signedByThisKey.set(versioned, Promise.resolve(signed));
    return versioned;
  }
}
