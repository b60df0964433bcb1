import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import type { InputRequiredResult } from "@modelcontextprotocol/server";
import { NO_ANSWER, type Peer } from "../../lib/mcp/client/peer.ts";
import { isObject, type JsonObject, numberOrNaN } from "../../lib/mcp/json.ts";
import {
  type Body,
  errorResponse,
  type Id,
  metaOf,
  type Notification,
  notification,
  type Request,
  request as requestMessage,
  written,
} from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { timerDelay } from "../../lib/timer.ts";
import type { RequestsInFlight } from "../limits/in-flight.ts";
import { repliesOfSidecars } from "../limits/large-replies.ts";
import { type Holders, NO_HOLDERS } from "../limits/shared-limit.ts";
import { isSubscription, type RequestContext } from "../request/context.ts";
import { type ReplyStream, replyStreamTo } from "../request/reply-stream.ts";
import { afterCallTimeout } from "../request/timeout.ts";
import { type Subject, subjectOf } from "./exchanged-tokens.ts";
import type { WaitingClient } from "./forwarded-call.ts";
import type { Parked } from "./parked.ts";
import { type AggregatorSession, INPUT_REQUESTS } from "./session.ts";

const CACHEABLE = /\/list$|^resources\/read$|^server\/discover$/;
const LIST_TTL_MS = 5000;
/** Every operation ends in an abort, and a reason of its own would cost each a stack trace. */
const ENDED = new DOMException("This operation was aborted", "AbortError");

/** The client's request that waits for a reply now. */
interface OpenRequest {
  request: RequestContext;
  message: Request;
  replies: ReplyStream;
  timer: NodeJS.Timeout | undefined;
  release(): void;
}

function inClientsRevision(result: JsonObject, method: string, isStateless: boolean): JsonObject {
  const { resultType = "complete", ttlMs, cacheScope: _scope, structuredContent, ...rest } = result;
  // Before 2026-07-28 structured content is an object, and clients refuse a result with any other.
  if (!isStateless) return { ...rest, structuredContent: isObject(structuredContent) ? structuredContent : undefined };
  const isCacheable = resultType === "complete" && CACHEABLE.test(method);
  const hints = { ttlMs: method === "resources/read" ? (ttlMs ?? 0) : LIST_TTL_MS, cacheScope: "private" };
  return { ...rest, structuredContent, resultType, ...(isCacheable && hints) };
}

function unlessSent(callbacks: readonly (() => void)[], isSent: boolean): void {
  if (!isSent) for (const callback of callbacks) callback();
}

/**
 * The client's side of one thing that it has asked for. That is one request, unless a server needs input from a
 * stateless client: it is then given an `input_required` result, and the operation is parked until its next request.
 */
export class Operation implements Peer, WaitingClient {
  readonly session: AggregatorSession;
  readonly isStateless: boolean;
  waitingSince = performance.now();
  endsAt = Infinity;
  expiresAt = Infinity;
  subject: Subject | undefined;
  hasHungUp = false;
  /** Each is called if the reply is written, but does not reach the client. */
  readonly onUndelivered: (() => void)[] = [];
  readonly holds = new Map<object, () => void>();
  readonly #stop = new AbortController();
  readonly #parked: Parked<Operation>;
  readonly #inFlight: RequestsInFlight;
  readonly #timeoutMs: number;
  readonly #unanswered = new Map<string, { method: string; params: JsonObject; answer: (reply: Body) => void }>();
  #open: OpenRequest | undefined;
  #parking: { token: string; timer: NodeJS.Timeout } | undefined;
  #result: Body | undefined;
  /** Those of the server that it called last, which is taken for the one that asks for input. */
  #serverHolders: Holders = NO_HOLDERS;
  #progress = -Infinity;

