import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { errorResponse } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Evaluation, Tool, Verdict } from "../../policy/call.ts";
import { credentialDenial, isConnectTool } from "../../policy/gates/credential.ts";
import { isDeniedBeforeListing } from "../../policy/judge.ts";
import { type HoldParts, Holds } from "../approvals/holds.ts";
import { Catalog, type CatalogFacts, type CatalogParts } from "../catalog/catalog.ts";
import { RateLimits } from "../limits/rate-limits.ts";
import { type Handler, isJudged, type JudgedRequest, requestIdOf } from "../request/context.ts";
import { refusalOf, refusalSentence } from "../request/refusal.ts";
import { LOG_UNAVAILABLE, Rejection } from "../request/rejection.ts";
import type { Tasks } from "../sessions/tasks.ts";
import { judgeSafely } from "../snapshot/judge.ts";
import type { CallerCredentials } from "../upstream/caller-credentials.ts";
import type { Unauthorized } from "../upstream/upstream.ts";
import { Connections, tokenRefused } from "./connections.ts";
import { Dispatcher } from "./dispatcher.ts";
import { ListChanges } from "./list-changes.ts";
import type { ProxyRequest, ProxySession } from "./session.ts";
import { replyWith } from "./unconnected.ts";

const LARGE_ARGUMENTS_BYTES = 4096;
const LAST_VERDICTS_MS = 1500;
const LAST_VERDICTS_POLL_MS = 20;

export interface ProxyParts
  extends Omit<CatalogParts, "sessions">,
    Omit<HoldParts<ProxySession>, "listAgain" | "rateLimits"> {
  tasks: Tasks;
  credentials: CallerCredentials;
}

type Judged = JudgedRequest<ProxySession> & ProxyRequest;

/** Only the message's text is sent. Its parsed and canonical forms would triple what a waiting call holds. */
function dropArgumentCopies({ call, message }: Judged): void {
  if (!call.payload?.sha256 || call.payload.bytes < LARGE_ARGUMENTS_BYTES || message.kind !== "request") return;
  call.payload = { text: "", bytes: call.payload.bytes, rest: "", sha256: call.payload.sha256 };
  call.arguments = message.params.arguments = undefined;
}

/** The handler of a sidecar: one server, behind gather, judge, record and act. */
export class McpProxy implements Handler<ProxySession> {
  readonly #parts: ProxyParts;
  readonly #rateLimits = new RateLimits();
  readonly #catalog: Catalog;
  readonly #holds: Holds<ProxySession>;
  readonly #listChanges: ListChanges;
  readonly #connections: Connections;
  readonly #dispatcher: Dispatcher;

