import { setTimeout as delay } from "node:timers/promises";
import { Queries } from "../../lib/channel/queries.ts";
import type { SleepAnswer, SleepQuery, SleepState } from "../../lib/channel/sleep.ts";

/** How long a Service may take to lead to a pod that has become ready. */
const ROUTING_LAG_MS = 15_000;
/**
 * How long a wake waits for the channel, as during a change of leader.
 * @limit A wake's wait for the operator. The call then fails unsent.
 */
const CHANNEL_WAIT_MS = 10_000;
const CHANNEL_POLL_MS = 250;
export const NO_CONTROL_PLANE = "the MCPGateway cannot reach the operator";

/** An MCPGateway's queries to the control plane, to wake or stop a server. */
export class SleepQueries {
  readonly #queries = new Queries<SleepAnswer>();
  #send: ((query: SleepQuery) => void) | undefined;

  connect(send: ((query: SleepQuery) => void) | undefined): void {
    this.#send = send;
    this.#queries.abandon();
  }

  /** Gives nothing if there is no channel, or it ends first. */
  async ask(serverUid: string, action: SleepQuery["action"]): Promise<SleepAnswer | undefined> {
    const send = this.#send;
    return send && this.#queries.ask((queryId) => send({ type: "sleepQuery", queryId, serverUid, action }));
  }

  receive(answer: SleepAnswer): void {
    this.#queries.receive(answer.queryId, answer);
  }
}

/** What an MCPGateway knows of one server's sleep. */
export class MemberSleep {
  /** Its sleep ends a process of each caller. The next sidecar will not know whose, so the MCPGateway must. */
  endsCallerProcesses = false;
  /** Nothing for a server that never sleeps. */
  #state: SleepState | undefined;
  #wokeAt = -Infinity;
  #waking: Promise<string | undefined> | undefined;

  get state(): SleepState | undefined {
    return this.#state;
  }

  set state(state: SleepState | undefined) {
    const wasAway = this.isAway;
    this.#state = state;
    if (wasAway && !this.isAway) this.#wokeAt = performance.now();
  }

  /** It sleeps or is waking, so nothing is sent to it. */
  get isAway(): boolean {
    return this.#state === "asleep" || this.#state === "waking";
  }

  /** Whether its sleep accounts for a failure to reach it. */
  get explainsFailure(): boolean {
    return this.isAway || performance.now() - this.#wokeAt < ROUTING_LAG_MS;
  }

  /** Gives the reason if it did not wake. All of this replica's callers share the one query. */
  wake(ask: () => Promise<SleepAnswer | undefined>, answers: () => Promise<boolean>): Promise<string | undefined> {
    return (this.#waking ??= this.#wake(ask, answers).finally(() => (this.#waking = undefined)));
  }

  async #wake(
    ask: () => Promise<SleepAnswer | undefined>,
    answers: () => Promise<boolean>,
  ): Promise<string | undefined> {
    for (let deadline: number | undefined; ; await delay(CHANNEL_POLL_MS, undefined, { ref: false })) {
      const answer = await ask();
      if (answer?.refusal !== undefined) return answer.refusal;
      // The control plane may have woken it and then gone, before it could say so.
      if (answer ?? (await answers())) break;
      deadline ??= performance.now() + CHANNEL_WAIT_MS;
      if (performance.now() > deadline) return NO_CONTROL_PLANE;
    }
    if (this.isAway) this.state = "awake";
    return undefined;
  }
}
