import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { counted, say } from "../../terminal.ts";
import type { LocalFleet } from "./local-fleet.ts";

/** A launcher such as npx passes on a Ctrl-C that the terminal has sent here too. */
const SAME_SIGNAL_MS = 1000;
const LAST_OUTPUT_MS = 2000;

/** Lets the calls in flight finish, as a pod does, and cuts those that are left. */
export async function finishCalls(fleet: LocalFleet, graceSecondsOf: (uid: string) => number): Promise<void> {
  if (fleet.unanswered > 0)
    say(`Stopping once ${counted(fleet.unanswered, "request")} in flight can finish; Ctrl-C stops now.`);
  const interrupted = sleep(SAME_SIGNAL_MS, undefined, { ref: false }).then(() => once(process, "SIGINT"));
  await Promise.race([fleet.drain(graceSecondsOf), interrupted]);
  if (fleet.unanswered > 0) await fleet.keepOnly([]);
}

/** For when all has ended: output that nobody reads would keep the process alive, whatever signals came. */
export function exitOnSignal(signalled: AbortSignal): void {
  const exitSoon = (): void => void setTimeout(() => process.exit(), LAST_OUTPUT_MS).unref();
  if (signalled.aborted) exitSoon();
  else signalled.addEventListener("abort", exitSoon);
}
