import { type RefusalCause, refusalCauses } from "../../policy/access/causes.ts";
import { parseSource, serverId } from "../../policy/names.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";
import type { KnownTools } from "../catalog/listings.ts";
import type { Replica } from "../fleet.ts";
import type { SidecarChannel } from "../sidecar-channel.ts";
import type { Sleep } from "../sleep/sleep.ts";
import { type ServerView, snapshotInForce, type View } from "../workload-view.ts";
import type { Refusing, ServerSummary, WorkloadSummary } from "./wire/access.ts";

/** @limit The `causes` that the REST API lists for one server. */
const LISTED_CAUSES = 32;

export type Json = Record<string, unknown>;
export type Replicas = readonly Readonly<Replica>[];

export function acknowledging({ wanted }: View, replicas: Replicas): Replicas {
  return replicas.filter(({ report }) => !report?.rejected && report?.applied?.snapshotId === wanted.snapshotId);
}

function stateOf(view: View, replicas: Replicas): WorkloadSummary["state"] {
  const wanted = view.resource.spec.replicas;
  if (wanted === 0) return "cold";
  const serving = acknowledging(view, replicas).filter(({ report }) => report?.upstream.state === "up");
  if (serving.length >= Math.max(wanted, replicas.length)) return "ready";
  const troubled = replicas.some(({ report }) => report?.rejected || report?.upstream.state === "down");
  return troubled || serving.length > 0 ? "degraded" : "initializing";
}

function causeView({ cause, scope, rule, reason }: RefusalCause): Refusing {
  const { kind, name, namespace } = parseSource(rule.source);
  // A policy's fields and patterns need `policy:read`.
  const shown = cause === "policy" ? { source: rule.source } : rule;
  return { cause, scope, rule: shown, reason, block_id: kind === "MCPBlock" ? `${name}.${namespace}` : null };
}

export function workloadSummary(view: View, replicas: Replicas, causes: RefusalCause[]): WorkloadSummary {
  const { metadata, spec } = view.resource;
  const [state, refuses] = [stateOf(view, replicas), causes[0]?.scope ?? "none"] as const;
  return {
    name: metadata.name,
    namespace: metadata.namespace,
    state: state === "ready" && refuses === "all" ? "degraded" : state,
    replicas: spec.replicas,
    connected_replicas: replicas.length,
    acknowledged_replicas: acknowledging(view, replicas).length,
    snapshot_id: view.wanted.snapshotId,
    refuses,
    causes: causes.slice(0, LISTED_CAUSES).map(causeView),
  };
}

/** A server, and what its sidecars have reported. */
export interface ObservedServer {
  view: ServerView;
  replicas: Replicas;
  tools: KnownTools;
  isAsleep: boolean;
}

export function observed(view: ServerView, sidecars: SidecarChannel, sleep?: Sleep): ObservedServer {
  const { resource } = view;
  const isAsleep = sleep?.isAsleep(resource) ?? false;
  return { view, replicas: sidecars.replicas(resource.metadata.uid), tools: sidecars.toolsOf(view), isAsleep };
}

/** A viewer with a tenant is told of no cause that holds only for others, or for callers who may be another's. */
export function serverSummary({ view, replicas, tools, isAsleep }: ObservedServer, tenant?: string): ServerSummary {
  const snapshot = snapshotInForce(view);
  const causes = refusalCauses(snapshot, tools).filter(
    ({ tenants, namesCallers }) => tenant === undefined || (tenants?.includes(tenant) ?? !namesCallers),
  );
  const summary = workloadSummary(view, replicas, causes);
  const probe = replicas.find(({ report }) => report?.upstream.state === "up")?.report?.upstream;
  const state = isAsleep ? "cold" : summary.state;
  return {
    mcp_server_id: serverId(view.resource),
    ...summary,
    mode: view.resource.spec.mode,
    state,
    ...(isAsleep && { sleeping: true }),
    health_status: state === "ready" ? "healthy" : state === "degraded" ? state : "unknown",
    alive: probe !== undefined,
    tools_count: probe?.toolsCount ?? (isAsleep ? tools.names.length : 0),
    gateways: snapshot.gateways?.map(({ id }) => id) ?? [],
  };
}

function wireForm({ ruleSet, policyId, source, generation }: BoundPolicy): Json {
  return { ...ruleSet, policyId, source, generation };
}

/** MCP Hangar has one policy a server, so the top level shows one: the first that enforces, or else the first. */
export function policyStack({ stored }: ServerView): Json | undefined {
  if (!stored) return undefined;
  const { policies, closures } = stored.snapshot;
  const leading = policies.find(({ ruleSet }) => ruleSet.mode === "Enforce") ?? policies[0];
  return leading && { ...wireForm(leading), policies: policies.map(wireForm), closures, snapshotId: stored.snapshotId };
}
