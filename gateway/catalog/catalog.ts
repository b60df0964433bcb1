import { isDeepStrictEqual } from "node:util";
import type { Report, UpstreamHealth } from "../../lib/channel/messages.ts";
import { messageOf } from "../../lib/logger.ts";
import type { Message } from "../../lib/mcp/message.ts";
import type { Call, Facts, Tool, ToolFacts } from "../../policy/call.ts";
import { needsFreshListing } from "../../policy/gates/definitions.ts";
import { skippedValidation } from "../../policy/gates/param-headers.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { Inbound } from "../request/context.ts";
import {
  type Context,
  callersContext,
  isTool,
  listPages,
  SessionGone,
  sessionContext,
} from "../upstream/list-tools.ts";
import type { Owner } from "../upstream/owner.ts";
import type { Upstream } from "../upstream/upstream.ts";
import { type DriftParts, DriftWatch } from "./drift-watch.ts";
import { Probe, type Probed } from "./probe.ts";
import type { Session, Sessions } from "../sessions/sessions.ts";
import { ToolCensus } from "./definition-faults.ts";
import { type Vantage, Vantages } from "./tool-list-cache.ts";
import { isWithin, type View, viewOf, withPage } from "./tool-list.ts";

const LISTING_TIMEOUT_MS = 10_000;
/** Made-up names cost the server no more than one listing in this time, for each vantage. */
const MISS_GAP_MS = 100;
const SUSPICION_DELAY_MS = 2000;

export interface CatalogParts extends DriftParts {
  upstream: Upstream;
  sessions: Sessions;
}

export type Known = ToolFacts & Pick<Facts, "isQuarantined">;

/** Whom the server is talking to: a session, or else an owner. */
export interface Audience {
  session: Session | undefined;
  owner?: Owner;
}

/** Where a listing is made. */
interface Place {
  vantage: Vantage;
  context: Context;
  session: Session | undefined;
}

/** What the gateway knows of the server's tools, from its own listings and from those that pass through. */
export class Catalog {
  health: UpstreamHealth = { state: "unknown" };
  readonly #parts: CatalogParts;
  readonly #closing = new AbortController();
  readonly #probe: Probe;
  readonly #drift: DriftWatch;
  readonly #census: ToolCensus;
  readonly #vantages = new Vantages();
  /** A change that one caller with no session hears of may be a change for all. */
  #sessionlessVoidedAt = -1;
  /** The server may list by who asks, so the gateway's own listing does not speak for callers with no session. */
  #hasSessionlessDiffered = false;
  #own: View | undefined;
  #ownChangedAt = -1;

  constructor(parts: CatalogParts) {
    this.#parts = parts;
    this.#drift = new DriftWatch(parts);
    this.#census = new ToolCensus(parts);
    this.#probe = new Probe(parts.upstream, this.#closing.signal, (result) => this.#probed(result));
  }

  get drift(): Report["drift"] {
    return this.#drift.report;
  }

  labelOf(tool: string): string {
    return this.#census.labelOf(tool);
  }

  /** Something suggests that the server is gone or has changed, so look soon. */
  suspect(): void {
    if (this.health.state === "up") this.#probe.runWithin(SUSPICION_DELAY_MS);
  }

  close(): void {
    this.#closing.abort();
  }

