import type { Isolation } from "../../lib/channel/sidecar-config.ts";
import { LineSplitter, writeLine } from "../../lib/lines.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { protocolError, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { isObject } from "../../lib/mcp/json.ts";
import { STATE_LOST, usesState } from "../../lib/mcp/lost-state.ts";
import {
  errorResponse,
  type Id,
  type Message,
  metaOf,
  type Notification,
  notification,
  parseServerMessage,
  type Request,
  type Response,
  resultResponse,
  StrayReply,
} from "../../lib/mcp/message.ts";
import { Outline } from "../../lib/mcp/outline.ts";
import { ERROR, MAX_REPLY_BYTES, META } from "../../lib/mcp/protocol.ts";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";
import type { Pipe } from "./child-process.ts";
import { OWN_ID_PREFIX } from "../../lib/mcp/client/negotiate.ts";
import { routedByGuess } from "./stdio-guesses.ts";
import { ArrivingReply } from "../limits/arriving-replies.ts";
import { collectGarbageAfter } from "../limits/garbage.ts";
import { LARGE_REPLY_BYTES, repliesOfServers } from "../limits/large-replies.ts";
import { type Holders, NO_HOLDERS } from "../limits/shared-limit.ts";
import type { Reservation } from "../limits/waiting-limit.ts";
import { isSubscription } from "../request/context.ts";
import { KEEP_ALIVE_MS, StandaloneStream, type Stream } from "./standalone-stream.ts";
import { TaskOwners } from "./task-owners.ts";

const MAX_UNREAD_INPUT_BYTES = 64 * 1024 * 1024;
/**
 * A line this long is taken never to end.
 * @limit A line of a stdio server's output that is being skipped as too long. The process is then ended.
 */
const MAX_SKIPPED_BYTES = 256 * 1024 * 1024;
const TOO_LONG = `over the limit of ${MAX_REPLY_BYTES} bytes`;

/** Whose a request is, in a process that several use. */
export interface Sender {
  ownerKey: string;
}

export interface ChildOptions {
  /** It has no session, so a message that belongs to no request has no stream to go on. */
  isStateless: boolean;
  isolation: Isolation;
  /** Whose shares its replies use, if it serves one caller. */
  holders?: Holders;
}

