import type { Dispatcher } from "undici";
import { ByteCollector } from "../../lib/bytes.ts";
import { protocolError, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { UnreadableJson } from "../../lib/mcp/json.ts";
import { errorResponse, type Message, parseServerMessage, StrayReply } from "../../lib/mcp/message.ts";
import { ERROR, MAX_REPLY_BYTES } from "../../lib/mcp/protocol.ts";
import { type SseFrame, SseReader } from "../../lib/mcp/sse.ts";
import { ArrivingReply } from "../limits/arriving-replies.ts";
import { collectGarbageAfter } from "../limits/garbage.ts";
import { LARGE_REPLY_BYTES, repliesOfServers, repliesOfSidecars } from "../limits/large-replies.ts";
import type { Holders } from "../limits/shared-limit.ts";
import type { Reservation } from "../limits/waiting-limit.ts";
import type { ReplyTolerance } from "./http-tolerance.ts";
import { type Exchange, type ReplySink, Unauthorized } from "./upstream.ts";

type Headers = Record<string, string | string[] | undefined>;

const SESSION_ID = /^[\x21-\x7e]{1,1024}$/;

const MAX_CHALLENGE_LENGTH = 2048;

function messageIn(data: string): Message | undefined {
  try {
    return parseServerMessage(data);
  } catch (error) {
    if (error instanceof StrayReply) return undefined;
    throw error;
  }
}

/** Reads one HTTP reply into a sink. Nothing reaches the sink that has not been parsed. */
export class ReplyReader implements Dispatcher.DispatchHandler, Exchange {
  onUnauthorized?: () => void;
  callerToken: string | undefined;
  isFromSidecar = false;
  /** Absent for a sidecar, which keeps to the specification. */
  tolerance: ReplyTolerance | undefined;
  isUnsent = true;
  #sink: ReplySink | undefined;
  #controller: Dispatcher.DispatchController | undefined;
  #status = 0;
  #sessionId: string | undefined;
  #stream: SseReader | undefined;
  readonly #body = new ByteCollector();
  readonly #arriving: ArrivingReply;
  #declaredBytes = Number.NaN;
  #reservation: Reservation | undefined;

  constructor(sink: ReplySink, holders: Holders) {
    this.#arriving = new ArrivingReply(holders);
    this.#sink = sink;
  }

  get isAbandoned(): boolean {
    return !this.#sink;
  }

  abort(): void {
    this.#sink = undefined;
    this.#hold(0);
    this.#controller?.abort(new Error("abandoned"));
    if (this.tolerance) this.tolerance.isAbandoned = true;
    this.tolerance?.onEnd();
  }

  resume(): void {
    this.#controller?.resume();
  }

  onRequestStart(controller: Dispatcher.DispatchController): void {
    this.#controller = controller;
    if (this.#sink) this.isUnsent = false;
    else this.abort();
  }

  onResponseStart(_controller: Dispatcher.DispatchController, status: number, headers: Headers): void {
    if (status < 200) return;
    this.#status = status;
    const { "mcp-session-id": sessionId, "content-type": type, "content-encoding": encoding = "identity" } = headers;
    if (status >= 300 && status < 400)
      return this.fail(protocolError(`the server redirects (HTTP ${status}); give its final URL`));
    if (status === 401) this.onUnauthorized?.();
    // Relayed, these would send the client off to authenticate with us.
    if (status === 401 || status === 403) {
      const challenge = String(headers["www-authenticate"] ?? "").slice(0, MAX_CHALLENGE_LENGTH);
      const isForbidden = status === 403 && !challenge.includes("insufficient_scope");
      const failure = new Unauthorized(status, challenge, this.callerToken);
      return this.fail(isForbidden ? protocolError(failure.message) : failure);
    }
    if (sessionId !== undefined && (typeof sessionId !== "string" || !SESSION_ID.test(sessionId))) {
      return this.fail(protocolError("the server gave a malformed session id"));
    }
    this.#sessionId = this.tolerance ? this.tolerance.onHead(status, sessionId, headers["set-cookie"]) : sessionId;
    if (status === 200 && this.tolerance?.isTaken(status) && headers["content-length"] !== "0") {
      const sink = this.#sink;
      this.abort();
      return sink?.reply(this.tolerance.takenStatus, undefined, this.#sessionId);
    }
    if (encoding !== "identity")
      return this.fail(protocolError("the server compressed its reply, which cannot be inspected"));
    this.#declaredBytes = Number(headers["content-length"]);
    if (status !== 200 || typeof type !== "string" || !/^text\/event-stream\b/i.test(type)) return;
    this.#stream = new SseReader(MAX_REPLY_BYTES, (frame) => this.#onFrame(frame));
    this.#sink?.open(this.#sessionId);
  }

  onResponseData(_controller: Dispatcher.DispatchController, chunk: Buffer): void {
    if (this.#stream) {
      try {
        this.#stream.push(chunk);
      } catch (error) {
        this.fail(protocolError("the server's event stream is not MCP", error));
      }
    } else if (this.#body.length + chunk.length > MAX_REPLY_BYTES)
      this.fail(protocolError(`the server's reply is over the limit of ${MAX_REPLY_BYTES} bytes`));
    else this.#body.add(chunk);
    if (this.#sink) this.#hold(this.#stream?.unfinishedBytes ?? this.#body.length);
  }

  #hold(bytes: number): void {
    const limit = this.#arriving.hold(bytes);
    if (limit) this.fail(protocolError(`the server's reply is over ${limit}`));
    else if (bytes === 0) this.#release();
    else if (bytes > LARGE_REPLY_BYTES && !this.#reservation && bytes !== this.#declaredBytes) this.#reserve();
  }

  #reserve(): void {
    const declared = Math.min(this.#declaredBytes, MAX_REPLY_BYTES);
    if (!this.#stream) this.#body.expect(declared);
    const replies = this.isFromSidecar ? repliesOfSidecars : repliesOfServers;
    this.#reservation = replies.reserve(this.#arriving.holders, declared);
    const { wait } = this.#reservation;
    if (!wait) return;
    this.#controller?.pause();
    void wait.then(() => this.resume());
  }

  #release(): void {
    this.#reservation?.release();
    this.#reservation = undefined;
  }

  onResponseEnd(): void {
    const sink = this.#sink;
    this.#sink = undefined;
    this.#controller = undefined;
    this.#hold(0);
    this.tolerance?.onEnd();
    if (this.#stream) return sink?.end();
    collectGarbageAfter(this.#body.length);
    let message: Message | undefined;
    const body = this.#body.length > 0 ? this.#body.take() : undefined;
    try {
      if (body && !this.tolerance?.isTaken(this.#status)) message = parseServerMessage(body);
    } catch (error) {
      // Any other status still means something without its body: a 404 or 405 page, or a 202 that says "Accepted".
      if (this.#status === 200) return sink?.fail(protocolError("the server's reply is not MCP", error));
    }
    // From a sidecar this says that the call was not taken, and an MCPGateway sends it again. A server may not say so.
    if (!this.isFromSidecar && message?.kind === "response" && message.error?.code === ERROR.unknownSession)
      message = errorResponse(message.id, ERROR.upstreamFailed, "the server does not know the session");
    if (sink && this.tolerance && this.#status >= 400) this.tolerance.refuse(sink, this.#status, message, body);
    else sink?.reply(this.#status, message, this.#sessionId);
  }

  onResponseError(_controller: Dispatcher.DispatchController, error: Error): void {
    const sink = this.#sink;
    // Once the request has been sent, the server may have run it.
    const type = this.#controller ? "UpstreamClosed" : "UpstreamUnreachable";
    this.#sink = undefined;
    this.#controller = undefined;
    this.#hold(0);
    this.tolerance?.onEnd();
    const failure =
      this.#status === 0
        ? new UpstreamFailure(type, "the server did not answer", error)
        : new UpstreamFailure("UpstreamClosed", "the server's reply broke off", error);
    if (sink) queueMicrotask(() => sink.fail(failure));
  }

  #onFrame({ data, ...fields }: SseFrame): void {
    // Clients ignore events of another type, whose data need not be JSON. It is dropped, as it cannot be inspected.
    const isMessage = (fields.event ?? "message") === "message" && data !== undefined && data.trim() !== "";
    if (fields.event !== undefined && fields.event.length > 256)
      throw new UnreadableJson("an event's type is too long");
    if (isMessage) {
      this.#release();
      collectGarbageAfter(data.length);
    }
    if (this.#sink?.event(isMessage ? messageIn(data) : undefined, fields) === false) this.#controller?.pause();
  }

  fail(failure: UpstreamFailure): void {
    const sink = this.#sink;
    this.abort();
    sink?.fail(failure);
  }
}
