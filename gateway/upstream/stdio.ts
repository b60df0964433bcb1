import { randomUUID } from "node:crypto";
import type { Logger } from "../../lib/logger.ts";
import { errorResponse, type Id, notification, type Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Caller } from "../../policy/call.ts";
import type { Pipe } from "./child-process.ts";
import { discoverRequest, speaksStateless } from "../../lib/mcp/client/own-requests.ts";
import { GATEWAY_OWNER_KEY, type Owner } from "./owner.ts";
import { StdioChild } from "./stdio-child.ts";
import { claimsStateless, envelopeError } from "./stdio-envelope.ts";
import { StdioStream } from "../request/reply-stream.ts";
import {
  type CallerProcess,
  type Exchange,
  IGNORE_REPLY,
  type Outgoing,
  type ReplySink,
  type Upstream,
} from "./upstream.ts";

const PROBE_TIMEOUT_MS = 20_000;
/** A crash or silence may only have been a bad start, so that answer to the probe does not last. */
const DOUBTFUL_PROBE_MS = 30_000;

/** What a stateless server has told the gateway's own `server/discover`. */
interface Discovery {
  supportedVersions: unknown;
}

/** Makes room for one more process of this caller, or says why there is none. */
export type MakeRoom = (caller: Caller | undefined) => string | undefined;

/** An exchange whose child is chosen after `send` has returned. */
class StdioExchange implements Exchange {
  isAborted = false;
  child: StdioChild | undefined;
  onAbort: (() => void) | undefined;

  abort(): void {
    if (!this.isAborted) this.onAbort?.();
    this.isAborted = true;
  }

  resume(): void {
    this.child?.resume();
  }
}

/** A stdio server: one child for each session, and one for the stateless requests of each owner (see `ownerOf`). */
export class StdioUpstream implements Upstream {
  readonly sharesIds = true;
  readonly #start: () => Pipe;
  readonly #logger: Logger;
  readonly #makeRoom: MakeRoom | undefined;
  readonly #sessions = new Map<string, StdioChild>();
  readonly #byOwner = new Map<string, { child: StdioChild; owner: Owner | undefined }>();
  readonly #children = new Set<StdioChild>();
  /** Resolves to nothing if the server is of the session era. */
  #discovery: Promise<Discovery | undefined> | undefined;
  #isClosed = false;

  constructor(start: () => Pipe, logger: Logger, makeRoom?: MakeRoom) {
    this.#makeRoom = makeRoom;
    this.#start = start;
    this.#logger = logger;
  }