interface Waiter {
  stream: Stream;
  method: string;
  sender: Sender | undefined;
  onResponse?: (response: Response) => void;
  progressToken: unknown;
  isCall: boolean;
  /** How much the process had written when the request was sent. */
  chunksBefore: number;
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
  /** Takes the messages that name no request, if the process has many sessions. */
  onUnaddressed?: (message: Request | Notification) => void;
  /** It has written nothing since a listing of the sidecar's that was given up. A long call may be blocking it. */
  isUnresponsive = false;
  readonly isStateless: boolean;
  /** Present if different callers use it. */
  readonly tasks: TaskOwners | undefined;
  readonly standalone = new StandaloneStream();
  readonly #pipe: Pipe;
  readonly #logger: Logger;
  /** Several clients may use it, so it neither waits for one that reads slowly nor ends for one bad reply. */
  readonly #isShared: boolean;
  readonly #keepsState: boolean;
  readonly #waiters = new ShortLivedMap<Id, Waiter>();
  readonly #keepAlive = setInterval(
    () => this.#streams().forEach((stream) => stream.keepAlive()),
    KEEP_ALIVE_MS,
  ).unref();
  #failure: UpstreamFailure | undefined;
  #lastUsed = performance.now();
  #closesWhenIdle = false;
  #hasHadCall = false;
  #chunks = 0;
  /** For the large line that is being read. */
  #reservation: Reservation | undefined;
  readonly #arriving: ArrivingReply;
  /** Why the line that is being read is not kept, should it end as an `Outline`. */
  #whySkipped = TOO_LONG;

  constructor(pipe: Pipe, { isStateless, isolation, holders = NO_HOLDERS }: ChildOptions, logger: Logger) {
    this.#pipe = pipe;
    this.isStateless = isStateless;
    this.#isShared = isStateless || isolation !== "Session";
    this.#keepsState = isolation !== "Shared";
    this.tasks = isolation === "Shared" ? new TaskOwners() : undefined;
    this.#logger = logger;
    this.#arriving = new ArrivingReply(holders);
    const lines = new LineSplitter(MAX_REPLY_BYTES, this.#onLine.bind(this), () => new Outline());
    pipe.output.on("data", (chunk: Buffer) => {
      if (this.#failure) return;
      this.#chunks++;
      this.isUnresponsive = false;
      lines.push(chunk);
      if (lines.unfinishedBytes > LARGE_REPLY_BYTES) this.#hold(lines);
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

  request(request: Request, stream: Stream, sender?: Sender): void {
    if (this.#failure) return stream.sink.fail(this.#failure);
    const { id, method } = request;
    if (this.tasks?.isForeign(request, sender?.ownerKey))
      return stream.finish(errorResponse(id, ERROR.invalidParams, "Task not found"));
    const progressToken = metaOf(request.params)?.progressToken;
    const isCall = this.#keepsState && usesState(method);
    this.#hasHadCall ||= isCall;
    const chunksBefore = this.#chunks;
    this.#waiters.set(id, {
      stream,
      method,
      sender,
      progressToken,
      isCall,
      chunksBefore,
      isSubscription: isSubscription(request),
    });
    this.write(request);
  }

  /** Lets the sender of a request see its response before the client does. */
  onResponse(id: Id, listener: (response: Response) => void): void {
    const waiter = this.#waiters.get(id);
    if (waiter) waiter.onResponse = listener;
  }

  /** The stream of the latest request that a client waits for: any, or one of this sender's. */
  newestCall(sender?: Sender): Stream | undefined {
    // What goes to one of the sidecar's own listings reaches no client.
    const isMeant = ([id, waiter]: [Id, Waiter]): boolean =>
      !String(id).startsWith(OWN_ID_PREFIX) && (!sender || waiter.sender === sender);
    return [...this.#waiters.entries()].findLast(isMeant)?.[1].stream;
  }

  /** Cancels the requests of a session that has ended, while the process goes on for others. */
  withdraw(sender: Sender): void {
    for (const [requestId, waiter] of [...this.#waiters.entries()].filter(([, other]) => other.sender === sender)) {
      this.#endWait(requestId);
      this.write(notification("notifications/cancelled", { requestId }));
      waiter.stream.sink.fail(new UpstreamFailure("UpstreamClosed", "the session has ended"));
    }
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

  /** Stops sending to a stream. True if a request was still waiting on it. */
  forget(stream: Stream, id?: Id): boolean {
    this.resume();
    this.standalone.forget(stream);
    const waiter = id === undefined ? undefined : this.#waiters.get(id);
    if (id === undefined || waiter?.stream !== stream) return false;
    const isHung = !this.#keepsState && this.#isHung(id, waiter);
    this.#endWait(id);
    if (isHung) this.#stop(new UpstreamFailure("UpstreamClosed", "the server's process has stopped answering"));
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

  /** Nothing else would replace a process that all callers keep trying. It is spared while an older request waits. */
  #isHung(id: Id, givenUp: Waiter): boolean {
    this.isUnresponsive ||= String(id).startsWith(OWN_ID_PREFIX) && givenUp.chunksBefore === this.#chunks;
    return this.isUnresponsive && this.#waiters.values().find((waiter) => !waiter.isSubscription) === givenUp;
  }

  #endWait(id: Id): void {
    if (!this.#waiters.delete(id)) return;
    this.#lastUsed = performance.now();
    if (this.#closesWhenIdle) this.closeWhenIdle();
  }

  #streams(): Stream[] {
    const { current } = this.standalone;
    return [...this.#waiters.values().map(({ stream }) => stream), ...(current ? [current] : [])];
  }

  #stop(failure: UpstreamFailure): void {
    if (this.#failure) return;
    this.#release();
    this.#failure = failure;
    const waiters = [...this.#waiters.values()];
    this.#waiters.clear();
    this.onStop?.(this.#hasHadCall && !this.#closesWhenIdle && !waiters.some(({ isCall }) => isCall));
    clearInterval(this.#keepAlive);
    this.#pipe.input.uncork();
    this.#pipe.close();
    const withLoss = new UpstreamFailure(failure.type, `${failure.message}. ${STATE_LOST}`, failure.cause);
    for (const { stream, isCall } of waiters) stream.sink.fail(isCall ? withLoss : failure);
    this.standalone.end();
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

  /** Counts a large line that has not ended. Over the limit only its own call fails, once the line ends and shows its id. */
  #hold(lines: LineSplitter<Outline>): void {
    if (this.#failure) return;
    const limit = this.#arriving.hold(lines.heldBytes);
    if (limit) {
      this.#whySkipped = `over ${limit}`;
      lines.treatAsLong();
    }
    if (lines.heldBytes > 0) this.#reserve();
    else this.#release();
  }

  /** A process that all callers use is not made to wait, as they would all wait with it. */
  #reserve(): void {
    if (this.#reservation || !this.#keepsState) return;
    this.#reservation = repliesOfServers.reserve(this.#arriving.holders, Number.NaN);
    if (!this.#reservation.wait) return;
    this.#pipe.output.pause();
    void this.#reservation.wait.then(() => this.resume());
  }

  #release(): void {
    this.#arriving.hold(0);
    this.#reservation?.release();
    this.#reservation = undefined;
  }

  #onLine(line: Buffer | Outline): void {
    this.#release();
    if (!(line instanceof Outline)) collectGarbageAfter(line.length);
    if (this.#failure) return;
    if (line instanceof Outline) {
      const why = this.#whySkipped;
      this.#whySkipped = TOO_LONG;
      if (!this.#refuseLine(line, why))
        this.#logger.warn({ error: `it is ${why}` }, "skipped a line of the server's output");
      return;
    }
    let message: Message;
    try {
      message = parseServerMessage(line);
    } catch (error) {
      // Many servers print a banner. But a spoilt message may be an answer, for which a caller would wait in vain.
      if (!(error instanceof StrayReply) && wasMeantAsMessage(line.toString())) {
        if (!this.#isShared || !this.#refuseLine(new Outline().add(line), "not MCP", error))
          this.#stop(protocolError("the server's reply is not MCP", error));
      } else if (line.length > 1)
        this.#logger.warn({ error: messageOf(error) }, "skipped a line of the server's output");
      return;
    }
    if (message.kind !== "response") return this.#forward(message);
    if (message.id === undefined) return;
    const waiter = this.#waiters.get(message.id);
    this.#endWait(message.id);
    waiter?.onResponse?.(message);
    waiter?.stream.finish(this.tasks?.read(waiter.method, message, waiter.sender?.ownerKey) ?? message);
    this.resume();
  }

  #forward(message: Request | Notification): void {
    const { method, params } = message;
    if (method === "notifications/progress") {
      const isMeant = ({ progressToken }: Waiter): boolean =>
        progressToken !== undefined && progressToken === params.progressToken;
      return this.#send(this.#waiters.values().find(isMeant)?.stream, message);
    }
    const subscription = metaOf(params)?.[META.subscriptionId];
    if (subscription !== undefined || this.isStateless) {
      const waiter = this.#waiters.get(subscription as Id);
      if (!this.tasks?.isForeign(message, waiter?.sender?.ownerKey)) this.#send(waiter?.stream, message);
      return;
    }
    // With no client listening, a keep-alive ping would wait in the queue until the server gave up.
    if (message.kind === "request" && method === "ping" && !this.standalone.current && !this.newestCall())
      return this.write(resultResponse(message.id, {}));
    routedByGuess.add(message);
    if (this.onUnaddressed) return this.onUnaddressed(message);
    const stream = this.#guessStream(message);
    if (stream) this.#send(stream, message);
    else this.standalone.queue(message);
  }

  #send(stream: Stream | undefined, message: Message): void {
    if (stream && !stream.send(message) && !this.#isShared) this.#pipe.output.pause();
  }

  #guessStream({ kind, method }: Request | Notification): Stream | undefined {
    const [newestCall, listener] = [this.newestCall(), this.standalone.current];
    const lastResort = kind === "request" ? [...this.#waiters.values()].at(-1)?.stream : undefined;
    const belongsToACall =
      kind === "request" || method === "notifications/message" || method === "notifications/cancelled";
    return belongsToACall ? (newestCall ?? listener ?? lastResort) : (listener ?? newestCall);
  }
}
