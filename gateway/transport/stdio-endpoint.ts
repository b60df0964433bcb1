import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { isRefused } from "../../lib/auth/result.ts";
import { writeLine } from "../../lib/lines.ts";
import { type ClientMessage, FramingError, parseClientMessage, tooLarge } from "../../lib/mcp/client-message.ts";
import { versionHeader } from "../../lib/mcp/client/negotiate.ts";
import { errorResponse, type Id, metaOf, type Request } from "../../lib/mcp/message.ts";
import { Outline } from "../../lib/mcp/outline.ts";
import { ERROR, META } from "../../lib/mcp/protocol.ts";
import { reopenDelayMs } from "../../lib/mcp/sse.ts";
import type { Caller } from "../../policy/call.ts";
import { requestIdOf } from "../request/context.ts";
import { Rejection } from "../request/rejection.ts";
import type { ParsedRequest } from "./admission.ts";
import { LIMITS_WITHOUT_SNAPSHOT, type TransportParts } from "./http-endpoint.ts";
import { readLines } from "./stdio-lines.ts";
import { StdioResponder } from "./stdio-responder.ts";

/** @limit How long `hangar run --stdio` waits for open requests once its input ends. */
const LAST_ANSWERS_MS = 10_000;
const DELETE_WAIT_MS = 1000;

export interface StdioOptions {
  transport: TransportParts;
  input: Readable;
  output: Writable;
  /** Declared by whoever started the process. */
  caller: Caller | undefined;
}

interface OpenRequest {
  isStateless: boolean;
  method: string;
  responder: StdioResponder;
  done?: Promise<void>;
}

function pauseAfter({ retryMs }: StdioResponder): Promise<void> {
  return sleep(reopenDelayMs(retryMs), undefined, { ref: false });
}

/** Takes requests over stdio. It does for its one client what an HTTP client does for itself. */
export class StdioEndpoint {
  readonly #options: StdioOptions;
  readonly #open = new Map<Id, OpenRequest>();
  readonly #end = Promise.withResolvers<"client-left" | "session-lost">();
  #hasEnded = false;
  #sessionId: string | undefined;
  #sessionVersion: unknown;
  #listener: StdioResponder | undefined;

  constructor(options: StdioOptions) {
    this.#options = options;
  }

