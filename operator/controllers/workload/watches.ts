import { referencesOf } from "../../../lib/references.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Keyring } from "../../identity/keyring.ts";
import type { Rotations } from "../../rotation/rotations.ts";
import type { Upgrade } from "../../upgrade/upgrade.ts";
import type { Changes } from "../changes.ts";
import type { Enqueue } from "../controller.ts";
import { urlOf } from "./route-status.ts";

export interface WorkloadSources {
  caches: Caches;
  changes: Changes;
  keyring: Keyring;
  rotations: Rotations;
  upgrade: Upgrade;
}

/** The watches that servers and MCPGateways have in common. */
export function watchWorkloads(
  { caches, changes, keyring, rotations, upgrade }: WorkloadSources,
  kind: Workload["kind"],
  enqueue: Enqueue,
): void {
  const enqueueOwn = (workload: Workload): void => {
    if (workload.kind === kind) enqueue(workload);
  };
  changes.on("enforcement", enqueueOwn);
  upgrade.on("changed", enqueueOwn);
  rotations.on("progress", enqueueOwn);
  keyring.on("changed", () => caches.workloads().forEach(enqueueOwn));
  // Pods and NetworkPolicies come through `changes`, since they bear on the status of policies too.
  caches.onChildChange(caches.deployments, enqueueOwn);
  caches.onChildChange(caches.replicaSets, enqueueOwn);
  caches.onChildChange(caches.services, enqueueOwn);
  caches.onChildChange(caches.configMaps, enqueueOwn);
  caches.onChildChange(caches.keySecrets, enqueueOwn);
  caches.onChildChange(caches.disruptionBudgets, enqueueOwn);
  caches.httpRoutes.on("change", (route, before) => {
    // A route that takes or frees a URL changes the status of the others with that URL.
    const urls = [route, before ?? route].map(urlOf);
    const others = caches.httpRoutes.informer?.all().filter((other) => urls.includes(urlOf(other))) ?? [];
    for (const one of [route, ...others]) caches.labelledOwners(one).forEach(enqueueOwn);
  });
  caches.httpRoutes.on("definitionChange", () => {
    for (const workload of caches.workloads()) if (workload.spec.listener?.httpRoute) enqueueOwn(workload);
  });
  const workloadsIn = kind === "MCPServer" ? caches.serversIn : caches.gatewaysIn;
  for (const [referenceKind, informer] of Object.entries(caches.referable)) {
    informer.on("change", ({ metadata: { namespace = "", name } }) => {
      for (const workload of workloadsIn(namespace)) {
        if (referencesOf(workload).some((found) => found.kind === referenceKind && found.name === name))
          enqueue(workload);
      }
    });
  }
}
