import { isDeepStrictEqual } from "node:util";
import type { Check } from "../../policy/call.ts";
import { unknownAtGateway } from "../../policy/gateway-judge.ts";
import { anonymousGate } from "../../policy/gates/anonymous.ts";
import { denyAllGate } from "../../policy/gates/deny-all.ts";
import { pinGate, pinOf } from "../../policy/gates/pin.ts";
import { withdrawalGate } from "../../policy/gates/withdrawal.ts";
import { serverSource } from "../../policy/names.ts";
import type { GatewaySnapshot, Snapshot } from "../../policy/snapshot.ts";
import { type Answer, mayDeny, PASSES, settled } from "./answer.ts";
import { blockAnswer } from "./blocks.ts";
import { blindAnswers } from "./blind-gates.ts";
import { accessAnswer, authAnswer, byGroups } from "./callers.ts";
import type { Evidence } from "./evidence.ts";
import { gatewayRefusal } from "./routes.ts";

/** A block that the files lack may have been made at run time, and then no edit of theirs lifts it. */
function absentBlockAnswer({ blocks }: Snapshot, { verdict: { gate, rule }, before }: Evidence): Answer {
  if (gate !== "block" || !rule || blocks?.some(({ source }) => source === rule.source)) return PASSES;
  // Only a resource that was read from a file has its own name for a uid.
  const wasInFiles = before?.blocks?.some(({ source, uid }) => source === rule.source && uid === source);
  return wasInFiles ? PASSES : mayDeny(rule, "whether this block, which the files do not hold, would stand");
}

/** What each of a server's gates says, but for its policies. */
export function guardAnswers(snapshot: Snapshot, evidence: Evidence): Answer[] {
  const { call, now, before } = evidence;
  const exact = (gates: Check[]): Answer[] => gates.map((gate) => settled(gate(snapshot, call, { now }, [])));
  return [
    ...exact([denyAllGate, anonymousGate]),
    blockAnswer(snapshot, evidence),
    ...exact([withdrawalGate, ...(pinOf(snapshot, call) ? [] : [pinGate])]),
    absentBlockAnswer(snapshot, evidence),
    accessAnswer(snapshot, evidence),
    call.gateway ? PASSES : authAnswer(snapshot, before ? [before] : [], call, serverSource(snapshot.server.id)),
    ...blindAnswers(snapshot, evidence),
  ];
}

/** What the MCPGateway that the call came through says. `befores` are its snapshots in the log. */
export function frontAnswers(
  front: GatewaySnapshot,
  befores: Snapshot[],
  evidence: Evidence,
  passed: boolean,
): Answer[] {
  const { verdict, call, now } = evidence;
  if (!front.front.members.some(({ id }) => id === verdict.server)) return [settled(unknownAtGateway(verdict.server))];
  const rulesOf = (each: Snapshot): unknown => [each.guards, each.auth, each.front?.mode, each.closures];
  if (befores.length > 0 && befores.every((before) => isDeepStrictEqual(rulesOf(before), rulesOf(front))))
    return [passed ? PASSES : { effects: ["deny"], rule: verdict.rule }];
  const source = serverSource(front.server.id).replace("MCPServer", "MCPGateway");
  const { answer } = byGroups(evidence, front, (variant) => gatewayRefusal(front, verdict.server, variant, now));
  const mayHaveRole = call.caller?.issuer === "stdio" && answer.rule?.source === "default:permission";
  return [
    mayHaveRole ? mayDeny({ source: "default:permission" }, "the caller's roles") : answer,
    authAnswer(front, befores, call, source),
  ];
}
