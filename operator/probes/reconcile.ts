import type { PolicyStatus } from "../../crds/egress-policy.ts";
import type { MCPServer, ServerStatus } from "../../crds/server.ts";
import type { CompiledPolicy } from "../../policy/compile/policy.ts";
import { backstopOf } from "../containment/facts.ts";
import { CONTAINED_ANNOTATION } from "../manifests/pod-egress.ts";
import type { Context } from "../controllers/context.ts";
import { HANDOVER_MS, policyProof, type ServerFacts, serverProof, shownReading, withProof } from "./status.ts";

export function withServerProof(context: Context, server: MCPServer, status: ServerStatus, now: Date): ServerStatus {
  const backstop = backstopOf(context, server);
  // A pod from before containment still has the connections that it opened then.
  const hasOldPods = context.caches
    .livePods(server)
    .some(({ metadata }) => !metadata.annotations?.[CONTAINED_ANNOTATION]);
  const { prober, leadingSince } = context.probes;
  const facts: ServerFacts = {
    server,
    backstop: { ...backstop, isApplied: backstop.isApplied && !hasOldPods },
    pods: context.caches.livePods(server),
    leadingSince,
    readingOf: ({ metadata: { uid = "" } }, probe) => {
      const result = prober.resultOf(uid, probe);
      // A pod that has just become contained must not wait a whole period.
      if (!result) prober.hasten(uid);
      return result?.reading;
    },
  };
  return withProof(status, serverProof(facts, now));
}

export function withPolicyProof({ caches }: Context, policy: CompiledPolicy, status: PolicyStatus): PolicyStatus {
  const { resource, inForce, targets = [] } = policy;
  const isContaining = inForce?.ruleSet.mode === "Enforce" && inForce.ruleSet.network !== undefined;
  // The compiled targets hold the status that they had then.
  const servers = targets.flatMap(({ metadata }) => caches.servers.get(metadata) ?? []);
  return withProof(status, policyProof(resource, isContaining, servers, new Date()));
}

/** Names each server whose proof, or whose part in its policies' proof, may have changed. */
export function followProofs({ caches, control, probes }: Context, onChange: (server: MCPServer) => void): void {
  probes.prober.on("changed", ({ namespace, serverUid }) => {
    const view = control.server(namespace, serverUid);
    if (view) onChange(view.resource);
  });
  const wordOf = (server?: MCPServer): string =>
    `${server?.status?.backstopEnforcement} ${server && shownReading(server, "backstop")}`;
  caches.servers.on("change", (server, before, after) => {
    if (wordOf(before) !== wordOf(after)) onChange(server);
  });
  setTimeout(() => caches.servers.all().forEach((server) => onChange(server)), HANDOVER_MS).unref();
}
