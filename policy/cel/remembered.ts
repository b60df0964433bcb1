import { LRUCache } from "lru-cache";

/** Keeps what `make` gives for the `limit` texts that were used last. */
export function remembered<T extends {}>(limit: number, make: (text: string) => T): (text: string) => T {
  const made = new LRUCache<string, T>({ max: limit, memoMethod: make });
  return (text) => made.memo(text);
}
