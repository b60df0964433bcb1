import { EventEmitter } from "node:events";
import { type Holders, SharedLimit } from "./shared-limit.ts";

/** @limit Replies that are still arriving, shared among callers. The one that passes it fails. */
const MAX_ARRIVING_BYTES = 256 * 1024 * 1024;

/** What the unfinished replies, events and lines of a process may hold between them. */
export const arrivingBytes = new SharedLimit(MAX_ARRIVING_BYTES);
export const arrivals = new EventEmitter<{ growth: [] }>();

/** Counts what one connection or pipe holds of a message that has not ended. */
export class ArrivingReply {
  readonly holders: Holders;
  #bytes = 0;

  constructor(holders: Holders) {
    this.holders = holders;
  }

  /** Counts this many bytes in all, or else names the limit that they would be over. */
  hold(bytes: number): string | undefined {
    const growth = bytes - this.#bytes;
    const exceeded = growth > 0 ? arrivingBytes.exceededBy(this.holders, growth) : undefined;
    if (exceeded !== undefined) {
      const share = exceeded === "total" ? "" : "this caller's share of ";
      return `${share}the limit of ${arrivingBytes.total} bytes for replies that are arriving at once`;
    }
    arrivingBytes.add(this.holders, growth);
    this.#bytes = bytes;
    if (growth > 0) arrivals.emit("growth");
    return undefined;
  }
}
