import type { Caches } from "../../caches/caches.ts";
import { isDefaultDeny } from "../../containment/backstops.ts";
import { applyChild, NameTaken } from "../../kube/children.ts";
import type { KubeClient } from "../../kube/client.ts";
import { controllerOf, type KubeObject, TYPES } from "../../kube/objects.ts";
import { DEFAULT_DENY_NAMES, defaultDenyFor } from "../../manifests/egress-policy.ts";
import { DONE, type ReconcileOutcome } from "../controller.ts";

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  operatorNamespace: string;
}

/** Gives the name that the policy has. */
async function applyDefaultDeny(
  { client, caches, operatorNamespace }: Dependencies,
  namespace: KubeObject,
): Promise<string> {
  let taken: unknown;
  for (const name of DEFAULT_DENY_NAMES) {
    try {
      await applyChild(client, caches.networkPolicies, defaultDenyFor(namespace, name, operatorNamespace));
      return name;
    } catch (error) {
      if (!(error instanceof NameTaken)) throw error;
      taken = error;
    }
  }
  throw taken;
}

/** Keeps the default-deny NetworkPolicy of a namespace that has the label for it. */
export async function reconcileNamespace(dependencies: Dependencies, key: string): Promise<ReconcileOutcome> {
  const { client, caches } = dependencies;
  const namespace = caches.namespaces.byKey(key);
  if (!namespace || namespace.metadata.deletionTimestamp) return DONE;
  const kept = isDefaultDeny(namespace) ? await applyDefaultDeny(dependencies, namespace) : undefined;
  for (const name of DEFAULT_DENY_NAMES.filter((each) => each !== kept)) {
    const live = caches.networkPolicies.get({ namespace: namespace.metadata.name, name });
    // An orphan stays: a restore into an existing namespace may bring the policy and not the label.
    if (live && controllerOf(live)?.uid === namespace.metadata.uid) await client.delete(TYPES.networkPolicy, live);
  }
  return DONE;
}
