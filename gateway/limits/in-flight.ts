import type { Message } from "../../lib/mcp/message.ts";
import { isSubscription } from "../request/context.ts";

const MAX_REQUESTS = 4096;
/** A request is kept until it is answered, so a slow server and large calls would otherwise fill the memory. */
const MAX_CHARACTERS = 128 * 1024 * 1024;

/** Counts the requests that have been admitted and not yet answered. */
export class RequestsInFlight {
  /** Less the subscriptions, which are meant to last. */
  count = 0;
  /** The calls in flight may finish, and be answered or cancelled, but no new one starts. */
  isStopping = false;
  #characters = 0;

  /** Why there is no room for this request, if there is none. */
  overload({ text, weight = text.length }: Message): string | undefined {
    if (this.count >= MAX_REQUESTS) return `the limit of ${MAX_REQUESTS} requests in flight is reached; try again`;
    if (this.#characters + weight <= MAX_CHARACTERS) return undefined;
    return `the requests in flight would be over the limit of ${MAX_CHARACTERS} characters; try again`;
  }

  /** Counts a message until the function that it gives is called. */
  add(message: Message): () => void {
    const [count, weight] = [isSubscription(message) ? 0 : 1, message.weight ?? message.text.length];
    this.count += count;
    this.#characters += weight;
    return () => {
      this.count -= count;
      this.#characters -= weight;
    };
  }
}
