/** Counts requests in each span of time. */
export class RateCounter {
  readonly #spanMs: number;
  #span = 0;
  #count = 0;

  constructor(spanMs = 1000) {
    this.#spanMs = spanMs;
  }

  /** This request's place in its span, from 1. */
  next(): number {
    const span = Math.floor(performance.now() / this.#spanMs);
    this.#count = span === this.#span ? this.#count + 1 : 1;
    this.#span = span;
    return this.#count;
  }
}
