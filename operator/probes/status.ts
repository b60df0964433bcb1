import { dated } from "../../control/summarize/conditions.ts";
import type { Condition } from "../../crds/common.ts";
import type { BackstopEnforcement, EnforcementStatus } from "../../crds/enforcement.ts";
import type { MCPServer } from "../../crds/server.ts";
import { isStdio } from "../../crds/transport.ts";
import type { Pod } from "../caches/caches.ts";
import { CONDITION_OF, isReading, type Probe, READINGS, type Reading, gradeOf, worstOf } from "./readings.ts";

/**
 * How long a new leader keeps its predecessor's reading for a pod that it has not yet probed.
 * @limit How long a new leader shows the last result of a containment probe that it has not repeated.
 */
export const HANDOVER_MS = 90_000;
const ENFORCEMENT_OF = { held: "Enforcing", open: "Unenforced", unknown: "Unverified" } as const;
const STATUS_OF = {
  backstop: { held: "True", open: "False", unknown: "Unknown" },
  bypass: { held: "False", open: "True", unknown: "Unknown" },
} as const;

type Proof = EnforcementStatus & { conditions: Condition[] };

interface Holder {
  metadata: { generation: number };
  status?: EnforcementStatus & { conditions?: Condition[] };
}

export interface ProbeFacts {
  server: MCPServer;
  backstop: { state: "none" | "remote" | "observed" | "contained"; isApplied: boolean };
  pods: readonly Pod[];
  readingOf(pod: Pod, probe: Probe): Reading | undefined;
  leadingSince: number;
}

export function hasServerPort({ spec }: MCPServer): boolean {
  return spec.mode !== "remote" && !isStdio(spec);
}

export function shownReading({ status }: Holder, probe: Probe): Reading | undefined {
  const reason = status?.conditions?.find(({ type }) => type === CONDITION_OF[probe])?.reason;
  return isReading(reason) ? reason : undefined;
}

function proof(
  holder: Holder,
  enforcement: BackstopEnforcement,
  readings: [Probe, Reading | undefined][],
  now: Date,
): Proof {
  const findings = readings.flatMap(([probe, reason]) =>
    reason
      ? [{ type: CONDITION_OF[probe], status: STATUS_OF[probe][gradeOf(reason)], reason, message: READINGS[reason][1] }]
      : [],
  );
  const since = holder.status?.backstopEnforcement === enforcement && holder.status.backstopEnforcementChangedAt;
  return {
    backstopEnforcement: enforcement,
    backstopEnforcementChangedAt: since || now.toISOString().replace(/\.\d+Z$/, "Z"),
    conditions: dated(findings, holder, now),
  };
}

function readingOfAll(facts: ProbeFacts, probe: Probe, now: Date): Reading | undefined {
  const { server, pods, leadingSince } = facts;
  const inherited = now.getTime() - leadingSince < HANDOVER_MS ? shownReading(server, probe) : undefined;
  return worstOf(
    pods.map((pod) => {
      const own = facts.readingOf(pod, probe);
      if (own && gradeOf(own) !== "unknown") return own;
      const isInherited = new Date(pod.metadata.creationTimestamp ?? now).getTime() < leadingSince;
      return (isInherited ? inherited : undefined) ?? own ?? "NotProbed";
    }),
  );
}

export function serverProof(facts: ProbeFacts, now: Date): Proof {
  const { server, backstop, pods } = facts;
  const isExposed = hasServerPort(server) && pods.some(({ status }) => status?.podIP);
  const bypass: [Probe, Reading | undefined] = ["bypass", isExposed ? readingOfAll(facts, "bypass", now) : undefined];
  if (backstop.state !== "contained")
    return proof(server, backstop.state === "remote" ? "NotApplicable" : "Disabled", [bypass], now);
  const found = readingOfAll(facts, "backstop", now);
  // Without our policy in place, whatever blocks the canary is not the backstop.
  const reading = found && found !== "NoEnforcerObserved" && !backstop.isApplied ? "NotApplied" : found;
  return proof(server, reading ? ENFORCEMENT_OF[gradeOf(reading)] : "Pending", [["backstop", reading], bypass], now);
}

/** A policy or guardrail says the worst that its servers say. Those with no pod, and remote ones, do not count. */
export function policyProof(policy: Holder, isContaining: boolean, servers: readonly MCPServer[], now: Date): Proof {
  if (!isContaining) return proof(policy, "Disabled", [], now);
  const local = servers.filter(({ spec }) => spec.mode !== "remote");
  const running = local.filter(({ status }) => status?.backstopEnforcement !== "Pending");
  const reading = worstOf(running.map((server) => shownReading(server, "backstop") ?? "NotProbed"));
  const idle = servers.length > 0 && local.length === 0 ? "NotApplicable" : "Pending";
  return proof(policy, reading ? ENFORCEMENT_OF[gradeOf(reading)] : idle, [["backstop", reading]], now);
}

/** Adds to a status, and leaves its other conditions, Ready among them, as they are. */
export function withProof<Status extends { conditions?: Condition[] }>(status: Status, added: Proof): Status {
  return { ...status, ...added, conditions: [...(status.conditions ?? []), ...added.conditions] };
}
