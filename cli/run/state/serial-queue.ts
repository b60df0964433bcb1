/** Runs work one piece at a time, so that a slow reading cannot undo a write that came after it. */
export class SerialQueue {
  #last: Promise<unknown> = Promise.resolve();

  run<T>(work: () => Promise<T>): Promise<T> {
    const result = this.#last.then(work);
    this.#last = result.catch(() => undefined);
    return result;
  }

  idle(): Promise<unknown> {
    return this.#last;
  }
}
