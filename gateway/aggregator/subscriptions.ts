import { type Holders, SharedLimit } from "../limits/shared-limit.ts";
import { parseOuterUri } from "./content-names.ts";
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
  holders: Holders;
  all: Set<AbortController>;
  granted?: AbortController;
  /** An unsubscription that was put off for these requests, and is due if none of them is granted. */
  putOff?: () => Promise<unknown>;
}

/** @limit One client's subscriptions to resources. More are refused. */
const MAX_FOR_ONE_CLIENT = 256;
/** @limit Subscriptions at one replica, shared among servers and callers. */
const MAX_FOR_ALL_CLIENTS = 32_768;
const subscribed = new SharedLimit(MAX_FOR_ALL_CLIENTS);
const CLOSING = "closing";

/** One client's subscriptions, by the resource's outer URI. */
export class Subscriptions {
  readonly #byUri = new Map<string, ResourceSubscriptions>();
  readonly #releasing = new Map<string, Promise<unknown>>();

  /** `holders` are the server, and then any caller there. */
  whyNoRoom(uri: string, holders: Holders): string | undefined {
    if (this.#byUri.has(uri)) return undefined;
    if (this.#byUri.size >= MAX_FOR_ONE_CLIENT) return `the limit of ${MAX_FOR_ONE_CLIENT} subscriptions is reached`;
    const exceeded = subscribed.exceededBy(holders, 1);
    if (exceeded === undefined) return undefined;
    if (exceeded === "total") return `the limit of ${subscribed.total} subscriptions of all clients is reached`;
    return `${exceeded === 0 ? "this server" : "this caller"} has its share of the subscriptions; end some first`;
  }

  /** A repeat is forwarded too, for a verdict of its own. If it is granted, it takes the earlier one's place. */
  async add(
    uri: string,
    holders: Holders,
    subscribe: (subscription: Subscription) => Promise<CallResult>,
  ): Promise<CallResult> {
    const own = new AbortController();
    const ofResource = this.#byUri.get(uri) ?? { holders, all: new Set() };
    if (!this.#byUri.has(uri)) subscribed.add(holders, 1);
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
    if (ofResource) subscribed.add(ofResource.holders, -1);
    for (const subscription of ofResource?.all ?? []) subscription.abort(reason);
    if (ofResource?.putOff && !ofResource.granted && reason !== CLOSING) void this.#release(uri, ofResource.putOff);
  }

  endAll(): void {
    for (const uri of this.#byUri.keys()) this.end(uri);
  }

  /** For a server whose session is ended, and so need not be told of each. With none, for all. */
  forgetAt(server?: string): void {
    for (const uri of this.#byUri.keys())
      if (server === undefined || parseOuterUri(uri)?.server === server) this.end(uri, CLOSING);
  }

  async #release(uri: string, unsubscribe: () => Promise<unknown>): Promise<void> {
    const releasing = Promise.allSettled([this.#releasing.get(uri), unsubscribe()]);
    this.#releasing.set(uri, releasing);
    await releasing;
    if (this.#releasing.get(uri) === releasing) this.#releasing.delete(uri);
  }
}
