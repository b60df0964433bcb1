import { installerAccountOf } from "../../../control/egress/installer-route.ts";
import type { Problem } from "../../../control/summarize/conditions.ts";
import { ECOSYSTEMS, packageRefOf } from "../../../crds/package-ref.ts";
import type { MCPServer } from "../../../crds/server.ts";
import { INSTALLER_FILES, packageRefusal } from "../../../lib/channel/package-installer.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches, Deployment, Pod } from "../../caches/caches.ts";
import type { Keyring } from "../../identity/keyring.ts";
import { proxyPasswordsOf } from "../../identity/workload-keys.ts";
import { applyChild, type Child, childOf } from "../../kube/children.ts";
import type { KubeClient } from "../../kube/client.ts";
import { controllerOf, TYPES } from "../../kube/objects.ts";
import {
  ECOSYSTEM_ANNOTATION,
  installerSecretFor,
  installerSecretName,
  LOCK_ANNOTATION,
  lockCopyFor,
} from "../../manifests/package.ts";
import { INSTALL_CONTAINER, SCRIPTS_CONTAINER } from "../../manifests/package-containers.ts";
import { podSpecOf } from "../../manifests/pod-spec.ts";
import type { PackageSettings } from "../../packages/flags.ts";
import type { Locks } from "../../packages/locks.ts";
import { isObserved } from "./rollout.ts";

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  keyring: Keyring;
  locks: Locks;
  settings: PackageSettings;
}

/** The lock with which the Deployment makes its pods. */
export function lockIdIn(deployment: Deployment | undefined): string | undefined {
  return deployment?.spec?.template.metadata?.annotations?.[LOCK_ANNOTATION];
}

/** Keeps the Secrets from which a server's pods install its package: their settings, and copies of locks. */
export class Packages {
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  /** Why this installation does not run the package, if it does not. */
  refusal(workload: Workload): string | undefined {
    const spec = podSpecOf(workload).package;
    return spec && packageRefusal(this.#dependencies.settings, packageRefOf(spec).ecosystem, spec.allowScripts);
  }

  /** `proxy` is the egress proxy's host:port, for a pod that has no other way out. */
  async applySettings(workload: Workload, proxy: string | undefined): Promise<void> {
    const { client, caches, keyring, settings } = this.#dependencies;
    if (workload.kind !== "MCPServer") return;
    // Until a rollout to an image is over, pods of the package still read the Secret.
    if (!workload.spec.package && !childOf(workload, caches.keySecrets, installerSecretName(workload))) return;
    const { name, uid } = installerAccountOf(workload);
    const egressProxy = proxy && `http://${name}:${proxyPasswordsOf(keyring, uid)[0]}@${proxy}`;
    const { registries, allowScripts, ca } = settings;
    const secret = installerSecretFor(workload, { registries, allowScripts, ca, egressProxy });
    await applyChild(client, caches.keySecrets, secret, [INSTALLER_FILES.settings]);
    for (const pod of caches.livePods(workload)) if (this.#runsRefused(pod)) await client.delete(TYPES.pod, pod);
  }

  /** The pod that replaces such a one reads today's settings, so it installs nothing and is left alone. */
  #runsRefused({ metadata, status }: Pod): boolean {
    const ecosystem = ECOSYSTEMS.find((name) => name === metadata.annotations?.[ECOSYSTEM_ANNOTATION]);
    const steps = new Map(status?.initContainerStatuses?.map(({ name, state }) => [name, state]));
    if (!ecosystem || metadata.deletionTimestamp || steps.get(INSTALL_CONTAINER)?.terminated?.exitCode !== 0)
      return false;
    return packageRefusal(this.#dependencies.settings, ecosystem, steps.has(SCRIPTS_CONTAINER)) !== undefined;
  }

  /** Gives the id of the lock that new pods are to install, or why there is none yet. */
  async applyLock(workload: Workload): Promise<{ lockId?: string; problem?: Problem }> {
    const { client, caches, locks } = this.#dependencies;
    if (workload.kind !== "MCPServer") return {};
    const lock = workload.spec.package && locks.lockFor(packageRefOf(workload.spec.package));
    if (lock && "reason" in lock) return { problem: lock };
    if (lock) await applyChild(client, caches.keySecrets, lockCopyFor(workload, lock), [INSTALLER_FILES.lock]);
    for (const secret of this.#unneeded(workload, lock?.id)) await client.delete(TYPES.secret, secret);
    return { lockId: lock?.id };
  }

  /** Until a rollout is over, a pod of an earlier version may still be made. */
  #unneeded(server: MCPServer, lockId: string | undefined): Child[] {
    const { caches } = this.#dependencies;
    const deployment = caches.deploymentOf(server);
    if (!deployment || !isObserved(deployment) || lockIdIn(deployment) !== lockId) return [];
    const { replicas = 0, updatedReplicas = 0, availableReplicas = 0 } = deployment.status ?? {};
    // While an evicted pod of the earlier version is being replaced, all that exist are up to date.
    if (updatedReplicas < replicas || availableReplicas < (deployment.spec?.replicas ?? 0)) return [];
    const copies = caches
      .lockCopiesIn(server.metadata.namespace)
      .filter((copy) => controllerOf(copy)?.uid === server.metadata.uid)
      .filter(({ metadata }) => metadata.annotations?.[LOCK_ANNOTATION] !== lockId);
    const settings = lockId ? undefined : childOf(server, caches.keySecrets, installerSecretName(server));
    return settings ? [...copies, settings] : copies;
  }
}
