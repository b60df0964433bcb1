import type { ServerResponse } from "node:http";

/** What the clients of one process may leave unread between them. */
const MAX_UNREAD_BYTES = 256 * 1024 * 1024;
const NEGLIGIBLE_BYTES = 64 * 1024;

/** Each with its holder. Those that have been behind for longest come first. */
const behind = new Map<ServerResponse, string | undefined>();
const watched = new WeakSet<ServerResponse>();

function unreadBytes(responses: Iterable<ServerResponse>): number {
  return Iterator.from(responses).reduce((sum, { writableLength }) => sum + writableLength, 0);
}

/** To be called after a write. Over the limit, the caller who has most unread loses connections, the oldest first. */
export function limitUnread(response: ServerResponse, holder: string | undefined): void {
  if (response.writableLength <= NEGLIGIBLE_BYTES) return;
  if (!watched.has(response)) {
    const forget = (): void => void behind.delete(response);
    watched.add(response.on("drain", forget).on("close", forget));
  }
  behind.set(response, holder);
  while (unreadBytes(behind.keys()) > MAX_UNREAD_BYTES) {
    const [oldest = response] = Map.groupBy(behind.keys(), (each) => behind.get(each))
      .values()
      .reduce((most, held) => (unreadBytes(held) > unreadBytes(most) ? held : most));
    behind.delete(oldest);
    oldest.destroy();
  }
}
