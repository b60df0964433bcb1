import { directRouteRefusal } from "../../lib/auth/routes.ts";
import type { Call, Verdict } from "../../policy/call.ts";
import { refusalToPass, unknownAtGateway } from "../../policy/gateway-judge.ts";
import { MODES } from "../../policy/modes.ts";
import type { GatewaySnapshot, Snapshot } from "../../policy/snapshot.ts";
import type { VerdictRecord } from "../logs/calls.ts";
import { type Prediction, EFFECTS, ALLOWED, certain } from "./prediction.ts";
import type { Proposal } from "./proposal.ts";

export const GATEWAY_ONLY = "default:gateway-only";
const CLOSED: Prediction = { effects: ["deny"], rule: { source: GATEWAY_ONLY } };

/** Why the MCPGateway would not pass the call on to this server, if so. */
export function gatewayRefusal(gateway: GatewaySnapshot, server: string, call: Call, now: number): Verdict | undefined {
  const { members, mode } = gateway.front;
  if (!members.some(({ id }) => id === server)) return unknownAtGateway(server);
  if (call.tool === undefined && !MODES[mode].projectsContent) return unknownAtGateway(call.method);
  return refusalToPass(gateway, server, call, { now });
}

/** Whether the server would still be reached as it was: directly, or through that MCPGateway. */
export function predictRoute({ server, gateway }: VerdictRecord, snapshot: Snapshot, proposal: Proposal): Prediction {
  if (gateway !== undefined) return proposal.hasLeft(server, gateway) ? certain(unknownAtGateway(server)) : ALLOWED;
  return directRouteRefusal(snapshot) ? CLOSED : ALLOWED;
}

/** A request on a closed route is refused unread, so its record does not say what was asked, or by whom. */
export function predictUnread(snapshot: Snapshot, proposal: Proposal): Prediction {
  const isClosed =
    directRouteRefusal(snapshot) ??
    snapshot.policies.some((policy) => policy.ruleSet.require?.gatewayOnly && proposal.enforces(policy));
  return isClosed ? CLOSED : { ...CLOSED, effects: EFFECTS, lacks: "the request, which was refused unread" };
}