  /** Resolves when the client has left, or when its session is gone: a stdio client never initializes twice. */
  async serve(stop: AbortSignal): Promise<"client-left" | "session-lost"> {
    const { input, output } = this.#options;
    const leave = (): void => this.#end.resolve("client-left");
    output.setMaxListeners(0).on("error", leave);
    stop.addEventListener("abort", leave);
    if (stop.aborted) leave();
    this.#read().then(leave, this.#end.reject);
    try {
      return await this.#end.promise;
    } finally {
      this.#hasEnded = true;
      input.destroy();
      for (const { responder } of this.#open.values()) responder.hangUp();
      this.#listener?.hangUp();
      if (this.#sessionId !== undefined) {
        await Promise.race([this.#send({ verb: "DELETE" }).over, sleep(DELETE_WAIT_MS, undefined, { ref: false })]);
      }
    }
  }

  async #read(): Promise<void> {
    const { transport, input, output } = this.#options;
    const maxBytes = (): number =>
      (transport.snapshots.inForce?.snapshot.settings ?? LIMITS_WITHOUT_SNAPSHOT).maxRequestBytes;
    for await (const line of readLines(input, maxBytes)) {
      if (this.#hasEnded) return;
      try {
        if (line instanceof Outline) throw tooLarge("the message", maxBytes());
        await this.#take(parseClientMessage(line));
      } catch (error) {
        if (!(error instanceof FramingError)) throw error;
        await this.#refuseLine(line instanceof Outline ? line : new Outline().add(line), error);
      }
      if (output.writableNeedDrain) await once(output, "drain").catch(() => undefined);
    }
    const awaited = [...this.#open.values()].filter(({ method }) => method !== "subscriptions/listen");
    await Promise.race([
      Promise.all(awaited.flatMap(({ done }) => done ?? [])),
      sleep(LAST_ANSWERS_MS, undefined, { ref: false }),
    ]);
  }

  async #refuseLine(outline: Outline, { status, code, message }: FramingError): Promise<void> {
    const { kind, id } = outline.identity() ?? {};
    // Under an id that is in flight, the error would answer the other request.
    const isFree = kind === "request" && id !== undefined && !this.#open.has(id);
    await this.#fail(new FramingError(status, code, message, isFree ? id : undefined));
    if (kind !== "response" || this.#sessionId === undefined) return;
    // The server is waiting for this answer, and the client cannot tell which of its lines was refused.
    const instead = errorResponse(id, ERROR.refused, `The answer was refused: ${message}`);
    await this.#take({ message: instead, isStateless: false, isRounded: false });
  }

  /** Resolves once the error has been recorded and written. */
  #fail(error: unknown, id?: Id): Promise<void> {
    const { transport, output } = this.#options;
    return new Promise((resolve) => {
      const reply = (_status: number, json = ""): void => resolve(void writeLine(output, json));
      transport.errors.fail(error, { reply }, id);
    });
  }

  /** Resolves when the next line may be read: at once, but for the handshake, which all that follows depends on. */
  async #take(body: ClientMessage): Promise<void> {
    const { transport, caller } = this.#options;
    const { message, isStateless } = body;
    let refused: Rejection | undefined;
    void transport.authenticator.authenticate({ declared: caller }, (result) => {
      if (isRefused(result)) refused = new Rejection(result.rule, result.reason);
    });
    if (refused) return this.#fail(refused, requestIdOf(message));
    if (message.kind === "request") {
      if (this.#open.has(message.id)) {
        throw new FramingError(400, ERROR.invalidRequest, "a request with this id has not been answered yet");
      }
      const open = { isStateless, method: message.method, responder: this.#send({ verb: "POST", body }) };
      this.#open.set(message.id, open);
      const { done } = Object.assign(open, { done: this.#awaitAnswer(message, open) });
      if (message.method === "initialize") await done;
      return;
    }
    const method = message.kind === "notification" ? message.method : undefined;
    const isCancellation = message.kind === "notification" && method === "notifications/cancelled";
    const cancelled = isCancellation ? this.#open.get(message.params.requestId as Id) : undefined;
    // Outside a session, hanging up is how a handler hears of a cancellation.
    if (!isCancellation || (cancelled && !cancelled.isStateless)) {
      const { over } = this.#send({ verb: "POST", body });
      if (method === "notifications/initialized") await over;
    }
    cancelled?.responder.hangUp();
  }

  #send({ verb, body }: Pick<ParsedRequest, "verb" | "body">, lastEventId?: string, resumedId?: Id): StdioResponder {
    const { transport, output, caller } = this.#options;
    const message = body?.message;
    const isStateless = body?.isStateless === true && message?.kind !== "response";
    const ownVersion = message && "params" in message ? metaOf(message.params)?.[META.protocolVersion] : undefined;
    const headers = new Map(versionHeader(isStateless ? ownVersion : this.#sessionVersion));
    if (lastEventId) headers.set("last-event-id", lastEventId);
    const sessionId = isStateless ? undefined : this.#sessionId;
    const responder = new StdioResponder(output, message?.kind === "request" ? message.id : resumedId);
    transport.admission.admit({ verb, body, sessionId, headers }, { caller, expiresAt: Infinity }, responder);
    void responder.over.then(() => {
      if (sessionId !== undefined && !transport.sessions.get(sessionId)) this.#end.resolve("session-lost");
    });
    return responder;
  }

  /** Sees to it that a request gets one response, resuming its stream if the server has closed that early. */
  async #awaitAnswer({ id, method }: Request, open: OpenRequest): Promise<void> {
    await open.responder.over;
    const opened = method === "initialize" ? open.responder.sessionId : undefined;
    this.#sessionId ??= opened;
    const isWaiting = (): boolean => !open.responder.response && !open.responder.wasHungUp && !this.#hasEnded;
    while (isWaiting() && !open.isStateless && open.responder.lastEventId) {
      await pauseAfter(open.responder);
      if (!isWaiting()) break;
      open.responder = this.#send({ verb: "GET" }, open.responder.lastEventId, id);
      await open.responder.over;
      // The stream of a GET stays open after the response.
      open.responder.onHangUp?.();
    }
    this.#open.delete(id);
    if (isWaiting()) {
      writeLine(this.#options.output, errorResponse(id, ERROR.upstreamFailed, "the server's reply has ended").text);
    }
    if (method !== "initialize") return;
    this.#sessionVersion ??= open.responder.response?.result?.protocolVersion;
    if (opened !== undefined && !this.#listener) void this.#listen();
  }

  /** Keeps open the stream for what the server says unasked, unless it has none. */
  async #listen(): Promise<void> {
    for (let lastEventId: string | undefined; !this.#hasEnded; ) {
      const listener = this.#send({ verb: "GET" }, lastEventId);
      this.#listener = listener;
      await listener.over;
      if (listener.status >= 400 && listener.status < 500) return;
      lastEventId = listener.lastEventId ?? lastEventId;
      await pauseAfter(listener);
    }
  }
}
