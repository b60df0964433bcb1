import type { MCPBlock } from "../../crds/block.ts";
import type { MCPServer } from "../../crds/server.ts";
import { directRouteRefusal } from "../../lib/auth/routes.ts";
import { quote } from "../../policy/quote.ts";
import { driftActionOf } from "../drift.ts";
import { type UndatedCondition, condition } from "./conditions.ts";
import type { Reason } from "./reasons.ts";
import type { Acknowledgement, LiveSidecar } from "./sidecars.ts";
import type { WorkloadView } from "./workload.ts";

export function callersAuthenticated(
  { resource, wanted, authProblem }: WorkloadView,
  acknowledged: Acknowledgement,
): UndatedCondition {
  const { auth } = resource.spec;
  const admitted = `any caller that its NetworkPolicy admits, which is every pod in namespace ${quote(resource.metadata.namespace)}, or any pod at all if the network plugin ignores NetworkPolicy`;
  const says = (holds: boolean, reason: Reason, message: string): UndatedCondition =>
    condition("CallersAuthenticated", holds, { reason, message });
  const subject = resource.kind === "MCPServer" ? "the server" : "the MCPGateway";
  const gatewaysOnly = directRouteRefusal(wanted.snapshot);
  if (!gatewaysOnly && !auth) return says(false, "NoAuth", `${subject} has no auth: it takes ${admitted}`);
  if (!gatewaysOnly && auth?.allowAnonymous)
    return says(false, "AnonymousAllowed", `auth.allowAnonymous is set: ${subject} takes ${admitted}`);
  if (!acknowledged.complete) return says(false, acknowledged.reason, acknowledged.message);
  if (gatewaysOnly) return says(true, "GatewaysOnly", gatewaysOnly.reason);
  return says(true, "Authenticated", `every caller needs a credential${authProblem ? `; ${authProblem}` : ""}`);
}

/** Nothing for a server that declares no capabilities and is not held for drift. */
export function violationDetected(
  server: MCPServer,
  sidecars: readonly LiveSidecar[],
  blocks: readonly MCPBlock[],
): UndatedCondition[] {
  const says = (status: UndatedCondition["status"], reason: Reason, message: string): UndatedCondition[] => [
    { type: "ViolationDetected", status, reason, message },
  ];
  const heldFor = (action: string): MCPBlock | undefined =>
    blocks.find((block) => driftActionOf(block, server) === action);
  const [quarantine, block] = [heldFor("quarantine"), heldFor("block")];
  const by = ({ metadata, spec }: MCPBlock): string => `MCPBlock ${quote(metadata.name)} (${quote(spec.reason ?? "")})`;
  if (quarantine) return says("True", "Quarantined", `${by(quarantine)} holds until a person deletes it`);
  if (block) return says("True", "Blocked", `${by(block)} holds until every replica lists only what is declared`);

  const reporter = sidecars.find(({ report }) => report?.drift);
  const drift = reporter?.report?.drift;
  if (drift) {
    const effect = drift.action === "alert" ? "calls still pass" : "no MCPBlock holds the other replicas yet";
    return says("True", "CapabilityDrift", `${reporter.name} reports ${quote(drift.detail)}; ${effect}`);
  }
  if (!server.spec.capabilities) return [];
  return sidecars.length > 0 && sidecars.every(({ report }) => report?.upstream.state === "up")
    ? says("False", "NoViolations", "no sidecar reports drift from spec.capabilities")
    : says("Unknown", "NotListed", "not every sidecar has listed the server's tools");
}
