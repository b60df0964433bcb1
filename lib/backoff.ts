export interface Backoff {
  readonly firstMs: number;
  readonly longestMs: number;
}

/** The delay before the next try. It starts at `firstMs`, and doubles with each earlier failure up to `longestMs`. */
export function backoffMs(failures: number, { firstMs, longestMs }: Backoff): number {
  return Math.min(firstMs * 2 ** failures, longestMs);
}
