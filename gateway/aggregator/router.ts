import type { Logger } from "../../lib/logger.ts";
import { StateLost } from "../../lib/mcp/client/client.ts";
import type { RequestOptions } from "../../lib/mcp/client/options.ts";
import type { Peer } from "../../lib/mcp/client/peer.ts";
import { detailOf, unlessAborted, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Body } from "../../lib/mcp/message.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { ERROR, MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Call, Caller, Tool, Verdict } from "../../policy/call.ts";
import { connectToolOf } from "../../policy/gates/credential.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import { refusalToPass, refusalToShow, unknownAtGateway } from "../../policy/gateway-judge.ts";
import { denialByName } from "../../policy/judge.ts";
import { MODES, type ModeTraits } from "../../policy/modes.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import type { GatewaySnapshot, HashedSnapshot } from "../../policy/snapshot.ts";
import type { GatewayMetrics } from "../audit/metrics.ts";
import type { Recorder } from "../audit/recorder.ts";
import { authenticatesAlike } from "../auth/authenticator.ts";
import type { CatalogMember, SharedCatalog } from "../catalog/shared-catalog.ts";
import type { InFlightLimits } from "../limits/in-flight.ts";
import type { Holders } from "../limits/shared-limit.ts";
import type { ConnectLink } from "../request/connect-link.ts";
import { type CallTrace, newTrace, type RequestContext } from "../request/context.ts";
import { notFound } from "../request/refusal.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { withOuterUris } from "./content-names.ts";
import type { ExchangedTokens } from "./exchanged-tokens.ts";
import { type CallResult, ForwardedCall, Withdrawn } from "./forwarded-call.ts";
import type { SleepQueries } from "./member-sleep.ts";
import type { MemberLink, Members } from "./members.ts";
import type { Operation } from "./operation.ts";
import { UpstreamSession } from "./upstream-session.ts";
import { sendAwake, WakeFailed, wake } from "./waking.ts";

const UNKNOWN_SERVER = unknownAtGateway("the server");
const UNREACHABLE = deniedByDefault("framing", "unreachable", "the call did not reach the server's sidecar");
const SESSION_LOST = deniedByDefault("framing", "unknown-session", "the caller's session with the server has ended");
const TOO_MANY_PARKED = deniedByDefault(
  "rate_limit",
  "overloaded",
  "this server, or this caller there, has its share of the calls that wait for input; answer some, or try again",
);
const AUTH_CHANGED = deniedByDefault(
  "auth",
  "rules-changed",
  "the MCPGateway's authentication changed after this request was let in; send the call again",
);

export interface RouterParts {
  snapshots: SnapshotHolder;
  members: Members;
  sleepQueries: SleepQueries;
  catalog: SharedCatalog;
  exchangedTokens: ExchangedTokens;
  /** The calls that have been let through, each counted for its server and for its caller there. */
  forwarded: InFlightLimits;
  recorder: Recorder;
  metrics: GatewayMetrics;
  logger: Logger;
  /** Takes work that outlasts its request, and that the MCPGateway waits for when it stops. */
  waitFor(work: Promise<unknown>): void;
}

/** One call for one server. */
export interface Destination {
  /** An id, or a bare name in the MCPGateway's namespace. */
  server: string;
  /** As the server knows it. */
  call: Call;
  payloadText: string;
  /** When its time is up, by `performance.now()`. */
  endsAt?: number;
}

/** Sends a call that has been let through, with the options that every such call has. */
export type Send = (
  upstream: UpstreamSession,
  options: Pick<RequestOptions, "signal" | "traceparent" | "forwarded"> & { peer: Peer },
  forwarded: ForwardedCall,
) => Promise<Body>;

/** Thrown by a `Send` if what it has learned of the tool refuses the call. */
export class LateRefusal extends Error {
  readonly verdict: Verdict;

  constructor(verdict: Verdict) {
    super("the call was refused");
    this.verdict = verdict;
  }
}

/** A tool that ran may answer with this code too, but not in the sidecar's words. */
function isNotFound({ code, message }: JsonObject, call: Call): boolean {
  return (
    code === ERROR.methodNotFound && (call.tool === undefined || message === notFound(undefined, call).error?.message)
  );
}

