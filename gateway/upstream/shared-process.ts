import { ownRequest } from "../../lib/mcp/client/negotiate.ts";
import type { UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { stringOrEmpty } from "../../lib/mcp/json.ts";
import {
  errorResponse,
  type Message,
  type Notification,
  notification,
  type Request,
  type Response,
  resultResponse,
} from "../../lib/mcp/message.ts";
import { ERROR, type NotificationMethod } from "../../lib/mcp/protocol.ts";
import { ReplyStream } from "../request/reply-stream.ts";
import { answerFor, initializeRequest } from "./shared-handshake.ts";
import { MAX_SUBSCRIBED_LENGTH, type SharedSession } from "./shared-session.ts";
import { KEEP_ALIVE_MS } from "./standalone-stream.ts";
import type { StdioChild } from "./stdio-child.ts";
import type { StdioExchange } from "./stdio-exchange.ts";
import { IGNORE_REPLY, type ReplySink } from "./upstream.ts";

const LIST_CHANGED = /^notifications\/(tools|prompts|resources)\/list_changed$/;
const CANNOT_ASK = "this process serves many callers (transport.isolation: Shared), so it can ask none of them";

export interface SharedProcessParts {
  /** Different callers use it, and the server keeps no state. Otherwise all its sessions are one caller's. */
  isForAll: boolean;
  /** Starts the server for this request, or says why there is no room. */
  start(first: Request, onStop: () => void): StdioChild | string;
  onSessionEnd(session: SharedSession): void;
  /** It has neither a process nor a session. */
  onUnused(): void;
}

/** What waits for the server's answer to `initialize`. */
interface Waiter {
  onAnswer(child: StdioChild, answer: Response): void;
  onFailure(failure: UpstreamFailure): void;
}

/** Serves many sessions with one process, which sees them as one. Their ids and progress tokens are unique already. */
export class SharedProcess {
  readonly sessions = new Set<SharedSession>();
  child: StdioChild | undefined;
  readonly #parts: SharedProcessParts;
  readonly #waiters = new Set<Waiter>();
  readonly #keepAlive = setInterval(
    () => this.sessions.forEach(({ standalone }) => standalone.current?.keepAlive()),
    KEEP_ALIVE_MS,
  ).unref();
  #answer: Response | undefined;

  constructor(parts: SharedProcessParts) {
    this.#parts = parts;
  }

  initialize(session: SharedSession, request: Request, sink: ReplySink, exchange: StdioExchange): void {
    // The server may ask for roots as soon as it is initialized.
    this.sessions.add(session);
    const accept = (_child: StdioChild, answer: Response): void =>
      sink.reply(200, answerFor(request, answer), session.id);
    this.#whenReady(request, sink, exchange, accept, () => this.leave(session));
  }

  deliver(session: SharedSession, message: Message | undefined, sink: ReplySink, exchange: StdioExchange): void {
    if (!message) {
      const stream = new ReplyStream(sink, false);
      exchange.onAbort = () => session.standalone.forget(stream);
      return session.standalone.listen(stream);
    }
    if (message.kind !== "request") {
      if (this.#answer && this.#isForServer(message)) this.child?.write(message);
      return sink.reply(202);
    }
    const { id, method } = message;
    if (method === "initialize")
      return sink.reply(400, errorResponse(id, ERROR.invalidRequest, "the session is initialized already"));
    // One caller's level must not be all callers'.
    if (this.#parts.isForAll && (method === "logging/setLevel" || (method === "ping" && !this.child)))
      return sink.reply(200, resultResponse(id, {}));
    this.#whenReady(message, sink, exchange, (child) => this.#request(child, session, message, sink, exchange));
  }

  leave(session: SharedSession): void {
    if (!this.sessions.delete(session)) return;
    this.#parts.onSessionEnd(session);
    session.standalone.end();
    this.child?.withdraw(session);
    for (const uri of session.uris)
      if (!this.#isSubscribed(uri)) this.child?.write(ownRequest("resources/unsubscribe", { uri }));
    this.#endIfUnused();
  }

  #isSubscribed(uri: string): boolean {
    return this.sessions.values().some(({ uris }) => uris.has(uri));
  }

  /** A cancellation has been checked to name one of its sender's own requests. */
  #isForServer(message: Notification | Response): boolean {
    const method = message.kind === "notification" ? message.method : undefined;
    return this.#parts.isForAll ? method === "notifications/cancelled" : method !== "notifications/initialized";
  }

  #request(
    child: StdioChild,
    session: SharedSession,
    request: Request,
    sink: ReplySink,
    exchange: StdioExchange,
  ): void {
    const { id, method, params } = request;
    const uri = stringOrEmpty(params.uri);
    if (!this.sessions.has(session))
      return sink.reply(404, errorResponse(id, ERROR.unknownSession, "the session has ended; initialize again"));
    if (method === "resources/unsubscribe") {
      session.unsubscribe(uri);
      if (this.#isSubscribed(uri)) return sink.reply(200, resultResponse(id, {}));
    }
    if (method !== "resources/subscribe") return exchange.request(child, request, sink, session);
    if (!session.subscribe(uri)) {
      const why = `this session's subscriptions are over the limit of ${MAX_SUBSCRIBED_LENGTH} characters; end some`;
      return sink.reply(200, errorResponse(id, ERROR.invalidRequest, why));
    }
    const onResponse = ({ error }: Response): void => error && session.unsubscribe(uri);
    exchange.request(child, request, sink, session);
    child.onResponse(id, onResponse);
  }

  /** Starts the process if none runs. If it cannot be used, the request is answered here and `onNever` is called. */
  #whenReady(
    request: Request,
    sink: ReplySink,
    exchange: StdioExchange,
    onReady: (child: StdioChild, answer: Response) => void,
    onNever?: () => void,
  ): void {
    if (this.child && this.#answer) return onReady(this.child, this.#answer);
    const waiter: Waiter = {
      onAnswer: (child, answer) => {
        exchange.onAbort = undefined;
        if (answer.result) return onReady(child, answer);
        sink.reply(200, answerFor(request, answer));
        onNever?.();
      },
      onFailure: (failure) => (sink.fail(failure), onNever?.()),
    };
    exchange.onAbort = () => {
      if (!this.#waiters.delete(waiter)) return;
      onNever?.();
      // It may never answer, and the next request would wait for it too.
      if (this.#waiters.size === 0) this.child?.close();
    };
    this.#waiters.add(waiter);
    const whyNot = this.child ? undefined : this.#start(request);
    if (whyNot === undefined) return;
    this.#waiters.delete(waiter);
    sink.reply(503, errorResponse(request.id, ERROR.notReady, whyNot));
    onNever?.();
  }

  #start(first: Request): string | undefined {
    const child = this.#parts.start(first, () => this.#onStop(child as StdioChild));
    if (typeof child === "string") return child;
    this.child = child;
    child.onUnaddressed = (message) => this.#route(child, message);
    const takeWaiters = (): Waiter[] => {
      const waiters = [...this.#waiters];
      this.#waiters.clear();
      return waiters;
    };
    const onMessage = (answer: Message | undefined): boolean => {
      if (answer?.kind !== "response") return true;
      if (answer.result) {
        this.#answer = answer;
        child.write(notification("notifications/initialized"));
      }
      for (const waiter of takeWaiters()) waiter.onAnswer(child, answer);
      if (!answer.result) child.close();
      return true;
    };
    const fail = (failure: UpstreamFailure): void => {
      for (const waiter of takeWaiters()) waiter.onFailure(failure);
      child.close();
    };
    const sink: ReplySink = { ...IGNORE_REPLY, reply: (_status, answer) => onMessage(answer), event: onMessage, fail };
    child.request(initializeRequest(this.#parts.isForAll ? undefined : first), new ReplyStream(sink, false));
    return undefined;
  }

  /** A session that has lost nothing goes on with the next process. The rest end, which tells their clients. */
  #onStop(child: StdioChild): void {
    this.child = this.#answer = undefined;
    const withTasks = child.tasks?.all();
    for (const session of this.sessions)
      if (!this.#parts.isForAll || session.uris.size > 0 || withTasks?.has(session.ownerKey)) this.leave(session);
    this.#endIfUnused();
  }

  #endIfUnused(): void {
    if (this.child || this.sessions.size > 0) return;
    clearInterval(this.#keepAlive);
    this.#parts.onUnused();
  }

  /** For a message that names no request. */
  #route(child: StdioChild, message: Request | Notification): void {
    const { method, params } = message;
    const sessions = [...this.sessions];
    const sendTo = (recipients: SharedSession[], sent: Message = message): void => {
      for (const session of recipients) {
        const stream = session.standalone.current ?? child.newestCall(session);
        if (stream) stream.send(sent);
        else session.standalone.queue(sent);
      }
    };
    if (message.kind === "request" && method === "ping") child.write(resultResponse(message.id, {}));
    else if (message.kind === "request" && this.#parts.isForAll)
      child.write(errorResponse(message.id, ERROR.methodNotFound, CANNOT_ASK));
    else if (LIST_CHANGED.test(method)) sendTo(sessions, notification(method as NotificationMethod));
    else if (method === "notifications/resources/updated") sendTo(sessions.filter((one) => one.watches(message)));
    else if (method.startsWith("notifications/tasks"))
      sendTo(sessions.filter(({ ownerKey }) => !child.tasks || child.tasks.ownerOf(params.taskId) === ownerKey));
    // Even with one call under way, a log line may be left over from another caller's. So nobody gets it.
    else if (!this.#parts.isForAll) {
      const call = child.newestCall();
      const listening = sessions.filter(({ standalone }) => standalone.current);
      if (call) call.send(message);
      else sendTo((listening.length > 0 ? listening : sessions).slice(-1));
    }
  }
}
