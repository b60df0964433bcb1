import { directly, linesTo, type Write } from "./descriptor.ts";

const STDERR = 2;
const MAX_QUEUED_BYTES = 4 * 1024 * 1024;
const RETRY_MS = 20;
const RETRY_AFTER_ERROR_MS = 250;
const EXIT_WAIT_MS = 1000;

/** Standard error, as a bounded queue of lines. A full disk or a stalled reader costs diagnostics, and nothing else. */
class StandardError {
  dropped = 0;
  #out: Write | undefined;
  readonly #queue: Buffer[] = [];
  #queuedBytes = 0;
  /** How much of the first line has been written. */
  #offset = 0;
  #reported = 0;
  #retry: NodeJS.Timeout | undefined;

  /** `text` is one or more whole lines. */
  write(text: string): void {
    if (this.#queuedBytes >= MAX_QUEUED_BYTES) this.dropped++;
    else this.#enqueue(text);
    if (!this.#retry) this.#flush();
  }

  #enqueue(text: string): void {
    const bytes = Buffer.from(text);
    this.#queue.push(bytes);
    this.#queuedBytes += bytes.length;
  }

  #open(): Write {
    process.on("exit", () => {
      const deadline = performance.now() + EXIT_WAIT_MS;
      while (this.#flush()?.code === "EAGAIN" && performance.now() < deadline)
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, RETRY_MS);
    });
    return linesTo(STDERR, directly);
  }

  /** Gives the error that stopped it, if one did. */
  #flush(): NodeJS.ErrnoException | null {
    this.#out ??= this.#open();
    clearTimeout(this.#retry);
    this.#retry = undefined;
    let failure = null as NodeJS.ErrnoException | null;
    let written = 0;
    for (const line of this.#queue) {
      while (!failure && this.#offset < line.length) {
        this.#out(line, this.#offset, (error, count) => {
          failure = error;
          this.#offset += count;
        });
      }
      if (failure) break;
      this.#offset = 0;
      this.#queuedBytes -= line.length;
      written++;
    }
    this.#queue.splice(0, written);
    if (failure) {
      this.#retry = setTimeout(
        () => this.#flush(),
        failure.code === "EAGAIN" ? RETRY_MS : RETRY_AFTER_ERROR_MS,
      ).unref();
    } else if (this.dropped > this.#reported) {
      const dropped = this.dropped - this.#reported;
      const msg = "lines were dropped while standard error could not be written";
      this.#reported = this.dropped;
      this.#enqueue(`${JSON.stringify({ level: "warn", time: new Date().toISOString(), dropped, msg })}\n`);
      return this.#flush();
    }
    return failure;
  }
}

export const standardError = new StandardError();
