import { once } from "node:events";
import type { Readable, Writable } from "node:stream";
import { setTimeout as sleep } from "node:timers/promises";
import { type ClientMessage, FramingError, parseClientMessage, tooLarge } from "../../lib/mcp/client-message.ts";
import { errorResponse, type Id, metaOf, type Request } from "../../lib/mcp/message.ts";
import { ERROR, META } from "../../lib/mcp/protocol.ts";
import { reopenDelayMs } from "../../lib/mcp/sse.ts";
import type { Caller, Gate } from "../../policy/call.ts";
import type { Gateway } from "../sidecar/gateway.ts";
import type { Inbound } from "../request/context.ts";
import { readLines } from "./stdio-lines.ts";
import { Outline } from "./stdio-outline.ts";
import { StdioResponder, writeLine } from "./stdio-responder.ts";

/** With no snapshot a message is read only to be refused under its own id. */
const MAX_BYTES_WITHOUT_SNAPSHOT = 4 * 1024 * 1024;
const LAST_ANSWERS_MS = 10_000;
const GOODBYE_MS = 1000;

export interface StdioOptions {
  gateway: Gateway;
  input: Readable;
  output: Writable;
  /** Declared by whoever started the process. */
  caller: Caller | undefined;
}

interface Asked {
  isStateless: boolean;
  method: string;
  responder: StdioResponder;
  done?: Promise<void>;
}

function versionHeaders(version: unknown): Map<string, string> {
  const isPlausible = typeof version === "string" && /^[\w.-]{1,32}$/.test(version);
  return new Map(isPlausible ? [["mcp-protocol-version", version]] : []);
}

function pauseAfter({ retryMs }: StdioResponder): Promise<void> {
  return sleep(reopenDelayMs(retryMs), undefined, { ref: false });
}

/** The way into a gateway over stdio. It does for its one client what an HTTP client does for itself. */
export class StdioEndpoint {
  readonly #options: StdioOptions;
  readonly #asked = new Map<Id, Asked>();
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
      for (const { responder } of this.#asked.values()) responder.hangUp();
      this.#listener?.hangUp();
      if (this.#sessionId !== undefined) {
        await Promise.race([this.#send({ verb: "DELETE" }).over, sleep(GOODBYE_MS, undefined, { ref: false })]);
      }
    }
  }

  async #read(): Promise<void> {
    const { gateway, input, output } = this.#options;
    const maxBytes = (): number => gateway.snapshot?.settings.maxRequestBytes ?? MAX_BYTES_WITHOUT_SNAPSHOT;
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
    const awaited = [...this.#asked.values()].filter(({ method }) => method !== "subscriptions/listen");
    await Promise.race([
      Promise.all(awaited.flatMap(({ done }) => done ?? [])),
      sleep(LAST_ANSWERS_MS, undefined, { ref: false }),
    ]);
  }

  async #refuseLine(outline: Outline, { status, code, message }: FramingError): Promise<void> {
    const { kind, id } = outline.identity() ?? {};
    // Under an id that is in flight, the error would answer the other request.
    const isFree = kind === "request" && id !== undefined && !this.#asked.has(id);
    await this.#refuse("framing", "framing", new FramingError(status, code, message, isFree ? id : undefined));
    if (kind !== "response" || this.#sessionId === undefined) return;
    // The server is waiting for this answer, and the client cannot tell which of its lines was refused.
    const instead = errorResponse(id, ERROR.refused, `The answer was refused: ${message}`);
    await this.#take({ message: instead, isStateless: false, isRounded: false });
  }

  #refuse(gate: Gate, rule: string, { id, code, message }: FramingError): Promise<void> {
    const { gateway, output } = this.#options;
    return new Promise((resolve) => {
      gateway.refuse(gate, rule, message, () => {
        writeLine(output, errorResponse(id, code, message).text);
        resolve();
      });
    });
  }

  /** Resolves when the next line may be read: at once, but for the handshake, which all that follows depends on. */
  async #take(body: ClientMessage): Promise<void> {
    const { gateway, caller } = this.#options;
    const { message, isStateless } = body;
    const { auth, gateways } = gateway.snapshot ?? {};
    const id = message.kind === "request" ? message.id : undefined;
    if (gateways && !auth) {
      const why = "this server has gatewayRefs and no auth, so it serves gateways only";
      return this.#refuse("auth", "gateway-only", new FramingError(403, ERROR.refused, why, id));
    }
    if (!caller && auth?.allowAnonymous === false) {
      const why = "this server takes no anonymous caller; declare one with --principal";
      return this.#refuse("auth", "no-principal", new FramingError(401, ERROR.refused, why, id));
    }
    if (message.kind === "request") {
      if (this.#asked.has(message.id)) {
        throw new FramingError(400, ERROR.invalidRequest, "a request with this id has not been answered yet");
      }
      const asked = { isStateless, method: message.method, responder: this.#send({ verb: "POST", body }) };
      this.#asked.set(message.id, asked);
      const { done } = Object.assign(asked, { done: this.#awaitAnswer(message, asked) });
      if (message.method === "initialize") await done;
      return;
    }
    const method = message.kind === "notification" ? message.method : undefined;
    const isCancellation = message.kind === "notification" && method === "notifications/cancelled";
    const cancelled = isCancellation ? this.#asked.get(message.params.requestId as Id) : undefined;
    // Outside a session, hanging up is how the gateway hears of a cancellation.
    if (!isCancellation || (cancelled && !cancelled.isStateless)) {
      const { over } = this.#send({ verb: "POST", body });
      if (method === "notifications/initialized") await over;
    }
    cancelled?.responder.hangUp();
  }

  #send({ verb, body }: Pick<Inbound, "verb" | "body">, lastEventId?: string, resumedId?: Id): StdioResponder {
    const { gateway, output, caller } = this.#options;
    const message = body?.message;
    const isStateless = body?.isStateless === true && message?.kind !== "response";
    const ownVersion = message && "params" in message ? metaOf(message.params)?.[META.protocolVersion] : undefined;
    const headers = versionHeaders(isStateless ? ownVersion : this.#sessionVersion);
    if (lastEventId) headers.set("last-event-id", lastEventId);
    const sessionId = isStateless ? undefined : this.#sessionId;
    const responder = new StdioResponder(output, message?.kind === "request" ? message.id : resumedId);
    gateway.accept({ verb, body, sessionId, headers, caller }, responder);
    void responder.over.then(() => {
      if (sessionId !== undefined && !gateway.hasSession(sessionId)) this.#end.resolve("session-lost");
    });
    return responder;
  }

  /** Sees to it that a request gets one response, resuming its stream if the server has closed that early. */
  async #awaitAnswer({ id, method }: Request, asked: Asked): Promise<void> {
    await asked.responder.over;
    const opened = method === "initialize" ? asked.responder.sessionId : undefined;
    this.#sessionId ??= opened;
    const isWaiting = (): boolean => !asked.responder.response && !asked.responder.wasHungUp && !this.#hasEnded;
    while (isWaiting() && !asked.isStateless && asked.responder.lastEventId) {
      await pauseAfter(asked.responder);
      if (!isWaiting()) break;
      asked.responder = this.#send({ verb: "GET" }, asked.responder.lastEventId, id);
      await asked.responder.over;
      // The stream of a GET stays open after the response.
      asked.responder.onHangUp?.();
    }
    this.#asked.delete(id);
    if (isWaiting()) {
      writeLine(this.#options.output, errorResponse(id, ERROR.upstreamFailed, "the server's reply has ended").text);
    }
    if (method !== "initialize") return;
    this.#sessionVersion ??= asked.responder.response?.result?.protocolVersion;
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
