import type { McpClient } from "../../lib/mcp/client/client.ts";
import type { Peer } from "../../lib/mcp/client/peer.ts";
import { LISTS, type ListKind, listAll } from "../../lib/mcp/client/paginate.ts";
import { exactBody } from "../../lib/mcp/message.ts";
import { connectToolName } from "../../policy/gates/credential.ts";
import { type Listing, listingOf } from "../catalog/shared-lists.ts";
import type { MemberLink } from "./members.ts";

/** @limit How long a list that was made in a client's own session is kept. */
const FRESH_MS = 5000;
const LISTING_TIMEOUT_MS = 60_000;

/** One of a server's lists, as one caller was last shown it in its own session. */
export class CachedList {
  last: Listing | undefined;
  /** The last that did not ask the caller to connect an account. */
  lastConnected: Listing | undefined;
  readonly #connectTool: string;
  readonly #fetch: () => Promise<Listing>;
  #fetching: Promise<Listing> | undefined;
  #freshUntil = 0;

  constructor(client: McpClient, link: MemberLink, kind: ListKind, peer: Peer) {
    this.#connectTool = connectToolName(link.member.id);
    this.#fetch = async () => {
      const signal = AbortSignal.timeout(LISTING_TIMEOUT_MS);
      // A new session may be a new process, which is not worth starting for a list that the catalog has.
      const keepsToSession = client.isConnected;
      const isOffered = (await client.connect()).capabilities?.[LISTS[kind].capability] !== undefined;
      const entries = isOffered ? await listAll(client, kind, { signal, peer, keepsToSession }, exactBody) : [];
      if (isOffered) link.markUp();
      return listingOf(entries);
    };
  }

  current(): Promise<Listing> {
    if (this.last && performance.now() < this.#freshUntil) return Promise.resolve(this.last);
    const fetching: Promise<Listing> = (this.#fetching ??= this.#fetch()
      .then((listing) => {
        if (this.#fetching !== fetching) return listing;
        if (listing.digest !== this.last?.digest) this.last = listing;
        // The caller may connect at any moment.
        if (listing.entries.some(({ name }) => name === this.#connectTool)) return this.last ?? listing;
        this.lastConnected = this.last;
        this.#freshUntil = performance.now() + FRESH_MS;
        return this.last ?? listing;
      })
      .finally(() => {
        if (this.#fetching === fetching) this.#fetching = undefined;
      }));
    return fetching;
  }

  /** `last` stays, for when the server is slow. */
  invalidate(): void {
    this.#freshUntil = 0;
    this.#fetching = undefined;
  }

  clear(): void {
    this.invalidate();
    this.last = undefined;
  }
}
