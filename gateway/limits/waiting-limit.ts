import { type Holders, SharedLimit } from "./shared-limit.ts";

/** @limit Requests that wait for memory, shared among callers. More get 503. */
const MAX_WAITING = 512;

interface Waiter {
  holders: Holders;
  amount: number;
  timer: NodeJS.Timeout;
  settle(isTaken: boolean): void;
}

/** An amount that has been asked for. */
export interface Reservation {
  /** Absent if there was room at once. It resolves to false if the wait failed, or `release` ended it. */
  wait?: Promise<boolean>;
  /** Gives the amount back, or ends the wait for it. Later calls do nothing. */
  release: () => void;
}

export interface WaitingTimes {
  /** A wait fails after this long in which its holder has given nothing back and nobody who waits has got room. */
  stallMs: number;
  /** Each earlier wait of that holder adds this. */
  staggerMs?: number;
  /** An amount stops counting after this long, even if it has not been given back. */
  maxHoldMs?: number;
}

/** A shared limit at which those who find no room wait for it. The earliest who is within their share goes first. */
export class WaitingLimit extends SharedLimit {
  readonly #waiters = new Set<Waiter>();
  readonly #waiting = new SharedLimit(MAX_WAITING);
  readonly #times: WaitingTimes;
  #isWakeDue = false;

  constructor(total: number, times: WaitingTimes) {
    super(total);
    this.#times = times;
  }

  override add(holders: Holders, amount: number): void {
    super.add(holders, amount);
    if (amount >= 0 || this.#waiters.size === 0) return;
    for (const waiter of this.#waiters) if (waiter.holders.at(-1) === holders.at(-1)) waiter.timer.refresh();
    if (this.#isWakeDue) return;
    this.#isWakeDue = true;
    // Not at once: a request gives its amount back and takes it again as it goes from one step to the next.
    setImmediate(() => this.#wake());
  }

  /** Counts the amount, with room or without, until the function that it gives is first called. */
  take(holders: Holders, amount: number): () => void {
    let held = amount;
    this.add(holders, held);
    // An expiry is no progress. If it let one waiter in, the others would wait on behind each that stalls in turn.
    const expire = (): void => {
      super.add(holders, -held);
      held = 0;
    };
    const { maxHoldMs } = this.#times;
    const expiry = maxHoldMs === undefined ? undefined : setTimeout(expire, maxHoldMs).unref();
    return () => {
      clearTimeout(expiry);
      this.add(holders, -held);
      held = 0;
    };
  }

  reserve(holders: Holders, amount: number): Reservation {
    if (this.exceededBy(holders, amount) === undefined) return { release: this.take(holders, amount) };
    let giveBack: (() => void) | undefined;
    let waiter: Waiter | undefined;
    const release = (): void => {
      waiter?.settle(false);
      giveBack?.();
    };
    if (this.#waiting.exceededBy(holders, 1) !== undefined) return { wait: Promise.resolve(false), release };

    const { promise, resolve } = Promise.withResolvers<boolean>();
    const settle = (isTaken: boolean): void => {
      if (!waiter || !this.#waiters.delete(waiter)) return;
      clearTimeout(waiter.timer);
      this.#waiting.add(holders, -1);
      if (isTaken) giveBack = this.take(holders, amount);
      resolve(isTaken);
    };
    const { stallMs, staggerMs = 0 } = this.#times;
    const waitMs = stallMs + staggerMs * this.#waiting.heldBy(holders);
    waiter = { holders, amount, settle, timer: setTimeout(() => settle(false), waitMs).unref() };
    this.#waiters.add(waiter);
    this.#waiting.add(holders, 1);
    return { wait: promise, release };
  }

  #wake(): void {
    this.#isWakeDue = false;
    const before = this.#waiters.size;
    for (const waiter of this.#waiters)
      if (this.exceededBy(waiter.holders, waiter.amount) === undefined) waiter.settle(true);
    if (this.#waiters.size < before) for (const { timer } of this.#waiters) timer.refresh();
  }
}
