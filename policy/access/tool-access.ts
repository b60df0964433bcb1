import type { Call, Caller, Facts, Tool, Verdict } from "../call.ts";
import { loadCel } from "../cel/load.cjs";
import { hasPayloadRules } from "../gates/l7-payload.ts";
import { anonymousGate } from "../gates/anonymous.ts";
import { WITHHOLDING } from "../gates/definitions.ts";
import { rulesFor } from "../gates/l7-conditions.ts";
import { headersMayAdmit } from "../gates/l7-headers.ts";
import { judgePolicy } from "../gates/l7.ts";
import { deniedByDefault } from "../gates/own-rule.ts";
import { refusalToPass } from "../gateway-judge.ts";
import { judge } from "../judge.ts";
import type { BoundPolicy, ConditionRule, GatewaySnapshot, RuleSet, Snapshot } from "../snapshot.ts";
import { directRouteRefusal } from "./direct-route.ts";
import { callOf } from "./unnamed.ts";

// The judge needs a whole call. Here it is given the most favourable arguments that a caller could send.

export type Dependency = "arguments" | "headers" | "approval" | "credential" | "definition";

/** A way to a server: its own URL, or an MCPGateway. */
export interface Route {
  server: Snapshot;
  gateway?: GatewaySnapshot;
}

/** What is known of a server's tools. With no `listing`, their definitions are not. */
export type ServerTools = Pick<Facts, "now" | "listing" | "ambiguous" | "isQuarantined">;

export interface Access {
  state: "usable" | "held" | "refused";
  verdict: Verdict;
  /** What could still change the state. Nothing changes `refused`. */
  dependsOn: Dependency[];
}

const STATES = { allow: "usable", hold: "held", deny: "refused" } as const;

export function refused(verdict: Verdict): Access {
  return { state: "refused", verdict, dependsOn: [] };
}

function unknownIn({ when }: ConditionRule, definition: Tool | undefined): Dependency | undefined {
  const condition = loadCel().conditionOf(when);
  if (typeof condition === "string") return undefined;
  if (condition.needsDefinition && !definition) return "definition";
  return condition.readsArguments ? "arguments" : undefined;
}

/** The policy as it is for a call that matches none of its rules on data, or else for one that such a rule admits. */
function atBest(policy: BoundPolicy, call: Call, facts: Facts, snapshot: Snapshot, on: Set<Dependency>): BoundPolicy {
  const { headers, ...ruleSet } = policy.ruleSet;
  const { allow = [], deny = [], requireApproval = [] } = headers ?? {};
  const mayMatch = (selectors: typeof allow): boolean =>
    headersMayAdmit({ ...ruleSet, headers: { allow: selectors, deny: [], requireApproval: [] } }, facts.tool);
  const all = rulesFor(ruleSet, call.tool ?? "");
  const rules = all.filter((rule) => !unknownIn(rule, facts.tool));
  for (const unknown of all.flatMap((rule) => unknownIn(rule, facts.tool) ?? [])) on.add(unknown);
  if (hasPayloadRules(ruleSet)) on.add("arguments");
  if (mayMatch([...deny, ...requireApproval])) on.add("headers");

  const changed = (change: Partial<RuleSet>): BoundPolicy => ({ ...policy, ruleSet: { ...ruleSet, rules, ...change } });
  const { effect, rule } = judgePolicy(changed({}), call, facts, snapshot);
  if (effect !== "deny" || rule.field !== "defaultAction") return changed({});
  if (mayMatch(allow)) {
    on.add("headers");
    return changed({ defaultAction: "Allow" });
  }
  const holding =
    all.find((one) => one.action === "RequireApproval" && !rules.includes(one)) ??
    (mayMatch(requireApproval) ? { name: "headers.requireApproval", tools: ["*"] } : undefined);
  return changed(holding ? { rules: [...rules, { ...holding, action: "RequireApproval", when: "true" }] } : {});
}

/** The guards without those that read a call's data and, if no definition is known, those that would need one. */
function guardsAtBest({ guards = {} }: Snapshot, hasDefinitions: boolean): Snapshot["guards"] {
  const { schemaValidation: _arguments, headers, capabilities, toolProjection, ...byName } = guards;
  return hasDefinitions
    ? { ...byName, capabilities, toolProjection, headers: { exposure: headers?.exposure } }
    : { ...byName, toolProjection: toolProjection && { ...toolProjection, digestEnforcement: "Warn" } };
}

/** The server's own answer, to a call that has reached its sidecar. */
export function accessAtServer(snapshot: Snapshot, call: Call, known: ServerTools): Access {
  const facts: Facts = { ...known, tool: known.listing?.get(call.tool ?? "") };
  const on = new Set<Dependency>();
  if (!known.listing && WITHHOLDING.some((check) => check(snapshot, call, facts, []))) on.add("definition");
  const policies = snapshot.policies.map((policy) =>
    atBest(policy, call, facts, snapshot, policy.ruleSet.mode === "Enforce" ? on : new Set()),
  );
  const guards = guardsAtBest(snapshot, known.listing !== undefined);
  const { verdict } = judge({ ...snapshot, policies, guards }, call, facts);
  if (verdict.effect === "deny") return refused(verdict);
  if (snapshot.guards?.schemaValidation?.arguments === "Block") on.add("arguments");
  if (snapshot.guards?.headers?.paramValidation?.required) on.add("headers");
  if (snapshot.userCredential) on.add("credential");
  if (verdict.effect === "hold") on.add("approval");
  return { state: STATES[verdict.effect], verdict, dependsOn: [...on].sort() };
}

function refusalOnRoute({ server, gateway }: Route, call: Call, { now }: ServerTools): Verdict | undefined {
  if (!gateway) {
    const closed = directRouteRefusal(server);
    return closed && deniedByDefault("auth", closed.rule, closed.reason);
  }
  if (anonymousGate(gateway, call, { now }, []))
    return deniedByDefault("auth", "no-credential", "the MCPGateway serves no anonymous caller");
  return refusalToPass(gateway, server.server.id, call, { now });
}

/** What a caller gets of a tool by one route. Rate limits and outages are left out, since they pass. */
export function accessTo(route: Route, caller: Caller | undefined, tool: string, known: ServerTools): Access {
  const call = callOf(tool, caller, route.gateway?.server.id);
  const refusal = refusalOnRoute(route, call, known);
  return refusal ? refused(refusal) : accessAtServer(route.server, call, known);
}

/** The server's own URL, and each of these MCPGateways that it has joined. */
export function routesTo(server: Snapshot, snapshots: readonly Snapshot[]): Route[] {
  const joined = snapshots.filter(
    (gateway): gateway is GatewaySnapshot =>
      server.gateways?.some(({ uid }) => uid === gateway.server.uid) === true &&
      gateway.front?.members.some(({ uid }) => uid === server.server.uid) === true,
  );
  return [{ server }, ...joined.map((gateway) => ({ server, gateway }))];
}
