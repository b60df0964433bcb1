import { setTimeout as sleep } from "node:timers/promises";
import { jitteredBackoffMs } from "../backoff.ts";
import { type Logger, messageOf } from "../logger.ts";
import type { SinkCounters } from "./metrics.ts";

export interface Sink {
  /** Gives how many of the batch were refused for good. Rejects if the batch is worth another try. */
  send(batch: string[]): Promise<number>;
  close(): void;
}

/** A failure after which the receiver wants no new try for `waitMs`. */
export class RetryLater extends Error {
  readonly waitMs: number;

  constructor(message: string, waitMs: number) {
    super(message);
    this.waitMs = waitMs;
  }
}

export interface OutboxOptions {
  sink: Sink;
  counters: SinkCounters;
  logger: Logger;
  /** Applied once to each item, away from the call that caused it. */
  prepare?: (item: string) => string;
  /** How long a batch that is not full waits for more. */
  gatherMs?: number;
}

/** @limit Characters that wait for one sink, about 10,000 records. Past it, new ones are dropped. */
const MAX_QUEUED_CHARACTERS = 8 * 1024 * 1024;
/** Small, since a batch is prepared in one turn of the event loop. */
const MAX_BATCH = 128;
const GATHER_MS = 50;
const RETRY = { firstMs: 250, longestMs: 10_000 };
/** @limit The time that an export's queue has to empty at shutdown. */
const CLOSE_MS = 2000;

/** A bounded queue before a sink. `add` never waits: what does not fit is counted and dropped. */
export class Outbox {
  readonly #options: OutboxOptions;
  readonly #waiting: string[] = [];
  /** Waiting, or being sent. */
  #count = 0;
  #characters = 0;
  #draining: Promise<void> | undefined;
  #isClosed = false;
  readonly #closing = new AbortController();

  constructor(options: OutboxOptions) {
    this.#options = options;
  }

  add(item: string): void {
    const { counters } = this.#options;
    if (this.#isClosed) return counters.lost("shutdown", 1);
    if (this.#characters >= MAX_QUEUED_CHARACTERS) return counters.lost("queue_full", 1);
    this.#waiting.push(item);
    this.#characters += item.length;
    counters.queued = ++this.#count;
    this.#draining ??= this.#drain();
  }

  /** Gives the sink a moment to take what is left. */
  async close(waitMs = CLOSE_MS): Promise<void> {
    const { sink, counters, logger } = this.#options;
    this.#closing.abort();
    const timeout = Promise.withResolvers<void>();
    const timer = setTimeout(timeout.resolve, waitMs);
    await Promise.race([this.#draining, timeout.promise]);
    clearTimeout(timer);
    this.#isClosed = true;
    sink.close();
    counters.lost("shutdown", this.#count);
    if (counters.totalLost > 0) logger.warn({ lost: counters.totalLost }, "not everything was exported");
  }

  async #drain(): Promise<void> {
    const { prepare, counters, gatherMs = GATHER_MS } = this.#options;
    const untilClosing = { ref: false, signal: this.#closing.signal };
    while (this.#waiting.length > 0 && !this.#isClosed) {
      await sleep(this.#waiting.length < MAX_BATCH ? gatherMs : 0, undefined, untilClosing).catch(() => {});
      const items = this.#waiting.splice(0, MAX_BATCH);
      await this.#deliver(prepare ? items.map(prepare) : items);
      for (const item of items) this.#characters -= item.length;
      this.#count -= items.length;
      counters.queued = this.#count;
    }
    this.#draining = undefined;
  }

  async #deliver(batch: string[]): Promise<void> {
    const { sink, counters, logger } = this.#options;
    let logged: string | undefined;
    for (let failures = 0; !this.#isClosed; failures++) {
      try {
        const refused = await sink.send(batch);
        counters.sent(batch.length - refused);
        counters.lost("rejected", refused);
        if (failures > 0) logger.info("the sink is in reach again");
        return;
      } catch (error) {
        counters.failed();
        const cause = messageOf(error);
        if (cause !== logged && !this.#isClosed) logger.warn({ error: cause }, "cannot export; trying again");
        logged = cause;
        // The backoff comes on top, since every pod may have been told the same wait.
        const askedMs = error instanceof RetryLater ? error.waitMs : 0;
        await sleep(askedMs + jitteredBackoffMs(failures, RETRY), undefined, { ref: false });
      }
    }
  }
}
