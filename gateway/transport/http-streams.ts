import type { ServerResponse } from "node:http";
import { timerDelay } from "../../lib/timer.ts";

/** The streams that can outlast their credential. */
export class LongStreams {
  readonly #reviews = new Set<() => void>();

  /** Until the response closes, calls `review` when the credential expires and on `reviewAll`. */
  watch(response: ServerResponse, expiresAt: number, review: (renew: (expiresAt: number) => void) => void): void {
    let timer: NodeJS.Timeout | undefined;
    const run = (): void => review(renew);
    const renew = (at: number): void => {
      clearTimeout(timer);
      if (at === Infinity || !this.#reviews.has(run)) return;
      timer = setTimeout(run, timerDelay(Math.max(at - Date.now(), 1))).unref();
    };
    this.#reviews.add(run);
    renew(expiresAt);
    response.on("close", () => {
      clearTimeout(timer);
      this.#reviews.delete(run);
    });
  }

  reviewAll(): void {
    for (const review of this.#reviews) review();
  }
}
