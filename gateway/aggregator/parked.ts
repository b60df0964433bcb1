import { randomUUID } from "node:crypto";
import { SharedLimit, type Holders } from "../limits/shared-limit.ts";

/** Marks a `requestState` as this MCPGateway's own, not a server's. */
export const PARKED_PREFIX = "hangar-parked:";
const MAX_PARKED = 1024;

/** The operations that wait for a stateless client's input, by the `requestState` that it was given. */
export class Parked<T> {
  readonly #byToken = new Map<string, { operation: T; holders: Holders }>();
  readonly #limit = new SharedLimit(MAX_PARKED);

  hasRoomFor(holders: Holders): boolean {
    return this.#limit.exceededBy(holders, 1) === undefined;
  }

  /** Gives its `requestState`. */
  add(operation: T, holders: Holders): string {
    const token = PARKED_PREFIX + randomUUID();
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
