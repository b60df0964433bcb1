import type { Logger } from "./logger.ts";
import { RateCounter } from "./rate-counter.ts";
import type { VerdictLog } from "./record/verdict-log.ts";

/** @limit Refusals of unauthenticated requests that a replica records in 10 s. `RefusalsOmitted` counts the rest. */
const MAX_PER_SPAN = 100;
const SPAN_SECONDS = 10;

/** Limits what clients with no valid credential make a program write, and reports how much it left out. */
export class LogLimit {
  readonly #rate = new RateCounter(SPAN_SECONDS * 1000);
  readonly #report: (omitted: number, since: string) => void;
  #gap: { omitted: number; since: string; timer: NodeJS.Timeout } | undefined;

  constructor(report: (omitted: number, since: string) => void) {
    this.#report = report;
  }

  /** Whether one more may be written. */
  allows(): boolean {
    if (this.#rate.next() <= MAX_PER_SPAN) return true;
    this.#gap ??= {
      omitted: 0,
      since: new Date().toISOString(),
      timer: setTimeout(() => this.flush(), SPAN_SECONDS * 1000).unref(),
    };
    this.#gap.omitted++;
    return false;
  }

  /** Reports at once what has been left out, as before the log closes. */
  flush(): void {
    const gap = this.#gap;
    if (!gap) return;
    this.#gap = undefined;
    clearTimeout(gap.timer);
    this.#report(gap.omitted, gap.since);
  }
}

/** The limit on the records of refusals. The verdict log itself shows each gap. */
export function refusalLimit(log: VerdictLog, server: string): LogLimit {
  return new LogLimit((omitted, since) => {
    const reason = `refusals of unauthenticated requests are over ${MAX_PER_SPAN} in ${SPAN_SECONDS} s; left out: ${omitted}`;
    log.appendState({ event_type: "RefusalsOmitted", server, omitted, since, reasons: [reason] });
  });
}

/** Of the whole process, for its metric. */
export const omittedWarnings = { count: 0 };

/** For a warning that anyone can cause. */
export function limitedWarn(logger: Logger): (fields: object, message: string) => void {
  const limit = new LogLimit((omitted, since) =>
    logger.warn({ omitted, since }, "left out warnings about unauthenticated requests"),
  );
  return (fields, message) => {
    if (limit.allows()) logger.warn(fields, message);
    else omittedWarnings.count++;
  };
}
