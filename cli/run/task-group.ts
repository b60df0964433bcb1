/** Tasks that end together: as soon as one ends, `signal` tells the others to. */
export class TaskGroup {
  readonly #ending = new AbortController();
  readonly #tasks: Promise<void>[] = [];
  readonly signal: AbortSignal = this.#ending.signal;

  add(task: Promise<void>): void {
    const end = (): void => this.#ending.abort();
    this.#tasks.push(task);
    task.then(end, end);
  }

  /** Ends them all, and throws the first failure. */
  async finish(): Promise<void> {
    this.#ending.abort();
    await Promise.all(this.#tasks);
  }

  async [Symbol.asyncDispose](): Promise<void> {
    this.#ending.abort();
    await Promise.allSettled(this.#tasks);
  }
}
