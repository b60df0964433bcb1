import type { Registry } from "prom-client";
import type { Logger } from "../../lib/logger.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import { exactBody } from "../../lib/mcp/message.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Call, Caller, Facts, Verdict, Tool } from "../../policy/call.ts";
import { refusalToPass, refusalToShow } from "../../policy/gateway-judge.ts";
import { paramHeadersGate } from "../../policy/gates/param-headers.ts";
import { MODES, type ModeTraits } from "../../policy/modes.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import type { GatewaySnapshot } from "../../policy/snapshot.ts";
import { admitsAlike } from "../transport/admission.ts";
import type { GatewayMetrics } from "../audit/metrics.ts";
import { newTrace, type Recorder, type Trace } from "../audit/recorder.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { isTool } from "../upstream/list-tools.ts";
import { UpstreamFailure } from "../upstream/upstream.ts";
import { attemptFor, neverConnected, Refused, Withdrawn } from "./forwarded-call.ts";
import { withOuterUris } from "./content-names.ts";
import { detailOf, type Errand, type Peer, type Reply, unlessAborted } from "./conversation.ts";
import type { Desk, Offering, Outcome, Target } from "./desk.ts";
import type { MemberLink, Members } from "./members.ts";
import type { Operation } from "./operation.ts";
import { type Found, listPatiently } from "./listings.ts";
import type { Listing, ListKind } from "./cached-list.ts";
import type { Tie } from "./session.ts";
import { AUTH_CHANGED, denial, isNotFound, record, UNKNOWN_SERVER } from "./verdicts.ts";

export interface VisitParts {
  snapshots: SnapshotHolder;
  members: Members;
  recorder: Recorder;
  metrics: GatewayMetrics;
  logger: Logger;
  /** Takes work that outlasts its request, and that the gateway waits for when it stops. */
  waitFor(work: Promise<unknown>): void;
}

/** Sends a call that has passed this gateway, given what every such call carries. */
export type Sender = (
  tie: Tie,
  errand: Pick<Errand, "signal" | "trace" | "traceparent"> & { peer: Peer },
) => Promise<Reply>;

function callTo(tool: string): Call {
  return { method: "tools/call", tool: tool.slice(0, MAX_NAME_LENGTH).toWellFormed() };
}

/** One client request, with all that it may do at the servers. */
export class Visit implements Desk {
  readonly operation: Operation;
  readonly caller: Caller | undefined;
  readonly #parts: VisitParts;
  readonly #call: Call;
  readonly #admittedUnder: GatewaySnapshot;
  #snapshot: GatewaySnapshot;

  /** `call` is the request itself, for a record of its own. */
  constructor(parts: VisitParts, snapshot: GatewaySnapshot, operation: Operation, call: Call) {
    this.#parts = parts;
    this.#admittedUnder = snapshot;
    this.#snapshot = snapshot;
    this.#call = call;
    this.operation = operation;
    this.caller = call.caller;
  }

  /** The newest, so that the later calls of a long batch are judged by the rules then in force. */
  get snapshot(): GatewaySnapshot {
    const latest = this.#parts.snapshots.lastApplied?.snapshot;
    if (latest?.front) this.#snapshot = latest as GatewaySnapshot;
    return this.#snapshot;
  }

  get mode(): ModeTraits {
    return MODES[this.snapshot.front.mode];
  }

  get signal(): AbortSignal {
    return this.operation.signal;
  }

  get hasSessionEnded(): boolean {
    return this.operation.presence.isClosed;
  }

  get registry(): Registry {
    return this.#parts.metrics.registry;
  }

  get #facts(): Facts {
    return { now: Date.now(), cutOffSince: this.#parts.snapshots.cutOffSince };
  }

