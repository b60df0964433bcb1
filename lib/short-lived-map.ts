/**
 * A map for entries that come and go with each call. The tables that a `Map` leaves behind as it churns still
 * point at their values, so V8 would keep each finished call, and all that it holds, until a full collection.
 */
export class ShortLivedMap<K extends string | number, V> {
  readonly #slots = new Map<K, { value: V | undefined }>();

  get size(): number {
    return this.#slots.size;
  }

  has(key: K): boolean {
    return this.#slots.has(key);
  }

  get(key: K): V | undefined {
    return this.#slots.get(key)?.value;
  }

  set(key: K, value: V): void {
    this.#slots.set(key, { value });
  }

  delete(key: K): boolean {
    const slot = this.#slots.get(key);
    if (slot) slot.value = undefined;
    return this.#slots.delete(key);
  }

  clear(): void {
    this.#slots.clear();
  }

  /** Oldest first. */
  *entries(): Generator<[K, V]> {
    for (const [key, { value }] of this.#slots) yield [key, value as V];
  }

  values(): IteratorObject<V> {
    return this.entries().map(([, value]) => value);
  }
}
