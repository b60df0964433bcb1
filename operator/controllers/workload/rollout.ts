import type { Problem } from "../../../control/summarize/conditions.ts";
import type { WorkloadFacts } from "../../../control/summarize/workload.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches, Deployment, Pod } from "../../caches/caches.ts";
import { isLastApplied } from "../../kube/children.ts";
import { controllerOf } from "../../kube/objects.ts";
import { NAMING } from "../../manifests/metadata.ts";
import { installProblem } from "./install-problems.ts";
import { podProblem } from "./pod-problems.ts";

const REVISION_ANNOTATION = "deployment.kubernetes.io/revision";
const ROLLING_OUT: Problem = { outlook: "Reconciling", reason: "RollingOut", message: "the Deployment is rolling out" };

function refusalProblem(refusal: string): Problem {
  // Each attempt has another pod name.
  const cause = refusal.replace(/^pods "[^"]*" is forbidden: /, "");
  if (cause.includes("violates PodSecurity")) {
    return {
      outlook: "Stalled",
      reason: "PodSecurityRefused",
      message: `the pod ${cause}; change the server's security contexts or volumes, or the namespace's level`,
    };
  }
  if (/^(exceeded|failed) quota/.test(cause)) {
    return {
      outlook: "Reconciling",
      reason: "QuotaExceeded",
      message: `the pod is refused: ${cause}; raise the quota, or set spec.resources and spec.gateway.resources to fit it`,
    };
  }
  return { outlook: "Reconciling", reason: "PodCreateFailed", message: `the pod is refused: ${cause}` };
}

/** The pods of the latest template. An earlier one's faults say nothing of the edit that is meant to mend them. */
export function latestPods(caches: Caches, workload: Workload, { metadata }: Deployment): Pod[] {
  return caches.livePods(workload).filter((pod) => {
    const replicaSet = caches.replicaSets.get({ namespace: metadata.namespace, name: controllerOf(pod)?.name });
    const revision = replicaSet?.metadata.annotations?.[REVISION_ANNOTATION];
    return !pod.metadata.deletionTimestamp && revision === metadata.annotations?.[REVISION_ANNOTATION];
  });
}

/** Until its controller has seen the latest template, a Deployment's revision and status are the earlier one's. */
export function isObserved({ metadata, status }: Deployment): boolean {
  return status?.observedGeneration === metadata.generation;
}

/** How the pods of `deployment` fare. `manifest` is what was just applied, which the cache may not show yet. */
export function rolloutFacts(
  caches: Caches,
  workload: Workload,
  deployment: Deployment | undefined,
  manifest: Deployment | undefined,
): Pick<WorkloadFacts, "rollout" | "podProblem"> {
  const { conditions = [], replicas = 0, updatedReplicas = 0 } = deployment?.status ?? {};
  if (!deployment || (manifest && !isLastApplied(deployment, manifest)) || !isObserved(deployment)) {
    return { rollout: ROLLING_OUT };
  }
  const isShort = updatedReplicas < workload.spec.replicas;
  const refused = isShort && conditions.find(({ type, status }) => type === "ReplicaFailure" && status === "True");
  const isOverdue = conditions.some(({ reason }) => reason === "ProgressDeadlineExceeded");
  const overdue: Problem = {
    outlook: "Stalled",
    reason: "ProgressDeadlineExceeded",
    message: `the rollout is stuck; read \`kubectl describe pods -l ${NAMING[workload.kind].nameLabel}=${workload.metadata.name}\``,
  };
  const pods = latestPods(caches, workload, deployment);
  return {
    podProblem:
      installProblem(pods) ??
      podProblem(pods, Date.now()) ??
      (refused ? refusalProblem(refused.message ?? "") : undefined),
    rollout: isOverdue ? overdue : updatedReplicas < replicas ? ROLLING_OUT : undefined,
  };
}