/** The servers' side of one operation: it judges each call that the request holds, and forwards it to a sidecar. */
export class Router {
  readonly parts: RouterParts;
  /** Not the whole context: a subscription keeps its router, and must not keep the HTTP response. */
  readonly request: Pick<RequestContext, "call" | "holders" | "snapshot" | "snapshotId">;
  readonly operation: Operation;
  readonly caller: Caller | undefined;
  readonly sourceAddress: string | undefined;
  /** For each tool call that has ended, the link that it was refused with, if any. */
  readonly connectLinks: (ConnectLink | undefined)[] = [];
  /** What the client said when it was asked to open such links. */
  connectAnswers: JsonObject | undefined;

  constructor(
    parts: RouterParts,
    { call, caller, sourceAddress, holders, snapshot, snapshotId }: RequestContext,
    operation: Operation,
  ) {
    this.parts = parts;
    this.request = { call, holders, snapshot, snapshotId };
    this.operation = operation;
    this.caller = caller;
    this.sourceAddress = sourceAddress;
  }

  /** The newest, so that the later calls of a long batch are judged by the rules then in force. */
  get snapshot(): GatewaySnapshot {
    return this.#newest.snapshot as GatewaySnapshot;
  }

  get mode(): ModeTraits {
    return MODES[this.snapshot.front.mode];
  }

