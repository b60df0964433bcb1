import { randomUUID } from "node:crypto";
import { addAbortListener } from "node:events";
import { LRUCache } from "lru-cache";
import type { Isolation } from "../../lib/channel/sidecar-config.ts";
import type { Logger } from "../../lib/logger.ts";
import { isRenewal } from "../../lib/mcp/client/negotiate.ts";
import { NOT_RUN_STATE_LOST, usesState } from "../../lib/mcp/lost-state.ts";
import { errorResponse, type Request } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { statelessMetaError } from "../../lib/mcp/stateless-meta.ts";
import { isSubscription, requestIdOf } from "../request/context.ts";
import type { SessionSlot, Sessions } from "../sessions/sessions.ts";
import type { Pipe } from "./child-process.ts";
import type { Launcher } from "./launcher.ts";
import { OWN_KEY, type Owner } from "./owner.ts";
import { ProcessQueue } from "./process-queue.ts";
import { deliverTo, initializeIn } from "./session-process.ts";
import { SharedProcess } from "./shared-process.ts";
import { SharedSession } from "./shared-session.ts";
import { StdioChild } from "./stdio-child.ts";
import { claimsStateless, type Discovery, discover } from "./stdio-discovery.ts";
import { StdioExchange } from "./stdio-exchange.ts";
import {
  type CallerAuth,
  type Exchange,
  NotStarted,
  type Outgoing,
  type ReplySink,
  type Upstream,
} from "./upstream.ts";

/** A crash or silence may only have been a bad start, so that answer to the probe does not last. */
const FAILED_PROBE_MS = 30_000;
/** @limit Callers whose lost process is remembered, so that their next call is told. A restart forgets them. */
const REMEMBERED_OWNERS = 10_000;
/** The key of the process that all callers use. No owner has it. */
const SHARED_KEY = "shared";

/** Where callers' processes are counted. */
export type ProcessSlots = Pick<
  Sessions,
  | "maxSessions"
  | "shareProcesses"
  | "makeRoomForProcess"
  | "addProcess"
  | "forget"
  | "byUpstreamId"
  | "forgetByUpstreamId"
>;

/** A session with the server, whether or not it has the process to itself. */
interface StdioSession {
  deliver(outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void;
  close(): void;
}

interface ProcessOwner extends Owner {
  /** The secrets that its processes get. */
  secrets?: CallerAuth;
}

/** The grant is part of the key, so that no process serves two of them. */
function processOwnerOf({ owner, callerAuth }: Outgoing): ProcessOwner | undefined {
  if (!owner || !callerAuth?.env) return owner;
  return { ...owner, key: `${owner.key}\n${callerAuth.grantId}`, secrets: callerAuth };
}

/** A caller's sessions have another process than its stateless requests. */
function sessionsKeyOf(ownerKey: string): string {
  return `sessions of ${ownerKey}`;
}

/** A stdio server. It chooses each request's process, by the server's isolation and the request's owner (`ownerOf`). */
export class StdioUpstream implements Upstream {
  readonly sharesIds = true;
  readonly hasProcesses = true;
  readonly sessionsShareIds: boolean;
  readonly #isolation: Isolation;
  readonly #launcher: Launcher;
  readonly #queue: ProcessQueue;
  readonly #logger: Logger;
  readonly #slots: ProcessSlots | undefined;
  readonly #sessions = new Map<string, StdioSession>();
  /** The processes that serve many sessions, and then those of stateless requests, by `#keyOf`. */
  readonly #shared = new Map<string, SharedProcess>();
  readonly #byOwner = new Map<string, StdioChild>();
  readonly #children = new Set<StdioChild>();
  /** The processes that have ended, by key, and whether the owner of each has yet to be told that its state was lost. */
  readonly #ended = new LRUCache<string, boolean>({ maxSize: REMEMBERED_OWNERS, sizeCalculation: () => 1 });
  /** Resolves to nothing if the server has sessions. */
  #discovery: Promise<Discovery | undefined> | undefined;
  #isClosed = false;

  constructor(launcher: Launcher, logger: Logger, slots?: ProcessSlots, isolation: Isolation = "Session") {
    this.#isolation = isolation;
    this.sessionsShareIds = isolation !== "Session";
    if (slots) slots.shareProcesses = this.sessionsShareIds;
    this.#slots = slots;
    this.#launcher = launcher;
    this.#queue = new ProcessQueue(() => slots?.maxSessions() ?? Infinity);
    this.#logger = logger;
  }