  constructor(parts: ProxyParts) {
    const catalog = new Catalog(parts);
    this.#parts = parts;
    this.#catalog = catalog;
    this.#holds = new Holds({
      ...parts,
      rateLimits: this.#rateLimits,
      listAgain: async (snapshot, request: Judged) => {
        // A token may expire, and a grant end, while a call is held.
        await this.#connections.prepare(request);
        return {
          ...(await catalog.factsForCall(snapshot, request.call, request, true)),
          credential: request.credential,
        };
      },
    });
    this.#listChanges = new ListChanges(parts.sessions, catalog);
    const shared = { ...parts, catalog, listChanges: this.#listChanges, rateLimits: this.#rateLimits };
    this.#connections = new Connections({
      ...shared,
      resubscribe: (request) =>
        this.#afterPreparing(request, () => this.#dispatcher.dispatch(request, { trace: request })),
    });
    this.#dispatcher = new Dispatcher(
      { ...shared, onUnauthorized: (request, failure) => this.#onUnauthorized(request, failure) },
      (request) => this.#connections.answers(request),
    );
  }

  // The path of a call, in order.

  handle(request: ProxyRequest): void {
    if (!isJudged(request)) return this.#afterPreparing(request, () => this.#dispatcher.dispatch(request));
    request.session?.undispatched.set(request.correlationId, request);
    const preparing = this.#connections.prepare(request);
    if (preparing) this.#waitFor(request, preparing, () => this.#gather(request));
    else this.#gather(request);
  }

  #gather(request: Judged): void {
    const { call, snapshot } = request;
    const needsDefinition =
      call.tool !== undefined &&
      !isConnectTool(snapshot, call.tool) &&
      !isDeniedBeforeListing(snapshot, call, this.#parts.snapshots.factsNow());
    const known = needsDefinition ? this.#catalog.factsForCall(snapshot, call, request) : {};
    if (!(known instanceof Promise)) return this.#judge(request, known);
    // The server may have refused the token that it was listed with.
    const listing = request.credential ? known.finally(() => this.#connections.prepare(request)) : known;
    this.#waitFor(request, listing, (listed) => this.#judge(request, listed));
  }

  #judge(request: Judged, known: CatalogFacts): void {
    const { recorder, snapshots, logger } = this.#parts;
    const { call, snapshot } = request;
    if (recorder.fault) return this.#refuseUnrecorded(request);
    const { now, disconnectedSince } = snapshots.factsNow();
    const exhausted = this.#rateLimits.exhausted(snapshot, call);
    const isOverCostShare = this.#rateLimits.isOverCostShare(call);
    const isOverAuditCostShare = this.#rateLimits.isOverCostShare(call, "audit-cost");
    const facts = {
      now,
      disconnectedSince,
      exhausted,
      isOverCostShare,
      isOverAuditCostShare,
      credential: request.credential,
      ...known,
    };
    const evaluation = this.#rateLimits.metered(call, () => judgeSafely(snapshot, call, facts, logger));
    if (evaluation.verdict.effect !== "deny") this.#rateLimits.charge(snapshot, call);
    if (evaluation.verdict.effect === "hold") this.#waitForApproval(request);
    else this.#record(request, evaluation, known.tool);
  }

  #record(request: Judged, evaluation: Evaluation, definition: Tool | undefined, onUnrecorded?: () => void): void {
    request.startedAt = performance.now();
    // Calls that wait for a slow log count too.
    const release = this.#parts.inFlight.add(request, evaluation.verdict.effect === "deny");
    try {
      this.#parts.recorder.recordVerdict(request, evaluation, (isWritten) => {
        release();
        if (!isWritten && evaluation.verdict.effect === "allow") onUnrecorded?.();
        this.#act(request, evaluation.verdict, isWritten, definition);
      });
    } catch (error) {
      release();
      throw error;
    }
  }

  #act(request: Judged, verdict: Verdict, isWritten: boolean, definition: Tool | undefined): void {
    const { session, responder } = request;
    session?.undispatched.delete(request.correlationId);
    if (verdict.effect !== "allow") return this.#refuse(request, verdict);
    // In a session, hanging up is not cancelling.
    const isWanted = !request.isCancelled && (!responder.isOver || (session !== undefined && !session.isEnding));
    if (isWritten && isWanted) {
      if (request.credential && this.#answersCall(request)) return;
      this.#dispatcher.dispatch(request, { trace: request, tool: request.call.tool, definition });
      return dropArgumentCopies(request);
    }
    this.#parts.recorder.recordEnding(request, {
      errorType: isWritten ? "CancellationError" : "VerdictLogUnavailable",
    });
    if (!isWritten) return this.#refuseUnrecorded(request);
    responder.open();
    responder.end();
  }

  /** Answers an allowed call of the sidecar's own tool, or one whose grant ended while its verdict was written. */
  #answersCall(request: Judged): boolean {
    const { message, snapshot, call, callerAuth, responder } = request;
    const isOwn = isConnectTool(snapshot, call.tool);
    if (message.kind !== "request" || !(isOwn || callerAuth?.ended?.aborted)) return false;
    this.#parts.recorder.recordEnding(request, isOwn ? {} : { errorType: "CancellationError" });
    const text = "The account is connected. List the tools again.";
    if (isOwn) replyWith(request, message, { content: [{ type: "text", text }] });
    else
      responder.reply(200, errorResponse(message.id, ERROR.refused, "the connection has just ended; try again").text);
    return true;
  }

  /** A call is never sent again. Anything else with a token from the broker is, once, or is answered as for a caller who has not connected. */
  #onUnauthorized(request: ProxyRequest, failure: Unauthorized): void {
    this.#parts.credentials.reject(request, failure);
    this.#afterPreparing(request, () => {
      const { message, credential, responder } = request;
      const isReady = !credential || credential.state === "ready";
      if (isJudged(request) && message?.kind === "request") {
        if (isReady) return responder.reply(200, tokenRefused(message));
        return this.#connections.refuse(request, message, credentialDenial(credential));
      }
      // Only the MCPGateway can get another token. The server is not down, so this is no 502.
      if (request.isExchangeRefused && message?.kind === "request") return responder.reply(200, tokenRefused(message));
      if (request.isExchangeRefused || (request.isRepeated && (isReady || message?.kind !== "request")) || request.call)
        return responder.reply(502, errorResponse(requestIdOf(message), ERROR.upstreamFailed, failure.message).text);
      request.isRepeated = true;
      this.#dispatcher.dispatch(request);
    });
  }

  #afterPreparing(request: ProxyRequest, goOn: () => void): void {
    const preparing = this.#connections.prepare(request);
    if (!preparing) return goOn();
    preparing
      .finally(this.#parts.inFlight.add(request))
      .then(() => (request.verb === "GET" && request.responder.isOver) || goOn())
      .catch((error: unknown) => request.fail(error));
  }

  // The waits on that path, after which the snapshot then in force judges.

  #waitFor<T>(request: Judged, waiting: Promise<T>, next: (known: T) => void): void {
    const release = this.#parts.inFlight.add(request);
    const goOn = (known: T): void => {
      const { inForce } = this.#parts.snapshots;
      if (inForce?.snapshot === request.snapshot) return next(known);
      if (!inForce || !isDeepStrictEqual(inForce.snapshot.auth, request.snapshot.auth))
        throw new Rejection("no-snapshot", "the rules changed meanwhile; try again");
      [request.snapshot, request.snapshotId] = [inForce.snapshot, inForce.snapshotId];
      this.handle(request);
    };
    waiting
      .finally(release)
      .then(goOn)
      .catch((error: unknown) => this.#fail(request, error));
  }

  #waitForApproval(request: Judged): void {
    this.#holds.waitForApproval(request, (review) => {
      const { judgedBy, verdict, facts, onUnrecorded } = review;
      if (verdict.effect !== "allow") this.#rateLimits.charge(request.snapshot, request.call, -1);
      [request.snapshot, request.snapshotId] = [judgedBy.snapshot, judgedBy.snapshotId];
      this.#record(request, review, facts?.tool, onUnrecorded);
    });
  }

  #refuse(request: Judged, verdict: Verdict): void {
    const { message } = request;
    if (message.kind === "request") {
      if (verdict.gate === "credential") return this.#connections.refuse(request, message, verdict);
      const { status, response } = refusalOf(message, verdict, request);
      return request.responder.reply(status, response.text);
    }
    // The server is waiting for this answer, so it gets an error in its place.
    const why = verdict.gate === "l7" ? refusalSentence(verdict) : "The answer was refused.";
    const instead = errorResponse(message.kind === "response" ? message.id : undefined, ERROR.refused, why);
    this.#dispatcher.dispatch(request, {}, instead);
  }

  #refuseUnrecorded(request: Judged): void {
    this.#parts.recorder.countUnrecorded();
    this.#fail(request, new Rejection("log-unavailable", LOG_UNAVAILABLE));
  }

  #fail(request: Judged, error: unknown): void {
    request.session?.undispatched.delete(request.correlationId);
    request.fail(error);
  }

  get status(): Handler["status"] {
    return { upstream: this.#catalog.health, drift: this.#catalog.drift };
  }

  get definitions(): string | undefined {
    return this.#catalog.definitions;
  }

  snapshotChanged(): void {
    this.#catalog.snapshotChanged();
    const { inForce } = this.#parts.snapshots;
    if (inForce) this.#listChanges.announce(inForce.snapshot);
  }

  async close(): Promise<void> {
    const { upstream, inFlight } = this.#parts;
    this.#catalog.close();
    this.#parts.credentials.close();
    this.#connections.close();
    await upstream.close();
    // A call that is held, or waits for its tool's definition, has yet to get its verdict.
    const deadline = performance.now() + LAST_VERDICTS_MS;
    while (inFlight.count > 0 && performance.now() < deadline) await sleep(LAST_VERDICTS_POLL_MS);
    this.#dispatcher.cancelAll();
  }
}
