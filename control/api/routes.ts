import type { Permission } from "./access.ts";

type Route = [route: string, permission: Permission | undefined, answer: string];

/** Every route under `/api`, for the reference. A test holds it to the router's routes and to what each checks. */
export const API_ROUTES: readonly Route[] = [
  ["GET /me", undefined, "`{id, groups, tenant}` of the token's user."],
  ["GET /audit/key", undefined, "`{key_id, public_key}`: the key of the log's checkpoints."],
  ["GET /mcp_servers", "mcp_servers:read", "`{mcp_servers}`: those that you may read. Takes `namespace`."],
  ["GET /mcp_servers/:id", "mcp_servers:read", "One server. Its id is `<name>.<namespace>`."],
  ["GET /mcp_servers/:id/detail", "mcp_servers:read", "The same, with its tools, rules and replicas."],
  ["GET /mcp_servers/:id/tools", "mcp_servers:read", "`{tools: [{name}]}`: names only."],
  [
    "GET /mcp_servers/:id/l7_policy",
    "policy:read",
    "Its `policies`, each with `mode`, `defaultAction`, `tools`, `arguments`, `policyId`, `source` and `generation`, and any `headers`, `rules`, `results` and `require`; also `closures` and `snapshotId`. For MCP Hangar's clients the top level repeats the first policy in Enforce mode, or else the first.",
  ],
  ["GET /gateways", "mcp_servers:read", "`{gateways}`: the MCPGateways that you may read."],
  ["GET /gateways/:id", "mcp_servers:read", "One, with its `servers`, `guards`, `collisions` and `replicas_detail`."],
  [
    "GET /mcp_servers/:id/tools/:tool/who_can",
    "policy:read",
    "`{callers, listed, complete}`: who may call it. `listed` is false if the server lists no such tool. `complete` is false if you may not read one of its MCPGateways, or there are too many to try. A user with a tenant gets 403.",
  ],
  [
    "GET /can",
    "policy:read",
    "`{tools}`: what the caller given by `user`, and any `group` and `tenant`, may call. A user with a tenant gets 403.",
  ],
  [
    "GET /mcp_servers/:id/rules",
    "policy:read",
    "`{source, policies, own, closures, blocks}`: the rules in force. `blocks` is null for a user with a tenant.",
  ],
  ["GET /gateways/:id/rules", "policy:read", "The same for an MCPGateway."],
  ["GET /policies/:id", "policy:read", "The rules behind a `policy_id`, also once they are replaced."],
  [
    "GET /refusals",
    "audit:read",
    "`{started_at, bucket_seconds, truncated, refusals}`, newest first and kept in memory. A row, `{at, server, kind, event_type, subject, rule, reason, policy_id, count}`, counts like refusals in 10 seconds, so it can come again with a higher count. Takes `since` and `namespace`. A user with a tenant gets 403.",
  ],
  [
    "GET /calls",
    "calls:read",
    "`{calls, next_cursor, gaps}`: a search of the call index. Takes `user` (an id or an email), `server`, `gateway`, `tool`, `outcome`, `credential`, `correlation_id`, `source_address`, `namespace`, `since`, `until`, `limit` and `cursor`.",
  ],
  ["GET /calls/:id", "calls:read", "What happened to the call with this `correlation_id`."],
  [
    "GET /approvals",
    "approval:read",
    "Held calls, newest first. Takes `provider_id`, `namespace`, `arguments=false` to leave those out, and `state`: `pending` (the default), `approved`, `denied`, `expired`, `closed` (those three) or `all`.",
  ],
  ["GET /approvals/:id", "approval:read", "One held call."],
  [
    "POST /approvals/:id/resolve",
    "approval:resolve",
    "Takes `{decision, reason?}`, with `approve` or `deny`. Answers `{approval_id, state}`, or 409 and `{error, state}` if it is decided or expired. After a 503, read the approval to see whether the decision was kept.",
  ],
  [
    "GET /grants",
    "grants:read",
    "`{grants}`: what people have allowed, each `{grant_id, kind, user, resource, name, destination, created_at, void_reason}`, of the `kind` `client`, `oauth` or `secrets`. Always in pages. Takes `user` and `namespace`.",
  ],
  [
    "GET /grants/keys",
    "grants:read",
    "`{keys: [{key_id, state, rows}]}`: the rows that each of the broker's keys encrypts. It needs the permission in every namespace.",
  ],
  ["POST /grants/revoke", "grants:revoke", "Takes `{user, namespace?}`, and revokes all of that person's grants."],
  ["DELETE /grants/:id", "grants:revoke", "`{revoked}`: that grant."],
  [
    "GET /keys",
    "keys:rotate",
    "`{keys: [{key, namespace, phase, generation, rotated_at, waiting_for}]}`. Takes `namespace`.",
  ],
  ["POST /keys/rotate", "keys:rotate", "Takes `{key, now?}`, starts a rotation, and answers 202."],
  ["GET /blocks", "blocks:read", "`{blocks: [{block_id, name, namespace, spec, status}]}`. Takes `namespace`."],
  ["GET /blocks/:id", "blocks:read", "One block, its `origin`, and the `servers` that it reaches."],
  [
    "POST /blocks",
    "blocks:create",
    "Takes `{name?, namespace?, spec}`. Answers 201 with the block, `servers_reached` and `missing_servers`. With no namespace it is fleet-wide.",
  ],
  [
    "DELETE /blocks/:id",
    "blocks:delete",
    "Lifts the block `<name>.<namespace>`. A name with no dot means the fleet's namespace.",
  ],
  ["POST /admin/tools/:server/:tool/withdraw", "blocks:create", "Takes `{tenant_id?}`, and withdraws the tool."],
  [
    "POST /admin/tools/:server/:tool/restore",
    "blocks:delete",
    "Undoes that. `restored` is false if there was no such withdrawal.",
  ],
];

