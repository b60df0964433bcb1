import type { Problem } from "../../control/summarize/conditions.ts";
import type { WorkloadFacts } from "../../control/summarize/workload.ts";
import type { ServerStatus } from "../../crds/server.ts";
import type { Applied } from "../controllers/workload/children.ts";
import type { Standing } from "./batch.ts";

/** Every gateway is cut off while the operator restarts. Only a lapse well before that is the server's own. */
const RESTART_ALLOWANCE_MS = 5 * 60_000;

function isRefusal(problem: Problem | undefined): boolean {
  return problem?.reason === "InvalidSpec" || problem?.reason === "ApplyFailed";
}

export function standingOf(
  { problem, plan }: Applied,
  facts: WorkloadFacts,
  status: Pick<ServerStatus, "conditions">,
  leadingSince: number,
  latestPods: readonly string[],
): Standing {
  const { replicas } = facts.view.resource.spec;
  const delivered = status.conditions?.find(({ type }) => type === "L7Delivered");
  const isAcknowledged = delivered?.status === "True";
  const isAvailable =
    replicas > 0 && facts.availableReplicas >= replicas && facts.rollout?.outlook !== "Stalled" && !facts.podProblem;
  const wasCutOff =
    !isAcknowledged && Date.parse(delivered?.lastTransitionTime ?? "") < leadingSince - RESTART_ALLOWANCE_MS;
  const rejecting = facts.gateways.filter(({ report }) => report?.rejected);
  const failure =
    (isRefusal(problem) ? problem : undefined) ??
    // An autoscaler may be adding a node for the extra pod.
    (facts.podProblem?.reason === "Unschedulable" ? undefined : facts.podProblem) ??
    (facts.rollout?.outlook === "Stalled" ? facts.rollout : undefined) ??
    // The sidecars that the rollout replaces may be too old for the snapshot.
    (rejecting.some(({ name }) => latestPods.includes(name)) ? delivered : undefined);
  return {
    // With no plan nothing is known of the Deployment, so a member is done only if it is held back.
    isOutdated: plan?.isOutdated ?? true,
    isHeldBack: !plan && !isRefusal(problem),
    isRefused: isRefusal(problem),
    isAtZero: replicas === 0,
    isRejecting: rejecting.length > 0,
    reached: !isAvailable || facts.rollout ? "Nothing" : isAcknowledged ? "Acknowledged" : "Running",
    owed: !isAvailable ? "Nothing" : wasCutOff ? "Running" : "Acknowledged",
    failure: failure?.message,
  };
}