  send(outgoing: Outgoing, sink: ReplySink): Exchange {
    const exchange = new StdioExchange();
    const refusal = this.whyRefused();
    if (!refusal) this.#send(outgoing, sink, exchange);
    void refusal?.then((why) => {
      if (why === undefined) this.#send(outgoing, sink, exchange);
      else if (!exchange.isAborted) sink.fail(new NotStarted(why));
    });
    return exchange;
  }

  #send(outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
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
        this.#initialize(message, processOwnerOf(outgoing), sink, exchange);
      // A 400 with no code of 2026 is what makes a client of both revisions fall back to `initialize`.
      else if (message) refuse(400, "this server needs a session: send initialize, then repeat its Mcp-Session-Id");
      else sink.reply(405);
    });
  }

  whyRefused(): Promise<string | undefined> | undefined {
    return this.#launcher.whyRefused?.();
  }

  release(ownerKey: string): void {
    this.#byOwner.get(ownerKey)?.closeWhenIdle();
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    for (const session of this.#sessions.values()) session.close();
    for (const child of this.#children) child.close();
    await Promise.all([...this.#children].map(({ ended }) => ended));
  }

  /** The sidecar's own listing uses the process of all callers while that answers, since it may hold a lock. */
  #keyOf(owner: Owner | undefined, shared: StdioChild | undefined): string {
    const isAnswering = shared?.isUnresponsive === false;
    return this.#isolation === "Shared" && (owner || isAnswering) ? SHARED_KEY : (owner?.key ?? OWN_KEY);
  }

  /** The sidecar's own listing has no owner and takes no slot, so that a full server still shows as up. */
  #spawn(isStateless: boolean, isolation: Isolation, owner: ProcessOwner | undefined): StdioChild {
    const options = { isStateless, isolation, holders: isolation === "Shared" ? undefined : owner?.holders };
    const launch = (): Pipe => this.#launcher.start(owner?.secrets?.env);
    const child = new StdioChild(owner ? this.#queue.start(launch) : launch(), options, this.#logger);
    this.#children.add(child);
    const ended = owner?.secrets?.ended;
    // The proxy first detaches the client's session, which would otherwise end with the process.
    const onRevoked = ended && addAbortListener(ended, () => queueMicrotask(() => child.close()));
    void child.ended.then(() => {
      this.#children.delete(child);
      onRevoked?.[Symbol.dispose]();
    });
    return child;
  }

  /** Counts a process that is not one session's, until the function that it gives is called. */
  #addSlot(owner: Owner | undefined, slot: Omit<SessionSlot, "caller">): () => void {
    const counted = Object.assign(slot, { caller: this.#isolation === "Shared" ? undefined : owner?.caller });
    if (owner) this.#slots?.addProcess(counted);
    return () => this.#slots?.forget(counted);
  }

  #spawnStateless(key: string, owner: ProcessOwner | undefined): StdioChild {
    const child = this.#spawn(true, this.#isolation, owner);
    const freeSlot = this.#addSlot(owner, {
      get hasIdleStream(): boolean {
        return child.hasSubscription;
      },
      idleMs: () => child.idleMs(),
      close: () => child.close(),
    });
    this.#byOwner.set(key, child);
    child.onStop = (isLossUntold) => {
      this.#ended.set(key, isLossUntold || this.#ended.get(key) === true);
      this.#byOwner.delete(key);
      freeSlot();
    };
    return child;
  }

  #spawnShared(shared: SharedProcess, owner: ProcessOwner | undefined, onStop: () => void): StdioChild {
    const child = this.#spawn(false, this.#isolation, owner);
    // A call that waits for its verdict has not reached the process, but will.
    const idleMsOf = ({ id }: SharedSession): number => this.#slots?.byUpstreamId(id)?.idleMs() ?? Infinity;
    const freeSlot = this.#addSlot(owner, {
      get hasIdleStream(): boolean {
        return shared.sessions.values().some(({ standalone }) => standalone.current);
      },
      idleMs: () => shared.sessions.values().reduce((least, one) => Math.min(least, idleMsOf(one)), child.idleMs()),
      close: () => child.close(),
    });
    child.onStop = (isLossUntold) => {
      // The end of a session tells its client. With none to end, the caller's next call must.
      if (this.#isolation === "Caller" && owner?.caller && isLossUntold && shared.sessions.size === 0)
        this.#ended.set(sessionsKeyOf(owner.key), true);
      freeSlot();
      onStop();
    };
    return child;
  }

  /** With `isAlone` the process is for one session, and ends with it. */
  #sharedProcess(key: string, owner: ProcessOwner | undefined, isAlone: boolean): SharedProcess {
    const shared: SharedProcess =
      this.#shared.get(key) ??
      new SharedProcess({
        isForAll: this.#isolation === "Shared",
        start: (first, onStop) =>
          (owner && this.#slots?.makeRoomForProcess(owner.caller, !isRenewal(first))) ??
          this.#spawnShared(shared, owner, onStop),
        onSessionEnd: ({ id }) => {
          this.#sessions.delete(id);
          this.#slots?.forgetByUpstreamId(id);
          if (isAlone) shared.child?.close();
        },
        onUnused: () => this.#shared.get(key) === shared && this.#shared.delete(key),
      });
    this.#shared.set(key, shared);
    return shared;
  }

  #probe(): Promise<Discovery | undefined> {
    const child = this.#spawnStateless(OWN_KEY, undefined);
    return discover(child, () => setTimeout(() => (this.#discovery = undefined), FAILED_PROBE_MS).unref());
  }

  /** Answers the first call after an untold loss of state, in place of the server. */
  #tellsLoss(key: string, message: Outgoing["message"], sink: ReplySink): boolean {
    if (message?.kind !== "request" || !usesState(message.method) || !this.#ended.get(key)) return false;
    this.#ended.set(key, false);
    sink.reply(200, errorResponse(message.id, ERROR.unknownSession, NOT_RUN_STATE_LOST));
    return true;
  }

  #onStateless({ supportedVersions }: Discovery, outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    const { message } = outgoing;
    const owner = processOwnerOf(outgoing);
    // A notification could only be about a request, which the server knows under another id.
    if (message?.kind !== "request") return sink.reply(202);
    const error = statelessMetaError(message, supportedVersions);
    if (error) return sink.reply(400, error);
    const key = this.#keyOf(owner, this.#byOwner.get(SHARED_KEY));
    const sender = owner && { ownerKey: owner.key };
    if (this.#tellsLoss(key, message, sink)) return;
    const running = this.#byOwner.get(key);
    if (running) return exchange.request(running, message, sink, sender);
    // Clients reopen a subscription by themselves, and would evict one another without end.
    const mayEvict = !(isSubscription(message) && this.#ended.has(key));
    const whyNot = owner && this.#slots?.makeRoomForProcess(owner.caller, mayEvict);
    if (whyNot) sink.reply(503, errorResponse(message.id, ERROR.notReady, whyNot));
    else exchange.request(this.#spawnStateless(key, owner), message, sink, sender);
  }

  #initialize(request: Request, owner: ProcessOwner | undefined, sink: ReplySink, exchange: StdioExchange): void {
    const sessionId = randomUUID();
    const key = this.#keyOf(owner, this.#shared.get(SHARED_KEY)?.child);
    if (this.#isolation === "Session" || key === OWN_KEY)
      return this.#initializeAlone(sessionId, request, owner, sink, exchange);
    // Nothing says that two anonymous sessions are one person's.
    const ownerKey = owner?.caller ? owner.key : sessionId;
    const shared = this.#sharedProcess(
      key === SHARED_KEY ? key : ownerKey,
      owner,
      key !== SHARED_KEY && !owner?.caller,
    );
    const session = new SharedSession(sessionId, ownerKey);
    const lossKey = sessionsKeyOf(ownerKey);
    this.#sessions.set(sessionId, {
      deliver: ({ message }, replyTo, next) => {
        if (!this.#tellsLoss(lossKey, message, replyTo)) shared.deliver(session, message, replyTo, next);
      },
      close: () => shared.leave(session),
    });
    shared.initialize(session, request, sink, exchange);
  }

  #initializeAlone(
    sessionId: string,
    request: Request,
    owner: ProcessOwner | undefined,
    sink: ReplySink,
    exchange: StdioExchange,
  ): void {
    const child = this.#spawn(false, "Session", owner);
    this.#sessions.set(sessionId, { deliver: deliverTo.bind(undefined, child), close: () => child.close() });
    child.onStop = () => {
      this.#sessions.delete(sessionId);
      this.#slots?.forgetByUpstreamId(sessionId);
    };
    initializeIn(child, sessionId, request, sink, exchange);
  }

  #inSession(sessionId: string, outgoing: Outgoing, sink: ReplySink, exchange: StdioExchange): void {
    const id = requestIdOf(outgoing.message);
    const session = this.#sessions.get(sessionId);
    if (!session)
      return sink.reply(404, errorResponse(id, ERROR.unknownSession, "the session has ended; initialize again"));
    if (outgoing.verb !== "DELETE") return session.deliver(outgoing, sink, exchange);
    session.close();
    sink.reply(200);
  }
}
