import type { Logger } from "../../lib/logger.ts";
import { errorResponse, type Id, type Message } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { timerDelay } from "../../lib/timer.ts";
import type { Responder } from "../request/context.ts";
import { type InFlight, type Origin, restoreAliases } from "./pending-requests.ts";
import type { Sessions } from "../sessions/sessions.ts";
import { principalKey } from "../../policy/principal.ts";
import {
  type Exchange,
  NO_HEADERS,
  type Outgoing,
  type ReplySink,
  sendAndForget,
  type StreamFields,
  type Upstream,
  type UpstreamFailure,
} from "../upstream/upstream.ts";
import type { ListChanges } from "./list-changes.ts";
import { type FilterParts, filterReply, type Reader, withholdUnknown } from "./filters/result-filter.ts";

/** Each answer is a request of our own, of which a server must not be able to cause any number. */
const MAX_DECLINED_REQUESTS = 64;

export interface RelayParts extends FilterParts {
  upstream: Upstream;
  sessions: Sessions;
  listChanges: ListChanges;
  logger: Logger;
}

export interface Route extends Reader {
  outgoing: Outgoing;
  responder: Responder;
  inFlight: InFlight;
}

export function afterTimeout(timeoutMs: number, then: (reason: string) => void): NodeJS.Timeout {
  const expire = (): void => then(`the server did not answer within ${timeoutMs / 1000} s (spec.gateway.callTimeout)`);
  return setTimeout(expire, timerDelay(timeoutMs)).unref();
}

/** Carries one exchange with the upstream back to its client. On its own it serves those that expect no response. */
export class Relay implements ReplySink {
  /** A stream that answers no request has none. */
  readonly origin: Origin = {};
  protected readonly parts: RelayParts;
  protected readonly route: Route;
  #exchange: Exchange | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #isClosed = false;
  #declined = 0;

  constructor(parts: RelayParts, route: Route) {
    this.parts = parts;
    this.route = route;
  }

  start(): void {
    const { outgoing, responder, session } = this.route;
    if (session) session.openExchanges++;
    // V8 puts a function literal that is assigned to a property in the old generation, and the whole call would follow.
    responder.onHangUp = this.onHangUp.bind(this);
    responder.onDrain = this.#resume.bind(this);
    this.#exchange = this.parts.upstream.send(outgoing, this);
  }

  /** For an exchange that the server should end at once: a notification, an answer or a DELETE. */
  startWithin(timeoutMs: number): void {
    this.#deadline = afterTimeout(timeoutMs, (reason) => this.giveUp(504, ERROR.timedOut, reason));
    this.start();
  }

  whole(status: number, message?: Message, upstreamSessionId?: string): void {
    const { outgoing, responder, session } = this.route;
    if (session && (status === 404 || (outgoing.verb === "DELETE" && status < 300)))
      this.parts.sessions.forget(session);
    const text = message?.kind === "response" ? this.#toClient(message, status >= 400) : undefined;
    const unreadable =
      status >= 400
        ? errorResponse(this.requestId(), ERROR.upstreamFailed, `the server answered HTTP ${status}`).text
        : undefined;
    responder.whole(status, text ?? unreadable, this.sessionIdFor(status < 300 ? upstreamSessionId : undefined));
    this.#close();
  }

  open(upstreamSessionId?: string): void {
    const { outgoing, responder, session } = this.route;
    responder.open(this.sessionIdFor(upstreamSessionId));
    if (!session || responder.isOver) return;
    if (outgoing.verb === "GET" && !outgoing.headers.has("last-event-id")) session.listener = responder;
    this.parts.listChanges.catchUp(session, responder);
  }

  event(message: Message | undefined, fields: StreamFields): boolean {
    const data = message && this.#toClient(message);
    // An event with an id and empty data is how a server offers resumption, and some clients see no id without data.
    const isPriming = data === undefined && fields.id !== undefined;
    return this.route.responder.frame({ ...fields, data: isPriming ? "" : data });
  }

