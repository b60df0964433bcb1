import { setTimeout as delay } from "node:timers/promises";
import type { Peer } from "../../lib/mcp/client/peer.ts";
import { type ExchangeResult, UpstreamFailure, unlessAborted } from "../../lib/mcp/client/transport.ts";
import { SERVER_ASLEEP } from "../../lib/mcp/lost-state.ts";
import { notification } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { PROGRESS_INTERVAL_MS, PROGRESS_STEP } from "../request/progress.ts";
import { type ForwardedCall, Withdrawn } from "./forwarded-call.ts";
import type { SleepQueries } from "./member-sleep.ts";
import type { MemberLink } from "./members.ts";

const RETRY_MS = 250;
const MAX_TRIES = 60;
const GIVEN_UP = "the call ended before it was ready";

/** The request was not taken, because the server sleeps or is about to. */
export class Asleep extends Withdrawn {
  constructor() {
    super("the server", "is asleep");
  }
}

/** Throws if a sidecar says that it did not take the request. */
export function unlessAsleep(result: ExchangeResult): ExchangeResult {
  const { code, message } = result.response?.error ?? {};
  if (result.status === 503 && code === ERROR.unknownSession && message === SERVER_ASLEEP) throw new Asleep();
  return result;
}

/** The call was never sent. The message is for its caller. */
export class WakeFailed extends Error {
  constructor(reason: string) {
    super(`the server was asleep and could not be woken: ${reason}`);
  }
}

function reportProgress(client: Pick<Peer, "notify">, server: string): Disposable {
  let sent = 0;
  const send = (): void => {
    const params = { progress: ++sent * PROGRESS_STEP, message: `Waiting for ${server} to wake` };
    client.notify(notification("notifications/progress", params));
  };
  send();
  const timer = setInterval(send, PROGRESS_INTERVAL_MS).unref();
  return { [Symbol.dispose]: () => clearInterval(timer) };
}

/** Wakes the server, and tells the client of the wait. Gives the reason if it is not awake by the signal. */
export async function wake(
  link: MemberLink,
  queries: SleepQueries,
  client: Pick<Peer, "notify">,
  signal: AbortSignal,
): Promise<string | undefined> {
  if (signal.aborted) return GIVEN_UP;
  using _progress = link.sleep.isAway ? reportProgress(client, link.member.id) : undefined;
  const woken = link.sleep.wake(
    () => queries.ask(link.member.uid, "wake"),
    () => link.ping(),
  );
  return unlessAborted(woken, signal).catch(() => GIVEN_UP);
}

/**
 * Sends a call to a server that may sleep. It is tried again only if it is certain that no sidecar took it.
 * `wakeServer` throws if the call may not wake the server, or could not.
 */
export async function sendAwake<Reply>(
  { sleep }: MemberLink,
  call: ForwardedCall,
  wakeServer: () => Promise<void>,
  send: () => Promise<Reply>,
): Promise<Reply> {
  for (let tries = 1; ; tries++) {
    // Asking again keeps a server that has just woken from sleeping before the call finds it.
    if (sleep.isAway || tries > 1) await wakeServer();
    try {
      return await send();
    } catch (error) {
      if (call.hasRun && error instanceof Asleep)
        throw new UpstreamFailure("UpstreamClosed", "the server went to sleep while the call waited for input");
      const isUnreached =
        error instanceof UpstreamFailure && !(error instanceof Withdrawn) && !call.mayHaveArrived(error);
      if (call.hasRun || !(error instanceof Asleep || (isUnreached && sleep.explainsFailure))) throw error;
      if (tries === MAX_TRIES) throw new WakeFailed("it did not take the call");
      call.wasSent = false;
      await delay(RETRY_MS);
    }
  }
}
