import { StateLost } from "../../lib/mcp/client/client.ts";
import type { RequestOptions } from "../../lib/mcp/client/options.ts";
import type { Peer } from "../../lib/mcp/client/peer.ts";
import { detailOf, unlessAborted, UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Body } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Call, Verdict } from "../../policy/call.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import { refusalToPass, unknownAtGateway } from "../../policy/gateway-judge.ts";
import { denialByName } from "../../policy/judge.ts";
import { authenticatesAlike } from "../auth/authenticator.ts";
import type { CatalogMember } from "../catalog/shared-catalog.ts";
import type { CallTrace } from "../request/context.ts";
import { notFound } from "../request/refusal.ts";
import { asJudged } from "./connect-tool.ts";
import { withOuterUris } from "./content-names.ts";
import { type CallResult, ForwardedCall, Withdrawn } from "./forwarded-call.ts";
import type { MemberLink } from "./members.ts";
import type { Destination, Router } from "./router.ts";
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

/** An MCPGateway records only its refusals. A call that it lets through gets its verdict from the sidecar. */
export async function forward(
  router: Router,
  destination: Destination,
  signal: AbortSignal,
  send: Send,
): Promise<CallResult> {
  const { operation, caller } = router;
  const [id, startedAt] = [router.idOf(destination.server), performance.now()];
  const link = router.parts.members.get(id);
  const call = { ...destination.call, caller };
  const judge = (): Verdict | undefined => refusalOf(router, id, call, link);
  const forwarded = new ForwardedCall(operation, router, destination.endsAt ?? Infinity, () => !judge());
  const trace = (): CallTrace => ({ ...router.traceOf(destination, forwarded.correlationId), startedAt });
  const refuse = async (verdict = UNKNOWN_SERVER): Promise<CallResult> => {
    await router.record(trace(), verdict);
    return { kind: "refused", verdict, correlationId: forwarded.correlationId };
  };
  const refusal = judge();
  if (refusal || !link) return refuse(refusal);
  const holders = router.holdersAt(id);
  if (call.tool !== undefined && !operation.mayCallAs(holders)) return refuse(TOO_MANY_PARKED);
  const { length } = destination.payloadText;
  let overload = router.parts.forwarded.whyNoRoom(holders, length, holders.length > 1);
  if (overload) {
    await router.parts.forwarded.waitForRoom(holders, length, signal);
    const lateRefusal = judge();
    if (lateRefusal) return refuse(lateRefusal);
    overload = router.parts.forwarded.whyNoRoom(holders, length, holders.length > 1);
  }
  if (overload) return refuse(deniedByDefault("rate_limit", "overloaded", overload));
  const release = router.parts.forwarded.take(holders, length);
  try {
    if (link.member.tokenExchange) await exchangeFor(router, call, link, signal);
    const sendOnce = async (): Promise<Body> => {
      // Newer rules may be on their way.
      const isRefused =
        wouldWasteProcess(router, call, link, router.parts.catalog.get(link.member.uid)) &&
        wouldWasteProcess(router, call, link, await router.parts.catalog.current(link.member.uid));
      const { session } = operation;
      const upstream = isRefused ? UpstreamSession.forRefusal(link, session) : session.upstreamAt(link);
      return send(upstream, optionsFor(router, upstream, forwarded, signal), forwarded);
    };
    const { result, error } = await (link.sleep.state === undefined
      ? sendOnce()
      : sendAwake(link, forwarded, () => wakeFor(router, call, link, signal), sendOnce));
    const { correlationId } = forwarded;
    const { recorder } = router.parts;
    operation.onUndelivered.push(recorder.recordUndelivered.bind(recorder, id, call.tool, correlationId));
    if (!result)
      return isNotFound(error, call) ? { kind: "notFound", correlationId } : { kind: "error", error, correlationId };
    return { kind: "result", result: router.mode.projectsContent ? withOuterUris(id, result) : result, correlationId };
  } catch (error) {
    if (error instanceof LateRefusal) return refuse(error.verdict);
    if (error instanceof WakeFailed) {
      await router.record(trace(), deniedByDefault("framing", "wake-failed", error.message));
      return { kind: "failed", mayHaveRun: false, message: error.message, correlationId: forwarded.correlationId };
    }
    if (error instanceof StateLost) {
      await router.record(trace(), SESSION_LOST);
      const { correlationId } = forwarded;
      return { kind: "error", error: { code: ERROR.unknownSession, message: error.message }, correlationId };
    }
    if (error instanceof Withdrawn && !forwarded.mayHaveArrived(error)) return refuse(judge());
    return failed(router, link, forwarded, trace(), error, signal.aborted || error instanceof Withdrawn);
  } finally {
    release();
  }
}