  /** The servers, or those named, that the gateway does not close to this caller. */
  reachable(ids?: readonly string[]): MemberLink[] {
    const { members } = this.#parts;
    const named = ids?.map((id) => this.#idOf(id));
    return members.all().filter(({ member }) => (named?.includes(member.id) ?? true) && this.#shows(member.id));
  }

  /** Lists each server as the caller, without waiting long for any. */
  gather(kind: ListKind, links: readonly MemberLink[]): Promise<Found[]> {
    return Promise.all(links.map((link) => listPatiently(this.operation.presence, link, kind)));
  }

  async survey(ids?: readonly string[]): Promise<Offering[]> {
    return (await this.gather("tools", this.reachable(ids))).map(({ link: { member }, isUp, listing }) => {
      const tools = listing.entries.filter(isTool).filter(({ name }) => this.#shows(member.id, name));
      return { member, isUp, tools, version: listing };
    });
  }

  noteIfEmpty(offerings: readonly Offering[]): void {
    if (offerings.some(({ tools }) => tools.length > 0)) return;
    const { members, metrics, logger } = this.#parts;
    const isAnyKnown =
      offerings.length > 0
        ? offerings.some(({ isUp }) => isUp)
        : members.all().some(({ fault }) => fault === undefined);
    const hasNoIdentity = !this.mode.servesTenantless && this.caller?.tenant === undefined;
    const reason = hasNoIdentity ? "no_identity" : isAnyKnown ? "filtered" : "nothing_discovered";
    metrics.emptyProjections.inc({ mcp_server: this.snapshot.server.id, reason });
    logger.warn({ reason, tenant_id: this.caller?.tenant }, "empty_projection");
  }

  invoke({ server, tool, argumentsText, endsAt }: Target, signal: AbortSignal, own?: JsonObject): Promise<Outcome> {
    const send: Sender = async (tie, errand) => {
      const { conversation, lists } = tie;
      const within = (listing?: Listing): Tool | undefined =>
        listing?.entries.find((entry): entry is Tool => entry.name === tool && isTool(entry));
      const definition = async (): Promise<Tool | undefined> =>
        within(await lists.tools.current().catch(() => lists.tools.last));
      if (own) await this.#compareHeaders(definition, signal);
      const params = { _meta: this.operation.meta, ...own, name: tool };
      const passesInput = own !== undefined && this.operation.isStateless;
      // Only a listed name becomes a label, so that a caller cannot make series.
      const count = async (status: string): Promise<void> => {
        const labels = { mcp_server: conversation.link.member.id, gateway: this.snapshot.server.id, tool, status };
        if (within(lists.tools.last) ?? (await definition())) this.#parts.metrics.passedCalls.inc(labels);
      };
      let reply: Reply | undefined;
      try {
        reply = exactBody(
          await this.operation.presence.call(tie, {
            ...errand,
            method: "tools/call",
            params,
            argumentsText,
            definition,
            passesInput,
          }),
        );
        return reply;
      } finally {
        if (errand.trace?.wasSent) void count(reply?.result && reply.result.isError !== true ? "success" : "error");
      }
    };
    return this.pass(server, callTo(tool), argumentsText, signal, send, endsAt);
  }

  async skip({ server, tool, argumentsText }: Target, reason: string): Promise<string> {
    const { members, recorder } = this.#parts;
    const { caller, traceparent } = this.#call;
    const trace = this.#traceOf({ ...callTo(tool), caller, traceparent, payload: payloadOf(argumentsText) });
    trace.server = members.get(this.#idOf(server))?.member.id;
    await record(recorder, trace, denial("not-started", reason));
    return trace.correlationId;
  }

  /** Judges a call here and, unless that refuses it, sends it to the server's gateway, which gives its verdict. */
  async pass(
    server: string,
    subject: Call,
    payloadText: string,
    signal: AbortSignal,
    send: Sender,
    endsAt = Infinity,
  ): Promise<Outcome> {
    const { members, recorder, logger } = this.#parts;
    const { traceparent } = this.#call;
    const startedAt = performance.now();
    const call = { ...subject, caller: this.caller, traceparent };
    const id = this.#idOf(server);
    const link = members.get(id);
    const refusalNow = (): Verdict | undefined => this.#refusalToPass(id, call, link);
    const trace = attemptFor(this.operation, this.caller, endsAt, () => !refusalNow());
    const traced = (): Trace => ({
      ...this.#traceOf({ ...call, payload: payloadOf(payloadText) }),
      correlationId: trace.correlationId,
      server: link?.member.id,
      startedAt,
    });
    const refuse = async (verdict = UNKNOWN_SERVER): Promise<Outcome> => {
      await record(recorder, traced(), verdict);
      return { kind: "refused", verdict, correlationId: trace.correlationId };
    };
    const refusal = refusalNow();
    if (refusal || !link) return refuse(refusal);

    const { operation } = this;
    const notify: Peer["notify"] = (message) => {
      operation.notify(message);
      operation.presence.heard(link, message);
    };
    try {
      const peer = { ask: operation.ask.bind(operation), notify };
      const { result, error } = await send(operation.presence.with(link), { signal, trace, peer, traceparent });
      const { correlationId } = trace;
      if (!result)
        return isNotFound(error, call) ? { kind: "notFound", correlationId } : { kind: "error", error, correlationId };
      return {
        kind: "result",
        result: this.mode.projectsContent ? withOuterUris(link.member.id, result) : result,
        correlationId,
      };
    } catch (error) {
      if (error instanceof Refused) return refuse(error.verdict);
      const mayHaveArrived = trace.wasSent && !neverConnected(error);
      const isWithdrawn = error instanceof Withdrawn;
      if (isWithdrawn && !mayHaveArrived) return refuse(refusalNow());
      const message = error instanceof UpstreamFailure ? error.message : "the call was given up";
      const isGivenUp = signal.aborted || isWithdrawn;
      const about = { target: link.member.id, correlation_id: trace.correlationId };
      if (isGivenUp || error instanceof UpstreamFailure)
        logger.warn({ ...about, detail: detailOf(error) }, "a call got no result");
      else logger.error({ ...about, err: error }, "a call failed inside the gateway");
      if (mayHaveArrived) this.#recordEndingIfLost(link, traced(), isGivenUp ? "CancellationError" : "UpstreamClosed");
      else await record(recorder, traced(), denial("unreachable", "the call did not reach the server's gateway"));
      const mayHaveRun = mayHaveArrived || trace.hasAskedForInput === true;
      return { kind: "failed", mayHaveRun, message, correlationId: trace.correlationId };
    }
  }

  async refuse(reason: string): Promise<void> {
    await this.decide(denial("framing", reason));
  }

  /** Records the verdict on this request itself. Gives its correlation id, and whether it was written. */
  async decide(verdict: Verdict): Promise<{ correlationId: string; isWritten: boolean }> {
    const trace = this.#traceOf(this.#call);
    return { correlationId: trace.correlationId, isWritten: await record(this.#parts.recorder, trace, verdict) };
  }

  /** A call has one ending record, which the server's gateway writes unless it is gone. */
  #recordEndingIfLost(link: MemberLink, trace: Trace, errorType: string): void {
    const ending = { errorType, endedAt: performance.now() };
    this.#parts.waitFor(link.answers().then((isThere) => isThere || this.#parts.recorder.ended(trace, ending)));
  }

  /** A flat call's own `Mcp-Param-*` headers stop here, but a proxy in front may have gone by them. */
  async #compareHeaders(definition: () => Promise<Tool | undefined>, signal: AbortSignal): Promise<void> {
    if (!this.#call.mirrorsHeaders && !this.#call.paramHeaders?.size) return;
    const tool = await unlessAborted(definition(), signal);
    const mismatch = paramHeadersGate(this.snapshot, this.#call, { ...this.#facts, tool }, []);
    if (mismatch) throw new Refused(mismatch);
  }

  #refusalToPass(server: string, call: Call, link: MemberLink | undefined): Verdict | undefined {
    const { members, snapshots } = this.#parts;
    if (!snapshots.inForce) return denial("no-snapshot", snapshots.absence);
    if (!admitsAlike(this.snapshot, this.#admittedUnder)) return AUTH_CHANGED;
    const hasLeft = !link || members.get(server)?.member.uid !== link.member.uid;
    return refusalToPass(this.snapshot, server, call, this.#facts) ?? (hasLeft ? UNKNOWN_SERVER : undefined);
  }

  #traceOf(call: Call): Trace {
    return newTrace({ ...call, gateway: this.snapshot.server.id }, this.#parts.snapshots.lastApplied?.snapshotId);
  }

  #idOf(server: string): string {
    const { namespace } = parseServerId(this.snapshot.server.id, "");
    return serverId({ metadata: parseServerId(server.slice(0, MAX_NAME_LENGTH).toWellFormed(), namespace) });
  }

  #shows(server: string, tool?: string): boolean {
    return !refusalToShow(this.snapshot, server, { method: "tools/list", tool, caller: this.caller }, this.#facts);
  }
}
