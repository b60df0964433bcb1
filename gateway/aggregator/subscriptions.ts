import type { CallResult } from "./forwarded-call.ts";

/** One request's subscription to a resource. A server with sessions keeps only one, however many ask for it. */
export interface Subscription {
  until: AbortSignal;
  /** An earlier unsubscription that is still under way, and must not be overtaken. */
  after: Promise<unknown> | undefined;
  /** Runs `unsubscribe`, unless another request wants the resource or the whole session is ending. */
  release(unsubscribe: () => Promise<unknown>): Promise<void>;
}

interface ResourceSubscriptions {
  all: Set<AbortController>;
  granted?: AbortController;
  /** An unsubscription that was put off for these requests, and is due if none of them is granted. */
  putOff?: () => Promise<unknown>;
}

const CLOSING = "closing";

/** One client's subscriptions, by the resource's outer URI. */
export class Subscriptions {
  readonly #byUri = new Map<string, ResourceSubscriptions>();
  readonly #releasing = new Map<string, Promise<unknown>>();

  hasRoomFor(uri: string, limit: number): boolean {
    return this.#byUri.has(uri) || this.#byUri.size < limit;
  }

  /** A repeat is forwarded too, for a verdict of its own. If it is granted, it takes the earlier one's place. */
  async add(uri: string, subscribe: (subscription: Subscription) => Promise<CallResult>): Promise<CallResult> {
    const own = new AbortController();
    const ofResource = this.#byUri.get(uri) ?? { all: new Set() };
    this.#byUri.set(uri, ofResource);
    ofResource.all.add(own);
    const result = await subscribe({
      until: own.signal,
      after: this.#releasing.get(uri),
      release: async (unsubscribe) => {
        if (own.signal.reason === CLOSING) return;
        const newer = this.#byUri.get(uri);
        if (newer) newer.putOff = unsubscribe;
        else await this.#release(uri, unsubscribe);
      },
    });
    if (own.signal.aborted) return result;
    const spare = result.kind === "result" ? ofResource.granted : own;
    if (result.kind === "result") ofResource.granted = own;
    if (spare) ofResource.all.delete(spare);
    if (ofResource.all.size === 0) this.end(uri);
    spare?.abort();
    return result;
  }

  end(uri: string, reason?: typeof CLOSING): void {
    const ofResource = this.#byUri.get(uri);
    this.#byUri.delete(uri);
    for (const subscription of ofResource?.all ?? []) subscription.abort(reason);
    if (ofResource?.putOff && !ofResource.granted && reason !== CLOSING) void this.#release(uri, ofResource.putOff);
  }

  endAll(): void {
    for (const uri of this.#byUri.keys()) this.end(uri);
  }

  /** For a server whose session is ended, and so need not be told of each. */
  forgetUnder(prefix: string): void {
    for (const uri of this.#byUri.keys()) if (uri.startsWith(prefix)) this.end(uri, CLOSING);
  }

  async #release(uri: string, unsubscribe: () => Promise<unknown>): Promise<void> {
    const releasing = Promise.allSettled([this.#releasing.get(uri), unsubscribe()]);
    this.#releasing.set(uri, releasing);
    await releasing;
    if (this.#releasing.get(uri) === releasing) this.#releasing.delete(uri);
  }
}
