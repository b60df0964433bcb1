import type { Guards } from "../../crds/guards.ts";
import { pinnedTools } from "../../policy/access/changed-tools.ts";
import { callOf, unnamedCaller } from "../../policy/access/unnamed.ts";
import { accessGate } from "../../policy/gates/access.ts";
import { withdrawalGate } from "../../policy/gates/withdrawal.ts";
import { digestLike, digestOf } from "../../policy/match/digest.ts";
import { hasChangedInstructions } from "../summarize/refusing.ts";
import { snapshotInForce, type View } from "../workload-view.ts";
import { guardsFor, policyInForce } from "./rules.ts";
import { acknowledging, type ObservedServer, type Replicas, serverSummary } from "./views.ts";
import type { ReplicaDetail, ServerDetail, ToolChange } from "./wire/access.ts";

export interface Viewer {
  tenant?: string;
  mayReadPolicy: boolean;
}

function pinsOf({ toolProjection }: Guards): ServerDetail["pins"] {
  const rows = (pins: Record<string, string> | undefined, tenant: string | null): ServerDetail["pins"] =>
    Object.entries(pins ?? {}).map(([tool, digest]) => ({ tool, digest, tenant }));
  const overrides = Object.entries(toolProjection?.tenantOverrides ?? {});
  return [...rows(toolProjection?.pins, null), ...overrides.flatMap(([tenant, { pins }]) => rows(pins, tenant))];
}

function changesOf(
  { view, tools: { listing, pinned, now } }: ObservedServer,
  tenant: string | undefined,
): ToolChange[] {
  const snapshot = snapshotInForce(view);
  const guards = guardsFor(tenant, snapshot.guards ?? {});
  const changed = pinnedTools({ ...snapshot, guards }, listing)
    .filter(({ mismatch }) => mismatch)
    .map(
      ({ tool, digest }): ToolChange => ({
        tool: tool.name,
        kind: "pin",
        pinned_digest: digest,
        digest: digestLike(digest, tool) ?? null,
        earlier: pinned.get(digest) ?? null,
        present: tool,
      }),
    );
  const expected = guards.capabilities?.tools?.expectedTools;
  const undeclared = [...(listing?.values() ?? [])]
    .filter(({ name }) => expected && !expected.includes(name))
    .map(
      (tool): ToolChange => ({
        tool: tool.name,
        kind: "drift",
        pinned_digest: null,
        digest: digestOf(tool) ?? null,
        earlier: null,
        present: tool,
      }),
    );
  if (tenant === undefined) return [...changed, ...undeclared];
  // A tenant is shown no definition that is kept from all its callers. Some caller has the grants.
  const open = { ...snapshot, guards: { ...guards, toolAccess: { ...guards.toolAccess, grants: undefined } } };
  return [...changed, ...undeclared].filter(({ tool }) =>
    [accessGate, withdrawalGate].every(
      (gate) => gate(open, callOf(tool, unnamedCaller(tenant)), { now }, [])?.effect !== "deny",
    ),
  );
}

export function replicasDetail(view: View, replicas: Replicas): ReplicaDetail[] {
  const acknowledged = acknowledging(view, replicas);
  return replicas
    .toSorted((a, b) => (a.replica < b.replica ? -1 : 1))
    .map((each) => ({
      name: each.name ?? each.replica,
      revision: each.report?.applied?.revision ?? null,
      snapshot_id: each.report?.applied?.snapshotId ?? null,
      acknowledged: acknowledged.includes(each),
      rejected: each.report?.rejected?.reason ?? null,
      upstream: each.report?.upstream.state ?? "unknown",
      upstream_detail: each.report?.upstream.detail ?? null,
    }));
}

/** The rules are those last published. The rest is what the sidecars have reported. */
export function serverDetail(
  server: ObservedServer,
  { tenant, mayReadPolicy }: Viewer,
): Omit<ServerDetail, "as" | "tool_access"> {
  const { view, replicas, tools } = server;
  const { policies = [], closures = [], guards: all = {} } = view.stored?.snapshot ?? {};
  const guards = guardsFor(tenant, all);
  const drift = replicas.find(({ report }) => report?.drift)?.report?.drift;
  const digest = guards.toolProjection?.instructionsPin;
  return {
    ...serverSummary(server, tenant),
    tools: tools.names,
    changes: changesOf(server, tenant),
    policies: mayReadPolicy ? policies.map(policyInForce) : null,
    closures,
    guards: mayReadPolicy ? guards : null,
    replicas_detail: replicasDetail(view, replicas),
    pins: pinsOf(guards),
    digest_enforcement: guards.toolProjection?.digestEnforcement ?? "Block",
    instructions_pin: digest ? { digest, changed: hasChangedInstructions(snapshotInForce(view), replicas) } : null,
    drift: drift ? { violation_type: drift.violationType, detail: drift.detail, action: drift.action } : null,
  };
}
