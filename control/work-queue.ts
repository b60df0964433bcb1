import { backoffMs } from "../lib/backoff.ts";

export interface WorkQueueOptions {
  concurrency: number;
  /** A throw runs the key again, after a delay that doubles with each failure in a row. */
  run(key: string): Promise<void>;
  onError(key: string, error: unknown): void;
  firstRetryMs?: number;
  longestRetryMs?: number;
}

/** Holds keys and merges repeats. A key never runs twice at once, and one added mid-run gets one more run. */
export class WorkQueue {
  readonly #options: WorkQueueOptions;
  readonly #waiting = new Set<string>();
  readonly #running = new Set<string>();
  readonly #failures = new Map<string, number>();
  readonly #timers = new Map<string, { due: number; timer: NodeJS.Timeout }>();
  #onIdle: (() => void)[] = [];
  #stopped = false;

  constructor(options: WorkQueueOptions) {
    this.#options = options;
  }

  get waiting(): number {
    return this.#waiting.size;
  }

  add(key: string): void {
    if (this.#stopped || this.#waiting.has(key)) return;
    this.#waiting.add(key);
    queueMicrotask(() => this.#startWaiting());
  }

  /** Of several delays for one key, the one that ends first holds. */
  addAfter(key: string, delayMs: number): void {
    const due = performance.now() + delayMs;
    const earlier = this.#timers.get(key);
    if (this.#stopped || (earlier && earlier.due <= due)) return;
    clearTimeout(earlier?.timer);
    const timer = setTimeout(() => {
      this.#timers.delete(key);
      this.add(key);
    }, delayMs);
    this.#timers.set(key, { due, timer: timer.unref() });
  }

  /** Resolves when nothing runs or waits. Delayed keys do not count. */
  idle(): Promise<void> {
    if (this.#running.size + this.#waiting.size === 0) return Promise.resolve();
    return new Promise((resolve) => this.#onIdle.push(resolve));
  }

  stop(): Promise<void> {
    this.#stopped = true;
    this.#waiting.clear();
    for (const { timer } of this.#timers.values()) clearTimeout(timer);
    this.#startWaiting();
    return this.idle();
  }

  #startWaiting(): void {
    for (const key of this.#waiting) {
      if (this.#running.size >= this.#options.concurrency) return;
      if (this.#running.has(key)) continue;
      this.#waiting.delete(key);
      this.#running.add(key);
      void this.#run(key);
    }
    if (this.#running.size === 0) for (const resolve of this.#onIdle.splice(0)) resolve();
  }

  async #run(key: string): Promise<void> {
    const { firstRetryMs = 100, longestRetryMs = 30_000 } = this.#options;
    try {
      await this.#options.run(key);
      this.#failures.delete(key);
    } catch (error) {
      const failures = this.#failures.get(key) ?? 0;
      this.#failures.set(key, failures + 1);
      this.addAfter(key, backoffMs(failures, { firstMs: firstRetryMs, longestMs: longestRetryMs }));
      this.#options.onError(key, error);
    }
    this.#running.delete(key);
    this.#startWaiting();
  }
}
