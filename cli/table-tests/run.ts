import { isDeepStrictEqual } from "node:util";
import { payloadOf } from "../../lib/mcp/payload.ts";
import type { Call, Facts, Verdict, Tool } from "../../policy/call.ts";
import { anonymousGate } from "../../policy/gates/anonymous.ts";
import { judgePolicy } from "../../policy/gates/l7.ts";
import { judge } from "../../policy/judge.ts";
import { mirroredValues } from "../../policy/match/mirrored.ts";
import { serverSource } from "../../policy/names.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { gatewayRefusal } from "../replay/routes.ts";
import { refusalBeforeJudging } from "./request-checks.ts";
import type { TableTest } from "./read.ts";
import type { TestRoute } from "./routes.ts";

export interface TestResult {
  test: TableTest;
  /** `undetermined`: the verdict turns on what `lacks` names, which was not given. */
  status: "passed" | "failed" | "undetermined";
  lacks?: string;
  verdict?: Verdict;
  /** The MCPGateway on the route, and the MCPGateway or MCPServer that gave the verdict. */
  gateway?: string;
  decidedAt?: string;
  /** What each policy said alone, whatever its mode, if the call came as far as the policies. */
  policyVerdicts: Verdict[];
}

function callOf({ call, caller }: TableTest, definition: Tool | undefined): Call {
  const { tool, prompt, resource, arguments: args = {}, sendsHeaders = true } = call;
  // As in a sidecar, a resource's URI is measured as arguments are, and a name is only searched.
  const measured = payloadOf(JSON.stringify(resource === undefined ? args : { uri: resource }));
  const payload = measured && { ...measured, rest: JSON.stringify({ params: { name: tool ?? prompt } }) };
  const common: Omit<Call, "method"> = {
    caller: caller && { issuer: "api-key", type: "user", groups: [], ...caller },
    payload,
  };
  if (prompt !== undefined) return { ...common, method: "prompts/get", prompt };
  if (resource !== undefined) return { ...common, method: "resources/read", uris: [resource] };
  const paramHeaders = sendsHeaders && definition ? mirroredValues(definition, args) : undefined;
  return { ...common, method: "tools/call", tool, arguments: args, mirrorsHeaders: sendsHeaders, paramHeaders };
}

/** A gate that lacks a definition denies, and `expect: deny` must not pass for that reason. */
function needsDefinition(snapshot: Snapshot, call: Call, now: number, verdict: Verdict): boolean {
  if (call.tool === undefined) return false;
  const isPastNames = verdict.effect === "hold" || (verdict.gate === "l7" && verdict.rule.field !== "tools.deny");
  if (isPastNames && snapshot.policies.some(({ ruleSet }) => ruleSet.mode === "Enforce" && ruleSet.headers))
    return true;
  const tool = { name: call.tool, inputSchema: { type: "object" } };
  return !isDeepStrictEqual(
    verdict,
    judge(snapshot, call, { now, tool, listing: new Map([[tool.name, tool]]) }).verdict,
  );
}

function refusalAtGateway(test: TableTest, { gateway }: TestRoute, call: Call, now: number): Verdict | undefined {
  if (!gateway?.snapshot) return undefined;
  const { snapshot, source } = gateway;
  const anonymous = anonymousGate(snapshot, call, { now }, []);
  if (anonymous) return { ...anonymous, rule: { ...anonymous.rule, source } };
  return refusalBeforeJudging(test.call, call, snapshot) ?? gatewayRefusal(snapshot, test.server, call, now);
}

function runOn(route: TestRoute, test: TableTest, listing: Facts["listing"], now: number): TestResult {
  const { server: snapshot, gateway } = route;
  const tool = test.call.tool === undefined ? undefined : listing?.get(test.call.tool);
  const facts: Facts = { now, tool, listing };
  const call = { ...callOf(test, tool), gateway: gateway?.id };
  const atGateway = refusalAtGateway(test, route, call, now);
  const refused = atGateway ?? refusalBeforeJudging(test.call, call, snapshot);
  const verdict = refused ?? judge(snapshot, call, facts).verdict;
  const base = { test, gateway: gateway?.source, policyVerdicts: [] };
  if (!refused && !listing && needsDefinition(snapshot, call, now, verdict)) {
    const lacks = `the tool's definition; give it with --tools ${test.server}=FILE`;
    return { ...base, status: "undetermined", lacks };
  }
  // An MCPGateway can only refuse, so a denial stands without it.
  if (gateway && !gateway.snapshot && verdict.effect !== "deny")
    return { ...base, status: "undetermined", lacks: `${gateway.source}; add its manifest with -f` };

  const isAsExpected =
    verdict.effect === test.expect && isDeepStrictEqual(verdict.rule, { ...verdict.rule, ...test.rule });
  const reachedPolicies = verdict.gate === "l7" || verdict.effect !== "deny";
  const policyVerdicts = reachedPolicies
    ? snapshot.policies.map((policy) => judgePolicy(policy, call, facts, snapshot))
    : [];
  const decidedAt = atGateway ? gateway?.source : serverSource(test.server);
  return { ...base, status: isAsExpected ? "passed" : "failed", verdict, decidedAt, policyVerdicts };
}

/** A test passes if it does on each of its routes. Gives the first route on which it does not. */
export function runTest(test: TableTest, listing: Facts["listing"], now: number): TestResult {
  return test.routes
    .map((route) => runOn(route, test, listing, now))
    .reduce((shown, result) => (shown.status === "passed" && result.status !== "passed" ? result : shown));
}
