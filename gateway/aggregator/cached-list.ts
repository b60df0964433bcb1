import { isObject, type JsonObject, numberOrNaN } from "../../lib/mcp/json.ts";
import { exactBody } from "../../lib/mcp/message.ts";
import { ERROR, MAX_REPLY_BYTES } from "../../lib/mcp/protocol.ts";
import { sha256 } from "../../policy/hash.ts";
import type { Conversation, Peer } from "./conversation.ts";

export const LISTS = {
  tools: { method: "tools/list", capability: "tools" },
  prompts: { method: "prompts/list", capability: "prompts" },
  resources: { method: "resources/list", capability: "resources" },
  resourceTemplates: { method: "resources/templates/list", capability: "resources" },
} as const;
export type ListKind = keyof typeof LISTS;

const FRESH_MS = 5000;
const LISTING_TIMEOUT_MS = 60_000;
const MAX_PAGES = 1000;

export interface Listing {
  entries: readonly JsonObject[];
  digest: string;
}

/** One of a server's lists, as one caller was last shown it. */
export class CachedList {
  last: Listing | undefined;
  readonly #conversation: Conversation;
  readonly #kind: ListKind;
  readonly #peer: Peer;
  #fetching: Promise<Listing> | undefined;
  #freshUntil = 0;

  constructor(conversation: Conversation, kind: ListKind, peer: Peer) {
    this.#conversation = conversation;
    this.#kind = kind;
    this.#peer = peer;
  }

  current(): Promise<Listing> {
    if (this.last && performance.now() < this.#freshUntil) return Promise.resolve(this.last);
    const fetching: Promise<Listing> = (this.#fetching ??= this.#fetch()
      .then((listing) => {
        if (this.#fetching !== fetching) return listing;
        if (listing.digest !== this.last?.digest) this.last = listing;
        this.#freshUntil = performance.now() + FRESH_MS;
        return this.last ?? listing;
      })
      .finally(() => {
        if (this.#fetching === fetching) this.#fetching = undefined;
      }));
    return fetching;
  }

  void(): void {
    this.#freshUntil = 0;
    this.#fetching = undefined;
  }

  async #fetch(): Promise<Listing> {
    const { method, capability } = LISTS[this.#kind];
    const signal = AbortSignal.timeout(LISTING_TIMEOUT_MS);
    const pages: JsonObject[][] = [];
    let length = 0;
    let cursor: unknown;
    const { capabilities } = await this.#conversation.open();
    while (capabilities[capability] !== undefined) {
      const response = await this.#conversation.request({ method, params: { cursor }, signal, peer: this.#peer });
      const { result, error } = exactBody(response);
      if (error?.code === ERROR.methodNotFound) break;
      if (!result) throw new Error(`the server answered ${method} with error ${numberOrNaN(error.code)}`);
      const entries = result[this.#kind];
      pages.push(Array.isArray(entries) ? entries.filter(isObject) : []);
      length += response.text.length;
      if (pages.length > MAX_PAGES || length > MAX_REPLY_BYTES)
        throw new Error(`its list is over the limit of ${MAX_PAGES} pages or ${MAX_REPLY_BYTES} bytes`);
      cursor = result.nextCursor ?? undefined;
      if (cursor === undefined) break;
    }
    this.#conversation.link.noteFault(undefined);
    const entries = pages.flat();
    return { entries, digest: sha256(JSON.stringify(entries)) };
  }
}
