import { writeLine } from "../../lib/lines.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { protocolError, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { decodeUtf8, isObject } from "../../lib/mcp/json.ts";
import { STATE_LOST, usesState } from "../../lib/mcp/lost-state.ts";
import { MessageLines } from "../../lib/mcp/message-lines.ts";
import {
  errorResponse,
  type Id,
  type Message,
  metaOf,
  type Notification,
  parseServerMessage,
  type Request,
} from "../../lib/mcp/message.ts";
import { Outline } from "../../lib/mcp/outline.ts";
import { ERROR, MAX_REPLY_BYTES, META } from "../../lib/mcp/protocol.ts";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";
import type { Pipe } from "./child-process.ts";
import { OWN_ID_PREFIX } from "../../lib/mcp/client/negotiate.ts";
import { routedByGuess } from "./stdio-guesses.ts";
import { isSubscription } from "../request/context.ts";
import type { ReplyStream } from "../request/reply-stream.ts";
import type { ReplySink } from "./upstream.ts";

type Stream = ReplyStream<ReplySink>;

const KEEP_ALIVE_MS = 10_000;
const MAX_UNREAD_INPUT_BYTES = 64 * 1024 * 1024;
/** A line this long is taken never to end. */
const MAX_SKIPPED_BYTES = 8 * MAX_REPLY_BYTES;
const TOO_LONG = `over the limit of ${MAX_REPLY_BYTES} bytes`;
const MAX_QUEUED_MESSAGES = 64;
const MAX_QUEUED_LENGTH = 1024 * 1024;

interface Waiter {
  stream: Stream;
  progressToken: unknown;
  isCall: boolean;
  isSubscription: boolean;
}

/** False for a log line, even one that quotes a message. */
function wasMeantAsMessage(line: string): boolean {
  try {
    return [JSON.parse(line) as unknown].flat().some((value) => isObject(value) && "jsonrpc" in value);
  } catch {
    return line.trimStart().startsWith("{") && line.includes('"jsonrpc"');
  }
}

