import type { Socket } from "node:net";
import { type Holders, SharedLimit } from "../limits/shared-limit.ts";

/** @limit Connections, shared among callers. Each counts for the caller who last used it. */
export const MAX_CONNECTIONS = 10_000;

/** A connection counts for the caller who last used it, whether it carries a stream, waits for a reply or is idle. */
const connections = new SharedLimit(MAX_CONNECTIONS);
const holdersBySocket = new WeakMap<Socket, Holders>();

/** Whether a caller has been let in on it. */
export function isClaimed(socket: Socket): boolean {
  return holdersBySocket.has(socket);
}

/** False if this connection would be over its caller's share. The listener keeps the total. */
export function claimConnection(socket: Socket, holders: Holders): boolean {
  const before = holdersBySocket.get(socket);
  if (before?.[0] === holders[0] || socket.destroyed) return true;
  if (connections.exceededBy(holders, 1) === 0) return false;
  if (before) connections.add(before, -1);
  else socket.once("close", () => connections.add(holdersBySocket.get(socket) ?? holders, -1));
  connections.add(holders, 1);
  holdersBySocket.set(socket, holders);
  return true;
}
