import type { Facts } from "./call.ts";

// The work of judging a call is counted rather than timed, so that a verdict does not depend on the load, and a replay
// or a table test gives the same one. A step is about 10 ns. Judging is synchronous, so one count serves all.

/**
 * For the CEL rules of one policy on one call, and for the globs on the URIs of one request.
 * @limit Steps, about half a second, for each of: one policy's conditions on a call, its patterns on the arguments,
 * all enforced patterns on a result, and the globs on a request's URIs. Past it, the call is denied or the result
 * withheld.
 */
export const MAX_STEPS = 50_000_000;
/**
 * A call within this is not charged to its caller's share, and is judged though that share is spent.
 * @limit Steps for each check of a caller who has spent their share, which is 10 million a second and 100 million at
 * once on each replica. Checks in Audit have a share of their own.
 */
export const CHEAP_STEPS = 200_000;

export const OVER_SHARE =
  "this caller's recent calls were too costly to check; wait 10 seconds, or send shorter text and lists";

/** Ends a check at once. A mere failure would not do, as a negation turns failures into passes. */
export class Halt extends Error {}

let spent = 0;
let spentInAudit = 0;
let haltsAfter = Infinity;

/** All that this process has counted. */
export function stepsSpent(): number {
  return spent;
}

/** The part of that which went on checks that only report. */
export function stepsSpentInAudit(): number {
  return spentInAudit;
}

/** Runs a check that only reports. It has a share of its own, so that it can never cause a refusal. */
export function inAudit<T>(facts: Facts, check: (facts: Facts) => T): T {
  const before = spent;
  const result = check({ ...facts, isOverCostShare: facts.isOverAuditCostShare });
  spentInAudit += spent - before;
  return result;
}

/** Pays for work before it is done. Work that is refused is not counted, but nothing more can be paid for after it. */
export function spend(steps: number): void {
  const total = spent + Math.ceil(steps);
  if (total > haltsAfter) {
    haltsAfter = -Infinity;
    throw new Halt("over the limit of steps");
  }
  spent = total;
}

/** Runs `work` under a limit. `work` calls `spend(0)` after any code that may have caught the `Halt`. */
export function withStepLimit(limit: number, work: () => void): { isOverLimit: boolean } {
  haltsAfter = spent + limit;
  try {
    work();
    return { isOverLimit: false };
  } catch (error) {
    if (error instanceof Halt) return { isOverLimit: true };
    throw error;
  } finally {
    haltsAfter = Infinity;
  }
}
