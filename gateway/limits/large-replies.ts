import type { Responder } from "../request/context.ts";
import type { Holders } from "./shared-limit.ts";
import { type Reservation, WaitingLimit } from "./waiting-limit.ts";

export const LARGE_REPLY_BYTES = 64 * 1024;
/** @limit Replies over 64 KiB that are read and sent on at once. Others wait, for about 3 s at most. */
const MAX_BYTES = 32 * 1024 * 1024;
/** A reply that has waited this long is read all the same, and one that has taken this long makes no other wait. */
const STALL_MS = 3000;
/** So that one slow moment does not let all of them in at once. */
const STAGGER_MS = 100;
/** What a large reply counts for if it does not say its length. */
const GUESSED_BYTES = 4 * 1024 * 1024;

/** A responder that can tell whether what it writes has left this process. */
export interface WatchedResponder extends Responder {
  /** False, and `onEnd` is never called, if a write of this length will not have to wait for the client. */
  watchNextWrite?(length: number, onEnd: (isSent: boolean) => void): boolean;
}

/** Lets large replies through a few at a time, so that most of a burst waits at the servers and not in memory. */
class LargeReplies {
  readonly #limit = new WaitingLimit(MAX_BYTES, { stallMs: STALL_MS, staggerMs: STAGGER_MS, maxHoldMs: STALL_MS });

  /** For one that is being read. NaN is an unknown length. */
  reserve(holders: Holders, bytes: number): Reservation {
    return this.#limit.reserve(holders, Math.min(bytes || GUESSED_BYTES, MAX_BYTES / 2));
  }

  /** Counts the responder's next write until it has been sent or lost. False if it needs no watching. */
  watchDelivery(
    responder: WatchedResponder,
    holders: Holders,
    length: number,
    onEnd: (isSent: boolean) => void,
  ): boolean {
    const end = (isSent: boolean): void => {
      release();
      onEnd(isSent);
    };
    if (!responder.watchNextWrite?.(length, end)) return false;
    // It is in memory already, and cannot wait. But a caller who does not read must leave room for the others.
    const free = MAX_BYTES - this.#limit.used;
    const room = holders.length > 0 ? Math.floor((free - this.#limit.heldBy(holders)) / 2) : free;
    const release = this.#limit.take(holders, Math.max(0, Math.min(length, room)));
    return true;
  }
}

// Under `hangar run` an MCPGateway reads what a sidecar of the same process sends, and must not wait for it.
export const repliesOfServers = new LargeReplies();
export const repliesOfSidecars = new LargeReplies();
