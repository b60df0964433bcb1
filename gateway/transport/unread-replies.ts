import type { ServerResponse } from "node:http";
import { arrivals, arrivingBytes } from "../limits/arriving-replies.ts";

/**
 * What clients may leave unread however much is arriving, so that stalled servers cut no slow reader.
 * @limit Replies that clients have not read, or what arriving replies leave of their limit if that is more. The caller
 * who has most unread is disconnected.
 */
const MIN_UNREAD_BYTES = 64 * 1024 * 1024;
export const NEGLIGIBLE_BYTES = 64 * 1024;
/**
 * A client that reads nothing for this long is disconnected, so that its call gets its ending record.
 * @limit A client that reads nothing of its reply. It is then disconnected.
 */
const MAX_STALL_MS = 120_000;

/** Each with its holder. Those that have been behind for longest come first. */
const behind = new Map<ServerResponse, string | undefined>();
const watched = new WeakSet<ServerResponse>();

function unreadBytes(responses: Iterable<ServerResponse>): number {
  return Iterator.from(responses).reduce((sum, { writableLength }) => sum + writableLength, 0);
}

/** Unread replies get what arriving ones leave. Over that, the caller with most unread loses connections, oldest first. */
function disconnectOverLimit(): void {
  const maxBytes = Math.max(MIN_UNREAD_BYTES, arrivingBytes.total - arrivingBytes.used);
  while (behind.size > 0 && unreadBytes(behind.keys()) > maxBytes) {
    const [oldest] = Map.groupBy(behind.keys(), (each) => behind.get(each))
      .values()
      .reduce((most, held) => (unreadBytes(held) > unreadBytes(most) ? held : most));
    if (!oldest) return;
    behind.delete(oldest);
    oldest.destroy();
  }
}

arrivals.on("growth", disconnectOverLimit);

/** To be called after a write. */
export function limitUnread(response: ServerResponse, holder: string | undefined): void {
  if (response.writableLength <= NEGLIGIBLE_BYTES) return;
  if (!watched.has(response)) {
    const forget = (): void => void behind.delete(response);
    const caughtUp = (): void => void response.setTimeout(0);
    watched.add(response.on("drain", forget).on("drain", caughtUp).on("close", forget));
  }
  if (!behind.has(response)) response.setTimeout(MAX_STALL_MS);
  behind.set(response, holder);
  disconnectOverLimit();
}
