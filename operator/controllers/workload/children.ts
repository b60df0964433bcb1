import { refusedAddress } from "../../../control/addresses.ts";
import type { Problem } from "../../../control/summarize/conditions.ts";
import type { WorkloadView } from "../../../control/summarize/workload.ts";
import { messageOf } from "../../../lib/logger.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches } from "../../caches/caches.ts";
import { NameTaken } from "../../kube/children.ts";
import { hasCode } from "../../kube/client.ts";
import type { SecretRefusal } from "../../manifests/installer-secrets.ts";
import { specRefusal } from "../../manifests/refusals.ts";
import type { KubeStore } from "../../store/store.ts";
import type { Applied } from "../../upgrade/plan.ts";
import type { Deployments } from "./deployments.ts";
import type { NetworkPolicies } from "./network-policies.ts";
import type { Packages } from "./packages.ts";
import { originRefusal } from "../../../policy/gates/l7-requirements.ts";

interface Dependencies {
  caches: Caches;
  store: KubeStore;
  networkPolicies: NetworkPolicies;
  deployments: Deployments;
  packages: Packages;
  trustedNetworks: string[];
  secretRefusal: SecretRefusal;
}

export function problemFrom(error: unknown): Problem {
  const message = messageOf(error);
  if (error instanceof NameTaken)
    return { outlook: error.isLeftover ? "Reconciling" : "Stalled", reason: "NameTaken", message };
  if (hasCode(error, 422)) return { outlook: "Stalled", reason: "InvalidSpec", message };
  return { outlook: "Reconciling", reason: "ApplyFailed", message };
}

function guardrailRefusal({ wanted: { snapshot } }: WorkloadView): string | undefined {
  const refusal = originRefusal(snapshot);
  return refusal && `${refusal}, so no pod is started for this spec`;
}

/** Makes the children of a server or an MCPGateway, in a safe order. */
export class Children {
  readonly #dependencies: Dependencies;
  /** The sidecar checks every dial, so one look-up for each version of a server is enough here. */
  readonly #withPassedEndpoint = new WeakSet<Workload>();

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  /** Never throws: a failure is a problem for status to report. */
  async apply(view: WorkloadView): Promise<Applied> {
    const { deployments } = this.#dependencies;
    try {
      const applied = await this.#applyInOrder(view).finally(() => deployments.removeOrphans(view.resource));
      if (!applied.plan?.manifest) await deployments.scale(view.resource, applied.problem?.reason !== "SpecRefused");
      return applied;
    } catch (error) {
      return { problem: problemFrom(error) };
    }
  }

  /** The Deployment is last, so that no pod starts without its snapshot and its NetworkPolicies. */
  async #applyInOrder(view: WorkloadView): Promise<Applied> {
    const { caches, networkPolicies, deployments } = this.#dependencies;
    const workload = view.resource;
    await this.#repairSnapshot(view);
    const problem = await this.#specProblem(view);
    const mayRun = !problem && view.stored !== undefined;
    // Pods of an earlier spec go on running, and still need their NetworkPolicies.
    const hasPods = mayRun || caches.deploymentOf(workload) !== undefined;
    const egress = hasPods ? await networkPolicies.apply(view) : undefined;
    if (mayRun) return deployments.apply(workload, egress);
    // A pod that replaces one of them starts from the Secret, and cannot reach the operator with a dropped CA.
    if (hasPods) await deployments.applyKeys(workload);
    return { problem };
  }

  /** Pods that run need their NetworkPolicies, even while their snapshot cannot be stored. */
  async #repairSnapshot(view: WorkloadView): Promise<void> {
    const { caches, store, networkPolicies } = this.#dependencies;
    const { resource: workload, stored } = view;
    try {
      await (stored ? store.snapshotMaps.repair(workload, stored) : store.snapshotMaps.checkName(workload));
    } catch (error) {
      if (caches.deploymentOf(workload)) await networkPolicies.apply(view);
      throw error;
    }
  }

  async #specProblem(view: WorkloadView): Promise<Problem | undefined> {
    const workload = view.resource;
    const { secretRefusal, packages } = this.#dependencies;
    const message = specRefusal(workload, secretRefusal) ?? guardrailRefusal(view) ?? packages.refusal(workload);
    if (message) return { outlook: "Stalled", reason: "SpecRefused", message };
    if (this.#withPassedEndpoint.has(workload)) return undefined;
    const refusal = await refusedAddress(workload.spec, this.#dependencies.trustedNetworks);
    if (refusal) return { outlook: "Stalled", reason: "EndpointRefused", message: refusal };
    this.#withPassedEndpoint.add(workload);
    return undefined;
  }
}
