import type { Message } from "../../lib/mcp/message.ts";
import { isSubscription, type RequestContext } from "../request/context.ts";
import { SharedLimit, type Holders } from "./shared-limit.ts";

const MAX_REQUESTS = 4096;
/** A request is kept until it is answered, so a slow server and large calls would otherwise fill the memory. */
const MAX_CHARACTERS = 128 * 1024 * 1024;

function weightOf(message: Message | undefined): number {
  return message?.weight ?? message?.text.length ?? 0;
}

/** The limits on how many requests wait for an answer, and on their size together. */
export class InFlightLimits {
  protected readonly requests = new SharedLimit(MAX_REQUESTS);
  readonly #characters = new SharedLimit(MAX_CHARACTERS);

  /** Why there is no room for one more, if there is none. The last holder is the caller, and any before it a server. */
  whyNoRoom(holders: Holders, characters: number, isCallerLast = true): string | undefined {
    const [byCount, bySize] = [this.requests.exceededBy(holders, 1), this.#characters.exceededBy(holders, characters)];
    if (byCount === "total") return `the limit of ${MAX_REQUESTS} requests in flight is reached; try again`;
    if (bySize === "total")
      return `the requests in flight would be over the limit of ${MAX_CHARACTERS} characters; try again`;
    const index = byCount ?? bySize;
    if (index === undefined) return undefined;
    const who = isCallerLast && index === holders.length - 1 ? "this caller" : "this server";
    const what = byCount === undefined ? "characters" : "requests";
    return `${who} has its share of the ${what} in flight; try again when some have been answered`;
  }

  /** Counts until the function that it gives is first called. */
  take(holders: Holders, characters: number, count = 1): () => void {
    this.requests.add(holders, count);
    this.#characters.add(holders, characters);
    return () => {
      this.requests.add(holders, -count);
      this.#characters.add(holders, -characters);
      count = characters = 0;
    };
  }
}

/** Counts the requests that have been admitted and not yet answered. */
export class RequestsInFlight extends InFlightLimits {
  /** The calls in flight may finish, and be answered or cancelled, but no new one starts. */
  isStopping = false;

  /** Less the subscriptions, which are meant to last. */
  get count(): number {
    return this.requests.used;
  }

  overload({ holders, message }: RequestContext): string | undefined {
    return this.whyNoRoom(holders, weightOf(message));
  }

  add({ holders, message }: RequestContext): () => void {
    return this.take(holders, weightOf(message), isSubscription(message) ? 0 : 1);
  }
}