  send(outgoing: Outgoing, sink: ReplySink): Exchange {
    const exchange = new StdioExchange();
    const ready =
      claimsStateless(outgoing) && !this.#isClosed ? (this.#discovery ??= this.#probe()) : Promise.resolve(undefined);
    void ready.then((discovery) => {
      if (exchange.isAborted) return;
      const { message, sessionId } = outgoing;
      const id = message?.kind === "request" ? message.id : undefined;
      const refuse = (status: number, why: string): void =>
        sink.whole(status, errorResponse(id, ERROR.invalidRequest, why));
      if (this.#isClosed) refuse(503, "the gateway is shutting down");
      else if (discovery) this.#onStateless(discovery, outgoing, sink, exchange);
      else if (sessionId !== undefined) this.#inSession(sessionId, id, outgoing, sink, exchange);
      else if (message?.kind === "request" && message.method === "initialize" && !outgoing.isStateless)
        this.#initialize(message, sink, exchange);
      // A 400 with no code of 2026 is what makes a client of both eras fall back to `initialize`.
      else if (message) refuse(400, "this server needs a session: send initialize, then repeat its Mcp-Session-Id");
      else sink.whole(405);
    });
    return exchange;
  }

  callerProcesses(): CallerProcess[] {
    return [...this.#byOwner.values()].flatMap(({ child, owner }) =>
      owner && child.isAlive ? { caller: owner.caller, idleMs: () => child.idleMs(), close: () => child.close() } : [],
    );
  }

  release(ownerKey: string): void {
    this.#byOwner.get(ownerKey)?.child.closeWhenIdle();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const child of this.#children) child.close();
    await Promise.all([...this.#children].map(({ ended }) => ended));
  }

  #spawn(isStateless: boolean): StdioChild {
    const child = new StdioChild(this.#start(), isStateless, this.#logger);
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  #spawnFor(owner: Owner | undefined): StdioChild {
    const key = owner?.key ?? GATEWAY_OWNER_KEY;
    const child = this.#spawn(true);
    this.#byOwner.set(key, { child, owner });
    void child.ended.then(() => this.#byOwner.get(key)?.child === child && this.#byOwner.delete(key));
    return child;
  }

  #probe(): Promise<Discovery | undefined> {
    const child = this.#spawnFor(undefined);
    const forget = (): void => {
      this.#discovery = undefined;
    };
    return new Promise((resolve) => {
      const timer = setTimeout(() => child.close(), PROBE_TIMEOUT_MS).unref();
      const whole: ReplySink["whole"] = (_status, message) => {
        clearTimeout(timer);
        const isStateless = message?.kind === "response" && speaksStateless(message);
        if (!isStateless) child.close();
        resolve(isStateless ? { supportedVersions: message.result?.supportedVersions } : undefined);
      };
      const fail = (): void => {
        clearTimeout(timer);
        setTimeout(forget, DOUBTFUL_PROBE_MS).unref();
        resolve(undefined);
      };
      const event: ReplySink["event"] = (message) => {
        if (message?.kind === "response") whole(200, message);
        return true;
      };
      child.ask(discoverRequest(), new StdioStream({ ...IGNORE_REPLY, whole, event, fail }, true));
    });
  }

  #onStateless({ supportedVersions }: Discovery, outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    const { message, owner } = outgoing;
    // A notification could only be about a request, which the server knows under another id.
    if (message?.kind !== "request") return sink.whole(202);
    const error = envelopeError(message, supportedVersions);
    if (error) return sink.whole(400, error);
    const running = this.#byOwner.get(owner?.key ?? GATEWAY_OWNER_KEY)?.child;
    if (running?.isAlive) return this.#deliver(running, outgoing, sink, exchange);
    const whyNot = owner && this.#makeRoom?.(owner.caller);
    if (whyNot) sink.whole(503, errorResponse(message.id, ERROR.notReady, whyNot));
    else this.#deliver(this.#spawnFor(owner), outgoing, sink, exchange);
  }

  #initialize(request: Request, sink: ReplySink, exchange: StdioExchange): void {
    const sessionId = randomUUID();
    const child = this.#spawn(false);
    this.#sessions.set(sessionId, child);
    void child.ended.then(() => this.#sessions.delete(sessionId));
    const closingOnRefusal: ReplySink = {
      whole: (status, message, newSessionId) => {
        exchange.onAbort = undefined;
        if (newSessionId === undefined) child.close();
        sink.whole(status, message, newSessionId);
      },
      open: (newSessionId) => sink.open(newSessionId),
      event: (message, fields) => sink.event(message, fields),
      end: () => {
        exchange.onAbort = undefined;
        sink.end();
      },
      fail: (failure) => sink.fail(failure),
    };
    const stream = new StdioStream(closingOnRefusal, false, sessionId);
    exchange.child = child;
    exchange.onAbort = () => {
      child.forget(stream, request.id);
      child.close();
    };
    child.ask(request, stream);
  }

  #inSession(
    sessionId: string,
    id: Id | undefined,
    outgoing: Outgoing,
    sink: ReplySink,
    exchange: StdioExchange,
  ): void {
    const child = this.#sessions.get(sessionId);
    if (!child?.isAlive)
      return sink.whole(404, errorResponse(id, ERROR.unknownSession, "the session has ended; initialize again"));
    if (outgoing.verb !== "DELETE") return this.#deliver(child, outgoing, sink, exchange);
    child.close();
    sink.whole(200);
  }

  #deliver(child: StdioChild, { message, isStateless }: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    if (message && message.kind !== "request") {
      child.tell(message);
      return sink.whole(202);
    }
    const stream = new StdioStream(sink, isStateless);
    exchange.child = child;
    const hangUp = (): void => {
      // MCP 2026-07-28: hanging up is cancelling. Before it, it is not.
      if (child.forget(stream, message?.id) && isStateless)
        child.tell(notification("notifications/cancelled", { requestId: message?.id }));
    };
    // Named first, for the reason in `Relay.start`.
    exchange.onAbort = hangUp;
    if (message) child.ask(message, stream);
    else child.listen(stream);
  }
}
