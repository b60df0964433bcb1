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
  ["GET /mcp_servers/:id/l7_policy", "policy:read", "Its policies."],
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
  ["GET /refusals", "audit:read", "Recent refusals. Takes `since` and `namespace`."],
  ["GET /calls", "calls:read", "`{calls, next_cursor, gaps}`: a search of the call index."],
  ["GET /calls/:id", "calls:read", "What happened to the call with this `correlation_id`."],
  ["GET /approvals", "approval:read", "Held calls. Takes `state`, `provider_id`, `namespace` and `arguments`."],
  ["GET /approvals/:id", "approval:read", "One held call."],
  ["POST /approvals/:id/resolve", "approval:resolve", "Takes `{decision, reason?}`, with `approve` or `deny`."],
  ["GET /grants", "grants:read", "`{grants}`: what people have allowed. Takes `user` and `namespace`."],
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
