import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../backoff.ts";
import { type Logger, messageOf } from "../logger.ts";
import type { Tally } from "./metrics.ts";

export interface Sink {
  /** Gives how many of the batch were refused for good. Rejects if the batch is worth another try. */
  send(batch: string[]): Promise<number>;
  close(): void;
}

export interface OutboxParts {
  sink: Sink;
  tally: Tally;
  logger: Logger;
  /** Applied once to each item, away from the call that caused it. */
  prepare?: (item: string) => string;
}

const MAX_QUEUED_CHARACTERS = 8 * 1024 * 1024;
/** Small, since a batch is prepared in one turn of the event loop. */
const MAX_BATCH = 128;
const GATHER_MS = 50;
const RETRY = { firstMs: 250, longestMs: 10_000 };
const CLOSE_MS = 2000;

/** A bounded queue before a sink. `add` never waits: what does not fit is counted and dropped. */
export class Outbox {
  readonly #parts: OutboxParts;
  readonly #waiting: string[] = [];
  /** Waiting, or being sent. */
  #count = 0;
  #characters = 0;
  #draining: Promise<void> | undefined;
  #isClosed = false;

  constructor(parts: OutboxParts) {
    this.#parts = parts;
  }

  add(item: string): void {
    const { tally } = this.#parts;
    if (this.#isClosed) return tally.lost("shutdown", 1);
    if (this.#characters >= MAX_QUEUED_CHARACTERS) return tally.lost("queue_full", 1);
    this.#waiting.push(item);
    this.#characters += item.length;
    tally.queued = ++this.#count;
    this.#draining ??= this.#drain();
  }

  /** Gives the sink a moment to take what is left. */
  async close(): Promise<void> {
    const { sink, tally, logger } = this.#parts;
    const patience = Promise.withResolvers<void>();
    const timer = setTimeout(patience.resolve, CLOSE_MS);
    await Promise.race([this.#draining, patience.promise]);
    clearTimeout(timer);
    this.#isClosed = true;
    sink.close();
    tally.lost("shutdown", this.#count);
    if (tally.lostInAll > 0) logger.warn({ lost: tally.lostInAll }, "not everything was exported");
  }

  async #drain(): Promise<void> {
    const { prepare, tally } = this.#parts;
    while (this.#waiting.length > 0 && !this.#isClosed) {
      await sleep(this.#waiting.length < MAX_BATCH ? GATHER_MS : 0, undefined, { ref: false });
      const items = this.#waiting.splice(0, MAX_BATCH);
      await this.#deliver(prepare ? items.map(prepare) : items);
      for (const item of items) this.#characters -= item.length;
      this.#count -= items.length;
      tally.queued = this.#count;
    }
    this.#draining = undefined;
  }

  async #deliver(batch: string[]): Promise<void> {
    const { sink, tally, logger } = this.#parts;
    for (let failures = 0; !this.#isClosed; failures++) {
      try {
        const refused = await sink.send(batch);
        tally.sent(batch.length - refused);
        tally.lost("rejected", refused);
        if (failures > 0) logger.info("the sink is in reach again");
        return;
      } catch (error) {
        tally.failed();
        if (failures === 0 && !this.#isClosed) logger.warn({ error: messageOf(error) }, "cannot export; trying again");
        await sleep(backoffMs(failures, RETRY), undefined, { ref: false });
      }
    }
  }
}
