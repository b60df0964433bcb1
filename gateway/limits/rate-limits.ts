import type { Call } from "../../policy/call.ts";
import { CHEAP_STEPS, stepsSpent, stepsSpentInAudit } from "../../policy/cost.ts";
import { type Budget, budgetsOf } from "../../policy/gates/rate-limit.ts";
import { principalKey } from "../../policy/principal.ts";
import type { Snapshot } from "../../policy/snapshot.ts";

/** @limit Rate limit buckets that are not full, in one replica. Past it, newcomers share one for each limit. */
const MAX_BUCKETS = 50_000;
const SWEEP_INTERVAL_MS = 1000;
/** Sums of fractions of a millisecond are not exact. */
const ROUNDING_MS = 1e-6;
/** A caller's share of the steps of judging: about a tenth of the event loop, and ten seconds of that at once. */
const STEPS_PER_MS = 10_000;
const COST_BURST_MS = 10_000;

type BucketKeys = Pick<Budget, "key" | "limitKey">;

type CostShare = "cost" | "audit-cost";

function costKeysOf({ caller }: Pick<Call, "caller">, share: CostShare): BucketKeys {
  return { key: `${share}:${principalKey(caller)}`, limitKey: share };
}

function refillMs({ limit }: Budget): number {
  return 60_000 / limit.requestsPerMinute;
}

/** This replica's token buckets. Each is one number, the time at which it is full again, so a full one needs no entry. */
export class RateLimits {
  readonly #fullAt = new Map<string, number>();
  readonly #now: () => number;
  readonly #maxBuckets: number;
  #sweptAt = -Infinity;
  /** Spares ordinary calls the look-up, where no call has been costly. */
  #hasChargedCost = false;

  constructor({ now = (): number => performance.now(), maxBuckets = MAX_BUCKETS } = {}) {
    this.#now = now;
    this.#maxBuckets = maxBuckets;
  }

  /** The keys of the call's budgets that have no room, if there are any. */
  exhausted(snapshot: Snapshot, call: Call): ReadonlySet<string> | undefined {
    if (!snapshot.guards?.rateLimits) return undefined;
    const empty = budgetsOf(snapshot, call).filter((budget) => {
      const { requestsPerMinute, burst = requestsPerMinute } = budget.limit;
      return this.#msUntilFull(this.#bucketOf(budget)) > (burst - 1) * refillMs(budget) + ROUNDING_MS;
    });
    return empty.length > 0 ? new Set(empty.map(({ key }) => key)) : undefined;
  }

  /** A count of -1 gives a charge back. */
  charge(snapshot: Snapshot, call: Call, count = 1): void {
    if (!snapshot.guards?.rateLimits) return;
    // A limit that is written twice is one budget.
    for (const budget of new Map(budgetsOf(snapshot, call).map((each) => [each.key, each])).values()) {
      this.#spend(budget, count * refillMs(budget));
    }
  }

  isOverCostShare(call: Pick<Call, "caller">, share: CostShare = "cost"): boolean {
    return this.#hasChargedCost && this.#msUntilFull(this.#bucketOf(costKeysOf(call, share))) > COST_BURST_MS;
  }

  /** Charges the steps that a call takes to judge, whatever its verdict. */
  metered<T>(call: Call, judge: () => T): T {
    const [stepsBefore, auditStepsBefore] = [stepsSpent(), stepsSpentInAudit()];
    const result = judge();
    const auditSteps = stepsSpentInAudit() - auditStepsBefore;
    this.chargeCost(call, stepsSpent() - stepsBefore - auditSteps);
    this.chargeCost(call, auditSteps, "audit-cost");
    return result;
  }

  chargeCost(call: Pick<Call, "caller">, steps: number, share: CostShare = "cost"): void {
    if (steps <= CHEAP_STEPS) return;
    this.#hasChargedCost = true;
    this.#spend(costKeysOf(call, share), steps / STEPS_PER_MS);
  }

  #spend(keys: BucketKeys, ms: number): void {
    const bucket = this.#bucketOf(keys);
    this.#fullAt.set(bucket, this.#now() + this.#msUntilFull(bucket) + ms);
  }

  #msUntilFull(bucket: string): number {
    return Math.max(0, (this.#fullAt.get(bucket) ?? -Infinity) - this.#now());
  }

  /** With the table full, newcomers share one bucket for each limit. Evicting a holder would refill their budget. */
  #bucketOf({ key, limitKey }: BucketKeys): string {
    if (this.#fullAt.has(key)) return key;
    if (this.#fullAt.size >= this.#maxBuckets) this.#sweep();
    return this.#fullAt.size < this.#maxBuckets ? key : limitKey;
  }

  #sweep(): void {
    const now = this.#now();
    if (now - this.#sweptAt < SWEEP_INTERVAL_MS) return;
    this.#sweptAt = now;
    for (const [bucket, fullAt] of this.#fullAt) if (fullAt <= now) this.#fullAt.delete(bucket);
  }
}