/** Routes that check their callers in their own way. */
export const OTHER_ROUTES: readonly [route: string, answer: string][] = [
  [
    "GET /api/backup/broker",
    "A page of the broker's encrypted rows, for `hangar backup`. It takes a Kubernetes user who may get the operator's identity Secret.",
  ],
  [
    "GET /console/config",
    "With no token: `{oidc: {issuer, client_id, authorization_endpoint, scope, resource?}}`, or `{oidc: null}`, with a `problem` if discovery fails.",
  ],
  [
    "POST /console/token",
    "With no token: takes `{code, code_verifier, redirect_uri}`, and answers `{access_token, expires_in}`.",
  ],
];

/** A test holds these to the codes that the source throws. */
export const API_ERRORS: readonly [status: string, codes: string[], cause: string][] = [
  ["400, 413, 415, 422", ["ValidationError"], "A path, parameter or body is malformed or too large."],
  ["401", ["authentication_failed"], "There is no valid token. The body is `{error, message, details}`."],
  ["403", ["AccessDeniedError"], "The user lacks the right in that namespace, whether or not the object exists."],
  [
    "404",
    [
      "ApprovalNotFoundError",
      "BlockNotFoundError",
      "CallNotFoundError",
      "GrantNotFoundError",
      "McpGatewayNotFoundError",
      "McpServerNotFoundError",
      "PolicyNotFoundError",
      "RouteNotFoundError",
    ],
    "There is no such object or route.",
  ],
  ["404", ["no_l7_policy"], "The server has no policy. The body is `{error, mcp_server_id}`, with any `closures`."],
  ["405", ["MethodNotAllowedError"], "The API has no such write."],
  ["409", ["BlockExistsError"], "Another block has that name."],
  ["409", ["ConflictError"], "The block to delete is written in a file of `hangar run`."],
  ["409", ["RotationRefusedError"], "The rotation cannot start; the message says why."],
  ["422", ["ListTooLargeError"], "The list must be read in pages."],
  ["429", ["RateLimitExceeded"], "There are too many sign-ins to the console."],
  ["501", ["NotImplementedError"], "`hangar run` rotates no keys."],
  ["502", ["SignInError"], "The identity provider gave the console no token."],
  ["503", ["ServiceUnavailableError"], "A token or right could not be checked, or a service is off or down."],
];
