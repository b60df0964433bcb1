import type { GroupSpec, GroupStatus, MCPServerGroup } from "../../crds/server-group.ts";
import type { MCPServer, ServerState } from "../../crds/server.ts";
import { describeMistake } from "../../policy/compile/mistakes.ts";
import { type Cause, dated, condition, type Problem, readiness } from "./conditions.ts";
import { saysSleeping } from "./workload.ts";

const LISTED_MEMBERS = 256;

function isHealthy({ healthPolicy }: GroupSpec, ready: number, total: number): boolean {
  if (!healthPolicy) return ready > 0;
  const { minHealthyCount, minHealthyPercentage } = healthPolicy;
  return minHealthyCount === undefined ? ready * 100 >= minHealthyPercentage * total : ready >= minHealthyCount;
}

export function summarizeGroup(group: MCPServerGroup, members: readonly MCPServer[], now: Date): GroupStatus {
  const providers = members
    .map(({ metadata: { name, namespace }, status }) => ({ name, namespace, state: status?.state ?? "Initializing" }))
    .sort((a, b) => (a.name < b.name ? -1 : 1));
  const countOf = (state: ServerState): number => providers.filter((member) => member.state === state).length;
  const [total, ready, unhealthy] = [providers.length, countOf("Ready"), countOf("Degraded") + countOf("Dead")];
  const empty: Cause | undefined =
    total === 0 ? { reason: "NoProviders", message: "the selector matches no MCPServer" } : undefined;
  const asleep = members.filter(({ status }) => saysSleeping(status)).length;
  // A member that is Degraded only by what it refuses must not hold up a GitOps sync.
  const refusing = members.filter(
    ({ status }) =>
      status?.state === "Degraded" &&
      status.conditions?.some(({ type, status: is }) => type === "Ready" && is === "True"),
  ).length;
  const message = `${ready} of ${total} members are ready${asleep > 0 ? `, and ${asleep} asleep` : ""}${refusing > 0 ? `, and ${refusing} running but refusing every call` : ""}`;
  const cold: Cause | undefined =
    !empty && countOf("Cold") === total && members.every(({ spec }) => spec.replicas === 0)
      ? { reason: "Cold", message: "every member has replicas 0" }
      : undefined;
  const problems: Problem[] =
    cold || (!empty && isHealthy(group.spec, ready + asleep + refusing, total))
      ? []
      : [{ outlook: "Reconciling", ...(empty ?? { reason: "HealthyThresholdNotMet", message }) }];
  const mistake = describeMistake(group);
  if (mistake) problems.unshift({ outlook: "Stalled", reason: "InvalidSelector", message: mistake });

  const conditions = [
    ...readiness(problems, cold ?? { reason: "HealthyThresholdMet", message }),
    condition(
      "Available",
      ready > 0,
      empty ?? { reason: ready > 0 ? "ProvidersAvailable" : "NoReadyProviders", message },
    ),
    condition(
      "Degraded",
      unhealthy > 0,
      empty ?? {
        reason: unhealthy > 0 ? "UnhealthyProviders" : "AllHealthy",
        message: `${unhealthy} of ${total} members are degraded or dead`,
      },
    ),
  ];
  return {
    observedGeneration: group.metadata.generation,
    conditions: dated(conditions, group, now),
    providerCount: total,
    readyCount: ready,
    degradedCount: countOf("Degraded"),
    initializingCount: countOf("Initializing"),
    coldCount: countOf("Cold"),
    deadCount: countOf("Dead"),
    providers: providers.slice(0, LISTED_MEMBERS),
  };
}
