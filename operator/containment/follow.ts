import { isDeepStrictEqual } from "node:util";
import type { MCPServer } from "../../crds/server.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { containmentOf } from "../../policy/network/containment.ts";
import type { Child } from "../kube/children.ts";
import { keyOf, type KubeObject } from "../kube/objects.ts";
import { podLabelsOf } from "../manifests/deployment.ts";
import { DEFAULT_DENY_NAMES } from "../manifests/egress-policy.ts";
import type { Context } from "../controllers/context.ts";
import { isDefaultDeny } from "./facts.ts";
import { isSelected, reachOf, serverNamedBy } from "./widening.ts";

export interface Touches {
  /** With the policies that apply to it. */
  workload(workload: Workload): void;
  namespace(namespace: KubeObject): void;
}

function followServices({ caches, control, backstop }: Context, touch: Touches): void {
  /** By Service, then by namespace: the servers that name it. */
  const naming = new Map<string, Map<string, MCPServer[]>>();
  const namedFrom = new Map<string, string[]>();
  control.on("compiled", (namespace) => {
    for (const key of namedFrom.get(namespace) ?? []) {
      if (naming.get(key)?.delete(namespace) && naming.get(key)?.size === 0) naming.delete(key);
    }
    const uses = caches.serversIn(namespace).flatMap((server) => {
      const snapshot = control.server(namespace, server.metadata.uid)?.delivery?.snapshot;
      if (!snapshot) return [];
      const { layers, isDnsAllowed } = containmentOf(snapshot);
      const keys = layers
        .flatMap(({ destinations }) => destinations.flatMap(({ service }) => service ?? []))
        .map(keyOf);
      // A pod without DNS is given the addresses of the operator's Services.
      return [...keys, ...(isDnsAllowed ? [] : [backstop.namespace])].map((key) => ({ key, server }));
    });
    const byKey = Map.groupBy(uses, ({ key }) => key);
    for (const [key, own] of byKey) {
      const servers = own.map(({ server }) => server);
      naming.set(key, (naming.get(key) ?? new Map<string, MCPServer[]>()).set(namespace, servers));
    }
    if (byKey.size > 0) namedFrom.set(namespace, [...byKey.keys()]);
    else namedFrom.delete(namespace);
  });
  caches.everyService.on("change", ({ metadata }, before, after) => {
    if (isDeepStrictEqual(before?.spec, after?.spec)) return;
    for (const key of [keyOf(metadata), metadata.namespace ?? ""])
      for (const server of [...(naming.get(key)?.values() ?? [])].flat()) touch.workload(server);
  });
}

function followPolicies({ caches }: Context, touch: Touches): void {
  caches.everyNetworkPolicy.on("change", ({ metadata: { namespace = "", name } }, ...forms) => {
    if (DEFAULT_DENY_NAMES.includes(name)) touch.namespace({ metadata: { name: namespace } });
    for (const form of forms) {
      if (!form || !reachOf(form)) continue;
      const named = serverNamedBy(form);
      const servers = named ? [caches.servers.get({ namespace, name: named })] : caches.serversIn(namespace);
      for (const server of servers) if (server && isSelected(form, podLabelsOf(server))) touch.workload(server);
    }
  });
  const touchOwners = (policy: Child): void => {
    for (const owner of caches.labelledOwners(policy)) touch.workload(owner);
  };
  caches.networkPolicies.on("change", touchOwners);
  caches.cilium.on("change", touchOwners);
  caches.cilium.on("presence", () => {
    for (const server of caches.servers.all()) touch.workload(server);
  });
}

/** Names what a change outside our own resources touches. */
export function followContainment(context: Context, touch: Touches): void {
  const { caches } = context;
  followServices(context, touch);
  followPolicies(context, touch);
  caches.namespaces.on("change", (namespace, before, after) => {
    if (isDefaultDeny(before) === isDefaultDeny(after)) return;
    for (const workload of caches.workloadsIn(namespace.metadata.name)) touch.workload(workload);
    touch.namespace(namespace);
  });
  for (const namespace of caches.namespaces.all()) touch.namespace(namespace);
}
