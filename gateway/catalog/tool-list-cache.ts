import { setTimeout as sleep } from "node:timers/promises";
import { sha256 } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";
import type { Tool } from "../../policy/call.ts";
import type { Context } from "../upstream/list-tools.ts";
import type { Session } from "../sessions/sessions.ts";
import type { View } from "./tool-list.ts";

const MAX_SESSIONLESS = 4096;
const MAX_HELD_CHARACTERS = 16 * 1024 * 1024;
const CHARACTERS_PER_ENTRY = 64;
/** Across all callers: 500 listings a second, in bursts of 100. */
const LISTING_INTERVAL_MS = 2;
const BURST_MS = 200;

const sizeOf = memo((tool: Tool): number => JSON.stringify(tool).length);

/** A place from which the server's tools are seen: one session, or one owner's requests that have none. */
export class Vantage {
  view: View | undefined;
  /** A listing that began before this is out of date. */
  voidedAt = -1;
  /** Settles when the latest listing has. */
  running: Promise<unknown> = Promise.resolve();
  /** The listing that has yet to begin, which a caller may therefore join. */
  waiting: Promise<View | undefined> | undefined;
  startedAt = -Infinity;

  void(): void {
    this.view = undefined;
    this.voidedAt = performance.now();
  }
}

/** Bounds what all vantages hold, and how often they list. */
export class Vantages {
  readonly ofSession = memo((_session: Session) => new Vantage());
  readonly #sessionless = new Map<string, Vantage>();
  /** Oldest first. */
  readonly #sizes = new Map<Vantage, number>();
  #held = 0;
  #nextTurn = 0;

  /** With the owner alone, it is where the lists that pass through to that owner are kept. */
  ofSessionless({ owner, headers, meta }: Partial<Context>): Vantage {
    const key = sha256(JSON.stringify([owner?.key, headers && [...headers], meta]));
    const known = this.#sessionless.get(key);
    if (known) return known;
    if (this.#sessionless.size >= MAX_SESSIONLESS)
      this.#sessionless.delete(this.#sessionless.keys().next().value ?? "");
    const vantage = new Vantage();
    this.#sessionless.set(key, vantage);
    return vantage;
  }

  /** Definitions that are shared with `own` take no room. A vantage that loses its view to the limit lists again. */
  keep(vantage: Vantage, view: View, own: View | undefined): void {
    const size = view.listing
      .values()
      .reduce(
        (sum, tool) => sum + CHARACTERS_PER_ENTRY + (own?.listing.get(tool.name) === tool ? 0 : sizeOf(tool)),
        16 * CHARACTERS_PER_ENTRY,
      );
    this.#release(vantage);
    for (const oldest of this.#sizes.keys()) {
      if (this.#held + size <= MAX_HELD_CHARACTERS) break;
      this.#release(oldest);
      oldest.void();
    }
    // Pages can be added without end.
    if (view.isPartial && size > MAX_HELD_CHARACTERS) return vantage.void();
    vantage.view = view;
    this.#sizes.set(vantage, size);
    this.#held += size;
  }

  /** Gives a listing that begins after now, and at least `gapMs` after the vantage's last. `list` must not reject. */
  next(vantage: Vantage, gapMs: number, list: () => Promise<View | undefined>): Promise<View | undefined> {
    vantage.waiting ??= vantage.running.then(async () => {
      const now = performance.now();
      this.#nextTurn = Math.max(this.#nextTurn + LISTING_INTERVAL_MS, now - BURST_MS);
      const delayMs = Math.max(this.#nextTurn, vantage.startedAt + gapMs) - now;
      if (delayMs > 0) await sleep(delayMs);
      vantage.waiting = undefined;
      vantage.startedAt = performance.now();
      const listing = list();
      vantage.running = listing.then(() => undefined);
      return listing;
    });
    return vantage.waiting;
  }

  #release(vantage: Vantage): void {
    this.#held -= this.#sizes.get(vantage) ?? 0;
    this.#sizes.delete(vantage);
  }
}
