import { EventEmitter, setMaxListeners } from "node:events";
import { LRUCache } from "lru-cache";
import { type CredentialAnswer, type CredentialQuery, QUERY_PATHS } from "../../lib/broker/protocol.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { Caller, CredentialFact } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";
import type { UserCredential } from "../../policy/snapshot.ts";
import type { BrokerClient } from "../auth/broker-client.ts";
import type { Revocations } from "../auth/revocations.ts";
import type { RequestContext } from "../request/context.ts";
import { TOKEN_SIGNAL } from "../request/token-signal.ts";
import type { CallerTokens } from "./caller-tokens.ts";
import type { CallerAuth, Unauthorized, Upstream } from "./upstream.ts";

/** @limit Callers whose own credentials a replica caches. */
const MAX_CALLERS = 10_000;
/** The broker has a newer token by then. */
const RENEW_BEFORE_MS = 30_000;
/** Between renewals, and after a query that failed. */
const PAUSE_MS = 1000;
/** After a link is given, the broker is asked this often, for this long, whether it has been followed. */
const POLL = { everyMs: 1000, forMs: 10 * 60_000, slowerAfterMs: 60_000, slowEveryMs: 5000 };

const READY = { state: "ready" } as const;
const refused = (reason: string): CredentialFact => ({ state: "refused", reason });
const BROKER_DOWN = refused("the broker, which keeps each person's credential, is not answering; try again shortly");
const BEING_REPLACED = refused("the server is being replaced; try again shortly");
const NO_PERSON = refused("this server acts as each person, so it serves no API key and no anonymous caller");
const NOT_EXCHANGED = refused("this server takes an exchanged token, and the MCPGateway has none for this caller");
const OTHER_HOST = refused("the exchanged token is not for where this pod sends calls; it may be being replaced");
const EXCHANGE_REFUSED = refused("the server refused the exchanged token; a repeat of the call gets a new one");
const NO_SIGN_IN = refused("this server acts as each person, and no issuer at this URL has signIn");

/** What `attach` leaves on a request. Neither is there if the server needs nothing of its callers. */
export interface WithCredential {
  credential?: CredentialFact;
  callerAuth?: CallerAuth;
  /** The server has refused the token that an MCPGateway sent with it. */
  isExchangeRefused?: boolean;
}

type Request = Pick<RequestContext, "caller" | "via" | "snapshot" | "message" | "responder"> & WithCredential;

/** A caller's keys by route, so that a warm call builds none. */
const keysOf = memo((_caller: Caller) => new Map<string, string>());

/** One caller, on one route. */
interface Entry {
  query: CredentialQuery;
  /** It outlasts each token. */
  grant?: { id: string; ended: AbortController; unwatch(): void };
  auth?: CallerAuth;
  renewAt: number;
  expiresAt: number;
  /** Why there is no `auth`. */
  lack: CredentialFact;
  asking?: Promise<void>;
  failedAt: number;
  linkGivenAt?: number;
}

export interface CredentialParts {
  broker: Pick<BrokerClient, "ask">;
  revocations: Pick<Revocations, "watch">;
  upstream?: Pick<Upstream, "whyRefused">;
  /** What this pod was started for, which may be older than the snapshot. */
  userCredential: UserCredential | undefined;
  /** The only host that a token from an MCPGateway may be for. A stdio server has none. */
  host?: string;
  /** Present with `forwardIdentity`. */
  callerTokens?: CallerTokens;
  logger: Logger;
}

interface CredentialEvents {
  connected: [caller: CredentialQuery["caller"]];
  ended: [grantId: string];
}

/** Each caller's own credential for this server, from the broker. That one is missing is never cached. */
export class CallerCredentials extends EventEmitter<CredentialEvents> {
  readonly #parts: CredentialParts;
  #entries: LRUCache<string, Entry> | undefined;
  #isClosed = false;

