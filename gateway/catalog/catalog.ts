import { isDeepStrictEqual } from "node:util";
import { pack } from "../../lib/channel/catalog.ts";
import type { Report, UpstreamHealth } from "../../lib/channel/messages.ts";
import { messageOf } from "../../lib/logger.ts";
import { SessionGone } from "../../lib/mcp/client/client.ts";
import { clientMeta, versionHeader } from "../../lib/mcp/client/negotiate.ts";
import type { Connection } from "../../lib/mcp/client/transport.ts";
import { type Message, metaOf } from "../../lib/mcp/message.ts";
import { STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import { withTimeout } from "../../lib/timer.ts";
import type { Call, Facts, Finding, Tool, ToolFacts } from "../../policy/call.ts";
import { needsFreshListing, readsDefinitions } from "../../policy/gates/definitions.ts";
import { skippedValidation } from "../../policy/gates/param-headers.ts";
import { NO_INSTRUCTIONS } from "../../policy/match/instructions.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { RequestContext } from "../request/context.ts";
import type { ClientSession, Sessions } from "../sessions/sessions.ts";
import type { CallerCredentials, WithCredential } from "../upstream/caller-credentials.ts";
import { type CallerConnection, isTool, listTools } from "../upstream/list-tools.ts";
import { ownerOf } from "../upstream/owner.ts";
import { type CallerAuth, Unauthorized, type Upstream } from "../upstream/upstream.ts";
import { DefinitionFaults } from "./definition-faults.ts";
import { type DriftParts, DriftWatch } from "./drift-watch.ts";
import { Probe, type ProbeResult } from "./probe.ts";
import { type ToolListCache, ToolListCaches } from "./tool-list-cache.ts";
import { isWithin, type ToolList, toolListOf, withPage } from "./tool-list.ts";

/** @limit A listing of tools that a call waits for, or gateway.callTimeout if that is less. */
const LISTING_TIMEOUT_MS = 10_000;
/**
 * Made-up names cost the server no more than one listing in this time, for each cache.
 * @limit The least time between one session's listings for tool names that it does not know.
 */
const MISS_GAP_MS = 100;
const PROBE_SOON_MS = 2000;

export interface CatalogParts extends DriftParts {
  upstream: Upstream;
  sessions: Pick<Sessions, "forget">;
  credentials: Pick<CallerCredentials, "reject" | "areNeeded">;
}

export type CatalogFacts = ToolFacts & Pick<Facts, "isQuarantined">;

type Session = ClientSession & { readonly connection: Connection; readonly callerAuth?: CallerAuth };

/** Whom the server is talking to. A server may list other tools to each. */
export type Recipient = Pick<RequestContext<Session>, "session" | "caller" | "via">;

/** Where a caller's listing is made, and where it is kept. */
interface ListingTarget {
  as: CallerConnection;
  cache: ToolListCache;
  session: Session | undefined;
  onUnauthorized?: (failure: Unauthorized) => void;
}

/** The caller's session or else its revision and, if it is stateless, what it says of itself. */
function connectionOf(request: RequestContext<Session> & WithCredential): CallerConnection {
  const { session, message, isStateless, callerAuth } = request;
  const version = request.headers.get("mcp-protocol-version") ?? (isStateless ? STATELESS_REVISION : undefined);
  const headers = versionHeader(version);
  if (session) return { connection: { ...session.connection, ...(version && { headers }) }, meta: {}, callerAuth };
  const given = isStateless && message?.kind === "request" ? metaOf(message.params) : undefined;
  const meta = Object.fromEntries(given ? Object.keys(clientMeta()).map((key) => [key, given[key]]) : []);
  return { connection: { isStateless, headers }, meta, owner: ownerOf(request), callerAuth };
}

/** What the sidecar knows of the server's tools, from its own listings and from those that pass through. */
export class Catalog {
  health: UpstreamHealth = { state: "unknown" };
  /** For the control plane, and through it the MCPGateways that the server has joined, packed. */
  definitions: string | undefined;
  readonly #parts: CatalogParts;
  readonly #closing = new AbortController();
  readonly #probe: Probe;
  readonly #drift: DriftWatch;
  readonly #faults: DefinitionFaults;
  readonly #caches = new ToolListCaches();
  /** A change that one caller with no session hears of may be a change for all. */
  #sessionlessInvalidatedAt = -1;
  /** The server may list by who asks, so the sidecar's own listing does not hold for callers with no session. */
  #hasSessionlessDiffered = false;
  #own: ToolList | undefined;
  #ownChangedAt = -1;
  #hasOnlyTools = false;

  constructor(parts: CatalogParts) {
    this.#parts = parts;
    this.#drift = new DriftWatch(parts);
    this.#faults = new DefinitionFaults(parts);
    this.#probe = new Probe({
      upstream: parts.upstream,
      closing: this.#closing.signal,
      needsCallers: () => parts.credentials.areNeeded || this.#getsExchangedTokens,
      hasJoined: () => this.#hasJoined,
      readsDefinitions: () => this.#readsDefinitions,
      onResult: (result) => this.#onProbeResult(result),
    });
  }

  get drift(): Report["drift"] {
    return this.#drift.report;
  }

  /** What the server lists to the sidecar itself, if it does. */
  get ownTools(): ToolList["listing"] | undefined {
    return this.#own?.listing;
  }

  forgetListOf(session: Session): void {
    this.#caches.ofSession(session).invalidate();
  }

  get #getsExchangedTokens(): boolean {
    const { snapshots, upstream } = this.#parts;
    const { gateways = [] } = snapshots.lastApplied?.snapshot ?? {};
    return !upstream.hasProcesses && gateways.some(({ exchangesTokens }) => exchangesTokens);
  }

  get #hasJoined(): boolean {
    return Boolean(this.#parts.snapshots.lastApplied?.snapshot.gateways?.length);
  }

  get #readsDefinitions(): boolean {
    const applied = this.#parts.snapshots.lastApplied;
    return applied !== undefined && readsDefinitions(applied.snapshot);
  }

  /** For when something suggests that the server is gone or has changed. */
  probeSoon(): void {
    if (this.health.state === "up") this.#probe.runWithin(PROBE_SOON_MS);
  }

  /** A caller was given other instructions than the pinned ones. Status shows what the sidecar itself is given. */
  noteChangedInstructions(mismatch: Finding): void {
    if (this.#faults.isNewMismatch(mismatch)) this.probeSoon();
  }

  #checkOwn(own: ToolList): void {
    this.#faults.check(own);
    if (this.health.toolsCount !== undefined)
      this.#faults.checkInstructions(this.health.instructionsDigest ?? NO_INSTRUCTIONS);
  }

  close(): void {
    this.#closing.abort();
  }

  snapshotChanged(): void {
    const lacksDefinitions = this.#hasJoined && this.health.state === "up" && (!this.definitions || this.#hasOnlyTools);
    if (this.#own && !this.definitions && !this.#hasJoined && this.#readsDefinitions) {
      this.definitions = pack({ tools: [...this.#own.listing.values()] });
      this.#parts.onChange();
    }
    if (this.#drift.snapshotChanged() || lacksDefinitions) this.#probe.runWithin(0);
    if (this.#own) this.#checkOwn(this.#own);
    this.#probeWhileBlocked();
  }

  /** Takes every message from the server, before it is filtered. */
  learnFrom(message: Message, recipient: Recipient): void {
    const { session } = recipient;
    if (message.kind === "notification" && message.method === "notifications/tools/list_changed") {
      this.#cacheOf(recipient).invalidate();
      if (!session) this.#sessionlessInvalidatedAt = performance.now();
      // Many servers say this to each new client, and one more process for each would double the cost.
      return this.#parts.upstream.hasProcesses ? this.#probe.noteUse() : this.probeSoon();
    }
    if (message.kind !== "response" || !Array.isArray(message.result?.tools)) return;
    const { tools, nextCursor = null } = message.result;
    const cache = this.#cacheOf(recipient);
    const page = toolListOf(tools.filter(isTool), performance.now(), this.#own, cache.list);
    const list = withPage(cache.list, page, nextCursor !== null);
    if (!session && !isWithin(page, this.#own)) {
      this.#sessionlessInvalidatedAt = page.since;
      this.#hasSessionlessDiffered = true;
    }
    this.#caches.store(cache, list, this.#own);
    if (this.#faults.check(page)) this.probeSoon();
    // Pages may have been joined wrongly, so only a single one is taken as proof of drift.
    const proof = { ...page, isPartial: list.isPartial === true || list.listing !== page.listing };
    this.#checkDrift(
      proof,
      cache,
      session && { cache, session, as: { connection: session.connection, meta: {}, callerAuth: session.callerAuth } },
    );
  }

  /** For filtering a list. One page of several is judged beside the sidecar's own listing. */
  factsForList(recipient: Recipient): CatalogFacts {
    const { list } = this.#cacheOf(recipient);
    const whole = list && !list.isPartial && list.since > this.#ownChangedAt ? list : (this.#own ?? list);
    const { isQuarantined } = this.#drift;
    return { listing: whole?.listing, ambiguous: (list ?? whole)?.ambiguous, isQuarantined };
  }

  /** The definition in force for a tool call. It asks the server only if it must, and never rejects. */
  factsForCall(
    snapshot: Snapshot,
    call: Call,
    request: RequestContext<Session> & WithCredential,
    isFresh = false,
  ): CatalogFacts | Promise<CatalogFacts> {
    this.#probe.noteUse();
    if (this.#drift.isQuarantined) return { isQuarantined: true };
    const { session, credential } = request;
    if (credential && credential.state !== "ready") return this.#factsIn(this.#own, call);
    const name = call.tool ?? "";
    const mustList = isFresh || needsFreshListing(snapshot, call);
    const own = this.#ownFor(session);
    if (!mustList && own?.listing.has(name)) return this.#factsIn(own, call);

    const as = connectionOf(request);
    const cache = session ? this.#caches.ofSession(session) : this.#caches.ofSessionless(as);
    const { list } = cache;
    const invalidatedAt = Math.max(this.#ownChangedAt, session ? cache.invalidatedAt : this.#sessionlessInvalidatedAt);
    const isKnown = list !== undefined && list.since >= invalidatedAt && list.listing.has(name);
    const needsAll = snapshot.guards?.headers?.exposure?.onViolation === "Refuse";
    if (!mustList && isKnown && !(needsAll && list.isPartial)) return this.#factsIn(list, call);
    const onUnauthorized = (failure: Unauthorized): void => this.#parts.credentials.reject(request, failure);
    return this.#refresh({ cache, as, session, onUnauthorized }, isKnown ? 0 : MISS_GAP_MS).then((fresh) =>
      this.#factsIn(fresh, call),
    );
  }

  #cacheOf(recipient: Recipient): ToolListCache {
    const { session } = recipient;
    return session ? this.#caches.ofSession(session) : this.#caches.ofSessionless({ owner: ownerOf(recipient) });
  }

  /** The sidecar's own listing, unless this caller may have been shown something else. */
  #ownFor(session: Session | undefined): ToolList | undefined {
    const own = this.#own;
    if (!session)
      return own && own.since > this.#sessionlessInvalidatedAt && !this.#hasSessionlessDiffered ? own : undefined;
    const { list, invalidatedAt } = this.#caches.ofSession(session);
    return invalidatedAt < 0 && (!list || (list.isPartial && isWithin(list, own))) ? own : undefined;
  }

  #factsIn(list: ToolList | undefined, call: Call): CatalogFacts {
    const { server, metrics } = this.#parts;
    const { isQuarantined } = this.#drift;
    const { listing, ambiguous } = list ?? {};
    const facts = { tool: listing?.get(call.tool ?? ""), listing, ambiguous, isQuarantined };
    const reason = skippedValidation(call, facts);
    if (reason) metrics.paramValidationSkipped.inc({ mcp_server: server, reason });
    return facts;
  }

  #refresh(target: ListingTarget, gapMs: number): Promise<ToolList | undefined> {
    const { cache } = target;
    const refresh = async (): Promise<ToolList | undefined> => {
      const since = performance.now();
      const tools = await this.#listAs(target);
      if (!tools) return undefined;
      const list = toolListOf(tools, since, this.#own, cache.list);
      if (since >= (cache.list?.since ?? 0)) this.#caches.store(cache, list, this.#own);
      if (this.#faults.check(list)) this.probeSoon();
      this.#checkDrift(list, cache, target);
      return list;
    };
    const fail = (error: unknown): undefined => {
      this.#parts.logger.error({ err: error }, "a listing of the server's tools failed inside the sidecar");
    };
    return this.#caches.schedule(cache, gapMs, () => refresh().catch(fail));
  }

  async #listAs({ as, session, onUnauthorized }: ListingTarget): Promise<Tool[] | undefined> {
    const { upstream, sessions, snapshots, logger } = this.#parts;
    const timeoutMs = Math.min(LISTING_TIMEOUT_MS, snapshots.inForce?.snapshot.settings.callTimeoutMs ?? Infinity);
    try {
      return await withTimeout(this.#closing.signal, timeoutMs, (signal) => listTools(upstream, signal, as));
    } catch (error) {
      if (error instanceof Unauthorized) onUnauthorized?.(error);
      // A refused call never gets the server's 404, which is what tells a client to initialize again.
      if (session && error instanceof SessionGone) sessions.forget(session);
      logger.warn({ detail: messageOf(error) }, "cannot list the server's tools for a caller");
      this.probeSoon();
      return undefined;
    }
  }

  #checkDrift(list: ToolList, from: ToolListCache, target: ListingTarget | undefined): void {
    this.#drift.checkCallers({ from, list, listAgain: target && (() => this.#refresh(target, MISS_GAP_MS)) });
    this.#probeWhileBlocked();
  }

  /** While a block stops every call, only the probe can see the drift end. */
  #probeWhileBlocked(): void {
    if (this.drift?.action === "block") this.probeSoon();
  }

  #onProbeResult({ health, tools, definitions, hasOnlyTools = false, since }: ProbeResult): void {
    const { logger, onChange } = this.#parts;
    const hasChanged = !isDeepStrictEqual(health, this.health);
    this.health = health;
    if (tools) {
      const before = this.#own;
      const own = toolListOf(tools, since, before);
      if (before && !(isWithin(own, before) && isWithin(before, own))) this.#ownChangedAt = since;
      this.#own = own;
      this.#checkOwn(own);
      this.#drift.checkOwn(own);
      this.#probeWhileBlocked();
    } else if (hasChanged && health.state === "down")
      logger.warn({ detail: health.detail }, "cannot list the server's tools");
    const hasNewDefinitions = health.state === "up" && definitions !== this.definitions;
    if (hasNewDefinitions) this.definitions = definitions;
    if (health.state === "up") this.#hasOnlyTools = hasOnlyTools;
    if (hasChanged || hasNewDefinitions) onChange();
  }
}
