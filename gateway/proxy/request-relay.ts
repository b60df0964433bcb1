import { type Id, type Message, notification, type Request, type Response } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Caller } from "../../policy/call.ts";
import type { Ending } from "../audit/recorder.ts";
import type { Origin, Pending } from "./pending-requests.ts";
import type { Session } from "../sessions/sessions.ts";
import { NO_HEADERS, sendAndForget, type StreamFields, UpstreamFailure } from "../upstream/upstream.ts";
import { afterTimeout, Relay, type RelayParts, type Route } from "./relay.ts";

export interface Asking {
  clientId: Id;
  request: Request;
  origin: Origin;
  /** Absent for a stream that is meant to last. */
  timeoutMs: number | undefined;
  /** Called exactly once. */
  onEnding(ending: Ending): void;
}

function noResponse(): UpstreamFailure {
  return new UpstreamFailure("UpstreamProtocolError", "the server ended its reply without a response");
}

/** The relay of a request. It stays in flight until it is answered, which may be on a later, resumed stream. */
export class RequestRelay extends Relay implements Pending {
  readonly clientId: Id;
  readonly request: Request;
  override readonly origin: Origin;
  readonly #asking: Asking;
  #timer: NodeJS.Timeout | undefined;
  #isSettled = false;
  /** The client has an event id with which it can ask for the rest. */
  #isResumable = false;
  #openedSession: Session | undefined;

  constructor(parts: RelayParts, route: Route, asking: Asking) {
    super(parts, route);
    this.clientId = asking.clientId;
    this.request = asking.request;
    this.origin = asking.origin;
    this.#asking = asking;
  }

  get caller(): Caller | undefined {
    return this.route.caller;
  }

  override start(): void {
    const { timeoutMs } = this.#asking;
    this.route.inFlight.add(this);
    if (timeoutMs !== undefined) this.#timer = afterTimeout(timeoutMs, (reason) => this.#onTimeout(reason));
    super.start();
  }

  answered({ result, text }: Response): void {
    const errorType = !result ? "JsonRpcError" : result.isError === true ? "ToolInvocationError" : undefined;
    this.#settle({ errorType, resultBytes: Buffer.byteLength(text) });
  }

  cancelled(): void {
    this.#settle({ errorType: "CancellationError" });
    this.route.responder.open();
    this.route.responder.end();
    this.abort();
  }

  override whole(status: number, message?: Message, upstreamSessionId?: string): void {
    if (status < 400 && !(message?.kind === "response" && this.mayCarry(message.id))) this.fail(noResponse());
    else super.whole(status, message, upstreamSessionId);
  }

  override event(message: Message | undefined, fields: StreamFields): boolean {
    if (fields.id && !this.#isResumable && !this.route.outgoing.isStateless) {
      this.#isResumable = true;
      (this.#openedSession ?? this.route).inFlight.remember(this);
    }
    if (message?.kind === "notification" && message.method === "notifications/subscriptions/acknowledged") {
      const { responder, caller, session, owner } = this.route;
      this.parts.listChanges.subscribe(responder, {
        id: this.clientId,
        granted: message.params.notifications,
        caller,
        session,
        owner,
      });
    }
    return super.event(message, fields);
  }

  override end(): void {
    if (this.#isSettled || this.#isResumable || this.#asking.timeoutMs === undefined) super.end();
    else this.fail(noResponse());
  }

  override fail(failure: UpstreamFailure): void {
    if (this.#isSettled) return super.end();
    this.#settle({ errorType: failure.type });
    super.fail(failure);
  }

  protected override requestId(): Id {
    return this.clientId;
  }

  protected override mayCarry(id: Id | undefined): boolean {
    return !this.#isSettled && (id === undefined || id === this.request.id);
  }

  protected override sessionIdFor(upstreamSessionId: string | undefined): string | undefined {
    const opensSession =
      this.request.method === "initialize" && !this.route.session && !this.route.outgoing.isStateless;
    if (!opensSession || upstreamSessionId === undefined) return super.sessionIdFor(upstreamSessionId);
    this.#openedSession = this.parts.sessions.open(upstreamSessionId, this.route.caller);
    return this.#openedSession.id;
  }

  protected override onHangUp(): void {
    const { session } = this.route;
    // In a session, hanging up is not cancelling: the call goes on, and its end is still recorded.
    if (session && !this.#isResumable && !this.#isSettled) return this.goOnUnheard();
    if (!this.#isResumable) this.#settle({ errorType: "CancellationError" });
    this.abort();
  }

  protected override onClosed(): void {
    this.parts.listChanges.unsubscribe(this.route.responder);
    if (!this.#isResumable || this.#asking.timeoutMs === undefined)
      this.#settle({ errorType: "UpstreamProtocolError" });
  }

  #onTimeout(reason: string): void {
    const { outgoing } = this.route;
    this.#settle({ errorType: "TimeoutError" });
    if (!outgoing.isStateless && this.request.method !== "initialize") {
      const message = notification("notifications/cancelled", { requestId: this.request.id, reason });
      sendAndForget(this.parts.upstream, { ...outgoing, message, headers: this.route.session?.headers ?? NO_HEADERS });
    }
    this.giveUp(200, ERROR.timedOut, reason);
  }

  #settle(ending: Ending): void {
    if (this.#isSettled) return;
    this.#isSettled = true;
    clearTimeout(this.#timer);
    const { inFlight, session } = this.route;
    inFlight.remove(this);
    // In a session, a server that has not answered still may.
    if (session && ending.resultBytes === undefined) inFlight.remember(this);
    this.#asking.onEnding(ending);
  }
}
