import { once } from "node:events";
import { readFileSync, rmSync } from "node:fs";
import { createServer, type Socket } from "node:net";
import type { Logger } from "../../lib/logger.ts";
import { type ProcessSpec, spawnServer } from "../upstream/child-process.ts";

const MAX_UNREAD_BYTES = 64 * 1024 * 1024;

/** The container's environment, exactly as the start script got it. */
function parentEnvironment(): Record<string, string> {
  const entries = readFileSync(`/proc/${process.ppid}/environ`, "utf8").matchAll(/([^\0=]+)=([^\0]*)/g);
  return Object.fromEntries(entries.map(([, name = "", value = ""]) => [name, value]));
}

function runFor(socket: Socket, spec: ProcessSpec, logger: Logger): void {
  const child = spawnServer(spec, logger);
  let isWanted = true;
  // The socket is never paused, since a paused one does not show that the sidecar has hung up.
  socket.on("data", (chunk: Buffer) => {
    child.input.write(chunk);
    if (child.input.writableLength > MAX_UNREAD_BYTES) socket.destroy(new Error("the server does not read its input"));
  });
  socket.on("error", (error) => logger.warn(`a connection ended: ${error.message}`));
  const stop = (): void => {
    isWanted = false;
    child.output.unpipe(socket);
    child.close();
  };
  socket.on("end", stop).on("close", stop);
  child.output.pipe(socket, { end: false });
  void child.ended.then((how) => {
    logger[isWanted ? "error" : "debug"](`the server's command ${JSON.stringify(spec.command[0])} ${how}`);
    socket.destroySoon();
  });
}

/** Runs `command` once for each connection to `path`, until SIGTERM. */
export async function serve(path: string, command: string[], logger: Logger): Promise<void> {
  const spec = { command, env: parentEnvironment(), isInContainer: true };
  const sockets = new Set<Socket>();
  // A connection stays half open while its process ends, so that the sidecar can count it.
  const server = createServer({ allowHalfOpen: true }, (socket) => {
    sockets.add(socket.on("close", () => sockets.delete(socket)));
    runFor(socket, spec, logger);
  });
  process.on("SIGTERM", () => {
    server.close();
    for (const socket of sockets) socket.destroy();
  });
  // The volume outlives a container that crashed, and the sidecar may run as another user.
  rmSync(path, { force: true });
  await once(server.listen({ path, readableAll: true, writableAll: true }), "listening");
  logger.info({ path }, "listening");
}
