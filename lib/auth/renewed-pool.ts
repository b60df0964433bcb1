/** As undici's dispatchers are. */
export interface ConnectionPool {
  /** Requests in flight finish. */
  close(onClosed: () => void): void;
  destroy(): Promise<void> | void;
}

/** Keeps a pool of connections, so that each is reused only under the credentials that it was opened with. */
export class RenewedPool<Pool extends ConnectionPool> {
  readonly #open: () => Pool;
  /** Earlier pools, until their last reply has ended. */
  readonly #closing = new Set<Pool>();
  #pool: Pool | undefined;
  #credentials: unknown;
  #isDestroyed = false;

  constructor(open: () => Pool) {
    this.#open = open;
  }

  /** The same pool for as long as `credentials` is the same object. */
  for(credentials: unknown): Pool {
    const old = this.#pool;
    if (old && (credentials === this.#credentials || this.#isDestroyed)) return old;
    this.#credentials = credentials;
    this.#pool = this.#open();
    if (old) {
      this.#closing.add(old);
      old.close(() => this.#closing.delete(old));
    }
    return this.#pool;
  }

  /** Cuts what is in flight. A later request gets a destroyed pool, and so fails. */
  async destroy(): Promise<void> {
    this.#isDestroyed = true;
    await Promise.all([this.for(this.#credentials), ...this.#closing].map(async (pool) => pool.destroy()));
  }
}
