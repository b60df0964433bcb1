import { PassThrough } from "node:stream";
import type { Pipe } from "./child-process.ts";

/** Keeps live processes within a limit. One that is still ending counts, and the next waits until it has gone. */
export class ProcessQueue {
  readonly #start: () => Pipe;
  readonly #limit: () => number;
  /** What starts each process that waits, the oldest first. Each has a slot, so `maxSessions` limits them. */
  readonly #waiting = new Set<() => void>();
  #live = 0;

  constructor(start: () => Pipe, limit: () => number) {
    this.#start = start;
    this.#limit = limit;
  }

  start(): Pipe {
    this.#startWaiting();
    return this.#live < this.#limit() ? this.#startNow() : this.#startLater();
  }

  #startNow(): Pipe {
    const pipe = this.#start();
    this.#live++;
    void pipe.ended.then(() => {
      this.#live--;
      this.#startWaiting();
    });
    return pipe;
  }

  #startWaiting(): void {
    for (const start of this.#waiting) {
      if (this.#live >= this.#limit()) return;
      this.#waiting.delete(start);
      start();
    }
  }

  #startLater(): Pipe {
    const [input, output] = [new PassThrough(), new PassThrough()];
    const { promise: ended, resolve } = Promise.withResolvers<string>();
    let started: Pipe | undefined;
    const start = (): void => {
      started = this.#startNow();
      input.pipe(started.input);
      started.output.pipe(output);
      resolve(started.ended);
    };
    const close = (): void => {
      if (this.#waiting.delete(start)) resolve("was not started");
      input.unpipe();
      started?.output.unpipe(output);
      started?.close();
    };
    this.#waiting.add(start);
    return { input, output, ended, close };
  }
}