  end(): void {
    this.route.responder.end();
    this.#close();
  }

  fail(failure: UpstreamFailure): void {
    this.parts.logger.warn({ detail: failure.detail }, "an exchange with the server failed");
    this.parts.catalog.suspect();
    this.giveUp(502, ERROR.upstreamFailed, failure.message);
  }

  protected requestId(): Id | undefined {
    return undefined;
  }

  /** Whether a response may travel on this exchange. A GET may be a resumption, which replays any. */
  protected mayCarry(_id: Id | undefined): boolean {
    return true;
  }

  protected sessionIdFor(upstreamSessionId: string | undefined): string | undefined {
    return upstreamSessionId === undefined ? undefined : this.route.session?.id;
  }

  protected onHangUp(): void {
    // A notification or an answer must arrive even if its sender does not wait for the 202.
    if (this.route.outgoing.verb === "GET") this.abort();
    else setTimeout(() => this.abort(), 5000).unref();
  }

  /** Ends the exchange with an error of our own. */
  protected giveUp(status: number, code: number, why: string): void {
    const { responder } = this.route;
    const id = this.requestId();
    const { text } = errorResponse(id, code, why);
    if (!responder.isOpen) responder.whole(status, text);
    else if (id !== undefined) responder.frame({ event: "message", data: text });
    responder.end();
    this.abort();
  }

  protected abort(): void {
    if (!this.#isClosed) this.#exchange?.abort();
    this.#close();
  }

  protected goOnUnheard(): void {
    this.#exchange?.unheard?.();
    this.#resume();
  }

  protected onClosed(): void {}

  #resume(): void {
    this.#exchange?.resume();
  }

  #close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearTimeout(this.#deadline);
    const { session } = this.route;
    if (session) {
      session.openExchanges--;
      session.lastUsed = performance.now();
    }
    this.onClosed();
  }

  /** The server waits for an answer to a request that the client never gets. */
  #decline(id: Id): void {
    const { outgoing, session } = this.route;
    if (outgoing.isStateless || ++this.#declined > MAX_DECLINED_REQUESTS) return;
    const message = errorResponse(id, ERROR.refused, "The request was withheld from the client.");
    sendAndForget(this.parts.upstream, { ...outgoing, verb: "POST", message, headers: session?.headers ?? NO_HEADERS });
  }

  /** A filter that throws has withheld the message. */
  #filter(message: Message, origin: Origin): string | undefined {
    try {
      return filterReply(message, this.route, origin, this.parts);
    } catch (error) {
      const correlation_id = origin.trace?.correlationId;
      this.parts.logger.error({ err: error, correlation_id }, "a message of the server could not be filtered");
      if (message.kind !== "response") return undefined;
      const why = "Result withheld: the gateway could not check it. The server did receive the request.";
      const standIn = errorResponse(message.id, ERROR.internal, why);
      return restoreAliases(standIn, standIn.text);
    }
  }

  #toClient(message: Message, isHttpError = false): string | undefined {
    const { outgoing, inFlight, caller } = this.route;
    if (message.kind !== "response") {
      const shown = this.#filter(message, this.origin);
      if (shown === undefined && message.kind === "request") this.#decline(message.id);
      return shown;
    }
    if (!this.mayCarry(message.id)) return undefined;
    const id = message.id ?? (outgoing.message?.kind === "request" ? outgoing.message.id : undefined);
    const pending = id === undefined ? undefined : inFlight.get(id);
    if (pending && (pending.caller === caller || principalKey(pending.caller) === principalKey(caller))) {
      const text = this.#filter(message, pending.origin);
      pending.answered(message);
      return text;
    }
    // An HTTP error is about this very exchange, whatever id it has.
    if (isHttpError && message.error) return this.#filter(message, this.origin);
    const origin = id === undefined ? undefined : inFlight.pastOrigin(id, caller);
    return origin ? this.#filter(message, origin) : withholdUnknown(message, this.route, this.parts);
  }
}
