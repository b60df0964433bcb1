import { randomUUID } from "node:crypto";
import { setMaxListeners } from "node:events";
import { isObject, type JsonObject, numberOrNaN } from "../../lib/mcp/json.ts";
import {
  type Id,
  metaOf,
  type Notification,
  notification,
  type Request,
  request,
  written,
} from "../../lib/mcp/message.ts";
import type { StdioStream } from "../request/reply-stream.ts";
import { NO_ANSWER, type Peer, type Reply } from "./conversation.ts";
import { type Presence, QUESTIONS } from "./session.ts";

/** Marks a `requestState` as this gateway's own, not a server's. */
export const PARKED_PREFIX = "hangar-parked:";
const CACHEABLE = /\/list$|^resources\/read$|^server\/discover$/;
const LIST_TTL_MS = 5000;
/** Every operation ends in an abort, and a reason of its own would cost each a stack trace. */
const ENDED = new DOMException("This operation was aborted", "AbortError");

interface Question {
  method: string;
  params: JsonObject;
  answer: (reply: Reply) => void;
}

/** The request that is waiting for an answer now, and the way back to its client. */
interface Turn {
  request: Request;
  stream: StdioStream;
}

function inEra(result: JsonObject, method: string, isStateless: boolean): JsonObject {
  const { resultType = "complete", ttlMs, cacheScope: _scope, structuredContent, ...rest } = result;
  // Before 2026-07-28 structured content is an object, and clients refuse a result with any other.
  if (!isStateless) return { ...rest, structuredContent: isObject(structuredContent) ? structuredContent : undefined };
  const hints = resultType === "complete" &&
    CACHEABLE.test(method) && {
      ttlMs: method === "resources/read" ? (ttlMs ?? 0) : LIST_TTL_MS,
      cacheScope: "private",
    };
  return { ...rest, structuredContent, resultType, ...hints };
}

/**
 * One thing that a client has asked for, in the client's era. A stateless client cannot be sent a question, so it is
 * given an `input_required` result, and the operation waits here for the request that brings the answers.
 */
export class Operation implements Peer {
  readonly presence: Presence;
  readonly isStateless: boolean;
  /** Since when the client has been waiting: its request came, or it answered a question. */
  waitingSince = performance.now();
  /** When the request that is waiting times out. */
  endsAt: number;
  /** When the client's credential expires, in ms since the epoch. */
  expiresAt = Infinity;
  /** The client has hung up without cancelling. */
  isUnheard = false;
  /** For each call that waits for approval, what withdraws it if it should wait no longer. */
  readonly holds = new Map<object, () => void>();
  readonly #stop = new AbortController();
  readonly #parked: Map<string, Operation>;
  readonly #unanswered = new Map<string, Question>();
  #turn: Turn | undefined;
  #token: string | undefined;
  #parkTimer: NodeJS.Timeout | undefined;
  readonly #patienceMs: number;
  #reply: Reply | undefined;
  #progress = -Infinity;

