import { replacedKeyName } from "../../../control/replaced-key.ts";
import type { Sleep } from "../../../control/sleep/sleep.ts";
import { KEYS_FILE } from "../../../lib/channel/keys.ts";
import { sign } from "../../../lib/channel/signed.ts";
import { ARGUMENTS_KEY_FILE } from "../../../lib/record/arguments-key.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Keyring } from "../../identity/keyring.ts";
import { argumentsKeyOf, podKeysOf } from "../../identity/workload-keys.ts";
import { applyChild, isOrphan, removeChild } from "../../kube/children.ts";
import type { KubeClient } from "../../kube/client.ts";
import { type KubeObject, TYPES } from "../../kube/objects.ts";
import { disruptionBudgetFor } from "../../manifests/disruption-budget.ts";
import type { Installation } from "../../manifests/installation.ts";
import { childMetadata, NAMING, selectorLabels, workloadName } from "../../manifests/metadata.ts";
import type { PodEgress } from "../../manifests/pod-egress.ts";
import { serviceFor } from "../../manifests/service.ts";
import {
  PEER_CERTIFICATE_FILE,
  sidecarKeyFor,
  sidecarKeyName,
  storedCertificateOf,
} from "../../manifests/sidecar-key.ts";
import type { Rotations } from "../../rotation/rotations.ts";
import { ASLEEP_ANNOTATION } from "../../store/sleep.ts";
import { type Applied, planDeployment } from "../../upgrade/plan.ts";
import type { Upgrade } from "../../upgrade/upgrade.ts";
import type { Packages } from "./packages.ts";
import { ReferenceDigests } from "./reference-digests.ts";

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  keyring: Keyring;
  rotations: Rotations;
  upgrade: Upgrade;
  sleep: Sleep;
  packages: Packages;
  installation: Omit<Installation, "publicKey">;
}

