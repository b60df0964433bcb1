import { once } from "node:events";
import type { AddressInfo, Server } from "node:net";
import { CommandError } from "../command.ts";

export const LOOPBACK = "127.0.0.1";

/** Gives the error, if there is one. */
export function tryListen(server: Server, port: number): Promise<NodeJS.ErrnoException | undefined> {
  return once(server.listen(port, LOOPBACK), "listening").then(
    () => undefined,
    (error: NodeJS.ErrnoException) => error,
  );
}

/** Gives the server's origin. A port that was asked for must be free; a default one gives way to any other. */
export async function listen(server: Server, flag: string, asked: number | undefined, usual: number): Promise<string> {
  let error = await tryListen(server, asked ?? usual);
  if (error && asked === undefined) error = await tryListen(server, 0);
  if (!error) return `http://${LOOPBACK}:${(server.address() as AddressInfo).port}`;
  const cause = error.code === "EADDRINUSE" ? `port ${asked} is already in use` : error.message;
  throw new CommandError(`${cause}; choose another with ${flag}, or 0 for any free port`);
}