  constructor(parts: CredentialParts) {
    super();
    this.#parts = parts;
  }

  get areNeeded(): boolean {
    return this.#parts.userCredential !== undefined;
  }

  /** Sets the request's `credential` and `callerAuth`. Gives a promise, which never rejects, only if it must ask. */
  attach(request: Request): Promise<void> | undefined {
    const { via, caller } = request;
    const isExchanged = via?.gateway.exchangesTokens ?? via?.exchanged;
    const asking = isExchanged ? this.#attachExchanged(request) : this.#attachOwn(request);
    const { callerTokens } = this.#parts;
    if (!callerTokens || !caller) return asking;
    const addIdentity = (): undefined => {
      if (!request.credential || request.callerAuth)
        request.callerAuth = callerTokens.addTo(request.callerAuth, caller);
    };
    return asking ? asking.then(addIdentity) : addIdentity();
  }

  /** The MCPGateway went by the server's spec, which may be newer than this pod. */
  #attachExchanged(request: Request): undefined {
    const { exchanged } = request.via ?? {};
    const isForThisPod = exchanged && exchanged.host === this.#parts.host && !this.#parts.userCredential;
    request.callerAuth = isForThisPod && !request.isExchangeRefused ? { token: exchanged.token } : undefined;
    if (isForThisPod) request.credential = request.callerAuth ? READY : EXCHANGE_REFUSED;
    else request.credential = exchanged ? OTHER_HOST : NOT_EXCHANGED;
  }

  #attachOwn(request: Request): Promise<void> | undefined {
    if (!this.#parts.userCredential && !request.snapshot.userCredential) return undefined;
    const entry = this.#entryOf(request);
    if ("state" in entry) return void Object.assign(request, { credential: entry, callerAuth: undefined });
    const now = Date.now();
    if (entry.auth && now < entry.expiresAt) {
      if (now >= entry.renewAt) void this.#ask(entry);
      this.#give(entry, request);
      return undefined;
    }
    return this.#ask(entry).then(() => this.#give(entry, request));
  }

  /** Tells whoever gave this token that the server has refused it. The next `attach` waits for the broker's answer. */
  reject(request: Request, { token, status, challenge }: Unauthorized): void {
    if (request.via?.exchanged) return this.#rejectExchanged(request);
    const entry = this.#entryOf(request);
    if ("state" in entry || token === undefined || entry.auth?.token !== token) return;
    entry.auth = undefined;
    this.#query(entry, { ...entry.query, rejected: { tokenHash: sha256(token), status, challenge } });
  }

  #rejectExchanged(request: Request): void {
    const { message, responder } = request;
    request.isExchangeRefused = true;
    if (message?.kind !== "request" || responder.isOver) return;
    responder.open();
    responder.writeEvent({ event: "message", data: TOKEN_SIGNAL });
  }

  /** The caller has been given a link. `connected` is emitted once they have followed it. */
  expectConnection(request: Request): void {
    const entry = this.#entryOf(request);
    if ("state" in entry) return;
    if (entry.linkGivenAt === undefined) setTimeout(() => void this.#poll(entry), POLL.everyMs).unref();
    entry.linkGivenAt = Date.now();
  }

  close(): void {
    this.#isClosed = true;
  }

  async #poll(entry: Entry): Promise<void> {
    const waitedMs = Date.now() - (entry.linkGivenAt ?? 0);
    if (entry.auth || this.#isClosed || waitedMs > POLL.forMs) return void (entry.linkGivenAt = undefined);
    await this.#ask(entry);
    setTimeout(() => void this.#poll(entry), waitedMs > POLL.slowerAfterMs ? POLL.slowEveryMs : POLL.everyMs).unref();
  }

  #entryOf({ caller, via, snapshot }: Request): Entry | CredentialFact {
    const [own, wanted] = [this.#parts.userCredential, snapshot.userCredential];
    if (!wanted || own?.destination !== wanted.destination || own.kind !== wanted.kind) return BEING_REPLACED;
    const route = via?.gateway.uid ?? snapshot.server.uid;
    if (!wanted.routes.includes(route)) return NO_SIGN_IN;
    if (!caller || caller.issuer === "api-key") return NO_PERSON;
    const { issuer, id } = caller;
    const keys = keysOf(caller);
    let key = keys.get(route);
    if (key === undefined) keys.set(route, (key = JSON.stringify([route, issuer, id])));
    // A grant that is not watched could be revoked unseen, so what used it ends with its entry.
    this.#entries ??= new LRUCache({ max: MAX_CALLERS, dispose: (evicted) => this.#end(evicted) });
    const known = this.#entries.get(key);
    if (known) return known;
    const query = { route, caller: { issuer, id }, destination: own.destination };
    const entry: Entry = { query, renewAt: 0, expiresAt: 0, lack: BROKER_DOWN, failedAt: -Infinity };
    this.#entries.set(key, entry);
    return entry;
  }

  #give({ auth, expiresAt, lack }: Entry, request: Request): void {
    request.callerAuth = Date.now() < expiresAt ? auth : undefined;
    request.credential = request.callerAuth ? READY : lack;
  }

  async #ask(entry: Entry): Promise<void> {
    if (!entry.asking && Date.now() - entry.failedAt >= PAUSE_MS) this.#query(entry, entry.query);
    while (entry.asking) await entry.asking;
  }

  /** Only the latest query's answer counts, since an earlier one may hold a token that has been refused since. */
  #query(entry: Entry, query: CredentialQuery & { rejected?: object }): void {
    const asking: Promise<void> = this.#answerTo(query)
      .catch((error: unknown): undefined => {
        this.#parts.logger.warn({ detail: messageOf(error) }, "the broker did not answer");
      })
      .then((answer) => {
        if (entry.asking !== asking) return;
        entry.asking = undefined;
        this.#take(entry, answer);
      });
    entry.asking = asking;
  }

  /** Secrets that no process may have are not fetched, and nobody is asked to type them. */
  async #answerTo(query: CredentialQuery): Promise<CredentialAnswer> {
    const checking = this.#parts.upstream?.whyRefused?.();
    const reason = checking && (await checking);
    return reason
      ? { state: "refused", reason }
      : this.#parts.broker.ask<CredentialAnswer>(QUERY_PATHS.credential, query);
  }

  #take(entry: Entry, answer: CredentialAnswer | undefined): void {
    const now = Date.now();
    entry.renewAt = now + PAUSE_MS;
    entry.failedAt = answer ? -Infinity : now;
    if (answer?.state !== "ready") {
      entry.lack = answer ?? BROKER_DOWN;
      if (answer?.state === "missing") this.#end(entry);
      return;
    }
    const { id, expiresAt = Infinity } = answer;
    const isNew = entry.grant?.id !== id;
    if (isNew) this.#end(entry);
    const { ended } = (entry.grant ??= {
      id,
      ended: new AbortController(),
      unwatch: this.#parts.revocations.watch(id, () => this.#end(entry)),
    });
    setMaxListeners(0, ended.signal);
    const secret = "token" in answer ? { token: answer.token } : { env: answer.env };
    entry.auth = { grantId: id, ended: ended.signal, ...secret };
    entry.lack = refused("the caller's credential has just ended; try again");
    entry.expiresAt = expiresAt;
    entry.renewAt = Math.max(entry.renewAt, expiresAt - Math.min(RENEW_BEFORE_MS, (expiresAt - now) / 4));
    if (isNew) this.emit("connected", entry.query.caller);
  }

  #end(entry: Entry): void {
    const { grant } = entry;
    entry.grant = entry.auth = undefined;
    if (!grant) return;
    grant.unwatch();
    grant.ended.abort();
    this.emit("ended", grant.id);
  }
}
