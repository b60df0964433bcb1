import { setTimeout as sleep } from "node:timers/promises";
import { LRUCache } from "lru-cache";
import type { Tool } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";
import type { ClientSession } from "../sessions/sessions.ts";
import type { CallerConnection } from "../upstream/list-tools.ts";
import type { ToolList } from "./tool-list.ts";

/** @limit Tool lists kept for callers with no session. The oldest is dropped, and listed again when needed. */
const MAX_SESSIONLESS = 4096;
/** @limit Characters of tool definitions kept for callers. The oldest are dropped. */
const MAX_HELD_CHARACTERS = 16 * 1024 * 1024;
const CHARACTERS_PER_ENTRY = 64;
/**
 * Across all callers: 500 listings a second, in bursts of 100.
 * @limit The average time between a replica's listings for calls. Further calls wait.
 */
const LISTING_INTERVAL_MS = 2;
const BURST_MS = 200;

const sizeOf = memo((tool: Tool): number => JSON.stringify(tool).length);

/** The server's tools as they were listed to one session, or to one owner's requests that have none. */
export class ToolListCache {
  list: ToolList | undefined;
  /** A listing that began before this is out of date. */
  invalidatedAt = -1;
  /** Settles when the latest listing has. */
  running: Promise<unknown> = Promise.resolve();
  /** The listing that has yet to begin, which a caller may therefore join. */
  waiting: Promise<ToolList | undefined> | undefined;
  startedAt = -Infinity;

  invalidate(): void {
    this.list = undefined;
    this.invalidatedAt = performance.now();
  }
}

/** Bounds what all the caches hold, and how often they list. */
export class ToolListCaches {
  readonly ofSession = memo((_session: ClientSession) => new ToolListCache());
  readonly #sessionless = new LRUCache<string, ToolListCache>({ max: MAX_SESSIONLESS });
  readonly #filled = new LRUCache<ToolListCache, true>({
    maxSize: MAX_HELD_CHARACTERS,
    dispose: (_, cache, reason) => reason === "evict" && cache.invalidate(),
  });
  #nextTurn = 0;

  /** With the owner alone, it is where the lists that pass through to that owner are kept. */
  ofSessionless({ owner, connection, meta }: Partial<CallerConnection>): ToolListCache {
    const key = sha256(JSON.stringify([owner?.key, connection && [...connection.headers], meta]));
    const cache = this.#sessionless.get(key) ?? new ToolListCache();
    this.#sessionless.set(key, cache);
    return cache;
  }

  /** Definitions that are shared with `own` take no room. A cache that loses its list to the limit lists again. */
  store(cache: ToolListCache, list: ToolList, own: ToolList | undefined): void {
    if (list.listing === cache.list?.listing && this.#filled.get(cache)) return void (cache.list = list);
    const size = list.listing
      .values()
      .reduce(
        (sum, tool) => sum + CHARACTERS_PER_ENTRY + (own?.listing.get(tool.name) === tool ? 0 : sizeOf(tool)),
        16 * CHARACTERS_PER_ENTRY,
      );
    this.#filled.delete(cache);
    // Pages can be added without end.
    if (list.isPartial && size > MAX_HELD_CHARACTERS) return cache.invalidate();
    this.#filled.set(cache, true, { size: Math.min(size, MAX_HELD_CHARACTERS) });
    cache.list = list;
  }

  /** Gives a listing that begins after now, and at least `gapMs` after the cache's last. `list` must not reject. */
  schedule(
    cache: ToolListCache,
    gapMs: number,
    list: () => Promise<ToolList | undefined>,
  ): Promise<ToolList | undefined> {
    cache.waiting ??= cache.running.then(async () => {
      const now = performance.now();
      this.#nextTurn = Math.max(this.#nextTurn + LISTING_INTERVAL_MS, now - BURST_MS);
      const delayMs = Math.max(this.#nextTurn, cache.startedAt + gapMs) - now;
      if (delayMs > 0) await sleep(delayMs);
      cache.waiting = undefined;
      cache.startedAt = performance.now();
      const listing = list();
      cache.running = listing.then(() => undefined);
      return listing;
    });
    return cache.waiting;
  }
}
