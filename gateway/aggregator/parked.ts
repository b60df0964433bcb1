import type { Message } from "../../lib/mcp/message.ts";
import { SharedLimit, type Holders } from "../limits/shared-limit.ts";

/** Marks a `requestState` as this MCPGateway's own, not a server's. */
const PARKED_PREFIX = "hangar-parked:";
/** @limit Calls that wait for a stateless client's input at one replica, shared among servers and callers. */
const MAX_PARKED = 1024;

/** Which waiting call a request goes on with, if it says that it does. */
export function parkedIdOf(message: Message | undefined): string | undefined {
  const state = message?.kind === "request" ? message.params.requestState : undefined;
  return typeof state === "string" && state.startsWith(PARKED_PREFIX) ? state.slice(PARKED_PREFIX.length) : undefined;
}

/** The operations that wait for a stateless client's input, by the `requestState` that it was given. */
export class Parked<T> {
  readonly #byToken = new Map<string, { operation: T; holders: Holders }>();
  readonly #limit = new SharedLimit(MAX_PARKED);
  readonly #newId: () => string;

  /** The ids are made as those of sessions are, and so tell other replicas which one holds the call. */
  constructor(newId: () => string) {
    this.#newId = newId;
  }

  hasRoomFor(holders: Holders): boolean {
    return this.#limit.exceededBy(holders, 1) === undefined;
  }

  /** Gives its `requestState`. */
  add(operation: T, holders: Holders): string {
    const token = PARKED_PREFIX + this.#newId();
    this.#byToken.set(token, { operation, holders });
    this.#limit.add(holders, 1);
    return token;
  }

  get(token: string): T | undefined {
    return this.#byToken.get(token)?.operation;
  }

  delete(token: string): void {
    const parked = this.#byToken.get(token);
    if (parked) this.#limit.add(parked.holders, -1);
    this.#byToken.delete(token);
  }
}
