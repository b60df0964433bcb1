import type { Outcome } from "./desk.ts";

/** One request's hold on a resource. A session-era server keeps one subscription, however many ask for it. */
export interface Claim {
  until: AbortSignal;
  /** An earlier unsubscription that is still under way, and must not be overtaken. */
  after: Promise<unknown> | undefined;
  /** Runs `unsubscribe`, unless another claim wants the resource or the whole session is ending. */
  release(unsubscribe: () => Promise<unknown>): Promise<void>;
}

interface Claims {
  all: Set<AbortController>;
  granted?: AbortController;
  /** An unsubscription that was put off for these claims, and is due if none of them is granted. */
  putOff?: () => Promise<unknown>;
}

const CLOSING = "closing";

/** One client's subscriptions, by the resource's outer URI. */
export class Subscriptions {
  readonly #claims = new Map<string, Claims>();
  readonly #releasing = new Map<string, Promise<unknown>>();

  hasRoomFor(uri: string, limit: number): boolean {
    return this.#claims.has(uri) || this.#claims.size < limit;
  }

  /** A repeat is passed on too, for a verdict of its own. If it is granted, it takes the earlier one's place. */
  async add(uri: string, subscribe: (claim: Claim) => Promise<Outcome>): Promise<Outcome> {
    const own = new AbortController();
    const claims = this.#claims.get(uri) ?? { all: new Set() };
    this.#claims.set(uri, claims);
    claims.all.add(own);
    const outcome = await subscribe({
      until: own.signal,
      after: this.#releasing.get(uri),
      release: async (unsubscribe) => {
        if (own.signal.reason === CLOSING) return;
        const newer = this.#claims.get(uri);
        if (newer) newer.putOff = unsubscribe;
        else await this.#release(uri, unsubscribe);
      },
    });
    if (own.signal.aborted) return outcome;
    const spare = outcome.kind === "result" ? claims.granted : own;
    if (outcome.kind === "result") claims.granted = own;
    if (spare) claims.all.delete(spare);
    if (claims.all.size === 0) this.end(uri);
    spare?.abort();
    return outcome;
  }

  end(uri: string, reason?: typeof CLOSING): void {
    const claims = this.#claims.get(uri);
    this.#claims.delete(uri);
    for (const claim of claims?.all ?? []) claim.abort(reason);
    if (claims?.putOff && !claims.granted && reason !== CLOSING) void this.#release(uri, claims.putOff);
  }

  endAll(): void {
    for (const uri of this.#claims.keys()) this.end(uri);
  }

  /** For a server whose session is ended, and so need not be told of each. */
  forgetUnder(prefix: string): void {
    for (const uri of this.#claims.keys()) if (uri.startsWith(prefix)) this.end(uri, CLOSING);
  }

  async #release(uri: string, unsubscribe: () => Promise<unknown>): Promise<void> {
    const releasing = Promise.allSettled([this.#releasing.get(uri), unsubscribe()]);
    this.#releasing.set(uri, releasing);
    await releasing;
    if (this.#releasing.get(uri) === releasing) this.#releasing.delete(uri);
  }
}
