import { type Request, Router } from "express";
import { parseServerId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import {
  type AskCallIndex,
  type CallFilter,
  CallIndexUnavailable,
  type CallPosition,
  type Reach,
} from "../call-index/interface.ts";
import type { Compiler } from "../compiler.ts";
import { LoggedRules } from "../explain/logged-rules.ts";
import { explanationOf } from "../explain/explanation.ts";
import { ApiError } from "./errors.ts";
import { userOf } from "./guard.ts";
import { namespaceName, visibleTo } from "./lookup.ts";
import { cursorOf, linkNextPage, type Position, pageAskedFor, timeIn } from "./pages.ts";
import type { CallsPage } from "./wire/calls.ts";
import type { LogRecord } from "./wire/explanation.ts";

const DEFAULT_CALLS = 100;
/** @limit Calls in a page of `GET /api/calls`, which has 100 unless `limit` is given. */
const MAX_CALLS = 500;
/** @limit Characters in a parameter of `GET /api/calls`. */
const MAX_VALUE_CHARACTERS = 1024;
const TEXTS = ["user", "server", "gateway", "tool", "credential", "correlation_id", "source_address"] as const;
const PARAMETERS: string[] = [...TEXTS, "outcome", "namespace", "since", "until", "limit", "cursor"];

const isOff: AskCallIndex = () =>
  Promise.reject(new CallIndexUnavailable("the call index is off; search the logs with hangar audit search"));

const invalid = (message: string): ApiError => new ApiError(422, "ValidationError", message);

/** An empty value sets no filter. A misspelt name is refused, since the answer would pass for a filtered one. */
function filterOf(query: Request["query"]): CallFilter {
  const filter: CallFilter = {};
  for (const [name, value] of Object.entries(query)) {
    if (!PARAMETERS.includes(name)) throw invalid(`${quote(name)} is not a parameter; use ${PARAMETERS.join(", ")}`);
    if (typeof value !== "string" || value.length > MAX_VALUE_CHARACTERS)
      throw invalid(`${name} must be one value of at most ${MAX_VALUE_CHARACTERS} characters`);
    if (value === "" || name === "limit" || name === "cursor") continue;
    if (name === "since") filter.since = timeIn(name, value);
    else if (name === "until") filter.until = timeIn(name, value) + 1;
    else if (name === "namespace") filter.namespace = namespaceName(value);
    else if (name !== "outcome") filter[name as (typeof TEXTS)[number]] = value;
    else if (value === "allow" || value === "deny") filter.outcome = value;
    else throw invalid("outcome must be allow or deny");
  }
  return filter;
}

function pageOf({ query: { limit, cursor } }: Request): { limit: number; after?: CallPosition } {
  const page = pageAskedFor({ query: { limit: limit || String(DEFAULT_CALLS), cursor: cursor || undefined } });
  return { limit: Math.min(page.limit, MAX_CALLS), after: page.after && [page.after[0], Number(page.after[1]) || 0] };
}

export function callRoutes(compiler: Compiler, ask: AskCallIndex = isOff): Router {
  /** A right in a namespace covers its deleted workloads. A role on one server covers only its present uid. */
  async function reachOf(request: Request, { namespace }: CallFilter): Promise<Reach> {
    const user = userOf(request);
    const { tenant } = user;
    if (await user.may("calls:read", namespace))
      return { tenant, only: namespace === undefined ? undefined : { namespaces: [namespace], uids: [] } };
    const { namespaces: indexed = [] } = await ask({ type: "namespaces" });
    const servers = compiler.servers().map(({ resource }) => resource.metadata);
    const live = [...servers, ...compiler.gateways().map(({ resource }) => resource.metadata)];
    const namespaces = new Set([...indexed, ...live.map((each) => each.namespace)]);
    const places: { namespace: string; name?: string; uid?: string }[] = [
      ...[...namespaces].map((each) => ({ namespace: each })),
      ...servers,
    ];
    const visible = await visibleTo(user, "calls:read", namespace, places, (place) => [place.namespace, place.name]);
    const whole = visible.flatMap((place) => (place.name === undefined ? place.namespace : []));
    return { tenant, only: { namespaces: whole, uids: visible.flatMap(({ uid }) => uid ?? []) } };
  }

  return Router()
    .get("/calls", async (request, response) => {
      const [filter, page] = [filterOf(request.query), pageOf(request)];
      const answer = await ask({ type: "search", reach: await reachOf(request, filter), filter, ...page });
      const { calls = [], gaps = [], hasMoreGaps = false, next } = answer;
      const position: Position | undefined = next && [next[0], String(next[1])];
      if (position) linkNextPage(request, response, position);
      const next_cursor = position ? cursorOf(position) : null;
      response.json({ calls, next_cursor, gaps, gaps_truncated: hasMoreGaps } satisfies CallsPage);
    })
    .get("/calls/:id", async (request, response) => {
      const { id } = request.params;
      const filter = filterOf({ ...request.query, correlation_id: id });
      const reach = await reachOf(request, filter);
      const { calls = [], records = [], rules = [], gaps = [] } = await ask({ type: "call", reach, filter });
      const [call, ...others] = calls;
      if (!call) {
        const message = `the call index has no call ${quote(id)} that you may see; that does not show that there was no such call`;
        throw new ApiError(404, "CallNotFoundError", message, { correlation_id: id });
      }
      const logged = new LoggedRules();
      for (const record of rules) logged.addRecord(record);
      const entries = records.map((record) => ({ record: record as LogRecord, vouched: false }));
      const explanation = explanationOf(id, entries, logged, "index");
      for (const { recorded_by: other } of others)
        explanation.problems.push(
          `The ${other.kind} ${other.id} sent another verdict with this id, and a call has one.`,
        );
      // A snapshot holds every tenant's lists, and names every caller's key.
      const { kind, id: workload, namespace } = call.recorded_by;
      const server = kind === "MCPServer" ? parseServerId(workload, "").name : undefined;
      const mayReadRules = reach.tenant === undefined && (await userOf(request).may("policy:read", namespace, server));
      response.json({ ...explanation, snapshot: mayReadRules ? explanation.snapshot : null, call, gaps });
    });
}
