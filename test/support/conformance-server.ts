import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { join } from "node:path";
import { localhostHostValidation, localhostOriginValidation, toNodeHandler } from "@modelcontextprotocol/node";
import {
  createMcpHandler,
  isLegacyRequest,
  type McpServer,
  WebStandardStreamableHTTPServerTransport as SessionTransport,
} from "@modelcontextprotocol/server";
import { memoryEventStore } from "./conformance/event-store.ts";
import { conformanceServer } from "./conformance/server.ts";
import { type Listening, listenOnLoopback } from "./listen.ts";

/** The same server over stdio. With `--stateless-only` it refuses the revisions that have sessions. */
export const CONFORMANCE_STDIO_COMMAND = [process.execPath, join(import.meta.dirname, "conformance/stdio.ts")];

export interface ConformanceOptions {
  /** Default: both. */
  protocol?: "session" | "stateless";
  port?: number;
  instructions?: () => string | undefined;
  /** Sees the server of each session, and of each stateless request, before it is connected. */
  extend?: (server: McpServer) => void;
}

/** A server on the official SDK that passes the conformance suite with sessions and stateless. `notify` reaches stateless listeners. */
export async function startConformanceServer({
  protocol,
  extend,
  port,
  instructions,
}: ConformanceOptions = {}): Promise<Listening & Pick<ReturnType<typeof createMcpHandler>, "notify">> {
  const extended = (server: McpServer) => {
    extend?.(server);
    return server;
  };
  const sessions = new Map<string, SessionTransport>();
  const stateless = createMcpHandler(() => extended(conformanceServer(stateless.notify, instructions?.())), {
    legacy: "reject",
  });

  async function inSession(request: Request): Promise<Response> {
    const id = request.headers.get("mcp-session-id");
    if (id !== null) return sessions.get(id)?.handleRequest(request) ?? new Response(null, { status: 404 });
    const transport = new SessionTransport({
      sessionIdGenerator: randomUUID,
      eventStore: memoryEventStore(),
      retryInterval: 50,
      onsessioninitialized: (opened) => void sessions.set(opened, transport),
      onsessionclosed: (closed) => void sessions.delete(closed),
    });
    await extended(conformanceServer(undefined, instructions?.())).connect(transport);
    return transport.handleRequest(request);
  }

  const guards = [localhostHostValidation(), localhostOriginValidation()];
  const handle = toNodeHandler({
    fetch: async (request) =>
      (protocol ? protocol === "session" : await isLegacyRequest(request))
        ? inSession(request)
        : stateless.fetch(request),
  });
  const listening = await listenOnLoopback(
    createServer((request, response) => {
      if (guards.every((passes) => passes(request, response))) void handle(request, response);
    }),
    port,
  );
  return {
    ...listening,
    notify: stateless.notify,
    async close() {
      await Promise.all([listening.close(), stateless.close(), ...sessions.values().map((open) => open.close())]);
    },
  };
}
