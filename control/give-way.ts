import { setTimeout as sleep } from "node:timers/promises";

/** More than an edit of a few servers causes. */
const BURST = 8;
const CHECK_MS = 100;
const CHECKS = 20;

/**
 * Lets a burst of snapshots go first: they are what enforces, and whatever reports on them competes for the same
 * API server. It waits 2 s at most, so that other work slows down and never stops.
 */
export async function giveWay(compiler: { readonly backlog: number }): Promise<void> {
  for (let check = 0; check < CHECKS && compiler.backlog > BURST; check++) await sleep(CHECK_MS);
}
