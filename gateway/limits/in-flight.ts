import type { Message } from "../../lib/mcp/message.ts";
import { isSubscription, type RequestContext } from "../request/context.ts";
import { type Holders, SharedLimit } from "./shared-limit.ts";
import { isUse, Use } from "./use.ts";
import { type Reservation, WaitingLimit } from "./waiting-limit.ts";

/** @limit Requests in flight, shared among callers. A caller who is over their share gets 503. */
const MAX_REQUESTS = 4096;
/**
 * A request is kept until it is answered, so a slow server and large calls would otherwise fill the memory.
 * @limit Memory for requests, shared among callers. A body over 4 KiB counts five times its size, and one of
 * undeclared length counts as maxRequestBytes until it has arrived. A request waits for room.
 */
const MAX_MEMORY_BYTES = 256 * 1024 * 1024;
/** The bytes, the text, its parsed and canonical forms, and the copy that is sent. Some are dead, but not yet freed. */
const COPIES = 5;
/** The limits on requests and connections are enough for a body of this size. */
export const SMALL_BODY_BYTES = 4096;
/** @limit A request's wait for memory while none is freed. It then gets 503. */
const STALL_MS = 10_000;

/** What a request of this length counts for. One can always fit, whatever `maxRequestBytes` is. */
function memoryOf(length: number): number {
  return length > SMALL_BODY_BYTES ? Math.min(COPIES * length, MAX_MEMORY_BYTES / 2) : 0;
}

/** For one of many small values, the length of a text that would take as much memory. */
function lengthOf(message: Message | undefined): number {
  return message ? Math.max(message.text.length, Math.ceil((message.weight ?? 0) / COPIES)) : 0;
}

/** The limits on how many requests wait for an answer, and on the memory that they take together. */
export class InFlightLimits {
  protected readonly requests = new SharedLimit(MAX_REQUESTS);
  readonly #memory = new WaitingLimit(MAX_MEMORY_BYTES, { stallMs: STALL_MS });
  /** When each first holder, such as a server, began to hold memory or last gave some back. */
  readonly #progressAt = new Map<string | undefined, number>();

  /** Why there is no room for one more, if there is none. The last holder is the caller, and any before it a server. */
  whyNoRoom(holders: Holders, length: number, isCallerLast = true): string | undefined {
    const byCount = this.requests.exceededBy(holders, 1);
    const bytes = memoryOf(length);
    const bySize = bytes > 0 ? this.#memory.exceededBy(holders, bytes) : undefined;
    if (byCount === "total") return `the limit of ${MAX_REQUESTS} requests in flight is reached; try again`;
    if (bySize === "total")
      return `the requests in flight would be over the limit of ${MAX_MEMORY_BYTES} bytes of memory; try again`;
    const index = byCount ?? bySize;
    if (index === undefined) return undefined;
    const who = isCallerLast && index === holders.length - 1 ? "this caller" : "this server";
    const what = byCount === undefined ? "memory for requests" : "requests";
    return `${who} has its share of the ${what} in flight; try again when some have been answered`;
  }

  /** For a request that can wait for its memory. */
  reserve(holders: Holders, length: number): Reservation {
    return this.#memory.reserve(holders, memoryOf(length));
  }

  /** Resolves once there is memory for it, or the wait has failed. It takes nothing. */
  async waitForRoom(holders: Holders, length: number, signal: AbortSignal): Promise<void> {
    if (length <= SMALL_BODY_BYTES || signal.aborted) return;
    // A call that waited for a hung server would hold memory that the calls to other servers need.
    const isHung = performance.now() - (this.#progressAt.get(holders[0]) ?? Infinity) > STALL_MS;
    if (isHung && this.#memory.exceededBy(holders, memoryOf(length)) !== "total") return;
    const { wait, release } = this.reserve(holders, length);
    signal.addEventListener("abort", release);
    await wait;
    signal.removeEventListener("abort", release);
    release();
  }

  /** Counts until the function that it gives is first called. */
  take(holders: Holders, length: number, count = 1): () => void {
    let bytes = memoryOf(length);
    this.requests.add(holders, count);
    this.#memory.add(holders, bytes);
    if (bytes > 0 && !this.#progressAt.has(holders[0])) this.#noteProgress(holders);
    return () => {
      this.requests.add(holders, -count);
      this.#memory.add(holders, -bytes);
      if (bytes > 0) this.#noteProgress(holders);
      count = bytes = 0;
    };
  }

  #noteProgress(holders: Holders): void {
    if (this.#memory.heldBy(holders.slice(0, 1)) > 0) this.#progressAt.set(holders[0], performance.now());
    else this.#progressAt.delete(holders[0]);
  }
}

/** Counts the requests that have been admitted and not yet answered. */
export class RequestsInFlight extends InFlightLimits {
  /** The calls in flight may finish, and be answered or cancelled, but no new one starts. */
  isStopping = false;
  readonly use = new Use();

  /** Less the subscriptions, which are meant to last. */
  get count(): number {
    return this.requests.used;
  }

  /** Room for `reservedLength` was granted before its body was read, and has just been given back. */
  overload({ holders, message }: RequestContext, reservedLength = 0): string | undefined {
    const length = lengthOf(message);
    return this.whyNoRoom(holders, length > reservedLength ? length : 0);
  }

  /** A call that is refused is not use, so it keeps no server awake. */
  add(request: RequestContext, isRefused = false): () => void {
    const { holders, message } = request;
    const release = this.take(holders, lengthOf(message), isSubscription(message) ? 0 : 1);
    return isUse(request) && !isRefused ? this.use.until(release) : release;
  }
}
