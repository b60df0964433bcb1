import { LRUCache } from "lru-cache";
import { RateCounter } from "../../../lib/rate-counter.ts";
import { type PageContext, PageError } from "./context.ts";

/** @limit Registrations a minute from one client address, for each resource and replica. More are refused. */
const REGISTRATIONS = 120;
/** @limit Steps of sign-ins a minute, counted likewise. */
const SIGN_IN_STEPS = 1200;
/** @limit Fetches a minute of clients' metadata documents and key sets that nobody uses yet, counted likewise. */
const NEW_DOCUMENTS = 30;
/** For one client address, which a whole office may share. */
const PER_MINUTE = { register: REGISTRATIONS, signIn: SIGN_IN_STEPS, newDocument: NEW_DOCUMENTS };
/**
 * A proxy may speak for this many busy addresses. Anyone can claim to be one, so it has a limit too.
 * @limit The multiple of each of those rates that one connecting address, such as a proxy, may use.
 */
const ADDRESSES_OF_PROXY = 10;

type Action = keyof typeof PER_MINUTE;
type Source = Pick<PageContext, "sourceAddress" | "clientAddress"> & { resource: { uid: string } };

/** Limits what each address may ask of each resource, on this replica, with no credential. */
export class RequestLimit {
  readonly #counters = new LRUCache<string, RateCounter>({ max: 10_000, memoMethod: () => new RateCounter(60_000) });

  /** What one client is refused costs the others behind its proxy nothing. */
  allows({ resource, sourceAddress, clientAddress }: Source, action: Action): boolean {
    const [key, most] = [`${resource.uid} ${action} ${sourceAddress}`, PER_MINUTE[action]];
    return (
      this.#counters.memo(`${key} ${clientAddress}`).next() <= most &&
      this.#counters.memo(key).next() <= most * ADDRESSES_OF_PROXY
    );
  }

  /** Call it before each step of a sign-in that writes to the database. */
  countSignIn(page: Source): void {
    if (!this.allows(page, "signIn"))
      throw new PageError(429, "Sign-in is busy", "Too many have begun from this address. Try again in a minute.");
  }
}
