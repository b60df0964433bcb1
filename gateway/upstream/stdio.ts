import { randomUUID } from "node:crypto";
import type { Logger } from "../../lib/logger.ts";
import { clientMeta, ownRequest, speaksStateless } from "../../lib/mcp/client/negotiate.ts";
import { errorResponse, notification, type Request } from "../../lib/mcp/message.ts";
import { ERROR, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import { statelessMetaError } from "../../lib/mcp/stateless-meta.ts";
import { requestIdOf } from "../request/context.ts";
import { ReplyStream } from "../request/reply-stream.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { Pipe } from "./child-process.ts";
import { OWN_KEY, type Owner } from "./owner.ts";
import { StdioChild } from "./stdio-child.ts";
import { type Exchange, IGNORE_REPLY, type Outgoing, type ReplySink, type Upstream } from "./upstream.ts";

const PROBE_TIMEOUT_MS = 20_000;
/** A crash or silence may only have been a bad start, so that answer to the probe does not last. */
const DOUBTFUL_PROBE_MS = 30_000;

/** What a stateless server has told the sidecar's own `server/discover`. */
interface Discovery {
  supportedVersions: unknown;
}

/** Where callers' processes are counted. */
export type ProcessSlots = Pick<Sessions, "makeRoom" | "addProcess" | "forget">;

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
  readonly #start: () => Pipe;
  readonly #logger: Logger;
  readonly #slots: ProcessSlots | undefined;
  readonly #sessions = new Map<string, StdioChild>();
  readonly #byOwner = new Map<string, StdioChild>();
  readonly #children = new Set<StdioChild>();
  /** Resolves to nothing if the server has sessions. */
  #discovery: Promise<Discovery | undefined> | undefined;
  #isClosed = false;

  constructor(start: () => Pipe, logger: Logger, slots?: ProcessSlots) {
    this.#slots = slots;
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
      const refuse = (status: number, why: string): void =>
        sink.reply(status, errorResponse(requestIdOf(message), ERROR.invalidRequest, why));
      if (this.#isClosed) refuse(503, "the sidecar is shutting down");
      else if (discovery) this.#onStateless(discovery, outgoing, sink, exchange);
      else if (sessionId !== undefined) this.#inSession(sessionId, outgoing, sink, exchange);
      else if (message?.kind === "request" && message.method === "initialize" && !outgoing.isStateless)
        this.#initialize(message, sink, exchange);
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

  #spawn(isStateless: boolean): StdioChild {
    const child = new StdioChild(this.#start(), isStateless, this.#logger);
    this.#children.add(child);
    void child.ended.then(() => this.#children.delete(child));
    return child;
  }

  #spawnFor(owner: Owner | undefined): StdioChild {
    const key = owner?.key ?? OWN_KEY;
    const child = this.#spawn(true);
    const slot = owner && { caller: owner.caller, idleMs: () => child.idleMs(), close: () => child.close() };
    if (slot) this.#slots?.addProcess(slot);
    this.#byOwner.set(key, child);
    child.onStop = () => {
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
    const running = this.#byOwner.get(owner?.key ?? OWN_KEY);
    if (running) return this.#deliver(running, outgoing, sink, exchange);
    const whyNot = owner && this.#slots?.makeRoom(owner.caller);
    if (whyNot) sink.reply(503, errorResponse(message.id, ERROR.notReady, whyNot));
    else this.#deliver(this.#spawnFor(owner), outgoing, sink, exchange);
  }

  #initialize(request: Request, sink: ReplySink, exchange: StdioExchange): void {
    const sessionId = randomUUID();
    const child = this.#spawn(false);
    this.#sessions.set(sessionId, child);
    void child.ended.then(() => this.#sessions.delete(sessionId));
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
    if (!child?.isAlive)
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
