import { isDeepStrictEqual } from "node:util";
import { directRouteRefusal } from "../../lib/auth/routes.ts";
import type { ToolFacts } from "../../policy/call.ts";
import { TOO_LARGE } from "../../policy/compile/size.ts";
import { memo } from "../../policy/match/memo.ts";
import { WITHHELD_NAME } from "../../policy/match/secrets.ts";
import { serverSource } from "../../policy/names.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { LoggedCall, VerdictRecord } from "../logs/calls.ts";
import type { LoggedRules } from "../../control/explain/logged-rules.ts";
import { type Prediction, EFFECTS, mayDeny, strictestOf } from "./prediction.ts";
import { limitsOn } from "./unlogged-inputs.ts";
import { withProposedKeyName } from "./blocks.ts";
import { predictConnection } from "./connections.ts";
import { predictContent } from "./content.ts";
import { withDefinitions } from "./definitions.ts";
import { effectOf, type Evidence, evidenceOf } from "./evidence.ts";
import { predictGateway, predictGuards } from "./guards.ts";
import { predictPolicy } from "./policies.ts";
import type { Proposal } from "./proposal.ts";
import { GATEWAY_ONLY, predictRoute, predictUnread } from "./routes.ts";
import { unmetByServer } from "../../policy/gates/l7-requirements.ts";

export type ReplayResult = { skipped: string } | { prediction: Prediction; isRateLimited?: boolean };

export const NOT_IN_FILES = "these files have no";
const GATEWAY_RULES = new Set(["default:permission", "default:no-tenant", "default:server-not-granted"]);
/** The built-in rules that follow from manifests. */
const DECIDED_RULES = new Set([
  ...GATEWAY_RULES,
  "default:no-policy",
  "default:audit-only",
  "default:enforce-egress",
  TOO_LARGE,
]);

function isBeyondManifests({ rule, gate, method }: VerdictRecord): boolean {
  const { source = "", field } = rule ?? {};
  if (DECIDED_RULES.has(source)) return false;
  return source.startsWith("default:") || field === "gateway.maxStaleness" || gate === "auth" || method === undefined;
}

const judgedText = memo((snapshot: Snapshot) => {
  const { policies, closures, guards, blocks, auth, defaultDenyContent } = snapshot;
  return {
    policies: policies.map((policy) => [policy.policyId, unmetByServer(policy, snapshot)]),
    rest: [closures, guards, blocks, auth, defaultDenyContent],
  };
});

/** With no name, only rules that are the same throughout settle anything. */
function predictNameless(snapshot: Snapshot, { before, verdict }: Evidence, proposal: Proposal): Prediction {
  const isSame =
    before &&
    isDeepStrictEqual(judgedText(before), judgedText(snapshot)) &&
    !snapshot.policies.some((policy) => policy.ruleSet.mode === "Audit" && proposal.enforces(policy));
  if (isSame) return { effects: [effectOf(verdict)], rule: verdict.rule };
  return { effects: EFFECTS, rule: { source: serverSource(verdict.server) }, lacks: "the name that was called" };
}

/** With `auth` taken away the caller is anonymous, so what a policy said of the known caller no longer holds. */
function asAnonymous(evidence: Evidence): Evidence {
  const { call } = evidence;
  return { ...evidence, call: { ...call, caller: undefined }, callThen: call, hasGroups: true, pastEvaluations: [] };
}

export function rejudge(
  logged: LoggedCall,
  rules: LoggedRules,
  proposal: Proposal,
  listing?: ToolFacts["listing"],
): ReplayResult {
  const { verdict } = logged;
  const { server, gateway, gate, rule, tool, prompt } = verdict;
  let evidence = evidenceOf(logged, rules);
  const { before, call } = evidence;
  const snapshot = proposal.snapshotOf(server, before);
  // The port on which `hangar run --stdio` reaches members refuses under this rule whatever the manifests say.
  const wasOnClosedRoute = rule?.source === GATEWAY_ONLY && (!before || directRouteRefusal(before) !== undefined);
  if (!wasOnClosedRoute && isBeyondManifests(verdict)) {
    if (gate === "auth" && before && snapshot && !isDeepStrictEqual(before.auth, snapshot.auth))
      return { prediction: mayDeny({ source: serverSource(server), field: "auth" }, "the caller's credential") };
    return { skipped: `manifests do not decide them (gate ${gate})` };
  }
  if (!snapshot) return { skipped: `${NOT_IN_FILES} server ${server}` };
  if (wasOnClosedRoute) return { prediction: predictUnread(snapshot, proposal) };
  if (gate === "network") return { prediction: predictConnection(verdict, snapshot, proposal) };
  const gatewaySnapshot = gateway === undefined ? undefined : proposal.gateways.get(gateway);
  const source = rule?.source ?? "";
  const wasRefusedByGateway = GATEWAY_RULES.has(source) || source.startsWith("MCPGateway/");
  if (wasRefusedByGateway && !gatewaySnapshot) return { skipped: `${NOT_IN_FILES} MCPGateway ${gateway ?? server}` };
  const route = predictRoute(verdict, snapshot, proposal);
  if (tool === WITHHELD_NAME || prompt === WITHHELD_NAME)
    return { prediction: strictestOf([route, predictNameless(snapshot, evidence, proposal)]) };

  if (listing) evidence = withDefinitions(evidence, logged, listing);
  if (before?.auth && !snapshot.auth && !gateway && call.caller?.issuer !== "stdio") evidence = asAnonymous(evidence);
  if (snapshot.blocks) evidence = withProposedKeyName(evidence, gatewaySnapshot ?? snapshot);
  const enforced = snapshot.policies.filter((policy) => proposal.enforces(policy));
  const predictions = [
    ...(gatewaySnapshot
      ? predictGateway(
          gatewaySnapshot,
          rules.gatewaySnapshotsOf(gatewaySnapshot.server.id),
          evidence,
          !wasRefusedByGateway,
        )
      : []),
    route,
    ...predictGuards(snapshot, evidence),
    predictContent(enforced, snapshot, logged, evidence),
    ...enforced.map((policy) => predictPolicy(policy, snapshot, evidence)),
  ];
  return { prediction: strictestOf(predictions), isRateLimited: limitsOn(snapshot.guards, tool) !== undefined };
}
