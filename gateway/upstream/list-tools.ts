import { McpClient } from "../../lib/mcp/client/client.ts";
import type { ClientOptions } from "../../lib/mcp/client/options.ts";
import { clientMeta } from "../../lib/mcp/client/negotiate.ts";
import { listAll } from "../../lib/mcp/client/paginate.ts";
import { isObject } from "../../lib/mcp/json.ts";
import type { Tool } from "../../policy/call.ts";
import { startExchange } from "./exchange.ts";
import { OWN_KEY, type Owner } from "./owner.ts";
import type { CallerAuth, Upstream } from "./upstream.ts";

const HTTP_DISCOVERY_WAIT_MS = 5000;

/** The upstreams whose last connection of the sidecar's own had sessions. Asking again can cost a session or a process. */
const withSessions = new WeakSet<Upstream>();

export function hasSessions(upstream: Upstream): boolean {
  return withSessions.has(upstream);
}

export function isTool(value: unknown): value is Tool {
  return isObject(value) && typeof value.name === "string";
}

/** How a caller reaches the server, by which the server may choose what to list. */
export interface CallerConnection extends Required<Pick<ClientOptions, "connection" | "meta">> {
  owner?: Owner;
  callerAuth?: CallerAuth;
}

/** A client that speaks to the server as that caller, or else on a connection of the sidecar's own. */
export function clientOf(upstream: Upstream, signal: AbortSignal, as?: CallerConnection): McpClient {
  return new McpClient({
    transport: async (options) =>
      startExchange(upstream, { ...options, owner: as?.owner, callerAuth: as?.callerAuth }).result,
    meta: as?.meta ?? clientMeta(),
    connection: as?.connection,
    signal,
    keepsInstructions: true,
    hasSessions: () => withSessions.has(upstream),
    discoveryWaitMs: upstream.hasProcesses ? undefined : HTTP_DISCOVERY_WAIT_MS,
  })
    .on("connected", ({ isStateless }) => isStateless || withSessions.add(upstream))
    .on("failed", () => withSessions.delete(upstream));
}

/** Lends a connection of the sidecar's own, and ends it. */
export async function withOwnClient<T>(
  upstream: Upstream,
  signal: AbortSignal,
  use: (client: McpClient) => Promise<T>,
): Promise<T> {
  const client = clientOf(upstream, signal);
  try {
    // If the server has become stateless since, the next attempt asks it.
    if (withSessions.has(upstream)) await client.connect().catch(() => undefined);
    return await use(client);
  } finally {
    // A process that stayed could hold a lock that a caller's needs.
    upstream.release?.(OWN_KEY);
    void client.close();
  }
}

export async function toolsOf(client: McpClient, signal: AbortSignal): Promise<Tool[]> {
  return (await listAll(client, "tools", { signal })).filter(isTool);
}

export function listTools(upstream: Upstream, signal: AbortSignal, as?: CallerConnection): Promise<Tool[]> {
  const list = (client: McpClient): Promise<Tool[]> => toolsOf(client, signal);
  return as ? list(clientOf(upstream, signal, as)) : withOwnClient(upstream, signal, list);
}
