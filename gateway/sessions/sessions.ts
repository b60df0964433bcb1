import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { fullMessage } from "../../lib/mcp/server-full.ts";
import type { Caller } from "../../policy/call.ts";
import { principalKey } from "../../policy/principal.ts";
import { RecentRefusal } from "./recent-refusal.ts";

/** @limit An idle session, or a caller's idle process, which is then ended. An open stream keeps it. */
const IDLE_LIMIT_MS = 30 * 60_000;
const SWEEP_MS = 60_000;
/** A session this fresh is about to be used, though it has no stream open yet. */
const EVICTION_GRACE_MS = 2000;
/**
 * Sessions that share processes cost as little as those of an HTTP server, and so have its default limit.
 * @limit Sessions that share stdio processes, in one replica, unless gateway.maxSessions is more.
 */
const MAX_LIGHT_SESSIONS = 10_000;
/** @limit Stateless callers that are active at once at one replica of an MCPGateway. */
const MAX_STATELESS = 1024;
/** @limit Sets of client capabilities that one stateless caller of an MCPGateway uses at once. */
const MAX_STATELESS_OF_CALLER = 8;
/** @limit An MCPGateway's idle sessions for a stateless caller who has made no call in them. They are then ended. */
const STATELESS_IDLE_MS = 5 * 60_000;

/** What counts against `maxSessions`: a session, or a process that is not one session's. */
export interface SessionSlot {
  readonly caller: Caller | undefined;
  /** 0 while it is in use. */
  idleMs(): number;
  /** Its client waits on a stream that is not counted as use. It may be evicted, but does not expire. */
  readonly hasIdleStream?: boolean;
  /** Frees what it holds upstream. */
  close(): unknown;
}

/** What is kept for one client between its requests. Each handler has its own kind. */
export interface ClientSession extends SessionSlot {
  /** Its `Mcp-Session-Id`. What is kept for stateless requests has none. */
  readonly id: string | undefined;
  /** The server's own id for it, if it is with one server. */
  readonly upstreamId?: string;
  /** Its caller has made calls in a session upstream, and must be told if that is lost. */
  readonly hasState?: boolean;
}

/** The one table of sessions. It limits them, and ends the idle ones, since many clients never send DELETE. */
export class Sessions<Session extends ClientSession = ClientSession> {
  /** Set by a stdio server whose sessions have no process of their own. `maxSessions` then counts only processes. */
  shareProcesses = false;
  readonly full = new RecentRefusal();
  readonly newId: () => string;
  readonly maxSessions: () => number;
  readonly #byId = new Map<string | undefined, Session>();
  readonly #byUpstreamId = new Map<string | undefined, Session>();
  readonly #stateless = new Map<string, Session>();
  /** Those with state that were ended, until their callers come back. */
  #endedStateless: LRUCache<string, Session> | undefined;
  readonly #processes = new Set<SessionSlot>();
  /** The sign-in at the broker that was the last to use each session. */
  readonly #grantIds = new Map<ClientSession, string>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #reserved = 0;

  constructor(maxSessions: () => number, newId: () => string = randomUUID) {
    this.maxSessions = maxSessions;
    this.newId = newId;
  }

  get(id: string | undefined): Session | undefined {
    return this.#byId.get(id);
  }

  byUpstreamId(upstreamId: string): Session | undefined {
    return this.#byUpstreamId.get(upstreamId);
  }

