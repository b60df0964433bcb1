import type { ServerResponse } from "node:http";

/** What the clients of one process may leave unread between them. */
const MAX_UNREAD_BYTES = 256 * 1024 * 1024;
const NEGLIGIBLE_BYTES = 64 * 1024;

/** Those that have been behind for longest come first. */
const behind = new Set<ServerResponse>();
const watched = new WeakSet<ServerResponse>();

/** To be called after a write. Over the limit, the clients that have been behind for longest lose their connections. */
export function limitUnread(response: ServerResponse): void {
  if (response.writableLength <= NEGLIGIBLE_BYTES) return;
  if (!watched.has(response)) {
    const forget = (): void => void behind.delete(response);
    watched.add(response.on("drain", forget).on("close", forget));
  }
  behind.add(response);
  let unread = 0;
  for (const { writableLength } of behind) unread += writableLength;
  for (const slowest of behind) {
    if (unread <= MAX_UNREAD_BYTES) return;
    unread -= slowest.writableLength;
    behind.delete(slowest);
    slowest.destroy();
  }
}
