import type { MCPBlock } from "../../crds/block.ts";
import type { ServerSpec, ServerState, ServerStatus } from "../../crds/server.ts";
import { isStdio, WRITE_STDIO } from "../../crds/transport.ts";
import { refusalCauses } from "../../policy/access/causes.ts";
import { pinnedTools } from "../../policy/access/changed-tools.ts";
import type { ServerTools } from "../../policy/access/tool-access.ts";
import { enforcementOf, whyUnenforced } from "../../policy/enforcement.ts";
import { parseSource } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { type ServerView, snapshotInForce } from "../workload-view.ts";
import { dated, condition, type Problem, readiness, type Cause } from "./conditions.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";
import type { LiveSidecar } from "./sidecars.ts";
import { signInReady } from "./broker.ts";
import { fullCondition } from "./full.ts";
import { gatewaysJoined, type JoinFacts } from "./joins.ts";
import { describeCauses, hasChangedInstructions, refusingCalls, toolsChanged } from "./refusing.ts";
import { callersAuthenticated, violationDetected } from "./server-guards.ts";
import { progressOf, type WorkloadFacts } from "./workload.ts";

const MAX_TOOL_NAME_LENGTH = 512;
const TOOLS_IN_STATUS = 256;

export interface ServerFacts extends WorkloadFacts<ServerView> {
  /** Those of the server's namespace. */
  blocks?: readonly MCPBlock[];
  joins?: JoinFacts;
  tools?: ServerTools;
}

function upstreamDown(spec: ServerSpec, sidecars: readonly LiveSidecar[]): Problem | undefined {
  const down = sidecars.find(({ report, leaving }) => !leaving && report?.upstream.state === "down");
  if (!down) return undefined;
  const detail = down.report?.upstream.detail ?? "no answer";
  const advice =
    spec.mode === "container" && !isStdio(spec) && detail.includes("ECONNREFUSED")
      ? `it listens on another port than ${spec.transport.port}, or speaks stdio: for that, ${WRITE_STDIO}`
      : "check that it speaks MCP where spec.transport or spec.endpoint says";
  const message = `${down.name} cannot list the server's tools: ${quote(detail)}. Unless the server is still starting, ${advice}`;
  return { outlook: "Reconciling", reason: "ToolsFetchFailed", message };
}

/** A server with `userSecrets` may exit without them. So may one that is broken, and its sidecar cannot tell which. */
function notVerified(detail: string | undefined): Cause | undefined {
  if (detail === undefined) return undefined;
  const message = `callers can connect, but nothing shows that the server works: without their secrets, ${quote(detail)}. If their calls fail too, check spec.command and the server's log`;
  return { reason: "NotVerified", message };
}

type Tools = Pick<ServerStatus, "tools" | "toolsCount">;

function toolsOf(upstream: Tools | undefined): Tools {
  // The names are the server's text: one that the schema refuses would block the whole status.
  const tools = upstream?.tools?.filter(
    (name) => name !== "" && name.length <= MAX_TOOL_NAME_LENGTH && /^\P{C}+$/u.test(name),
  );
  return { toolsCount: upstream?.toolsCount, tools: tools?.slice(0, TOOLS_IN_STATUS) };
}

function stateOf(problems: readonly Problem[], isServing: boolean, previous: ServerState | undefined): ServerState {
  if (problems.length === 0) return "Ready";
  if (problems.some(({ outlook }) => outlook === "Stalled")) return isServing ? "Degraded" : "Dead";
  return isServing || previous === "Ready" || previous === "Degraded" ? "Degraded" : "Initializing";
}

function governance(policies: readonly BoundPolicy[]): Cause {
  if (policies.length === 0) return { reason: "NoPolicy", message: "no policy applies to this server" };
  return policies.some(({ ruleSet }) => ruleSet.mode === "Enforce")
    ? { reason: "Governed", message: "calls are judged by the policies in status.policies" }
    : { reason: "AuditOnly", message: "every policy is in Audit mode, so none refuses a call" };
}

export function summarizeServer(facts: ServerFacts, now: Date): ServerStatus {
  const { resource, wanted, stored } = facts.view;
  const { policies } = wanted.snapshot;
  const sidecars = facts.sidecars.toSorted((a, b) => (a.name < b.name ? -1 : 1));
  const serving = sidecars.filter(({ ready, report }) => ready && report?.upstream.state === "up");
  const { acknowledged, readyReplicas, closed, cold, problems } = progressOf(
    facts,
    upstreamDown(resource.spec, sidecars),
  );
  const starting = sidecars.find(({ report, leaving }) => !leaving && report?.upstream.state !== "up");
  if (starting && !cold) {
    const message = `${starting.name} has not yet listed the server's tools`;
    problems.push({ outlook: "Reconciling", reason: "ServerStarting", message });
  }
  const listed = sidecars.find(({ report }) => report?.upstream.state === "up")?.report?.upstream;
  const inForce = snapshotInForce(facts.view);
  const causes = refusalCauses(inForce, { ...facts.tools, now: now.getTime() });
  const refusesAll = causes[0]?.scope === "all";
  const whenReady = cold ?? notVerified(listed?.detail) ?? { reason: "ProviderReady", message: acknowledged.message };
  const state = cold && problems.length === 0 ? "Cold" : stateOf(problems, serving.length > 0, resource.status?.state);

  const conditions = [
    // A block is deliberate, so the condition that GitOps tools wait for stays as it is.
    ...readiness(problems, causes.length > 0 ? { ...whenReady, message: describeCauses(causes) } : whenReady),
    condition("Available", serving.length > 0, {
      reason: serving.length > 0 ? "Available" : "Unavailable",
      message: `${serving.length} ready pods ${listed && listed.toolsCount === undefined ? "take calls, though the server lists its tools only to callers" : "have listed the server's tools"}`,
    }),
    condition("L7Delivered", acknowledged.complete, acknowledged),
    condition("Closed", closed !== undefined, closed ?? (acknowledged.complete ? governance(policies) : acknowledged)),
    callersAuthenticated(facts.view, acknowledged),
    ...(facts.joins ? gatewaysJoined(facts.view, facts.joins) : []),
    ...refusingCalls(causes),
    ...toolsChanged(pinnedTools(inForce, facts.tools?.listing), hasChangedInstructions(inForce, sidecars)),
    ...signInReady(facts.view),
    ...fullCondition(sidecars),
    ...violationDetected(resource, sidecars, facts.blocks ?? []),
    ...(facts.upgrade ? [facts.upgrade] : []),
  ];
  return {
    observedGeneration: resource.metadata.generation,
    conditions: dated(conditions, resource, now),
    state: refusesAll && state === "Ready" ? "Degraded" : state,
    ready: problems.length === 0 && !refusesAll ? "True" : "False",
    // That something is enforced needs the sidecars' word. That nothing is, does not.
    enforcement: acknowledged.complete || whyUnenforced(wanted.snapshot) ? enforcementOf(wanted.snapshot) : "Pending",
    endpoint: facts.endpoint,
    replicas: sidecars.length,
    readyReplicas,
    availableReplicas: facts.availableReplicas,
    acknowledgedReplicas: acknowledged.count,
    snapshotId: wanted.snapshotId,
    revision: stored?.snapshotId === wanted.snapshotId ? stored.revision : undefined,
    policies: policies.map(({ source, ruleSet, policyId }) => ({
      kind: parseSource(source).kind,
      name: parseSource(source).name,
      mode: ruleSet.mode,
      policyId,
    })),
    ...toolsOf(listed ?? (facts.isAsleep ? resource.status : undefined)),
  };
}
