import type { Caches } from "../../caches/caches.ts";
import { isDefaultDeny } from "../../containment/backstops.ts";
import type { KubeObject } from "../../kube/objects.ts";
import { DEFAULT_DENY_NAMES } from "../../manifests/egress-policy.ts";
import { type Enqueue, FLEET_DEBOUNCE_MS } from "../controller.ts";

export function watchNamespaces(caches: Caches, enqueue: Enqueue): void {
  // Later than its workloads, so that their own NetworkPolicies are usually there first.
  const enqueueLate = (namespace: KubeObject): void => enqueue(namespace, FLEET_DEBOUNCE_MS);
  for (const namespace of caches.namespaces.all()) enqueueLate(namespace);
  caches.namespaces.on("change", (namespace, before, after) => {
    if (isDefaultDeny(before) !== isDefaultDeny(after)) enqueueLate(namespace);
  });
  caches.everyNetworkPolicy.on("change", ({ metadata: { namespace = "", name } }) => {
    if (DEFAULT_DENY_NAMES.includes(name)) enqueueLate({ metadata: { name: namespace } });
  });
}