  constructor(
    presence: Presence,
    isStateless: boolean,
    turn: Turn,
    parked: Map<string, Operation>,
    patienceMs: number,
  ) {
    this.presence = presence;
    this.isStateless = isStateless;
    this.#turn = turn;
    this.#parked = parked;
    this.#patienceMs = patienceMs;
    this.endsAt = this.waitingSince + patienceMs;
    setMaxListeners(0, this.#stop.signal);
    presence.operations++;
  }

  get signal(): AbortSignal {
    return this.#stop.signal;
  }

  /** What to put in the `_meta` of a request made for this one. */
  get meta(): JsonObject | undefined {
    return metaOf(this.#turn?.request.params);
  }

  ask(method: string, params: JsonObject, until: AbortSignal): Promise<Reply> {
    const isTooLate = until.aborted || this.signal.aborted || this.isUnheard || this.presence.isClosed;
    if (isTooLate || this.presence.capabilities[QUESTIONS.get(method) ?? ""] === undefined)
      return Promise.resolve(NO_ANSWER);
    const id = randomUUID();
    return new Promise((resolve) => {
      const answer = (reply: Reply): void => {
        this.waitingSince = performance.now();
        this.#unanswered.delete(id);
        this.presence.questions.delete(id);
        until.removeEventListener("abort", withdraw);
        resolve(reply);
      };
      const withdraw = (): void => {
        if (!this.isStateless) this.#tellWithdrawn(id);
        answer(NO_ANSWER);
      };
      until.addEventListener("abort", withdraw);
      this.#unanswered.set(id, { method, params, answer });
      if (this.isStateless) return void setImmediate(() => this.#park());
      this.presence.questions.set(id, answer);
      this.#turn?.stream.send(request(id, method, params));
    });
  }

  notify({ method, params }: Notification): void {
    if (method === "notifications/message") this.send(notification(method, params));
    const progressToken = this.meta?.progressToken;
    if (method !== "notifications/progress" || progressToken === undefined) return;
    // The calls of a batch each count from the start, and progress must rise.
    const progress = numberOrNaN(params.progress);
    const isAhead = progress > this.#progress;
    this.#progress = isAhead ? progress : Math.max(this.#progress, 0) + 1;
    this.send(
      notification(method, {
        ...params,
        progressToken,
        progress: this.#progress,
        total: isAhead ? params.total : undefined,
      }),
    );
  }

  send(message: Notification): void {
    this.#turn?.stream.send(message);
  }

  keepAlive(): void {
    this.#turn?.stream.keepAlive();
  }

  /** Goes on with the request that repeats a parked one. */
  resume(turn: Turn): void {
    this.#unpark();
    this.#turn = turn;
    this.endsAt = performance.now() + this.#patienceMs;
    const { inputResponses } = turn.request.params;
    for (const [id, result] of Object.entries(isObject(inputResponses) ? inputResponses : {})) {
      if (isObject(result)) this.#unanswered.get(id)?.answer({ result });
    }
    if (this.#reply) this.finish(this.#reply);
    else this.#park();
  }

  finish(reply: Reply): void {
    this.#reply = reply;
    if (this.#turn) this.cutShort(reply);
  }

  cutShort(reply: Reply): void {
    // Questions are withdrawn first, on the stream that the answer closes.
    this.#end();
    this.#answer(reply);
  }

  reviewHolds(): void {
    for (const review of this.holds.values()) review();
  }

  /** The client has hung up on this request. One that has been parked since is no longer its to end. */
  abandon(stream: StdioStream): void {
    if (this.#turn?.stream === stream) this.abort();
  }

  abort(): void {
    this.#turn = undefined;
    this.#end();
  }

  #end(): void {
    if (this.signal.aborted) return;
    this.#unpark();
    this.presence.operations--;
    this.presence.lastUsed = performance.now();
    this.#stop.abort(ENDED);
    if (this.isStateless) for (const { answer } of this.#unanswered.values()) answer(NO_ANSWER);
    // In a session a question may have come with one call and belong to another.
    else if (this.presence.operations === 0) {
      for (const id of this.presence.questions.keys()) this.#tellWithdrawn(id);
      this.presence.declineQuestions();
    }
  }

  #tellWithdrawn(requestId: Id): void {
    const cancellation = notification("notifications/cancelled", { requestId });
    if (this.#turn && !this.isUnheard) this.send(cancellation);
    else this.presence.tell(cancellation);
  }

  #answer({ result, error }: Reply): void {
    const turn = this.#turn;
    this.#turn = undefined;
    turn?.stream.finish(
      written(turn.request.id, result ? { result: inEra(result, turn.request.method, this.isStateless) } : { error }),
    );
  }

  #park(): void {
    if (!this.#turn || this.#unanswered.size === 0) return;
    const inputRequests = Object.fromEntries(
      [...this.#unanswered].map(([id, { method, params }]) => [id, { method, params }]),
    );
    this.#token = PARKED_PREFIX + randomUUID();
    this.#parked.set(this.#token, this);
    this.#parkTimer = setTimeout(() => this.abort(), this.#patienceMs).unref();
    this.#answer({ result: { resultType: "input_required", inputRequests, requestState: this.#token } });
  }

  #unpark(): void {
    clearTimeout(this.#parkTimer);
    if (this.#token) this.#parked.delete(this.#token);
  }
}