  constructor(
    request: RequestContext,
    message: Request,
    session: AggregatorSession,
    parked: Parked<Operation>,
    inFlight: RequestsInFlight,
  ) {
    this.session = session;
    this.isStateless = request.isStateless;
    this.#parked = parked;
    this.#inFlight = inFlight;
    this.#timeoutMs = timerDelay(request.snapshot.settings.callTimeoutMs);
    setMaxListeners(0, this.#stop.signal);
    session.operations++;
    this.#attach(request, message);
  }

  /** Aborted when the operation ends, however it does. */
  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** What to put in the `_meta` of a request made for this one. */
  get meta(): JsonObject | undefined {
    return metaOf(this.#open?.message.params);
  }

  /** False if a call under these holders could not be parked, should its server ask for input. */
  mayCallAs(serverHolders: Holders): boolean {
    this.#serverHolders = serverHolders;
    return !this.isStateless || this.#parked.hasRoomFor(serverHolders);
  }

  /** The request that waits now, if it has this id and can be cancelled. */
  requestWithId(id: unknown): RequestContext | undefined {
    const { message, request } = this.#open ?? {};
    return message?.id === id && message?.method !== "initialize" ? request : undefined;
  }

  ask(method: string, params: JsonObject, until: AbortSignal): Promise<Body> {
    const { session } = this;
    const isTooLate = until.aborted || this.signal.aborted || this.hasHungUp || session.isClosed;
    if (isTooLate || session.capabilities[INPUT_REQUESTS.get(method) ?? ""] === undefined)
      return Promise.resolve(NO_ANSWER);
    const id = randomUUID();
    return new Promise((resolve) => {
      const answer = (reply: Body): void => {
        this.waitingSince = performance.now();
        this.#unanswered.delete(id);
        session.inputRequests.delete(id);
        until.removeEventListener("abort", withdraw);
        resolve(reply);
      };
      const withdraw = (): void => {
        if (!this.isStateless) this.#sendCancellation(id);
        answer(NO_ANSWER);
      };
      until.addEventListener("abort", withdraw);
      this.#unanswered.set(id, { method, params, answer });
      if (this.isStateless) return void setImmediate(() => this.#park());
      session.inputRequests.set(id, answer);
      this.#open?.replies.send(requestMessage(id, method, params));
    });
  }

  notify({ method, params }: Notification): void {
    if (method === "notifications/message") this.send(notification(method, params));
    const progressToken = this.meta?.progressToken;
    if (method !== "notifications/progress" || progressToken === undefined) return;
    // The calls of a batch each count from the start, and progress must rise (MCP 2025-11-25, Progress).
    const progress = numberOrNaN(params.progress);
    const isAhead = progress > this.#progress;
    this.#progress = isAhead ? progress : Math.max(this.#progress, 0) + 1;
    const total = isAhead ? params.total : undefined;
    this.send(notification(method, { ...params, progressToken, progress: this.#progress, total }));
  }

  send(message: Notification): void {
    this.#open?.replies.send(message);
  }

  /** A flat call that is on its way needs only its text. The parsed and canonical forms would triple what it holds. */
  dropArgumentCopies(): void {
    const { request, message } = this.#open ?? {};
    if (request?.call && message) request.call.payload = request.call.arguments = message.params.arguments = undefined;
  }

  keepAlive(): void {
    this.#open?.replies.keepAlive();
  }

  /** Goes on with the request that repeats a parked one. */
  resume(request: RequestContext, message: Request): void {
    this.#unpark();
    this.#attach(request, message);
    const { inputResponses } = message.params;
    for (const [id, result] of Object.entries(isObject(inputResponses) ? inputResponses : {}))
      if (isObject(result)) this.#unanswered.get(id)?.answer({ result });
    if (this.#result) this.finish(this.#result);
    else this.#park();
  }

  /** A parked operation keeps the result for its client's next request. */
  finish(result: Body): void {
    this.#result = result;
    if (this.#open) this.cutShort(result);
  }

  cutShort(result: Body): void {
    // Input requests are withdrawn first, on the stream that the reply closes.
    this.#end();
    this.#reply(result);
  }

  /** Ends it with no reply, and gives the request that was waiting for one. */
  abort(): RequestContext | undefined {
    const request = this.#detach()?.request;
    this.#end();
    return request;
  }

  cancel(): void {
    const responder = this.abort()?.responder;
    responder?.open();
    responder?.end();
  }

  reviewHolds(): void {
    for (const review of this.holds.values()) review();
  }

  #attach(request: RequestContext, message: Request): void {
    // Only the reply to `initialize` names the session.
    const replies = replyStreamTo(request.responder, this.isStateless, request.session ? undefined : this.session.id);
    const timer = isSubscription(message) ? undefined : afterCallTimeout(this.#timeoutMs, (why) => this.#timeOut(why));
    this.#open = { request, message, replies, timer, release: this.#inFlight.add(request) };
    this.endsAt = performance.now() + this.#timeoutMs;
    this.session.subject = this.subject = subjectOf(request);
    this.expiresAt = request.expiresAt;
    request.responder.onHangUp = this.#onHangUp.bind(this, request);
  }

  #detach(): OpenRequest | undefined {
    const open = this.#open;
    this.#open = undefined;
    clearTimeout(open?.timer);
    open?.release();
    return open;
  }

  #onHangUp(request: RequestContext): void {
    if (this.#open?.request !== request) return;
    if (!request.session || this.session.isClosed) return void this.abort();
    // In a session, hanging up is not cancelling.
    this.hasHungUp = true;
    this.reviewHolds();
  }

  #timeOut(why: string): void {
    const open = this.#detach();
    open?.replies.finish(errorResponse(open.message.id, ERROR.timedOut, why));
    this.#end();
  }

  #end(): void {
    if (this.signal.aborted) return;
    const { session } = this;
    this.#unpark();
    session.operations--;
    session.touch();
    this.#stop.abort(ENDED);
    if (this.isStateless) for (const { answer } of this.#unanswered.values()) answer(NO_ANSWER);
    // In a session an input request may have come with one call and belong to another.
    else if (session.operations === 0) {
      for (const id of session.inputRequests.keys()) this.#sendCancellation(id);
      session.declineInputRequests();
    }
  }

  #sendCancellation(requestId: Id): void {
    const cancellation = notification("notifications/cancelled", { requestId });
    if (this.#open && !this.hasHungUp) this.send(cancellation);
    else this.session.notify(cancellation);
  }

  #reply({ result, error }: Body): void {
    const open = this.#detach();
    if (!open) return;
    const { id, method } = open.message;
    const response = written(id, result ? { result: inClientsRevision(result, method, this.isStateless) } : { error });
    const { responder, holders } = open.request;
    // Bound, since a closure would keep the result in memory beside the bytes that wait to be read.
    const onEnd = unlessSent.bind(undefined, this.onUndelivered);
    repliesOfSidecars.watchDelivery(responder, holders, response.text.length, onEnd);
    open.replies.finish(response);
  }

  #park(): void {
    if (!this.#open || this.#unanswered.size === 0) return;
    const asked = [...this.#unanswered].map(([id, { method, params }]) => [id, { method, params }] as const);
    const token = this.#parked.add(this, [...this.#open.request.holders, ...this.#serverHolders]);
    this.#parking = { token, timer: setTimeout(() => this.#end(), this.#timeoutMs).unref() };
    const result = { resultType: "input_required", requestState: token } satisfies InputRequiredResult;
    this.#reply({ result: { ...result, inputRequests: Object.fromEntries(asked) } });
  }

  #unpark(): void {
    clearTimeout(this.#parking?.timer);
    this.#parked.delete(this.#parking?.token ?? "");
  }
}
