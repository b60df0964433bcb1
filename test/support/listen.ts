import { once } from "node:events";
import type { Server } from "node:http";
import { freePort } from "./wait.ts";

export interface Listening {
  port: number;
  /** The MCP endpoint. */
  url: string;
  close(): Promise<void>;
}

/** The port stays the test's after `close`, so that it can stand for a server that is down, or comes back. */
export async function listenOnLoopback(server: Server, wantedPort?: number, host = "127.0.0.1"): Promise<Listening> {
  const port = wantedPort || (await freePort());
  // Otherwise, after a stall, a client could reuse an idle connection just as the server closes it.
  server.keepAliveTimeout = 0;
  await once(server.listen(port, host), "listening");
  return {
    port,
    url: `http://${host}:${port}/mcp`,
    close: () =>
      new Promise((resolve) => {
        server.close(() => resolve());
        server.closeAllConnections();
      }),
  };
}
