import { randomUUID } from "node:crypto";
import type { HoldDeadline } from "../../lib/auth/result.ts";
import type { Caller, Verdict } from "../../policy/call.ts";
import { UpstreamFailure } from "../upstream/upstream.ts";
import type { Operation } from "./operation.ts";

/** A hold ends this long before the call's time is up, so that the caller hears "pending" and not "timed out". */
const TIME_TO_ANSWER_MS = 1000;
const NEVER_CONNECTED = new Set<unknown>([
  "ECONNREFUSED",
  "ENOTFOUND",
  "EAI_AGAIN",
  "EHOSTUNREACH",
  "ENETUNREACH",
  "UND_ERR_CONNECT_TIMEOUT",
]);

export const RULES_CHANGED = "the gateway's rules changed";

/** A call that has passed this gateway, on its way to a server's. */
export interface Attempt {
  /** Of the latest round, each of which has its own verdict. */
  correlationId: string;
  /** Whether that round has left this gateway. */
  wasSent: boolean;
  /** The server has run a round, whatever becomes of the next. */
  hasAskedForInput?: true;
  /** The one that was judged here: a session's may have come back with other groups since. */
  caller: Caller | undefined;
  /** Not while it waits for approval, as the server has not seen it, nor once its client has hung up. */
  carriesQuestions(): boolean;
  patience(): HoldDeadline;
  /** Whether the rules now in force still let it pass. */
  mayPass(): boolean;
  /** Given the way to withdraw the call when it starts to wait for approval, and nothing when it stops. */
  onHold(withdraw: ((cause: string) => void) | undefined): void;
}

export function attemptFor(
  operation: Operation,
  caller: Caller | undefined,
  endsAt: number,
  mayPass: () => boolean,
): Attempt {
  const patience = (): HoldDeadline => {
    const now = performance.now();
    const untilTimeoutMs = Math.min(endsAt, operation.endsAt) - now - TIME_TO_ANSWER_MS;
    const leftMs = Math.floor(Math.min(untilTimeoutMs, operation.expiresAt - Date.now()));
    return { waitedMs: Math.floor(now - operation.waitingSince), leftMs };
  };
  const onHold: Attempt["onHold"] = (withdraw) => {
    if (!withdraw) return void operation.holds.delete(attempt);
    const review = (): void => {
      if (operation.isUnheard || operation.presence.isClosed) withdraw("the client left");
      else if (!mayPass()) withdraw(RULES_CHANGED);
    };
    operation.holds.set(attempt, review);
    review();
  };
  const carriesQuestions = (): boolean => !operation.holds.has(attempt) && !operation.isUnheard;
  const attempt: Attempt = {
    correlationId: randomUUID(),
    wasSent: false,
    carriesQuestions,
    caller,
    patience,
    mayPass,
    onHold,
  };
  return attempt;
}

/** What was learned of the tool after the call had passed refuses it. */
export class Refused extends Error {
  readonly verdict: Verdict;

  constructor(verdict: Verdict) {
    super("the call was refused");
    this.verdict = verdict;
  }
}

/** This gateway took the call back, so the server is not at fault. */
export class Withdrawn extends UpstreamFailure {
  constructor(cause: string, when: string) {
    super("UpstreamClosed", `${cause} ${when}`);
  }
}

export function neverConnected(error: unknown): boolean {
  return (
    error instanceof UpstreamFailure && NEVER_CONNECTED.has((error.cause as NodeJS.ErrnoException | undefined)?.code)
  );
}
