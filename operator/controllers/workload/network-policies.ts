import type { ControlState } from "../../../control/control-plane.ts";
import type { WorkloadView } from "../../../control/summarize/workload.ts";
import { directRouteRefusal } from "../../../lib/auth/routes.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Snapshot } from "../../../policy/snapshot.ts";
import type { Caches } from "../../caches/caches.ts";
import { type Backstops, isDefaultDeny, ownEgressPolicy } from "../../containment/backstops.ts";
import type { Keyring } from "../../identity/keyring.ts";
import { proxyPasswordsOf } from "../../identity/workload-keys.ts";
import { applyChild, type Child, removeChild } from "../../kube/children.ts";
import type { KubeClient } from "../../kube/client.ts";
import type { Informer } from "../../kube/informer.ts";
import { egressPolicyName } from "../../manifests/egress-policy.ts";
import { childMetadata } from "../../manifests/metadata.ts";
import { admitsAnyCaller, type Callers, ingressPolicyFor, ingressPolicyName } from "../../manifests/network-policy.ts";
import { type PodEgress, proxyCredentialFor } from "../../manifests/pod-egress.ts";
import { liveSidecars } from "../live-sidecars.ts";
import type { Packages } from "./packages.ts";

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  control: ControlState;
  keyring: Keyring;
  backstops: Backstops;
  packages: Packages;
}

export function isIngressOpen(caches: Caches, workload: Workload): boolean {
  const address = { namespace: workload.metadata.namespace, name: ingressPolicyName(workload) };
  return admitsAnyCaller(caches.networkPolicies.get(address));
}

/** True if a snapshot is stored, and no live sidecar judges by another. */
export function isAcknowledged(caches: Caches, control: ControlState, { resource, stored }: WorkloadView): boolean {
  if (!stored) return false;
  return liveSidecars(caches, control, resource).every(
    ({ report }) => report?.applied?.snapshotId === stored.snapshotId,
  );
}

/** Keeps each workload's ingress and egress policies, and its credential for the egress proxy. */
export class NetworkPolicies {
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  /** Gives what the pods need for their egress. A failure of one policy must not leave the other as open as it was. */
  async apply(view: WorkloadView): Promise<PodEgress | undefined> {
    const { client, caches } = this.#dependencies;
    const { resource: workload, stored } = view;
    try {
      if (stored) return await this.#applyEgress(workload, stored.snapshot);
      return await this.#closeEgressIfOpen(workload, view.wanted.snapshot);
    } finally {
      await applyChild(client, caches.networkPolicies, ingressPolicyFor(workload, this.#callersOf(view)));
    }
  }

  async #applyEgress(workload: Workload, stored: Snapshot): Promise<PodEgress | undefined> {
    const { client, caches, keyring, backstops, packages } = this.#dependencies;
    const { pod, policy, ciliumPolicy, installerProxy } = backstops.plan(workload, stored);
    const applyOrRemove = (cache: Informer<Child>, wanted: Child | undefined): Promise<void> =>
      wanted
        ? applyChild(client, cache, wanted)
        : removeChild(client, cache, { metadata: childMetadata(workload, egressPolicyName(workload)) });
    await applyOrRemove(caches.networkPolicies, policy);
    if (caches.cilium.policies) await applyOrRemove(caches.cilium.policies, ciliumPolicy);
    if (pod?.proxy) {
      const [password = ""] = proxyPasswordsOf(keyring, workload.metadata.uid);
      await applyChild(client, caches.keySecrets, proxyCredentialFor(workload, password));
    }
    await packages.applySettings(workload, installerProxy);
    return pod;
  }

  /** Rules that are not stored may open nothing, so they give a policy only to pods that would be wholly open without. */
  async #closeEgressIfOpen(workload: Workload, unstored: Snapshot): Promise<undefined> {
    const { client, caches, backstops } = this.#dependencies;
    const namespace = caches.namespaces.get({ name: workload.metadata.namespace });
    if (isDefaultDeny(namespace) || ownEgressPolicy(caches.networkPolicies, workload)) return;
    const { policy } = backstops.plan(workload, unstored);
    if (policy) await applyChild(client, caches.networkPolicies, policy);
  }

  #callersOf(view: WorkloadView): Callers {
    const gateways = view.stored?.snapshot.gateways ?? [];
    const snapshots = [view.wanted.snapshot, ...(view.stored ? [view.stored.snapshot] : [])];
    if (snapshots.some((snapshot) => directRouteRefusal(snapshot))) return { direct: "none", gateways };
    return { direct: this.#isAuthInForce(view) ? "anywhere" : "namespace", gateways };
  }

  /** Ingress opens only when every sidecar has acknowledged `auth`. It then stays open through later edits. */
  #isAuthInForce(view: WorkloadView): boolean {
    const { caches, control } = this.#dependencies;
    if (!view.resource.spec.auth || !view.stored?.snapshot.auth) return false;
    return isIngressOpen(caches, view.resource) || isAcknowledged(caches, control, view);
  }
}