  snapshotChanged(): void {
    if (this.#drift.snapshotChanged()) this.#probe.runWithin(0);
    if (this.#own) this.#census.count(this.#own);
    this.#watchBlockingDrift();
  }

  /** Takes every message from the server, before it is filtered. */
  observe(message: Message, audience: Audience): void {
    const { session } = audience;
    if (message.kind === "notification" && message.method === "notifications/tools/list_changed") {
      this.#vantageOf(audience).void();
      if (!session) this.#sessionlessVoidedAt = performance.now();
      return this.suspect();
    }
    if (message.kind !== "response" || !Array.isArray(message.result?.tools)) return;
    const { tools, nextCursor = null } = message.result;
    const vantage = this.#vantageOf(audience);
    const page = viewOf(tools.filter(isTool), performance.now(), this.#own, vantage.view);
    const view = withPage(vantage.view, page, nextCursor !== null);
    if (!session && !isWithin(page, this.#own)) {
      this.#sessionlessVoidedAt = page.since;
      this.#hasSessionlessDiffered = true;
    }
    this.#vantages.keep(vantage, view, this.#own);
    this.#census.count(page);
    // Pages may have been joined wrongly, so only a single one is taken as proof of drift.
    const proof = { ...page, isPartial: view.isPartial === true || view.listing !== page.listing };
    this.#witness(proof, vantage, session && { vantage, session, context: sessionContext(session) });
  }

  /** For filtering a list. One page of several is judged beside the gateway's own listing. */
  listFacts(audience: Audience): Known {
    const { view } = this.#vantageOf(audience);
    const whole = view && !view.isPartial && view.since > this.#ownChangedAt ? view : (this.#own ?? view);
    const { isQuarantined } = this.#drift;
    return { listing: whole?.listing, ambiguous: (view ?? whole)?.ambiguous, isQuarantined };
  }

  /** The definition in force for a tool call. It asks the server only if it must, and never rejects. */
  factsFor(
    snapshot: Snapshot,
    call: Call,
    { inbound, session }: { inbound: Inbound; session: Session | undefined },
    isFresh = false,
  ): Known | Promise<Known> {
    if (this.#drift.isQuarantined) return { isQuarantined: true };
    const name = call.tool ?? "";
    const mustList = isFresh || needsFreshListing(snapshot, call);
    const own = this.#ownFor(session);
    if (!mustList && own?.listing.has(name)) return this.#factsIn(own, call);

    const context = session ? sessionContext(session, inbound) : callersContext(inbound);
    const vantage = session ? this.#vantages.ofSession(session) : this.#vantages.ofSessionless(context);
    const { view } = vantage;
    const voidedAt = Math.max(this.#ownChangedAt, session ? vantage.voidedAt : this.#sessionlessVoidedAt);
    const isCurrent = view !== undefined && view.since >= voidedAt;
    const isKnown = isCurrent && view.listing.has(name);
    const needsAll = snapshot.guards?.headers?.exposure?.onViolation === "Refuse";
    if (!mustList && isKnown && !(needsAll && view.isPartial)) return this.#factsIn(view, call);
    return this.#list({ vantage, context, session }, isKnown ? 0 : MISS_GAP_MS).then((listed) =>
      this.#factsIn(listed, call),
    );
  }

  #vantageOf({ session, owner }: Audience): Vantage {
    return session ? this.#vantages.ofSession(session) : this.#vantages.ofSessionless({ owner });
  }

  /** The gateway's own listing, unless this caller may have been shown something else. */
  #ownFor(session: Session | undefined): View | undefined {
    const own = this.#own;
    if (!session)
      return own && own.since > this.#sessionlessVoidedAt && !this.#hasSessionlessDiffered ? own : undefined;
    const { view, voidedAt } = this.#vantages.ofSession(session);
    return voidedAt < 0 && (!view || (view.isPartial && isWithin(view, own))) ? own : undefined;
  }

  #factsIn(view: View | undefined, call: Call): Known {
    const { server, metrics } = this.#parts;
    const { isQuarantined } = this.#drift;
    const facts = {
      tool: view?.listing.get(call.tool ?? ""),
      listing: view?.listing,
      ambiguous: view?.ambiguous,
      isQuarantined,
    };
    const reason = skippedValidation(call, facts);
    if (reason) metrics.paramValidationSkipped.inc({ mcp_server: server, reason });
    return facts;
  }

  #list(place: Place, gapMs: number): Promise<View | undefined> {
    const { vantage } = place;
    const list = async (): Promise<View | undefined> => {
      const since = performance.now();
      const tools = await this.#ask(place);
      if (!tools) return undefined;
      const view = viewOf(tools, since, this.#own, vantage.view);
      if (since >= (vantage.view?.since ?? 0)) this.#vantages.keep(vantage, view, this.#own);
      this.#census.count(view);
      this.#witness(view, vantage, place);
      return view;
    };
    const fail = (error: unknown): undefined => {
      this.#parts.logger.error({ err: error }, "a listing of the server's tools failed inside the gateway");
    };
    return this.#vantages.next(vantage, gapMs, () => list().catch(fail));
  }

  async #ask({ context, session }: Place): Promise<Tool[] | undefined> {
    const { upstream, sessions, snapshots, logger } = this.#parts;
    const timeoutMs = Math.min(LISTING_TIMEOUT_MS, snapshots.inForce?.snapshot.settings.callTimeoutMs ?? Infinity);
    try {
      return await listPages(
        upstream,
        context,
        AbortSignal.any([this.#closing.signal, AbortSignal.timeout(timeoutMs)]),
      );
    } catch (error) {
      // A refused call never meets the server's 404, which is what tells a client to initialize again.
      if (session && error instanceof SessionGone) sessions.forget(session);
      logger.warn({ detail: messageOf(error) }, "cannot list the server's tools for a caller");
      this.suspect();
      return undefined;
    }
  }

  #witness(view: View, from: Vantage, place: Place | undefined): void {
    this.#drift.sawCallers({ from, view, listAgain: place && (() => this.#list(place, MISS_GAP_MS)) });
    this.#watchBlockingDrift();
  }

  /** While a block stops every call, only the probe can see the drift end. */
  #watchBlockingDrift(): void {
    if (this.drift?.action === "block") this.suspect();
  }

  #probed({ health, tools, since }: Probed): void {
    const { logger, onChange } = this.#parts;
    const isNews = !isDeepStrictEqual(health, this.health);
    this.health = health;
    if (tools) {
      const before = this.#own;
      const own = viewOf(tools, since, before);
      if (before && !(isWithin(own, before) && isWithin(before, own))) this.#ownChangedAt = since;
      this.#own = own;
      this.#census.count(own);
      this.#drift.sawOwn(own);
      this.#watchBlockingDrift();
    } else if (isNews) logger.warn({ detail: health.detail }, "cannot list the server's tools");
    if (isNews) onChange();
  }
}
