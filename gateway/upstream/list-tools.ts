import { type ClientOptions, McpClient } from "../../lib/mcp/client/client.ts";
import { clientMeta } from "../../lib/mcp/client/negotiate.ts";
import { listAll } from "../../lib/mcp/client/paginate.ts";
import { isObject } from "../../lib/mcp/json.ts";
import type { Tool } from "../../policy/call.ts";
import { startExchange } from "./exchange.ts";
import { OWN_KEY, type Owner } from "./owner.ts";
import type { Upstream } from "./upstream.ts";

export function isTool(value: unknown): value is Tool {
  return isObject(value) && typeof value.name === "string";
}

/** How a caller reaches the server, by which the server may choose what to list. */
export interface CallerConnection extends Required<Pick<ClientOptions, "connection" | "meta">> {
  owner?: Owner;
}

/** Asks the server for its tools as that caller, or else on a connection of the sidecar's own. */
export async function listTools(upstream: Upstream, signal: AbortSignal, as?: CallerConnection): Promise<Tool[]> {
  const client = new McpClient({
    transport: async (options) => startExchange(upstream, { ...options, owner: as?.owner }).result,
    meta: as?.meta ?? clientMeta(),
    connection: as?.connection,
    signal,
  });
  try {
    return (await listAll(client, "tools", { signal })).filter(isTool);
  } finally {
    // A process that stayed could hold a lock that a caller's needs.
    if (!as) upstream.release?.(OWN_KEY);
    if (!as) void client.close();
  }
}