  get #newest(): HashedSnapshot {
    return this.parts.snapshots.lastApplied ?? this.request;
  }

  idOf(server: string): string {
    const { namespace } = parseServerId(this.snapshot.server.id, "");
    return serverId({ metadata: parseServerId(server.slice(0, MAX_NAME_LENGTH).toWellFormed(), namespace) });
  }

  /** Whose shares a request for this server uses: the server's, and within that the caller's. */
  holdersAt(id: string): Holders {
    return [id, ...this.request.holders.map((holder) => `${id} ${holder}`)];
  }

  /** The tool by which a caller connects an account to this server, if it has one. */
  connectToolAt(server: string): Tool | undefined {
    const { members, catalog } = this.parts;
    const rules = catalog.get(members.get(server)?.member.uid ?? "")?.rules;
    return rules?.userCredential && connectToolOf(rules);
  }

  /** Whoever may see a server may connect to it, so rules on tools do not apply to that one. */
  #asJudged(server: string, call: Call): Call {
    const isOwn = call.tool?.startsWith("connect_") && call.tool === this.connectToolAt(server)?.name;
    return isOwn ? { ...call, tool: undefined } : call;
  }

  /** Whether the caller may see this tool of the server or, with no tool, the server at all. */
  maySee(server: string, tool?: string): boolean {
    const call = this.#asJudged(server, { method: "tools/list", tool, caller: this.caller });
    return !refusalToShow(this.snapshot, server, call, this.parts.snapshots.factsNow());
  }

  /** An MCPGateway records only its refusals. A call that it lets through gets its verdict from the sidecar. */
  async forward(destination: Destination, signal: AbortSignal, send: Send): Promise<CallResult> {
    const { operation, caller } = this;
    const [id, startedAt] = [this.idOf(destination.server), performance.now()];
    const link = this.parts.members.get(id);
    const call = { ...destination.call, caller };
    const judge = (): Verdict | undefined => this.#judge(id, call, link);
    const forwarded = new ForwardedCall(operation, this, destination.endsAt ?? Infinity, () => !judge());
    const trace = (): CallTrace => ({ ...this.#traceOf(destination, forwarded.correlationId), startedAt });
    const refuse = async (verdict = UNKNOWN_SERVER): Promise<CallResult> => {
      await this.#record(trace(), verdict);
      return { kind: "refused", verdict, correlationId: forwarded.correlationId };
    };
    const refusal = judge();
    if (refusal || !link) return refuse(refusal);
    const holders = this.holdersAt(id);
    if (call.tool !== undefined && !operation.mayCallAs(holders)) return refuse(TOO_MANY_PARKED);
    const { length } = destination.payloadText;
    let overload = this.parts.forwarded.whyNoRoom(holders, length, holders.length > 1);
    if (overload) {
      await this.parts.forwarded.waitForRoom(holders, length, signal);
      const lateRefusal = judge();
      if (lateRefusal) return refuse(lateRefusal);
      overload = this.parts.forwarded.whyNoRoom(holders, length, holders.length > 1);
    }
    if (overload) return refuse(deniedByDefault("rate_limit", "overloaded", overload));
    const release = this.parts.forwarded.take(holders, length);
    try {
      if (link.member.tokenExchange) await this.#exchangeFor(call, link, signal);
      const sendOnce = async (): Promise<Body> => {
        // Newer rules may be on their way.
        const isRefused =
          this.#wouldWasteProcess(call, link, this.parts.catalog.get(link.member.uid)) &&
          this.#wouldWasteProcess(call, link, await this.parts.catalog.current(link.member.uid));
        const { session } = operation;
        const upstream = isRefused ? UpstreamSession.forRefusal(link, session) : session.upstreamAt(link);
        return send(upstream, this.#optionsFor(upstream, forwarded, signal), forwarded);
      };
      const { result, error } = await (link.sleep.state === undefined
        ? sendOnce()
        : sendAwake(link, forwarded, () => this.#wakeFor(call, link, signal), sendOnce));
      const { correlationId } = forwarded;
      const { recorder } = this.parts;
      operation.onUndelivered.push(recorder.recordUndelivered.bind(recorder, id, call.tool, correlationId));
      if (!result)
        return isNotFound(error, call) ? { kind: "notFound", correlationId } : { kind: "error", error, correlationId };
      return { kind: "result", result: this.mode.projectsContent ? withOuterUris(id, result) : result, correlationId };
    } catch (error) {
      if (error instanceof LateRefusal) return refuse(error.verdict);
      if (error instanceof WakeFailed) {
        await this.#record(trace(), deniedByDefault("framing", "wake-failed", error.message));
        return { kind: "failed", mayHaveRun: false, message: error.message, correlationId: forwarded.correlationId };
      }
      if (error instanceof StateLost) {
        await this.#record(trace(), SESSION_LOST);
        const { correlationId } = forwarded;
        return { kind: "error", error: { code: ERROR.unknownSession, message: error.message }, correlationId };
      }
      if (error instanceof Withdrawn && !forwarded.mayHaveArrived(error)) return refuse(judge());
      return this.#failed(link, forwarded, trace(), error, signal.aborted || error instanceof Withdrawn);
    } finally {
      release();
    }
  }

  /** Records the denial of a call that is never started. Gives its correlation id. */
  async recordSkipped(destination: Destination, reason: string): Promise<string> {
    const trace = this.#traceOf(destination);
    await this.#record(trace, deniedByDefault("framing", "not-started", reason));
    return trace.correlationId;
  }

  /** Records a verdict on the request itself. One request can have several, each with its own id. */
  recordVerdict(verdict: Verdict, correlationId?: string): Promise<boolean> {
    return this.#record(newTrace(this.request.call, this.#newest, correlationId), verdict);
  }

  /** Records that the request itself is malformed or over a limit. The reason must quote no argument. */
  async recordInvalid(reason: string): Promise<void> {
    await this.recordVerdict(deniedByDefault("framing", "framing", reason));
  }

  #judge(server: string, call: Call, link: MemberLink | undefined): Verdict | undefined {
    const { members, snapshots } = this.parts;
    if (!snapshots.inForce) return deniedByDefault("framing", "no-snapshot", snapshots.whyNoneInForce);
    if (!authenticatesAlike(this.snapshot, this.request.snapshot)) return AUTH_CHANGED;
    const hasLeft = !link || members.get(server)?.member.uid !== link.member.uid;
    return (
      refusalToPass(this.snapshot, server, this.#asJudged(server, call), snapshots.factsNow()) ??
      (hasLeft ? UNKNOWN_SERVER : undefined)
    );
  }

  #denialAtServer(call: Call, known: CatalogMember | undefined): Verdict | undefined {
    const facts = { now: Date.now(), tool: known?.lists?.definitions.tools.listing.get(call.tool ?? "") };
    return known && denialByName(known.rules, { ...call, gateway: this.snapshot.server.id }, facts);
  }

  /** Whether a process would be started, and perhaps another's ended, only for the sidecar to refuse the call. */
  #wouldWasteProcess(call: Call, link: MemberLink, known: CatalogMember | undefined): boolean {
    if (!known?.entry.hasCallerProcesses || this.operation.session.openUpstreamAt(link)?.client.hasState) return false;
    const denial = this.#denialAtServer(call, known);
    // Before a policy judges, the sidecar may list in the caller's session.
    return denial !== undefined && denial.gate !== "l7";
  }

  /** The link then finds the token in the cache. */
  async #exchangeFor(call: Call, link: MemberLink, signal: AbortSignal): Promise<void> {
    const { exchangedTokens, catalog } = this.parts;
    const asked = exchangedTokens.for(link.member, this.operation.subject);
    const exchanged = await unlessAborted(Promise.resolve(asked), signal);
    if (!exchanged || "token" in exchanged) return;
    const denial = this.#denialAtServer(call, catalog.get(link.member.uid));
    throw new LateRefusal(denial ?? deniedByDefault("credential", "token-exchange", exchanged.refusal));
  }

  /** A call that the server's own rules deny by name gets their verdict here, and wakes nothing. */
  async #wakeFor(call: Call, link: MemberLink, signal: AbortSignal): Promise<void> {
    const { catalog, sleepQueries } = this.parts;
    const known = await catalog.current(link.member.uid);
    const refusal = this.#judge(link.member.id, call, link) ?? this.#denialAtServer(call, known);
    if (refusal) throw new LateRefusal(refusal);
    const failure = await wake(link, sleepQueries, this.operation, signal);
    if (failure !== undefined) throw new WakeFailed(failure);
  }

  #optionsFor(upstream: UpstreamSession, call: ForwardedCall, signal: AbortSignal): Parameters<Send>[1] {
    const { operation } = this;
    const notify: Peer["notify"] = (message) => {
      operation.notify(message);
      upstream.peer.notify(message);
    };
    return {
      signal,
      traceparent: this.request.call?.traceparent,
      peer: { ask: operation.ask.bind(operation), notify },
      forwarded: { transport: upstream.transportFor(call), onRepeat: (hasRun) => call.startNextRound(hasRun) },
    };
  }

  async #failed(
    link: MemberLink,
    call: ForwardedCall,
    trace: CallTrace,
    error: unknown,
    isGivenUp: boolean,
  ): Promise<CallResult> {
    const { recorder, logger } = this.parts;
    const { correlationId } = call;
    const about = { target: link.member.id, correlation_id: correlationId };
    if (isGivenUp || error instanceof UpstreamFailure)
      logger.warn({ ...about, detail: detailOf(error) }, "a call got no result");
    else logger.error({ ...about, err: error }, "a call failed inside the MCPGateway");
    const mayHaveArrived = call.mayHaveArrived(error);
    if (mayHaveArrived) {
      // A call has one ending record, which the sidecar writes unless it is gone.
      const ending = { errorType: isGivenUp ? "CancellationError" : "UpstreamClosed", endedAt: performance.now() };
      this.parts.waitFor(link.ping().then((isThere) => isThere || recorder.recordEnding(trace, ending)));
    } else await this.#record(trace, UNREACHABLE);
    const message = error instanceof UpstreamFailure ? error.message : "the call was given up";
    return { kind: "failed", mayHaveRun: mayHaveArrived || call.hasRun, message, correlationId };
  }

  #traceOf({ server, call, payloadText }: Destination, correlationId?: string): CallTrace {
    const { caller, traceparent, gateway } = this.request.call ?? {};
    const whole = {
      ...call,
      caller,
      sourceAddress: this.sourceAddress,
      traceparent,
      gateway,
      payload: payloadOf(payloadText),
    };
    return {
      ...newTrace(whole, this.#newest, correlationId),
      server: this.parts.members.get(this.idOf(server))?.member.id,
    };
  }

  #record(trace: CallTrace, verdict: Verdict): Promise<boolean> {
    return new Promise((written) => this.parts.recorder.recordOrCount(trace, verdict, written));
  }
}
