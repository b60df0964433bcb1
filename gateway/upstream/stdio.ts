import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import type { Logger } from "../../lib/logger.ts";
import { clientMeta, ownRequest, speaksStateless } from "../../lib/mcp/client/negotiate.ts";
import { NOT_RUN_STATE_LOST, usesState } from "../../lib/mcp/lost-state.ts";
import { errorResponse, notification, type Request } from "../../lib/mcp/message.ts";
import { ERROR, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import { statelessMetaError } from "../../lib/mcp/stateless-meta.ts";
import { isSubscription, requestIdOf } from "../request/context.ts";
import { ReplyStream } from "../request/reply-stream.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Pipe } from "./child-process.ts";
import { OWN_KEY, type Owner } from "./owner.ts";
import { ProcessQueue } from "./process-queue.ts";
import { StdioChild } from "./stdio-child.ts";
import { type Exchange, IGNORE_REPLY, type Outgoing, type ReplySink, type Upstream } from "./upstream.ts";

const PROBE_TIMEOUT_MS = 20_000;
/** A crash or silence may only have been a bad start, so that answer to the probe does not last. */
const DOUBTFUL_PROBE_MS = 30_000;
const REMEMBERED_OWNERS = 10_000;

/** What a stateless server has told the sidecar's own `server/discover`. */
interface Discovery {
  supportedVersions: unknown;
}

/** Where callers' processes are counted. */
export type ProcessSlots = Pick<Sessions, "maxSessions" | "makeRoom" | "addProcess" | "forget" | "forgetByUpstreamId">;

/** True also for a request whose header says 2026-07-28 while its body forgets to. */
function claimsStateless({ isStateless, message, sessionId, headers }: Outgoing): boolean {
  if (isStateless) return true;
  if (sessionId !== undefined || message?.kind !== "request" || message.method === "initialize") return false;
  return headers.get("mcp-protocol-version") === STATELESS_REVISION;
}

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
  readonly hasProcesses = true;
  readonly #start: () => Pipe;
  readonly #queue: ProcessQueue;
  readonly #logger: Logger;
  readonly #slots: ProcessSlots | undefined;
  readonly #sessions = new Map<string, StdioChild>();
  readonly #byOwner = new Map<string, StdioChild>();
  readonly #children = new Set<StdioChild>();
  /** The owners whose stateless process has ended, and whether each has yet to be told that its state was lost. */
  readonly #ended = new LRUCache<string, boolean>({ maxSize: REMEMBERED_OWNERS, sizeCalculation: () => 1 });
  /** Resolves to nothing if the server has sessions. */
  #discovery: Promise<Discovery | undefined> | undefined;
  #isClosed = false;

  constructor(start: () => Pipe, logger: Logger, slots?: ProcessSlots) {
    this.#slots = slots;
    this.#start = start;
    this.#queue = new ProcessQueue(start, () => slots?.maxSessions() ?? Infinity);
    this.#logger = logger;
  }

  send(outgoing: Outgoing, sink: ReplySink): Exchange {
    const exchange = new StdioExchange();
    const ready =
      claimsStateless(outgoing) && !this.#isClosed ? (this.#discovery ??= this.#probe()) : Promise.resolve(undefined);
    void ready.then((discovery) => {
      if (exchange.isAborted) return;
      const { message, sessionId } = outgoing;
      const refuse = (status: number, why: string): void =>
        sink.reply(status, errorResponse(requestIdOf(message), ERROR.invalidRequest, why));
      if (this.#isClosed) refuse(503, "the sidecar is shutting down");
      else if (discovery) this.#onStateless(discovery, outgoing, sink, exchange);
      else if (sessionId !== undefined) this.#inSession(sessionId, outgoing, sink, exchange);
      else if (message?.kind === "request" && message.method === "initialize" && !outgoing.isStateless)
        this.#initialize(message, outgoing.owner, sink, exchange);
      // A 400 with no code of 2026 is what makes a client of both revisions fall back to `initialize`.
      else if (message) refuse(400, "this server needs a session: send initialize, then repeat its Mcp-Session-Id");
      else sink.reply(405);
    });
    return exchange;
  }

  release(ownerKey: string): void {
    this.#byOwner.get(ownerKey)?.closeWhenIdle();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const child of this.#children) child.close();
    await Promise.all([...this.#children].map(({ ended }) => ended));
  }

  /** The sidecar's own listing has no owner and takes no slot, so that a full server still shows as up. */
  #spawn(isStateless: boolean, owner: Owner | undefined): StdioChild {
    const child = new StdioChild(owner ? this.#queue.start() : this.#start(), isStateless, this.#logger);
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  #spawnFor(owner: Owner | undefined): StdioChild {
    const key = owner?.key ?? OWN_KEY;
    const child = this.#spawn(true, owner);
    const slot = owner && {
      caller: owner.caller,
      get hasIdleStream(): boolean {
        return child.hasSubscription;
      },
      idleMs: () => child.idleMs(),
      close: () => child.close(),
    };
    if (slot) this.#slots?.addProcess(slot);
    this.#byOwner.set(key, child);
    child.onStop = (isLossUntold) => {
      this.#ended.set(key, isLossUntold || this.#ended.get(key) === true);
      this.#byOwner.delete(key);
      if (slot) this.#slots?.forget(slot);
    };
    return child;
  }

  #probe(): Promise<Discovery | undefined> {
    const child = this.#spawnFor(undefined);
    return new Promise((resolve) => {
      const timer = setTimeout(() => child.close(), PROBE_TIMEOUT_MS).unref();
      const reply: ReplySink["reply"] = (_status, message) => {
        clearTimeout(timer);
        const isStateless = message?.kind === "response" && speaksStateless(message);
        if (!isStateless) child.close();
        resolve(isStateless ? { supportedVersions: message.result?.supportedVersions } : undefined);
      };
      const fail = (): void => {
        clearTimeout(timer);
        setTimeout(() => (this.#discovery = undefined), DOUBTFUL_PROBE_MS).unref();
        resolve(undefined);
      };
      const event: ReplySink["event"] = (message) => {
        if (message?.kind === "response") reply(200, message);
        return true;
      };
      child.request(
        ownRequest("server/discover", { _meta: clientMeta() }),
        new ReplyStream({ ...IGNORE_REPLY, reply, event, fail }, true),
      );
    });
  }

  #onStateless({ supportedVersions }: Discovery, outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    const { message, owner } = outgoing;
    // A notification could only be about a request, which the server knows under another id.
    if (message?.kind !== "request") return sink.reply(202);
    const error = statelessMetaError(message, supportedVersions);
    if (error) return sink.reply(400, error);
    const key = owner?.key ?? OWN_KEY;
    if (usesState(message.method) && this.#ended.get(key)) {
      this.#ended.set(key, false);
      return sink.reply(200, errorResponse(message.id, ERROR.unknownSession, NOT_RUN_STATE_LOST));
    }
    const running = this.#byOwner.get(key);
    if (running) return this.#deliver(running, outgoing, sink, exchange);
    // Clients reopen a subscription by themselves, and would evict one another without end.
    const mayEvict = !(isSubscription(message) && this.#ended.has(key));
    const whyNot = owner && this.#slots?.makeRoom(owner.caller, mayEvict);
    if (whyNot) sink.reply(503, errorResponse(message.id, ERROR.notReady, whyNot));
    else this.#deliver(this.#spawnFor(owner), outgoing, sink, exchange);
  }

  #initialize(request: Request, owner: Owner | undefined, sink: ReplySink, exchange: StdioExchange): void {
    const sessionId = randomUUID();
    const child = this.#spawn(false, owner);
    this.#sessions.set(sessionId, child);
    child.onStop = () => {
      this.#sessions.delete(sessionId);
      this.#slots?.forgetByUpstreamId(sessionId);
    };
    const closingOnRefusal: ReplySink = {
      reply: (status, message, newSessionId) => {
        exchange.onAbort = undefined;
        if (newSessionId === undefined) child.close();
        sink.reply(status, message, newSessionId);
      },
      open: (newSessionId) => sink.open(newSessionId),
      event: (message, fields) => sink.event(message, fields),
      end: () => {
        exchange.onAbort = undefined;
        sink.end();
      },
      fail: (failure) => sink.fail(failure),
    };
    const stream = new ReplyStream(closingOnRefusal, false, sessionId);
    exchange.child = child;
    exchange.onAbort = () => {
      child.forget(stream, request.id);
      child.close();
    };
    child.request(request, stream);
  }

  #inSession(sessionId: string, outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    const id = requestIdOf(outgoing.message);
    const child = this.#sessions.get(sessionId);
    if (!child)
      return sink.reply(404, errorResponse(id, ERROR.unknownSession, "the session has ended; initialize again"));
    if (outgoing.verb !== "DELETE") return this.#deliver(child, outgoing, sink, exchange);
    child.close();
    sink.reply(200);
  }

  #deliver(child: StdioChild, { message, isStateless }: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    if (message && message.kind !== "request") {
      child.write(message);
      return sink.reply(202);
    }
    const stream = new ReplyStream(sink, isStateless);
    exchange.child = child;
    const hangUp = (): void => {
      // MCP 2026-07-28: hanging up is cancelling. Before it, it is not.
      if (child.forget(stream, message?.id) && isStateless)
        child.write(notification("notifications/cancelled", { requestId: message?.id }));
    };
    // Named first, for the reason in `Relay.start`.
    exchange.onAbort = hangUp;
    if (message) child.request(message, stream);
    else child.listen(stream);
  }
}
