import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { MCPServer } from "../../crds/server.ts";
import { contentId } from "../hash.ts";
import { sourceOf } from "../names.ts";
import type { BoundPolicy, HashedSnapshot } from "../snapshot.ts";
import { blocksOf } from "./blocks.ts";
import type { Collision } from "./flat-owners.ts";
import { compileGateway } from "./gateway.ts";
import { gatewaysOf } from "./joining.ts";
import {
  type AnyPolicy,
  type CompiledPolicy,
  compilePolicy,
  goodRuleSetOf,
  goodRuleSetsIn,
  governs,
  membersOf,
} from "./policy.ts";
import type { Resources } from "./resources.ts";
import { restoreDenyAllReasons } from "./restore.ts";
import { compileServer } from "./server.ts";
import { describeMistake } from "./mistakes.ts";
import { tokenKeysOf } from "./token-keys.ts";
import { brokerFieldsOf } from "./broker.ts";

/** Both maps are keyed by uid. */
export interface Compiled {
  policies: ReadonlyMap<string, CompiledPolicy>;
  snapshots: ReadonlyMap<string, HashedSnapshot>;
}

export const NOTHING_COMPILED: Compiled = { policies: new Map(), snapshots: new Map() };

/** The newest rule set of each policy. After a restart only the stored snapshots remember it. */
function lastGoodRuleSets(previous: Compiled, { lastGood = [] }: Resources): Map<string, BoundPolicy> {
  const known = [
    ...lastGood,
    ...previous.snapshots.values().flatMap(({ snapshot }) => goodRuleSetsIn(snapshot)),
    ...previous.policies
      .values()
      .map(goodRuleSetOf)
      .filter((ruleSet) => ruleSet !== undefined),
  ];
  return new Map(known.sort((a, b) => a.generation - b.generation).map((policy) => [policy.uid, policy]));
}

function byName<T extends { metadata: { name: string } }>(resources: readonly T[] = []): T[] {
  return resources.toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
}

/** `collisions` is keyed by the uid of an MCPGateway. */
export function compile(
  resources: Resources,
  previous: Compiled,
): Compiled & { collisions: ReadonlyMap<string, Collision[]> } {
  const { servers } = resources;
  const lastGood = lastGoodRuleSets(previous, resources);
  const namespaces = new Map(resources.namespaces.map((namespace) => [namespace.name, namespace]));
  const serversByTarget = new Map<string, readonly MCPServer[]>([
    ...servers.map((server) => [sourceOf(server), [server]] as const),
    ...resources.groups.map((group) => [sourceOf(group), membersOf(group, servers)] as const),
  ]);
  const groups = new Map(resources.groups.map((group) => [sourceOf(group), group]));
  const targetOf = ({ metadata: { namespace }, spec: { targetRef } }: MCPEgressPolicy): string =>
    sourceOf({ kind: targetRef.kind, metadata: { namespace, name: targetRef.name } });
  const targetsOf = (policy: AnyPolicy): readonly MCPServer[] | undefined =>
    policy.kind === "MCPClusterEgressPolicy"
      ? servers.filter((server) => governs(policy, server, namespaces.get(server.metadata.namespace)))
      : serversByTarget.get(targetOf(policy));

  const policies = new Map<string, CompiledPolicy>();
  const policiesByServer = new Map<MCPServer, CompiledPolicy[]>(servers.map((server) => [server, []]));
  for (const resource of [...byName(resources.policies), ...byName(resources.clusterPolicies)]) {
    const { uid } = resource.metadata;
    const known = previous.policies.get(uid);
    const group = resource.kind === "MCPEgressPolicy" ? groups.get(targetOf(resource)) : undefined;
    const isUnchanged =
      known?.resource === resource && known.problems.length === 0 && !(group && describeMistake(group));
    const policy = {
      ...(isUnchanged ? known : compilePolicy(resource, lastGood.get(uid), group)),
      targets: targetsOf(resource),
    };
    policies.set(uid, policy);
    for (const server of policy.targets ?? []) policiesByServer.get(server)?.push(policy);
  }

  const snapshots = new Map<string, HashedSnapshot>();
  for (const [server, stack] of policiesByServer) {
    const { uid } = server.metadata;
    const namespace = namespaces.get(server.metadata.namespace);
    const blocks = blocksOf(server, resources);
    const earlier = previous.snapshots.get(uid);
    const tokenKeys = tokenKeysOf(server, resources.tokenKeys, earlier?.snapshot.tokenKeys);
    const gateways = gatewaysOf(server, namespace, resources);
    const brokerFields = brokerFieldsOf(server, resources, gateways);
    const inputs = {
      policies: stack,
      namespace,
      blocks,
      tokenKeys,
      gateways,
      brokerFields,
      baseImages: resources.baseImages,
    };
    snapshots.set(uid, compileServer(server, inputs, earlier));
  }

  const collisions = new Map<string, Collision[]>();
  for (const gateway of resources.gateways ?? []) {
    const { uid } = gateway.metadata;
    const compiled = compileGateway(gateway, resources, previous.snapshots.get(uid)?.snapshot);
    snapshots.set(uid, compiled.hashed);
    collisions.set(uid, compiled.collisions);
  }
  for (const [uid, { snapshot: open }] of snapshots) {
    const reasons = restoreDenyAllReasons(open, resources.predecessors?.get(uid)).concat(
      resources.closures?.get(uid) ?? [],
    );
    if (reasons.length === 0) continue;
    const snapshot = { ...open, closures: [...open.closures, ...reasons] };
    snapshots.set(uid, { snapshotId: contentId(snapshot), snapshot });
  }
  return { policies, snapshots, collisions };
}
