import { isDeepStrictEqual } from "node:util";
import { backoffMs } from "../../lib/backoff.ts";
import { messageOf } from "../../lib/logger.ts";
import type { KeySet } from "../../policy/snapshot.ts";

export interface KeyTiming {
  refreshMs: number;
  /** The least time between two fetches, whatever callers send. */
  minGapMs: number;
}

const LONGEST_RETRY_MS = 60_000;

/** One set of keys, kept fresh. A failed fetch keeps the last keys. */
export class KeySource {
  keySet: KeySet | undefined;
  problem: string | undefined = "they have not been fetched yet";
  readonly firstFetch: Promise<void>;
  readonly #load: () => Promise<KeySet>;
  readonly #timing: KeyTiming;
  readonly #onChange: () => void;
  /** Unset while a fetch is under way. */
  #timer: NodeJS.Timeout | undefined;
  #startedAt = 0;
  #failures = 0;
  #isHurried = false;
  #isStopped = false;

  constructor(load: () => Promise<KeySet>, timing: KeyTiming, onChange: () => void) {
    this.#load = load;
    this.#timing = timing;
    this.#onChange = onChange;
    this.firstFetch = this.#fetch();
  }

  /** Fetches again as soon as the rate allows. */
  refreshSoon(): void {
    this.#isHurried = true;
    if (this.#timer) this.#schedule();
  }

  stop(): void {
    this.#isStopped = true;
    clearTimeout(this.#timer);
  }

  async #fetch(): Promise<void> {
    const before = [this.keySet, this.problem];
    this.#timer = undefined;
    this.#isHurried = false;
    this.#startedAt = performance.now();
    try {
      this.keySet = await this.#load();
      this.problem = this.keySet.keys.length === 0 ? "it publishes no public signing key" : undefined;
      this.#failures = 0;
    } catch (error) {
      this.problem = messageOf(error).slice(0, 512);
      this.#failures++;
    }
    if (this.#isStopped) return;
    this.#schedule();
    if (!isDeepStrictEqual(before, [this.keySet, this.problem])) this.#onChange();
  }

  #schedule(): void {
    const { refreshMs, minGapMs } = this.#timing;
    const retry = { firstMs: minGapMs, longestMs: LONGEST_RETRY_MS };
    const usualMs = this.#failures > 0 ? backoffMs(this.#failures - 1, retry) : refreshMs;
    const dueAt = this.#startedAt + (this.#isHurried ? minGapMs : usualMs);
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#fetch(), Math.max(0, dueAt - performance.now())).unref();
  }
}
