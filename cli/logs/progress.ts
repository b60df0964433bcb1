const REDRAW_MS = 200;
const CLEAR_LINE = "\r\u001b[K";

/** One line on a terminal's standard error, and nothing anywhere else. */
export class ProgressLine {
  readonly #totalBytes: number | undefined;
  #bytes = 0;
  #records = 0;
  #drawnAt = -Infinity;

  /** The size of a pipe is not known. */
  constructor(totalBytes: number | undefined) {
    this.#totalBytes = totalBytes;
  }

  addBytes(count: number): void {
    this.#bytes += count;
  }

  addRecords(count: number): void {
    this.#records += count;
    if (!process.stderr.isTTY || performance.now() - this.#drawnAt < REDRAW_MS) return;
    this.#drawnAt = performance.now();
    const share = this.#totalBytes ? `, ${Math.min(100, Math.floor((100 * this.#bytes) / this.#totalBytes))}%` : "";
    process.stderr.write(`${CLEAR_LINE}Reading: ${this.#records.toLocaleString("en")} records${share}`);
  }

  clear(): void {
    if (this.#drawnAt > -Infinity) process.stderr.write(CLEAR_LINE);
  }
}
