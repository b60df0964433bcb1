import { Router } from "express";
import type { Logger } from "../../lib/logger.ts";
import type { ApprovalDesk } from "../approvals/desk.ts";
import type { ControlPlane } from "../control-plane.ts";
import type { PolicyHistory } from "../history/history.ts";
import type { BlockWriter } from "../store.ts";
import type { Authenticate } from "./access.ts";
import { approvalRoutes } from "./approvals.ts";
import { blockRoutes } from "./blocks.ts";
import { ApiError, answerErrors } from "./errors.ts";
import { requireUser, userOf } from "./guard.ts";
import { policyRoutes } from "./policies.ts";
import { refusalRoutes } from "./refusals.ts";
import { serverRoutes } from "./servers.ts";
import { withdrawalRoutes } from "./withdrawals.ts";

export interface ApiOptions {
  control: ControlPlane;
  blocks: BlockWriter;
  authenticate: Authenticate;
  logger: Logger;
  /** Without one, there are no routes for approvals. */
  desk?: ApprovalDesk;
  /** Without one, no policy is resolved by its id. */
  history?: PolicyHistory;
}

/** The REST API, to be mounted at `/api`. Every path under it, known or not, needs a token. */
export function createApi({ control, blocks, authenticate, logger, desk, history }: ApiOptions): Router {
  return Router()
    .use((_request, response, next) => {
      response.set({ "Cache-Control": "no-store", "X-Content-Type-Options": "nosniff" });
      next();
    })
    .use(requireUser(authenticate))
    .get("/me", (request, response) => {
      const { id, groups, tenant = null } = userOf(request);
      response.json({ id, groups, tenant });
    })
    .get("/audit/key", (_request, response, next) => {
      const { notary } = control;
      if (notary) response.json({ key_id: notary.keyId, public_key: notary.publicKey });
      else next();
    })
    .use(serverRoutes(control))
    .use(history ? policyRoutes(control, history) : Router())
    .use(refusalRoutes(control))
    .use(desk ? approvalRoutes(desk) : Router())
    .use(blockRoutes(control, blocks))
    .use(withdrawalRoutes(control, blocks))
    .use((request, response) => {
      if (request.method === "GET")
        throw new ApiError(404, "RouteNotFoundError", "no such route; try /api/mcp_servers");
      response.set("Allow", "GET");
      throw new ApiError(
        405,
        "MethodNotAllowedError",
        "the API writes only blocks, withdrawals and decisions; change the manifests instead",
      );
    })
    .use(answerErrors(logger));
}
