import type { Call, Caller, Check } from "../call.ts";
import { sha256 } from "../hash.ts";
import { firstMatch } from "../match/cached-globs.ts";
import { serverSource } from "../names.ts";
import { principalKey } from "../principal.ts";
import { quote } from "../quote.ts";
import type { Snapshot } from "../snapshot.ts";

type RateLimit = NonNullable<NonNullable<Snapshot["guards"]>["rateLimits"]>[number];

/** One holder's share of one of the server's `rateLimits`. */
export interface Budget {
  key: string;
  /** Made from what the limit says, not from its place in the list, so that other edits do not refill it. */
  limitKey: string;
  limit: RateLimit;
  index: number;
  pattern: string;
}

function holderOf({ per }: RateLimit, caller: Caller | undefined): unknown {
  if (per === "Caller") return principalKey(caller);
  return per === "Tenant" ? [caller?.tenant] : [];
}

/** The budgets in which the call needs room. */
export function budgetsOf({ guards }: Snapshot, { tool, caller }: Call): Budget[] {
  if (tool === undefined || !guards?.rateLimits) return [];
  return guards.rateLimits.flatMap((limit, index) => {
    const pattern = firstMatch(limit.tools, tool);
    if (pattern === undefined) return [];
    const { tools, per, requestsPerMinute, burst = requestsPerMinute } = limit;
    const limitKey = JSON.stringify([tools.toSorted(), per, requestsPerMinute, burst]);
    return { key: sha256(limitKey + JSON.stringify(holderOf(limit, caller))), limitKey, limit, index, pattern };
  });
}

export const rateLimitGate: Check = (snapshot, call, { exhausted }) => {
  if (!exhausted) return undefined;
  // The budget that refills slowest says how long the wait can be.
  const [slowest] = budgetsOf(snapshot, call)
    .filter(({ key }) => exhausted.has(key))
    .sort((a, b) => a.limit.requestsPerMinute - b.limit.requestsPerMinute);
  if (!slowest) return undefined;
  const { limit, index, pattern } = slowest;
  const rate = `${limit.requestsPerMinute} a minute per ${limit.per.toLowerCase()}`;
  const seconds = Math.ceil(60 / limit.requestsPerMinute);
  return {
    effect: "deny",
    gate: "rate_limit",
    rule: { source: serverSource(snapshot.server.id), field: `rateLimits[${index}]`, pattern },
    reasons: [`tool ${quote(call.tool ?? "")} is over its rate limit of ${rate}; try again in ${seconds} s`],
  };
};
