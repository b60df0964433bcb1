import type { ServerStatus } from "../../crds/server.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { describeMistake } from "../../policy/compile/mistakes.ts";
import { namePrefixProblem } from "../../policy/name-prefixes.ts";
import { lastPushed, type ServerView } from "../workload-view.ts";
import type { UndatedCondition, Problem, Cause } from "./conditions.ts";
import type { Reason } from "./reasons.ts";
import { type Acknowledgement, acknowledgement, type LiveSidecar } from "./sidecars.ts";

const AT_ZERO: Cause = { reason: "Cold", message: "replicas is 0, so nothing is served" };
const SLEEPING: Cause = {
  reason: "Sleeping",
  message: "it was idle, so it has no pod; a call through an MCPGateway wakes it",
};

/** Whether a server's status says that it sleeps, which is as healthy as Ready. */
export function saysSleeping(status: ServerStatus | undefined): boolean {
  return status?.conditions?.some(({ type, reason }) => type === "Ready" && reason === SLEEPING.reason) ?? false;
}

/** What the control plane knows of a server and of an MCPGateway alike. */
export interface WorkloadView
  extends Pick<
    ServerView,
    "wanted" | "stored" | "unstored" | "publishError" | "authProblem" | "brokerProblem" | "signInUrls"
  > {
  resource: Workload;
}

export interface WorkloadFacts<View extends WorkloadView = WorkloadView> {
  view: View;
  sidecars: readonly LiveSidecar[];
  /** It has been idle for its `idleTTL`. Its last pods may still be stopping. */
  isAsleep?: boolean;
  endpoint?: string;
  availableReplicas: number;
  /** What stands in the way of running the pods as specified. */
  workloadProblems: readonly Problem[];
  /** Why a pod cannot be made or does not run. */
  podProblem?: Problem;
  /** An unfinished rollout. Stalled once it is overdue. */
  rollout?: Problem;
  upgrade?: UndatedCondition;
}

export interface Progress {
  acknowledged: Acknowledgement;
  readyReplicas: number;
  /** Present if every sidecar has acknowledged a snapshot that denies every call. */
  closed?: Cause;
  /** Present if it sleeps, or has no pods and wants none. */
  cold?: Cause;
  problems: Problem[];
}

/** The cause comes before the rollout that it holds up, and is Stalled once that is. */
function rolloutProblems(rollout: Problem | undefined, cause: Problem | undefined): Problem[] {
  if (!cause) return rollout ? [rollout] : [];
  return [rollout?.outlook === "Stalled" ? { ...cause, outlook: "Stalled" } : cause];
}

/** How far the pods are from running and judging by the wanted snapshot. */
export function progressOf(facts: WorkloadFacts, upstreamProblem?: Problem): Progress {
  const { sidecars } = facts;
  const { resource, wanted, publishError, authProblem, brokerProblem } = facts.view;
  const { closures } = wanted.snapshot;
  const acknowledged = acknowledgement(sidecars, "the snapshot", ({ snapshotId }) => snapshotId === wanted.snapshotId);
  const readyReplicas = sidecars.filter(({ ready }) => ready).length;
  // What could be pushed may deny every call too, before the wanted snapshot does or after it has ceased to.
  const closing = [wanted, lastPushed(facts.view) ?? []].flat().filter(({ snapshot }) => snapshot.closures.length > 0);
  const denying = acknowledgement(sidecars, "it", (applied) =>
    closing.some((it) => it.snapshotId === applied.snapshotId),
  );
  const causes = closing[0]?.snapshot.closures.map(({ reason }) => reason).join("; ");
  const closed: Cause | undefined = denying.complete
    ? { reason: "Closed", message: `every call is denied: ${causes}` }
    : undefined;
  const isAtZero = resource.spec.replicas === 0 && sidecars.length === 0;
  const cold = facts.isAsleep ? SLEEPING : isAtZero ? AT_ZERO : undefined;

  const ofPods = facts.isAsleep ? [] : rolloutProblems(facts.rollout, facts.podProblem ?? upstreamProblem);
  const problems = [...facts.workloadProblems, ...ofPods];
  const waitFor = (reason: Reason, message: string): number =>
    problems.push({ outlook: "Reconciling", reason, message });
  if (publishError) waitFor("SnapshotNotStored", publishError);
  const unprefixed = namePrefixProblem(resource.spec.auth);
  if (unprefixed) problems.push({ outlook: "Stalled", reason: "NamePrefixRequired", message: unprefixed });
  const mistake = describeMistake(resource);
  if (mistake) problems.unshift({ outlook: "Stalled", reason: "InvalidRule", message: mistake });
  if (authProblem) waitFor("IssuerKeysUnavailable", authProblem);
  if (brokerProblem) waitFor("SignInUnavailable", brokerProblem);
  if (closures.length > 0 && !cold) waitFor("Closed", closed?.message ?? `the snapshot denies every call: ${causes}`);
  if (readyReplicas < resource.spec.replicas && !cold)
    waitFor("PodsNotReady", `${readyReplicas} of ${resource.spec.replicas} pods are ready`);
  if (!acknowledged.complete && !cold) waitFor(acknowledged.reason, acknowledged.message);
  return { acknowledged, readyReplicas, closed, cold, problems };
}
