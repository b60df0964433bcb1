import type { Manifest } from "./kubectl.ts";

/**
 * For all namespaces but the operator's together. The rest of a backup's room is the operator's and the broker's.
 * @limit What the namespaces other than the operator's share in a backup. Past it, the largest loses objects,
 * snapshots first and blocks last.
 */
export const MAX_SHARED_BYTES = 256 * 1024 * 1024;

interface Share {
  bytes: number;
  kept: { object: Manifest; bytes: number }[];
}

/** Holds objects up to a total size. Over it, the largest namespace loses its last, so that none crowds out another. */
export class NamespaceShares {
  /** How many objects each namespace has lost. */
  readonly leftOut = new Map<string, number>();
  readonly #shares = new Map<string, Share>();
  #room: number;

  constructor(maxBytes = MAX_SHARED_BYTES) {
    this.#room = maxBytes;
  }

  get objects(): Manifest[] {
    return [...this.#shares.values()].flatMap(({ kept }) => kept.map(({ object }) => object));
  }

  add(namespace: string, object: Manifest): void {
    const bytes = Buffer.byteLength(JSON.stringify(object));
    const share = this.#shares.get(namespace) ?? { bytes: 0, kept: [] };
    this.#shares.set(namespace, share);
    share.kept.push({ object, bytes });
    share.bytes += bytes;
    this.#room -= bytes;
    while (this.#room < 0) this.#dropOne();
  }

  #dropOne(): void {
    const [namespace, share] = [...this.#shares].reduce((a, b) => (b[1].bytes > a[1].bytes ? b : a));
    const bytes = share.kept.pop()?.bytes ?? 0;
    share.bytes -= bytes;
    this.#room += bytes;
    this.leftOut.set(namespace, (this.leftOut.get(namespace) ?? 0) + 1);
  }
}
