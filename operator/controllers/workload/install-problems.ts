import type { V1ContainerStateTerminated } from "@kubernetes/client-node";
import type { Problem } from "../../../control/summarize/conditions.ts";
import { quote } from "../../../policy/quote.ts";
import type { Pod } from "../../caches/caches.ts";
import { INSTALL_CONTAINER, SCRIPTS_CONTAINER } from "../../manifests/package-containers.ts";

const MAX_QUOTED_CHARACTERS = 700;

/** Why a container of the package installer failed. `limits` says where its limits are set. */
export function failureOf({ reason, message, exitCode }: V1ContainerStateTerminated, limits: string): string {
  if (reason === "OOMKilled") return `it ran out of memory; raise the limit in ${limits}`;
  return message?.trim() ? quote(message.trim().slice(-MAX_QUOTED_CHARACTERS)) : `exit code ${exitCode}`;
}

/** It stands while the kubelet tries again, and is not Stalled, since the registry may come back. */
export function installProblem(pods: readonly Pod[]): Problem | undefined {
  const containers = pods
    .toSorted((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1))
    .flatMap(({ status }) => status?.initContainerStatuses ?? []);
  for (const { name, state, lastState } of containers) {
    const end = state?.terminated ?? lastState?.terminated;
    if (![INSTALL_CONTAINER, SCRIPTS_CONTAINER].includes(name) || !end?.exitCode) continue;
    const message = `container ${quote(name)} cannot install the package: ${failureOf(end, "spec.resources")}`;
    return { outlook: "Reconciling", reason: "InstallFailed", message };
  }
  return undefined;
}
