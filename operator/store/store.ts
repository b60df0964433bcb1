import { isDeepStrictEqual } from "node:util";
import type { Store } from "../../control/store.ts";
import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import { mayJoin } from "../../policy/compile/joining.ts";
import { goodRuleSetsIn } from "../../policy/compile/policy.ts";
import type { BaseImages, BrokerAddress, Namespace, Resources, Workload } from "../../policy/compile/resources.ts";
import type { Caches } from "../caches/caches.ts";
import { Guardrails } from "./guardrails.ts";
import type { Keyring } from "../identity/keyring.ts";
import { gatewaysNamedBy, namespacesHolding, serversNaming } from "../caches/joining.ts";
import type { KubeClient } from "../kube/client.ts";
import { type Address, type ApiType, type KubeObject, TYPES } from "../kube/objects.ts";
import { peerUrlOf } from "../manifests/service.ts";
import type { Options } from "../options.ts";
import type { OwnedBlocks } from "./owned-blocks.ts";
import { Restored } from "./restored.ts";
import { SnapshotMaps } from "./snapshot-maps.ts";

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

/** Reads resources from the watches, and publishes snapshots to ConfigMaps. */
export class KubeStore implements Store {
  readonly fleetNamespace: string;
  readonly guardrails: Guardrails;
  readonly restored: Restored;
  readonly snapshotMaps: SnapshotMaps;
  /** Nothing until the broker has keys. */
  broker: BrokerAddress | undefined;
  readonly #clusterDomain: string;
  readonly #baseImages: BaseImages | undefined;
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #ownedBlocks: OwnedBlocks;

  constructor(client: KubeClient, caches: Caches, keyring: Keyring, ownedBlocks: OwnedBlocks, options: Options) {
    this.fleetNamespace = options.namespace;
    this.#clusterDomain = options.installation.clusterDomain;
    this.#baseImages = options.installation.packages?.baseImages;
    this.restored = new Restored(caches, keyring, options.namespace);
    this.guardrails = new Guardrails(caches.guardrails, this.restored);
    this.#client = client;
    this.#caches = caches;
    this.snapshotMaps = new SnapshotMaps(client, caches, keyring);
    this.#ownedBlocks = ownedBlocks;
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
      const stored = await this.snapshotMaps.cached(workload);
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

  published(workload: Workload): Promise<VersionedSnapshot | undefined> {
    return this.snapshotMaps.published(workload);
  }

  publish(workload: Workload, versioned: VersionedSnapshot): Promise<void> {
    return this.snapshotMaps.publish(workload, versioned);
  }

  #blockNamespaces(namespace: string): string[] {
    return [...new Set([namespace, this.fleetNamespace])];
  }
}