  all(): Session[] {
    return [...this.#byId.values(), ...this.#stateless.values()];
  }

  /** Ends idle sessions to make room for one more, or says why there is none. */
  makeRoom(caller: Caller | undefined, mayEvict = true): string | undefined {
    if (!this.shareProcesses) return this.makeRoomForProcess(caller, mayEvict);
    const limit = Math.max(this.maxSessions(), MAX_LIGHT_SESSIONS);
    return this.#makeRoomAmong([this.#byId], this.#reserved, limit, caller, mayEvict);
  }

  makeRoomForProcess(caller: Caller | undefined, mayEvict = true): string | undefined {
    if (this.shareProcesses) return this.#makeRoomAmong([this.#processes], 0, this.maxSessions(), caller, mayEvict);
    return this.#makeRoomAmong([this.#byId, this.#processes], this.#reserved, this.maxSessions(), caller, mayEvict);
  }

  /** Holds a slot while an `initialize` is on its way, until the function that it gives is called. */
  reserve(): () => void {
    this.#reserved++;
    return () => {
      this.#reserved--;
    };
  }

  add(session: Session): Session {
    this.#byId.set(session.id, session);
    if (session.upstreamId !== undefined) this.#byUpstreamId.set(session.upstreamId, session);
    return session;
  }

  addProcess(process: SessionSlot): void {
    this.#processes.add(process);
  }

  /** What is kept for the stateless requests of this key, under limits of its own. Nothing if there is no room. */
  ofStateless(key: string, caller: Caller | undefined, create: (ended?: Session) => Session): Session | undefined {
    const known = this.#stateless.get(key);
    if (known) return known;
    const own = [...this.#stateless].filter(([, other]) => principalKey(other.caller) === principalKey(caller));
    if (own.length >= MAX_STATELESS_OF_CALLER && !this.#endOneStateless(own)) return undefined;
    if (this.#stateless.size >= MAX_STATELESS && !this.#endOneStateless([...this.#stateless])) return undefined;
    const session = create(this.#endedStateless?.get(key));
    this.#endedStateless?.delete(key);
    this.#stateless.set(key, session);
    return session;
  }

  /** For one that has already ended upstream. */
  forget(slot: SessionSlot | ClientSession): void {
    if (!("id" in slot)) return void this.#processes.delete(slot);
    this.#byId.delete(slot.id);
    this.#grantIds.delete(slot);
    if (this.#byUpstreamId.get(slot.upstreamId) === slot) this.#byUpstreamId.delete(slot.upstreamId);
  }

  forgetByUpstreamId(upstreamId: string): void {
    const session = this.byUpstreamId(upstreamId);
    if (session) this.forget(session);
  }

  end(slot: SessionSlot): void {
    this.forget(slot);
    slot.close();
  }

  noteGrant(id: string | undefined, caller: Caller | undefined, grantId: string): void {
    const session = this.get(id);
    if (session && principalKey(session.caller) === principalKey(caller)) this.#grantIds.set(session, grantId);
  }

  grantIds(): Set<string> {
    return new Set(this.#grantIds.values());
  }

  endOfGrant(grantId: string): void {
    for (const [session, id] of this.#grantIds) if (id === grantId) this.end(session);
  }

  /** All of a caller's clients share these. */
  endStatelessOf(caller: Caller): void {
    const isOwn = (slot: SessionSlot): boolean => principalKey(slot.caller) === principalKey(caller);
    for (const entry of this.#stateless) if (isOwn(entry[1])) this.#endOneStateless([entry], -1);
    for (const process of this.#processes) if (isOwn(process)) this.end(process);
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  #makeRoomAmong(
    tables: { size: number; values(): Iterable<SessionSlot> }[],
    reserved: number,
    limit: number,
    caller: Caller | undefined,
    mayEvict: boolean,
  ): string | undefined {
    const excess = tables.reduce((sum, { size }) => sum + size, reserved + 1 - limit);
    if (excess <= 0) return undefined;
    const slots = mayEvict ? tables.flatMap((table) => [...table.values()]) : [];
    const evicted = this.#evictableBy(caller, slots, limit).slice(0, excess);
    for (const slot of evicted) this.end(slot);
    if (evicted.length === excess) return undefined;
    const why = fullMessage(limit);
    this.full.note(why);
    return why;
  }

  /**
   * A caller can end only its own idle sessions and those of callers who hold more, the largest holders' first.
   * One who holds over half gives way even if it keeps them all in use, or it could shut everyone else out.
   */
  #evictableBy(caller: Caller | undefined, slots: SessionSlot[], limit: number): SessionSlot[] {
    const byHolder = Map.groupBy(slots, (slot) => principalKey(slot.caller));
    const own = byHolder.get(principalKey(caller)) ?? [];
    return [...byHolder.values()]
      .filter((held) => held === own || held.length > own.length)
      .flatMap((held) => held.map((slot) => ({ slot, held: held.length, idleMs: slot.idleMs() })))
      .filter(({ held, idleMs }) => idleMs >= EVICTION_GRACE_MS || held > Math.max(limit / 2, own.length + 1))
      .sort((a, b) => b.held - a.held || b.idleMs - a.idleMs)
      .map(({ slot }) => slot);
  }

  #endOneStateless(among: [string, Session][], idleOverMs = 0): boolean {
    const [key = "", idle] = among.find(([, session]) => session.idleMs() > idleOverMs) ?? [];
    idle?.close();
    if (idle?.hasState) (this.#endedStateless ??= new LRUCache({ max: MAX_STATELESS })).set(key, idle);
    return this.#stateless.delete(key);
  }

  #sweep(): void {
    for (const slot of [...this.#byId.values(), ...this.#processes])
      if (!slot.hasIdleStream && slot.idleMs() > IDLE_LIMIT_MS) this.end(slot);
    for (const entry of this.#stateless)
      this.#endOneStateless([entry], entry[1].hasState ? IDLE_LIMIT_MS : STATELESS_IDLE_MS);
  }
}