function refusalOf(router: Router, server: string, call: Call, link: MemberLink | undefined): Verdict | undefined {
  const { members, snapshots } = router.parts;
  if (!snapshots.inForce) return deniedByDefault("framing", "no-snapshot", snapshots.whyNoneInForce);
  if (!authenticatesAlike(router.snapshot, router.request.snapshot)) return AUTH_CHANGED;
  const hasLeft = !link || members.get(server)?.member.uid !== link.member.uid;
  return (
    refusalToPass(router.snapshot, server, asJudged(router.parts, server, call), snapshots.factsNow()) ??
    (hasLeft ? UNKNOWN_SERVER : undefined)
  );
}

function denialAtServer(router: Router, call: Call, known: CatalogMember | undefined): Verdict | undefined {
  const facts = { now: Date.now(), tool: known?.lists?.definitions.tools.listing.get(call.tool ?? "") };
  return known && denialByName(known.rules, { ...call, gateway: router.snapshot.server.id }, facts);
}

/** Whether a process would be started, and perhaps another's ended, only for the sidecar to refuse the call. */
function wouldWasteProcess(router: Router, call: Call, link: MemberLink, known: CatalogMember | undefined): boolean {
  if (!known?.entry.hasCallerProcesses || router.operation.session.openUpstreamAt(link)?.client.hasState) return false;
  const denial = denialAtServer(router, call, known);
  // Before a policy judges, the sidecar may list in the caller's session.
  return denial !== undefined && denial.gate !== "l7";
}

/** The link then finds the token in the cache. */
async function exchangeFor(router: Router, call: Call, link: MemberLink, signal: AbortSignal): Promise<void> {
  const { exchangedTokens, catalog } = router.parts;
  const asked = exchangedTokens.for(link.member, router.operation.subject);
  const exchanged = await unlessAborted(Promise.resolve(asked), signal);
  if (!exchanged || "token" in exchanged) return;
  const denial = denialAtServer(router, call, catalog.get(link.member.uid));
  throw new LateRefusal(denial ?? deniedByDefault("credential", "token-exchange", exchanged.refusal));
}

/** A call that the server's own rules deny by name gets their verdict here, and wakes nothing. */
async function wakeFor(router: Router, call: Call, link: MemberLink, signal: AbortSignal): Promise<void> {
  const { catalog, sleepQueries } = router.parts;
  const known = await catalog.current(link.member.uid);
  const refusal = refusalOf(router, link.member.id, call, link) ?? denialAtServer(router, call, known);
  if (refusal) throw new LateRefusal(refusal);
  const failure = await wake(link, sleepQueries, router.operation, signal);
  if (failure !== undefined) throw new WakeFailed(failure);
}

function optionsFor(
  router: Router,
  upstream: UpstreamSession,
  call: ForwardedCall,
  signal: AbortSignal,
): Parameters<Send>[1] {
  const { operation } = router;
  const notify: Peer["notify"] = (message) => {
    operation.notify(message);
    upstream.peer.notify(message);
  };
  return {
    signal,
    traceparent: router.request.call?.traceparent,
    peer: { ask: operation.ask.bind(operation), notify },
    forwarded: { transport: upstream.transportFor(call), onRepeat: (hasRun) => call.startNextRound(hasRun) },
  };
}

async function failed(
  router: Router,
  link: MemberLink,
  call: ForwardedCall,
  trace: CallTrace,
  error: unknown,
  isGivenUp: boolean,
): Promise<CallResult> {
  const { recorder, logger } = router.parts;
  const { correlationId } = call;
  const about = { target: link.member.id, correlation_id: correlationId };
  if (isGivenUp || error instanceof UpstreamFailure)
    logger.warn({ ...about, detail: detailOf(error) }, "a call got no result");
  else logger.error({ ...about, err: error }, "a call failed inside the MCPGateway");
  const mayHaveArrived = call.mayHaveArrived(error);
  if (mayHaveArrived) {
    // A call has one ending record, which the sidecar writes unless it is gone.
    const ending = { errorType: isGivenUp ? "CancellationError" : "UpstreamClosed", endedAt: performance.now() };
    router.parts.waitFor(link.ping().then((isThere) => isThere || recorder.recordEnding(trace, ending)));
  } else await router.record(trace, UNREACHABLE);
  const message = error instanceof UpstreamFailure ? error.message : "the call was given up";
  return { kind: "failed", mayHaveRun: mayHaveArrived || call.hasRun, message, correlationId };
}
