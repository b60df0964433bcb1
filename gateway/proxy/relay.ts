import type { Logger } from "../../lib/logger.ts";
import { detailOf, NO_HEADERS, protocolError, type UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { errorResponse, type Id, type Message } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";
import { memo } from "../../policy/match/memo.ts";
import { principalKey } from "../../policy/principal.ts";
import type { RequestsInFlight } from "../limits/in-flight.ts";
import { requestIdOf } from "../request/context.ts";
import type { StreamFields } from "../request/reply-stream.ts";
import { afterCallTimeout } from "../request/timeout.ts";
import type { Sessions } from "../sessions/sessions.ts";
import {
  type Exchange,
  type Outgoing,
  type ReplySink,
  sendAndForget,
  Unauthorized,
  type Upstream,
} from "../upstream/upstream.ts";
import { type FilterParts, filterReply, withholdUnknown } from "./result-filter.ts";
import type { ListChanges } from "./list-changes.ts";
import { type PendingRequests, type ReplyOrigin, restoreAliases } from "./pending-requests.ts";
import type { ProxyRequest, ProxySession } from "./session.ts";

/**
 * Each answer is a request of our own, of which a server must not be able to cause any number.
 * @limit A server's requests on one stream that get an error when a result rule drops them. Later ones get no answer.
 */
const MAX_DECLINED_REQUESTS = 64;
/** A notification or an answer must arrive even if its sender does not wait for the 202. */
const AFTER_HANG_UP_MS = 5000;

export interface RelayParts extends FilterParts {
  upstream: Upstream;
  sessions: Sessions<ProxySession>;
  /** The pending requests that are in no session. */
  sessionless: PendingRequests;
  inFlight: RequestsInFlight;
  listChanges: ListChanges;
  logger: Logger;
  /** Answers a request whose caller's own token the server has refused. */
  onUnauthorized(request: ProxyRequest, failure: Unauthorized): void;
}

/** The exchanges that use a grant. A listener for each would keep ended calls in memory until a full collection. */
const relaysOf = memo((ended: AbortSignal) => {
  const relays = new ShortLivedMap<number, Relay>();
  ended.addEventListener("abort", () => {
    for (const relay of relays.values()) relay.onGrantEnded();
  });
  return relays;
});
let lastRelayId = 0;

/** Carries one exchange with the server back to its client. On its own it serves those that expect no response. */
export class Relay implements ReplySink {
  /** A stream that answers no request has none. */
  readonly origin: ReplyOrigin = {};
  protected readonly parts: RelayParts;
  protected readonly request: ProxyRequest;
  protected readonly outgoing: Outgoing;
  protected readonly pending: PendingRequests;
  /** Of a GET: it is not known to resume a request. */
  protected readonly isStandalone: boolean = true;
  #exchange: Exchange | undefined;
  #deadline: NodeJS.Timeout | undefined;
  #isClosed = false;
  #declined = 0;
  readonly #id = ++lastRelayId;

  constructor(parts: RelayParts, request: ProxyRequest, outgoing: Outgoing) {
    this.parts = parts;
    this.request = request;
    this.outgoing = outgoing;
    this.pending = request.session?.pending ?? parts.sessionless;
  }

  start(): void {
    const { responder, session } = this.request;
    if (session) session.openExchanges++;
    if (session && this.request.verb === "GET") session.openStreams++;
    // V8 puts a function literal that is assigned to a property in the old generation, and the whole call would follow.
    responder.onHangUp = this.onHangUp.bind(this);
    responder.onDrain = this.resume.bind(this);
    const ended = this.outgoing.callerAuth?.ended;
    if (ended) relaysOf(ended).set(this.#id, this);
    this.#exchange = this.parts.upstream.send(this.outgoing, this);
  }

  onGrantEnded(): void {
    this.fail(protocolError("the caller's connection to the server has ended; a call may have run"));
    this.abort();
  }

  /** For an exchange that the server should end at once: a notification, an answer or a DELETE. */
  startWithTimeout(): void {
    const { callTimeoutMs } = this.request.snapshot.settings;
    this.#deadline = afterCallTimeout(callTimeoutMs, (reason) => this.giveUp(504, ERROR.timedOut, reason));
    this.start();
  }

  reply(status: number, message?: Message, upstreamSessionId?: string): void {
    const { verb, responder, session } = this.request;
    if (session && (status === 404 || (verb === "DELETE" && status < 300))) this.parts.sessions.forget(session);
    else if (session && verb === "DELETE") session.isEnding = false;
    let text = message?.kind === "response" ? this.#textForClient(message, status >= 400) : undefined;
    if (status >= 400) text ??= this.#errorText(ERROR.upstreamFailed, `the server answered HTTP ${status}`);
    responder.reply(status, text, this.sessionIdFor(status < 300 ? upstreamSessionId : undefined));
    this.#close();
  }

  open(upstreamSessionId?: string): void {
    const { verb, responder, session } = this.request;
    responder.open(this.sessionIdFor(upstreamSessionId));
    if (!session || responder.isOver) return;
    if (verb === "GET") session.addStream(responder, this.isStandalone);
    this.parts.listChanges.sendMissed(session, responder);
  }

  event(message: Message | undefined, fields: StreamFields): boolean {
    const data = message && this.#textForClient(message);
    // An event with an id and empty data is how a server offers resumption, and some clients see no id without data.
    const isPriming = data === undefined && fields.id !== undefined;
    return this.request.responder.writeEvent({ ...fields, data: isPriming ? "" : data });
  }

  end(): void {
    this.request.responder.end();
    this.#close();
  }

  fail(failure: UpstreamFailure): void {
    if (failure instanceof Unauthorized && failure.token !== undefined && this.request.credential) {
      this.abort();
      return this.parts.onUnauthorized(this.request, failure);
    }
    this.parts.logger.warn({ detail: detailOf(failure) }, "an exchange with the server failed");
    this.parts.catalog.probeSoon();
    this.giveUp(502, ERROR.upstreamFailed, failure.message);
  }

  /** Whether a response may travel on this exchange. A GET may be a resumption, which replays any. */
  protected mayCarry(_id: Id | undefined): boolean {
    return true;
  }

  protected sessionIdFor(upstreamSessionId: string | undefined): string | undefined {
    return upstreamSessionId === undefined ? undefined : this.request.session?.id;
  }

  protected onHangUp(): void {
    if (this.request.verb === "GET") this.abort();
    else setTimeout(() => this.abort(), AFTER_HANG_UP_MS).unref();
  }

  /** Ends the exchange with an error of our own. */
  protected giveUp(status: number, code: number, why: string): void {
    const { responder, message } = this.request;
    if (!responder.isOpen || message?.kind === "request") responder.reply(status, this.#errorText(code, why));
    responder.end();
    this.abort();
  }

  protected abort(): void {
    if (!this.#isClosed) this.#exchange?.abort();
    this.#close();
  }

  protected resume(): void {
    this.#exchange?.resume();
  }

  /** Sends the server a message of our own, beside this exchange. */
  protected tellServer(message: Message): void {
    const headers = this.request.session?.connection.headers ?? NO_HEADERS;
    sendAndForget(this.parts.upstream, { ...this.outgoing, verb: "POST", message, headers });
  }

  protected onClosed(): void {}

  #errorText(code: number, why: string): string {
    return errorResponse(requestIdOf(this.request.message), code, why).text;
  }

  #close(): void {
    if (this.#isClosed) return;
    this.#isClosed = true;
    clearTimeout(this.#deadline);
    const ended = this.outgoing.callerAuth?.ended;
    if (ended) relaysOf(ended).delete(this.#id);
    const { session } = this.request;
    if (session) {
      session.openExchanges--;
      if (this.request.verb === "GET") session.openStreams--;
      session.lastUsed = performance.now();
    }
    this.onClosed();
  }

  /** A filter that throws has withheld the message. */
  #filter(message: Message, origin: ReplyOrigin): string | undefined {
    try {
      return filterReply(message, this.request, origin, this.parts);
    } catch (error) {
      const correlation_id = origin.trace?.correlationId;
      this.parts.logger.error({ err: error, correlation_id }, "a message of the server could not be filtered");
      if (message.kind !== "response") return undefined;
      const why = "Result withheld: the sidecar could not check it. The server did receive the request.";
      const instead = errorResponse(message.id, ERROR.internal, why);
      return restoreAliases(instead, instead.text);
    }
  }

  #textForClient(message: Message, isHttpError = false): string | undefined {
    const { caller, isStateless } = this.request;
    if (message.kind !== "response") {
      this.parts.tasks.running.learnFrom(message, caller);
      const shown = this.#filter(message, this.origin);
      // The server waits for an answer to a request that the client never gets.
      if (
        shown === undefined &&
        message.kind === "request" &&
        !isStateless &&
        ++this.#declined <= MAX_DECLINED_REQUESTS
      )
        this.tellServer(errorResponse(message.id, ERROR.refused, "The request was withheld from the client."));
      return shown;
    }
    if (!this.mayCarry(message.id)) return undefined;
    const id = message.id ?? requestIdOf(this.outgoing.message);
    const pending = id === undefined ? undefined : this.pending.get(id);
    if (pending && (pending.caller === caller || principalKey(pending.caller) === principalKey(caller))) {
      const text = this.#filter(message, pending.origin);
      this.parts.tasks.running.learnFrom(message, caller, pending.sent);
      pending.complete(message, this.request.responder, text?.length ?? 0);
      return text;
    }
    // An HTTP error is about this very exchange, whatever id it has.
    if (isHttpError && message.error) return this.#filter(message, this.origin);
    const origin = id === undefined ? undefined : this.pending.pastOrigin(id, caller);
    return origin ? this.#filter(message, origin) : withholdUnknown(message, this.request, this.parts);
  }
}