/** Keeps each workload's Deployment, with the key, the Service and the disruption budget of its pods. */
export class Deployments {
  readonly #dependencies: Dependencies;
  readonly #references: ReferenceDigests;
  /** By uid, while a deleted key Secret is being made again: the key of `arguments_hash` that it held. */
  readonly #lostKeys = new Map<string, string>();

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
    this.#references = new ReferenceDigests(dependencies.client, dependencies.caches, dependencies.keyring);
  }

  /** The Deployment is last, so that no pod starts without its key. */
  async apply(workload: Workload, egress: PodEgress | undefined): Promise<Applied> {
    const { client, caches, keyring, upgrade, packages, installation } = this.#dependencies;
    await this.applyKeys(workload);
    await applyChild(client, caches.services, serviceFor(workload));
    await this.#applyDisruptionBudget(workload);
    const { lockId, problem } = await packages.applyLock(workload);
    const referencesDigest = await this.#references.digestFor(workload);
    if (typeof referencesDigest !== "string") return { problem: referencesDigest };
    if (problem) return { problem };
    const live = caches.deploymentOf(workload);
    const inputs = {
      workload,
      live,
      referencesDigest,
      egress,
      lockId,
      hasTurn: upgrade.hasTurn(workload),
      publicKeys: keyring.snapshotKeys.readable,
      acceptedKeys: keyring.snapshotKeys.accepted,
    };
    const plan = planDeployment(inputs, { ...installation, publicKey: keyring.publicKey }, keyring);
    if (plan.manifest) {
      const { metadata, spec } = plan.manifest;
      const { replicas, annotations } = this.#sizeOf(workload);
      metadata.annotations = { ...metadata.annotations, ...annotations };
      if (spec) spec.replicas = replicas;
      await applyChild(client, caches.deployments, plan.manifest);
    } else if (plan.annotations && live) {
      const metadata = { uid: live.metadata.uid, annotations: plan.annotations };
      await client.patch(TYPES.deployment, live.metadata, { metadata });
    }
    return { plan };
  }

  /** A Deployment that is otherwise left alone still follows `replicas`, and sleeps and wakes. */
  async scale(workload: Workload, mayGrow: boolean): Promise<void> {
    const { client, caches } = this.#dependencies;
    const [live, { replicas, annotations }] = [caches.deploymentOf(workload), this.#sizeOf(workload)];
    if (!live || live.spec?.replicas === replicas || (!mayGrow && replicas > (live.spec?.replicas ?? 0))) return;
    const metadata = { uid: live.metadata.uid, annotations: annotations ?? { [ASLEEP_ANNOTATION]: null } };
    await client.patch(TYPES.deployment, live.metadata, { metadata, spec: { replicas } });
  }

  /** Deletes what runs pods for an earlier workload of this name and has no owner, so that nothing else would. */
  async removeOrphans(workload: Workload): Promise<void> {
    const { client, caches } = this.#dependencies;
    const { namespace, uid } = workload.metadata;
    const ours = { metadata: { ...childMetadata(workload, workloadName(workload)), labels: selectorLabels(workload) } };
    for (const { type, object } of caches.uncontrolledIn(namespace)) {
      const { labels, deletionTimestamp } = object.metadata;
      if (isOrphan(object, ours) && labels?.[NAMING[workload.kind].uidLabel] !== uid && !deletionTimestamp)
        await client.delete(type, object);
    }
  }

  async applyKeys(workload: Workload): Promise<void> {
    const { client, caches, keyring, rotations } = this.#dependencies;
    const { uid } = workload.metadata;
    if (!this.#lostKeys.has(uid) && (await this.#wasKeyDeleted(workload))) {
      const lost = btoa(argumentsKeyOf(keyring, uid).toText());
      await rotations.start(workload, true);
      this.#lostKeys.set(uid, lost);
    }
    const { revision, keys } = await podKeysOf(keyring, caches, workload, storedCertificateOf(caches, workload));
    const signed = revision > 0 && (await sign("keys", { revision, keys }, ...keyring.snapshotKeys.signing));
    const shared = Buffer.from(keys.shared[0] ?? "", "base64");
    const secret = sidecarKeyFor(
      workload,
      shared,
      keys.peer,
      signed ? { argumentsKey: keys.arguments, signed } : undefined,
    );
    await applyChild(client, caches.keySecrets, secret, [PEER_CERTIFICATE_FILE, KEYS_FILE]);
    const lost = this.#lostKeys.get(uid);
    if (lost)
      await client.patch(TYPES.secret, secret.metadata, {
        data: { [replacedKeyName(ARGUMENTS_KEY_FILE, lost)]: lost },
      });
    this.#lostKeys.delete(uid);
  }

  /**
   * The Deployment is made last, so a workload that has one has had its Secret. A restored workload has none of its
   * own yet. The API server is asked, since the watches may not show yet that the owner or the namespace is going.
   */
  async #wasKeyDeleted(workload: Workload): Promise<boolean> {
    const { client, caches } = this.#dependencies;
    const { namespace, name, uid } = workload.metadata;
    const address = { namespace, name: sidecarKeyName(workload) };
    if (caches.keySecrets.get(address) || !caches.deploymentOf(workload)) return false;
    if (await client.get(TYPES.secret, address)) return false;
    const [{ items }, place] = await Promise.all([
      client.list<KubeObject>(workload.kind === "MCPServer" ? TYPES.server : TYPES.gateway, { namespace, name }),
      client.get<KubeObject>(TYPES.namespace, { name: namespace }),
    ]);
    const [owner] = items;
    return owner?.metadata.uid === uid && !owner.metadata.deletionTimestamp && !place?.metadata.deletionTimestamp;
  }

  #sizeOf(workload: Workload): { replicas: number; annotations?: Record<string, string> } {
    const asleepWith = workload.kind === "MCPServer" && this.#dependencies.sleep.asleepWith(workload);
    return asleepWith
      ? { replicas: 0, annotations: { [ASLEEP_ANNOTATION]: asleepWith } }
      : { replicas: workload.spec.replicas };
  }

  async #applyDisruptionBudget(workload: Workload): Promise<void> {
    const { client, caches } = this.#dependencies;
    const wanted = disruptionBudgetFor(workload);
    if (wanted) return applyChild(client, caches.disruptionBudgets, wanted);
    await removeChild(client, caches.disruptionBudgets, { metadata: childMetadata(workload, workloadName(workload)) });
  }
}
