import { randomUUID } from "node:crypto";
import type { Id } from "../../lib/mcp/message.ts";
import type { Caller } from "../../policy/call.ts";
import type { Responder } from "../request/context.ts";
import { type CallerProcess, sendAndForget, type Upstream } from "../upstream/upstream.ts";
import { InFlight } from "../proxy/pending-requests.ts";
import { principalKey } from "../../policy/principal.ts";

const IDLE_LIMIT_MS = 30 * 60_000;
const SWEEP_MS = 60_000;
/** A session this fresh is about to be used, though it has no stream open yet. */
const EVICTION_GRACE_MS = 2000;

export type ListName = "tools" | "prompts" | "resources";

/** Stands for a request in a set that churns, which must not hold on to the request itself (see `PassingMap`). */
export interface Ticket {
  id: Id;
}

/** A conversation of the session era. The client never learns the upstream's own id for it. */
export class Session {
  readonly id: string;
  readonly upstreamId: string;
  readonly caller: Caller | undefined;
  /** Lists that a change of rules has changed, of which the client has not been told. */
  readonly untold = new Set<ListName>();
  /** Its latest standalone stream. */
  listener: Responder | undefined;
  readonly inFlight = new InFlight();
  /** Its requests that are still being judged or recorded. One that is taken out is not dispatched. */
  readonly undispatched = new Set<Ticket>();
  openExchanges = 0;
  lastUsed = performance.now();
  /** The version header of its requests, for those that the gateway sends in its name. */
  protocolVersion: string | undefined;

  constructor(id: string, upstreamId: string, caller: Caller | undefined) {
    this.id = id;
    this.caller = caller;
    this.upstreamId = upstreamId;
  }

  get headers(): ReadonlyMap<string, string> {
    return new Map(this.protocolVersion === undefined ? [] : [["mcp-protocol-version", this.protocolVersion]]);
  }

  /** Withdraws the undispatched request of this id, unless there are several. */
  cancelUndispatched(id: unknown): void {
    const [meant, another] = [...this.undispatched].filter((ticket) => ticket.id === id);
    if (meant && !another) this.undispatched.delete(meant);
  }

  idleMs(): number {
    return this.openExchanges + this.inFlight.size + this.undispatched.size > 0 ? 0 : performance.now() - this.lastUsed;
  }
}

export class Sessions {
  readonly #upstream: Upstream;
  readonly #newId: () => string;
  readonly #byId = new Map<string, Session>();
  readonly #sweeper = setInterval(() => this.#sweep(), SWEEP_MS).unref();
  #reserved = 0;

  constructor(upstream: Upstream, newId: () => string = randomUUID) {
    this.#newId = newId;
    this.#upstream = upstream;
  }

  get(id: string): Session | undefined {
    return this.#byId.get(id);
  }

  all(): Iterable<Session> {
    return this.#byId.values();
  }

  /** Says why there is no room for one more, if there is none. Many clients never say goodbye, so idle ones are ended. */
  makeRoom(maxSessions: number, caller: Caller | undefined): string | undefined {
    const excess = this.#byId.size + this.#processes().length + this.#reserved + 1 - maxSessions;
    if (excess <= 0) return undefined;
    const evicted = this.#evictableBy(caller).slice(0, excess);
    for (const session of evicted) this.#end(session);
    if (evicted.length === excess) return undefined;
    return `the limit of ${maxSessions} sessions is reached (spec.gateway.maxSessions); try again later`;
  }

  /** Holds a place while an `initialize` is on its way. */
  reserve(): void {
    this.#reserved++;
  }

  release(): void {
    this.#reserved--;
  }

  open(upstreamId: string, caller: Caller | undefined): Session {
    const session = new Session(this.#newId(), upstreamId, caller);
    this.#byId.set(session.id, session);
    return session;
  }

  /** For a session that the upstream has already ended. */
  forget(session: Session): void {
    this.#byId.delete(session.id);
  }

  close(): void {
    clearInterval(this.#sweeper);
  }

  #processes(): CallerProcess[] {
    return this.#upstream.callerProcesses?.() ?? [];
  }

  #counted(): (Session | CallerProcess)[] {
    return [...this.#byId.values(), ...this.#processes()];
  }

  /** A caller can end only its own idle sessions and those of callers who hold more, the largest holders' first. */
  #evictableBy(caller: Caller | undefined): (Session | CallerProcess)[] {
    const byHolder = Map.groupBy(this.#counted(), (session) => principalKey(session.caller));
    const own = byHolder.get(principalKey(caller)) ?? [];
    return [...byHolder.values()]
      .filter((held) => held === own || held.length > own.length)
      .flatMap((held) => held.map((session) => ({ session, held: held.length, idleMs: session.idleMs() })))
      .filter(({ idleMs }) => idleMs >= EVICTION_GRACE_MS)
      .sort((a, b) => b.held - a.held || b.idleMs - a.idleMs)
      .map(({ session }) => session);
  }

  #end(session: Session | CallerProcess): void {
    if (!(session instanceof Session)) return session.close();
    this.forget(session);
    const { upstreamId: sessionId, headers } = session;
    sendAndForget(this.#upstream, { verb: "DELETE", isStateless: false, sessionId, headers });
  }

  #sweep(): void {
    for (const session of this.#counted()) if (session.idleMs() > IDLE_LIMIT_MS) this.#end(session);
  }
}
