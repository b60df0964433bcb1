import type { Workload } from "../../policy/compile/resources.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { applyChild, type Child, NameTaken, removeChild } from "../kube/children.ts";
import type { Informer } from "../kube/informer.ts";
import { controllerOf, type KubeObject, TYPES } from "../kube/objects.ts";
import { DEFAULT_DENY_NAMES, defaultDenyFor, egressPolicyName } from "../manifests/egress-policy.ts";
import { childMetadata } from "../manifests/metadata.ts";
import { type PodEgress, proxyCredentialFor } from "../manifests/pod-egress.ts";
import type { Context, Reconcile } from "../controllers/context.ts";
import { isDefaultDeny, ownEgressPolicy, planFor } from "./facts.ts";

/** Makes the workload's egress policies and proxy credential, and gives what its pods need. */
export async function applyBackstop(
  context: Context,
  workload: Workload,
  delivered: Snapshot,
): Promise<PodEgress | undefined> {
  const { client, caches, keyring } = context;
  const { pod, policy, ciliumPolicy } = planFor(context, workload, delivered);
  const settle = (cache: Informer<Child>, wanted: Child | undefined): Promise<void> =>
    wanted
      ? applyChild(client, cache, wanted)
      : removeChild(client, cache, { metadata: childMetadata(workload, egressPolicyName(workload)) });
  await settle(caches.networkPolicies, policy);
  if (caches.cilium.policies) await settle(caches.cilium.policies, ciliumPolicy);
  if (pod?.proxy) {
    const password = keyring.derive("proxy credential", workload.metadata.uid).toString("hex");
    await applyChild(client, caches.keySecrets, proxyCredentialFor(workload, password));
  }
  return pod;
}

/** Rules that are not stored may open nothing, so they give a policy only to pods that would be wholly open without. */
export async function fenceIfOpen(context: Context, workload: Workload, unstored: Snapshot): Promise<undefined> {
  const { client, caches } = context;
  const namespace = caches.namespaces.get({ name: workload.metadata.namespace });
  if (isDefaultDeny(namespace) || ownEgressPolicy(caches.networkPolicies, workload)) return;
  const { policy } = planFor(context, workload, unstored);
  if (policy) await applyChild(client, caches.networkPolicies, policy);
}

/** Gives the name that the policy has. */
async function applyDefaultDeny({ client, caches, backstop }: Context, namespace: KubeObject): Promise<string> {
  let taken: unknown;
  for (const name of DEFAULT_DENY_NAMES) {
    try {
      await applyChild(client, caches.networkPolicies, defaultDenyFor(namespace, name, backstop.namespace));
      return name;
    } catch (error) {
      if (!(error instanceof NameTaken)) throw error;
      taken = error;
    }
  }
  throw taken;
}

export const reconcileDefaultDeny: Reconcile = async (context, key) => {
  const { client, caches } = context;
  const namespace = caches.namespaces.byKey(key);
  if (!namespace || namespace.metadata.deletionTimestamp) return undefined;
  const kept = isDefaultDeny(namespace) ? await applyDefaultDeny(context, namespace) : undefined;
  for (const name of DEFAULT_DENY_NAMES.filter((each) => each !== kept)) {
    const live = caches.networkPolicies.get({ namespace: namespace.metadata.name, name });
    // An orphan stays: a restore into an existing namespace may bring the policy and not the label.
    if (live && controllerOf(live)?.uid === namespace.metadata.uid) await client.delete(TYPES.networkPolicy, live);
  }
  return undefined;
};
