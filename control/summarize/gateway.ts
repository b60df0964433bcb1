import type { GatewayStatus } from "../../crds/gateway.ts";
import type { ServerStatus } from "../../crds/server.ts";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { exchangeProblems } from "../../policy/compile/token-exchange.ts";
import { MODES } from "../../policy/modes.ts";
import { quote } from "../../policy/quote.ts";
import type { GatewayView } from "../workload-view.ts";
import { type Cause, dated, type UndatedCondition, condition, readiness } from "./conditions.ts";
import type { Reason } from "./reasons.ts";
import { signInReady } from "./broker.ts";
import { fullCondition } from "./full.ts";
import type { Acknowledgement } from "./sidecars.ts";
import { callersAuthenticated } from "./server-guards.ts";
import { progressOf, saysSleeping, type WorkloadFacts } from "./workload.ts";

const LISTED = { servers: 256, collisions: 64, losers: 16 };
const NAMED = 5;
const MAX_MESSAGE_LENGTH = 512;
const MAX_TARGET_LENGTH = 640;

type MemberStatus = NonNullable<GatewayStatus["servers"]>[number];

export interface GatewayFacts extends WorkloadFacts<GatewayView> {
  /** A member's own status, by its id. */
  statusOf(id: string): ServerStatus | undefined;
}

/** Servers' text: what the schema refuses would block the whole status. */
function fitted(text: string, length: number): string {
  return text.slice(0, length).replace(/\p{C}/gu, "?");
}

function some(names: string[]): string {
  const more = names.length > NAMED ? ` and ${names.length - NAMED} more` : "";
  return names.slice(0, NAMED).join(", ") + more;
}

/** Those in trouble first. */
function membersOf(facts: GatewayFacts): MemberStatus[] {
  const lapses = new Map(
    facts.sidecars
      .toSorted((a, b) => (a.name < b.name ? 1 : -1))
      .flatMap(({ name, report, leaving }) =>
        (leaving ? [] : (report?.unreachable ?? [])).map(
          ({ id, detail, isFull }) =>
            [id, `${name} ${isFull ? "finds it full" : "cannot reach it"}: ${quote(detail)}`] as const,
        ),
      ),
  );
  const members = (facts.view.wanted.snapshot.front?.members ?? []).map(({ id }): MemberStatus => {
    const { state = "Initializing", conditions } = facts.statusOf(id) ?? {};
    const own = state === "Ready" ? undefined : conditions?.find(({ type }) => type === "Ready")?.message;
    const message = own || lapses.get(id);
    if (!message) return { id, state };
    return { id, state: state === "Ready" ? "Degraded" : state, message: fitted(message, MAX_MESSAGE_LENGTH) };
  });
  return members.sort((a, b) => Number(a.state === "Ready") - Number(b.state === "Ready") || (a.id < b.id ? -1 : 1));
}

function serversReady(members: MemberStatus[], facts: GatewayFacts): UndatedCondition {
  const says = (holds: boolean, reason: Reason, message: string): UndatedCondition =>
    condition("ServersReady", holds, { reason, message });
  if (members.length === 0)
    return says(
      false,
      "NoServers",
      "no server has joined: one needs gatewayRefs, and a namespace that allowedServers selects",
    );
  const awake = members.filter(({ id }) => !saysSleeping(facts.statusOf(id)));
  const troubled = awake.filter(({ state }) => state !== "Ready").map(({ id, state }) => `${id} (${state})`);
  const asleep = awake.length < members.length ? `, and ${members.length - awake.length} asleep` : "";
  const summary = `${awake.length - troubled.length} of ${members.length} servers are ready${asleep}`;
  return troubled.length === 0
    ? says(true, "AllReady", summary)
    : says(false, "ServersNotReady", `${summary}; status.servers says why not ${some(troubled)}`);
}

function namesCollide({ collisions }: GatewayView): UndatedCondition[] {
  if (collisions.length === 0) return [];
  const message = `several tools would be listed as ${some(collisions.map(({ name }) => quote(name)))}; status.collisions says which has the name. A prefix in the other server's gatewayRefs resolves it`;
  return [condition("NamesCollide", true, { reason: "FlatNameTaken", message })];
}

function exchangeValid({ resource, wanted }: GatewayView): UndatedCondition[] {
  if (!resource.spec.tokenExchange?.length) return [];
  const problems = exchangeProblems(resource, wanted.snapshot.front?.members ?? []);
  const said = problems.map(({ path, message }) => fitted(`${formatPath(path)}: ${message}`, MAX_TARGET_LENGTH));
  const why: Cause =
    said.length > 0
      ? { reason: "ServerMismatch", message: some(said) }
      : { reason: "ServersMatch", message: "each server that an entry names has joined, and is at its host" };
  return [condition("TokenExchangeValid", said.length === 0, why)];
}

function callers({ view, sidecars }: GatewayFacts, acknowledged: Acknowledgement): UndatedCondition {
  const found = callersAuthenticated(view, acknowledged);
  const { auth, toolAccess } = view.resource.spec;
  if (MODES[toolAccess.mode].servesTenantless) return found;
  const adding = (sentence: string): UndatedCondition => ({ ...found, message: `${found.message}. ${sentence}` });
  if (!auth) return adding("None has a tenant, so a front door denies them every server's tools");
  // One caller may reach several replicas, so their counts cannot be added.
  const count = Math.max(0, ...sidecars.map(({ report }) => report?.tenantlessCallers ?? 0));
  if (count === 0) return found;
  return adding(
    `In the last hour at least ${count} ${count === 1 ? "caller" : "callers"} had no tenant, and so got no server's tools; set tenant or tenantClaim in spec.auth.issuers, or tenant in spec.auth.apiKeys`,
  );
}

/** A server in trouble is named, and never makes the MCPGateway unready: it still serves the rest. */
export function summarizeGateway(facts: GatewayFacts, now: Date): GatewayStatus {
  const { view } = facts;
  const { acknowledged, readyReplicas, cold, problems } = progressOf(facts);
  const members = membersOf(facts);
  const conditions = [
    ...readiness(problems, cold ?? { reason: "GatewayReady", message: acknowledged.message }),
    condition("Available", readyReplicas > 0, {
      reason: readyReplicas > 0 ? "Available" : "Unavailable",
      message: `${readyReplicas} pods are ready`,
    }),
    condition("L7Delivered", acknowledged.complete, acknowledged),
    callers(facts, acknowledged),
    serversReady(members, facts),
    ...namesCollide(view),
    ...exchangeValid(view),
    ...signInReady(facts.view),
    ...fullCondition(facts.sidecars),
    ...(facts.upgrade ? [facts.upgrade] : []),
  ];
  return {
    observedGeneration: view.resource.metadata.generation,
    conditions: dated(conditions, view.resource, now),
    endpoint: facts.endpoint,
    replicas: facts.sidecars.length,
    readyReplicas,
    acknowledgedReplicas: acknowledged.count,
    snapshotId: view.wanted.snapshotId,
    serverCount: members.length,
    servers: members.slice(0, LISTED.servers),
    collisions: view.collisions.slice(0, LISTED.collisions).map(({ name, owner, losers }) => ({
      name,
      owner: fitted(owner, MAX_TARGET_LENGTH),
      losers: losers.slice(0, LISTED.losers).map((loser) => fitted(loser, MAX_TARGET_LENGTH)),
    })),
  };
}
