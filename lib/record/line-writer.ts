import type { Logger } from "../logger.ts";
import type { Write } from "../descriptor.ts";

/** Told whether the line has been written. */
export type Written = (ok: boolean) => void;

/** @limit One write of the log. Past it, the replica is unready and refuses every call until the write ends. */
const STALL_MS = 5000;
const RETRY_MS = 250;
const FULL_PIPE_RETRY_MS = 2;
const MAX_BACKLOG_CHARACTERS = 32 * 1024 * 1024;

/**
 * Writes lines to a descriptor in order, all that are waiting in one system call. When writing fails or stalls,
 * those who wait are told so, but their lines are kept and tried again: the chain of records gets no hole.
 */
export class LineWriter {
  readonly #out: Write;
  readonly #logger: Logger;
  readonly #stallTimer = setTimeout(() => this.#onStall(), STALL_MS).unref();
  #backlog = "";
  #waiting: Written[] = [];
  #beingWritten: Written[] | undefined;
  #fault: string | undefined;
  #isClosed = false;

  constructor(out: Write, logger: Logger) {
    this.#out = out;
    this.#logger = logger;
  }

  /** Why some lines will never be written, if it was closed with some waiting. */
  get loss(): string | undefined {
    return this.#isClosed ? this.#fault : undefined;
  }

  /** Why lines are not getting out, if they are not. */
  get fault(): string | undefined {
    if (this.#isClosed) return "it is closed";
    return this.#fault ?? (this.#backlog.length > MAX_BACKLOG_CHARACTERS ? "its reader is too slow" : undefined);
  }

  append(line: string, written?: Written): void {
    if (this.#isClosed) return written?.(false);
    this.#backlog += `${line}\n`;
    if (this.#fault) written?.(false);
    else if (written) this.#waiting.push(written);
    this.#flush();
  }

  /** Tells whether all that has been appended so far has been written. */
  whenWritten(written: Written): void {
    if (this.#isClosed || this.#fault) written(false);
    else if (this.#beingWritten) this.#waiting.push(written);
    else written(true);
  }

  /** Resolves once all has been written, or cannot be. */
  async close(): Promise<void> {
    if (this.#beingWritten && !this.#fault) await new Promise((resolve) => this.#waiting.push(resolve));
    this.#isClosed = true;
    clearTimeout(this.#stallTimer);
  }

  #flush(): void {
    if (this.#beingWritten) return;
    this.#beingWritten = [];
    this.#stallTimer.refresh();
    // All that this turn of the event loop appends goes out together.
    setImmediate(() => {
      const bytes = Buffer.from(this.#backlog);
      this.#backlog = "";
      this.#beingWritten = this.#waiting;
      this.#waiting = [];
      this.#write(bytes, 0);
    });
  }

  #write(bytes: Buffer, offset: number): void {
    if (this.#isClosed) return;
    this.#out(bytes, offset, (error, count) => {
      if (error) {
        if (error.code !== "EAGAIN") this.#fail(error.message);
        setTimeout(() => this.#write(bytes, offset), this.#fault ? RETRY_MS : FULL_PIPE_RETRY_MS);
      } else if (offset + count < bytes.length) this.#write(bytes, offset + count);
      else this.#onWritten();
    });
  }

  #onWritten(): void {
    if (this.#fault) this.#logger.info("the verdict log is writable again");
    this.#fault = undefined;
    const done = this.#beingWritten ?? [];
    this.#beingWritten = undefined;
    if (this.#backlog !== "" || this.#waiting.length > 0) this.#flush();
    for (const written of done) written(true);
  }

  #onStall(): void {
    if (this.#beingWritten) this.#fail(`a write has not finished in ${STALL_MS} ms`);
  }

  #fail(fault: string): void {
    if (!this.#fault) this.#logger.error({ fault }, "the verdict log cannot be written; refusing every call");
    this.#fault = fault;
    for (const written of [...(this.#beingWritten?.splice(0) ?? []), ...this.#waiting.splice(0)]) written(false);
  }
}
