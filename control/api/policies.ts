import { Router } from "express";
import type { Compiler } from "../compiler.ts";
import type { PlacedUse, PolicyHistory } from "../history/history.ts";
import { RETENTION_DAYS } from "../history/uses.ts";
import { ApiError } from "./errors.ts";
import { userOf } from "./guard.ts";
import { visibleTo } from "./lookup.ts";
import { type Position, pageOf } from "./pages.ts";
import type { Json } from "./views.ts";

const POLICY_ID = /^sha256:[0-9a-f]{64}$/;

function wireForm({ kind, name, namespace, source, from, until }: PlacedUse): Json {
  return {
    kind,
    server: `${name}.${namespace}`,
    source,
    from: new Date(from).toISOString(),
    until: until === undefined ? null : new Date(until).toISOString(),
  };
}

/** Those in force come first, and of those that ended together the one that began last. */
function positionOf({ from, until, namespace, uid, source }: PlacedUse): Position {
  return [until ?? Number.MAX_SAFE_INTEGER, `${Number.MAX_SAFE_INTEGER - from} ${namespace} ${uid} ${source}`];
}

/** An id is a hash of rules that can be guessed, so a user without the right must not learn that it is known. */
function asNone(error: unknown): PlacedUse[] {
  if (error instanceof ApiError && error.status === 403) return [];
  throw error;
}

export function policyRoutes(compiler: Compiler, history: PolicyHistory): Router {
  /** A right on one server does not reach back to an earlier server of its name. */
  const placeOf = ({ namespace, name, uid }: PlacedUse): [string, string?] =>
    compiler.server(namespace, uid) ? [namespace, name] : [namespace];

  return Router().get("/policies/:id", async (request, response) => {
    const { id } = request.params;
    if (!POLICY_ID.test(id))
      throw new ApiError(422, "ValidationError", "a policy id is 'sha256:' and 64 hex digits in lower case");
    const { isComplete } = history;
    const uses = await visibleTo(userOf(request), "policy:read", undefined, history.usesOf(id), placeOf).catch(asNone);
    if (uses[0]) {
      const isInForce = uses.some(({ until }) => until === undefined);
      const page = await pageOf(request, response, {
        items: uses,
        positionOf,
        viewOf: wireForm,
      });
      response.json({ policy_id: id, rule_set: uses[0].ruleSet, in_force: isInForce, uses: page });
    } else if (isComplete) {
      const message = `no policy of this id is kept where you have policy:read; one is kept for up to ${RETENTION_DAYS} days after it was last in force, and the verdict log has it in EgressPolicySet`;
      throw new ApiError(404, "PolicyNotFoundError", message, { policy_id: id });
    } else throw new ApiError(503, "ServiceUnavailableError", "the policy history has not been read yet; try again");
  });
}
