import type { V1ContainerStateTerminated, V1ContainerStatus } from "@kubernetes/client-node";
import type { Problem } from "../../../control/summarize/conditions.ts";
import { WRITE_STDIO } from "../../../crds/transport.ts";
import { quote } from "../../../policy/quote.ts";
import type { Pod } from "../../caches/caches.ts";

const RESTARTS_OF_A_LOOP = 2;
/** The kubelet forgets a container's crashes once it has run this long. */
const STABLE_RUN_MS = 10 * 60_000;
/** Between two crashes a container runs for a moment, which must not clear the problem. */
const FRESH_RUN_MS = 60_000;
const PULL_FAULTS = new Set(["ErrImagePull", "ImagePullBackOff", "ImageInspectError", "RegistryUnavailable"]);
const CREATE_FAULTS = new Set(["CreateContainerConfigError", "CreateContainerError"]);

function msOf(time: Date | string | undefined): number {
  return new Date(time ?? 0).getTime();
}

function waitingProblem({ name, image, state }: V1ContainerStatus, pod: string): Problem | undefined {
  const { reason = "", message = "" } = state?.waiting ?? {};
  const what = `image ${quote(image)} of container ${quote(name)}`;
  if (PULL_FAULTS.has(reason)) {
    return {
      outlook: "Reconciling",
      reason: "ImagePullFailed",
      message: `cannot pull ${what}; check its name, its tag and imagePullSecrets. \`kubectl describe pod ${pod}\` has the registry's answer`,
    };
  }
  if (reason === "InvalidImageName")
    return { outlook: "Stalled", reason: "ImagePullFailed", message: `${what} is not a valid image name; correct it` };
  if (reason === "ErrImageNeverPull") {
    return {
      outlook: "Stalled",
      reason: "ImagePullFailed",
      message: `${what} is not on the node and its pull policy is Never; load it there, or change the policy`,
    };
  }
  if (!CREATE_FAULTS.has(reason)) return undefined;
  if (message.includes("runAsNonRoot")) {
    return {
      outlook: "Stalled",
      reason: "ImageRunsAsRoot",
      message: `${what} runs as root or as a user given by name; set spec.podSecurityContext.runAsUser to a number other than 0`,
    };
  }
  return {
    outlook: "Reconciling",
    reason: "ContainerCreateFailed",
    message: `container ${quote(name)} cannot be created: ${quote(message)}`,
  };
}

function crashAdvice({ reason, exitCode }: V1ContainerStateTerminated, container: string, pod: string): string {
  if (reason === "OOMKilled") return "it ran out of memory, so raise its limit";
  if (reason === "StartError") return "its command could not be started, so check spec.command";
  const readLog = `read \`kubectl logs ${pod} -c ${container} --previous\``;
  // With the Stdio transport, the container runs the stdio host, which does not end by itself.
  if (container !== "server" || exitCode !== 0) return readLog;
  return `a stdio server does that when it is declared as HTTP, so ${WRITE_STDIO}. If it is not one, ${readLog}`;
}

function crashProblem(
  { name, restartCount, state, lastState, ready }: V1ContainerStatus,
  pod: string,
  now: number,
): Problem | undefined {
  const end = state?.terminated ?? lastState?.terminated;
  // An init container that has done its job is terminated and ready.
  if (!end || restartCount < RESTARTS_OF_A_LOOP || ready) return undefined;
  const hasRecovered = state?.running && now - msOf(state.running.startedAt) > FRESH_RUN_MS;
  const hadRunLong = msOf(end.startedAt) > 0 && msOf(end.finishedAt) - msOf(end.startedAt) > STABLE_RUN_MS;
  if (hasRecovered || hadRunLong) return undefined;
  return {
    outlook: "Stalled",
    reason: "CrashLoop",
    message: `container ${quote(name)} keeps exiting with code ${end.exitCode}; ${crashAdvice(end, name, pod)}`,
  };
}

function schedulingProblem({ metadata: { name }, status }: Pod): Problem | undefined {
  const scheduled = status?.conditions?.find(({ type }) => type === "PodScheduled");
  if (status?.phase !== "Pending" || scheduled?.reason !== "Unschedulable") return undefined;
  const cause = scheduled.message?.split(/\.? (no new claims|preemption:)/)[0];
  return {
    outlook: "Reconciling",
    reason: "Unschedulable",
    message: `no node can take pod ${name}: ${cause}; check spec.resources, nodeSelector, affinity and tolerations`,
  };
}

function problemOf(pod: Pod, now: number): Problem | undefined {
  const {
    metadata: { name },
    status,
  } = pod;
  const containers = [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
  const problems = containers.map((container) => waitingProblem(container, name) ?? crashProblem(container, name, now));
  return problems.find(Boolean) ?? schedulingProblem(pod);
}

/** Why a pod does not run. The words hold no count or delay, so they stay the same while the kubelet tries again. */
export function podProblem(pods: readonly Pod[], now: number): Problem | undefined {
  const problems = pods
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap((pod) => problemOf(pod, now) ?? []);
  return problems.find(({ outlook }) => outlook === "Stalled") ?? problems[0];
}