/** One run of a stdio server. A pipe says nothing of which request a message belongs to, so this works it out. */
export class StdioChild {
  readonly ended: Promise<void>;
  /** Called once it takes no more requests, which may be before its process has gone. */
  onStop?: (isLossUntold: boolean) => void;
  readonly #pipe: Pipe;
  readonly #logger: Logger;
  /** Has no session, so a message that belongs to no request has no stream to go on. */
  readonly #isStateless: boolean;
  readonly #waiters = new ShortLivedMap<Id, Waiter>();
  readonly #keepAlive = setInterval(
    () => this.#streams().forEach((stream) => stream.keepAlive()),
    KEEP_ALIVE_MS,
  ).unref();
  #listener: Stream | undefined;
  #queued: Message[] = [];
  #failure: UpstreamFailure | undefined;
  #lastUsed = performance.now();
  #closesWhenIdle = false;
  #hasHadCall = false;

  constructor(pipe: Pipe, isStateless: boolean, logger: Logger) {
    this.#pipe = pipe;
    this.#isStateless = isStateless;
    this.#logger = logger;
    const lines = new MessageLines();
    pipe.output.on("data", (chunk: Buffer) => {
      if (this.#failure) return;
      for (const line of lines.push(chunk, MAX_REPLY_BYTES)) this.#onLine(line);
      if (lines.unfinishedBytes > MAX_SKIPPED_BYTES) this.#stop(protocolError(`the server's reply is ${TOO_LONG}`));
    });
    this.ended = pipe.ended.then((how) =>
      this.#stop(new UpstreamFailure("UpstreamClosed", "the server's process ended", new Error(`it ${how}`))),
    );
  }

  get hasSubscription(): boolean {
    return this.#waiters.values().some((waiter) => waiter.isSubscription);
  }

  idleMs(): number {
    return this.#waiters.values().some((waiter) => !waiter.isSubscription) ? 0 : performance.now() - this.#lastUsed;
  }

  request(request: Request, stream: Stream): void {
    if (this.#failure) return stream.sink.fail(this.#failure);
    const progressToken = metaOf(request.params)?.progressToken;
    const isCall = usesState(request.method);
    this.#hasHadCall ||= isCall;
    this.#waiters.set(request.id, { stream, progressToken, isCall, isSubscription: isSubscription(request) });
    this.write(request);
  }

  write({ text }: Message): void {
    if (this.#failure) return;
    if (this.#pipe.input.writableLength > MAX_UNREAD_INPUT_BYTES) {
      return this.#stop(new UpstreamFailure("UpstreamClosed", "the server has stopped reading its input"));
    }
    // The calls that one write of the log releases leave in one system call.
    if (!this.#pipe.input.writableCorked) {
      this.#pipe.input.cork();
      process.nextTick(() => this.#pipe.input.uncork());
    }
    writeLine(this.#pipe.input, text);
  }

  /** Makes this the session's standalone stream, in place of any earlier one. */
  listen(stream: Stream): void {
    this.#listener?.sink.end();
    this.#listener = stream;
    stream.open();
    for (const message of this.#queued.splice(0)) stream.send(message);
  }

  /** Stops sending to a stream. True if a request was still waiting on it. */
  forget(stream: Stream, id?: Id): boolean {
    this.resume();
    if (this.#listener === stream) this.#listener = undefined;
    if (id === undefined || this.#waiters.get(id)?.stream !== stream) return false;
    this.#endWait(id);
    return true;
  }

  resume(): void {
    this.#pipe.output.resume();
  }

  close(): void {
    this.#stop(new UpstreamFailure("UpstreamClosed", "the session has ended"));
  }

  closeWhenIdle(): void {
    this.#closesWhenIdle = true;
    if (this.#waiters.size === 0) this.close();
  }

  #endWait(id: Id): void {
    if (!this.#waiters.delete(id)) return;
    this.#lastUsed = performance.now();
    if (this.#closesWhenIdle) this.closeWhenIdle();
  }

  #streams(): Stream[] {
    return [...this.#waiters.values().map(({ stream }) => stream), ...(this.#listener ? [this.#listener] : [])];
  }

  #stop(failure: UpstreamFailure): void {
    if (this.#failure) return;
    this.#failure = failure;
    const waiters = [...this.#waiters.values()];
    this.onStop?.(this.#hasHadCall && !this.#closesWhenIdle && !waiters.some(({ isCall }) => isCall));
    clearInterval(this.#keepAlive);
    this.#pipe.input.uncork();
    this.#pipe.close();
    this.#waiters.clear();
    const withLoss = new UpstreamFailure(failure.type, `${failure.message}. ${STATE_LOST}`, failure.cause);
    for (const { stream, isCall } of waiters) stream.sink.fail(isCall ? withLoss : failure);
    this.#listener?.sink.end();
  }

  /** Fails the one request that an unusable line answers or makes. False if its id cannot be told. */
  #refuseLine(outline: Outline, fault: string, cause?: unknown): boolean {
    const { kind, id } = outline.identity() ?? {};
    if (id === undefined) return false;
    if (kind === "request") this.write(errorResponse(id, ERROR.invalidRequest, `the request is ${fault}`));
    else {
      const waiter = this.#waiters.get(id);
      this.#endWait(id);
      waiter?.stream.sink.fail(protocolError(`the server's reply is ${fault}`, cause));
      this.resume();
    }
    return true;
  }

  #onLine(line: Buffer | Outline): void {
    if (this.#failure) return;
    if (line instanceof Outline) {
      if (!this.#refuseLine(line, TOO_LONG))
        this.#logger.warn({ error: `it is ${TOO_LONG}` }, "skipped a line of the server's output");
      return;
    }
    let message: Message;
    try {
      message = parseServerMessage(decodeUtf8(line));
    } catch (error) {
      // Many servers print a banner. But a spoilt message may be an answer, for which a caller would wait in vain.
      if (wasMeantAsMessage(line.toString())) {
        // With no session the process may be shared, so it goes on if it can.
        if (!this.#isStateless || !this.#refuseLine(new Outline().add(line), "not MCP", error))
          this.#stop(protocolError("the server's reply is not MCP", error));
      } else if (line.length > 1)
        this.#logger.warn({ error: messageOf(error) }, "skipped a line of the server's output");
      return;
    }
    if (message.kind !== "response") return this.#forward(message);
    if (message.id === undefined) return;
    const waiter = this.#waiters.get(message.id);
    this.#endWait(message.id);
    waiter?.stream.finish(message);
    this.resume();
  }

  #forward(message: Request | Notification): void {
    const stream = this.#streamFor(message);
    if (stream) {
      if (!stream.send(message) && !this.#isStateless) this.#pipe.output.pause();
    } else if (
      !this.#isStateless &&
      message.method !== "notifications/progress" &&
      message.text.length <= MAX_QUEUED_LENGTH
    ) {
      this.#queued = [...this.#queued.slice(1 - MAX_QUEUED_MESSAGES), message];
    }
  }

  #streamFor(message: Request | Notification): Stream | undefined {
    const { kind, method, params } = message;
    if (method === "notifications/progress") {
      return this.#waiters
        .values()
        .find(({ progressToken }) => progressToken !== undefined && progressToken === params.progressToken)?.stream;
    }
    const subscription = metaOf(params)?.[META.subscriptionId];
    if (subscription !== undefined || this.#isStateless) return this.#waiters.get(subscription as Id)?.stream;
    routedByGuess.add(message);
    // What goes to one of the sidecar's own listings reaches no client.
    const waiters = [...this.#waiters.entries()];
    const newestCall = waiters.findLast(([id]) => !String(id).startsWith(OWN_ID_PREFIX))?.[1].stream;
    const lastResort = kind === "request" ? waiters.at(-1)?.[1].stream : undefined;
    const belongsToACall =
      kind === "request" || method === "notifications/message" || method === "notifications/cancelled";
    return belongsToACall ? (newestCall ?? this.#listener ?? lastResort) : (this.#listener ?? newestCall);
  }
}
