import { isDeepStrictEqual } from "node:util";
import type { Logger } from "../../lib/logger.ts";
import { callOf } from "../../lib/mcp/call.ts";
import type { ClientMessage, FramingError } from "../../lib/mcp/client-message.ts";
import { errorResponse, type Id } from "../../lib/mcp/message.ts";
import { ERROR, REQUESTS } from "../../lib/mcp/protocol.ts";
import type { Call, Facts, Gate, Evaluation, Verdict, Tool } from "../../policy/call.ts";
import { isBarred } from "../../policy/judge.ts";
import { ownershipRebuff, type Rebuff, stoppingRebuff, unavailable } from "../transport/admission.ts";
import { holdSignal } from "../request/hold-signal.ts";
import { Holds, type Review } from "../approvals/holds.ts";
import type { ApprovalLink } from "../approvals/link.ts";
import { type Case, denial, judgeFailed, judgeSafely } from "../snapshot/judge.ts";
import type { Inbound, Responder } from "../request/context.ts";
import { newTrace, type Recorder, type Trace } from "../audit/recorder.ts";
import { refusalOf, refusalSentence } from "../request/refusal.ts";
import type { Dispatcher, Passage } from "./dispatcher.ts";
import { Budgets } from "../limits/rate-limits.ts";
import type { Catalog, Known } from "../catalog/catalog.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import type { Tasks } from "../sessions/tasks.ts";

export interface PipelineParts {
  snapshots: SnapshotHolder;
  sessions: Sessions;
  tasks: Tasks;
  catalog: Catalog;
  recorder: Recorder;
  dispatcher: Dispatcher;
  link: ApprovalLink;
  logger: Logger;
}

const NO_LOG = "the verdict log cannot be written, so no call is dispatched";

/** A client's answer to a server's request carries data too, so it is judged like a call. */
function carriesData({ message }: ClientMessage): boolean {
  return message.kind === "request" ? REQUESTS.get(message.method)?.isJudged === true : message.kind === "response";
}

function requestIdOf({ body }: Inbound): Id | undefined {
  return body?.message.kind === "request" ? body.message.id : undefined;
}

/** Ends a call's wait for its verdict, and says whether its client still wants it. In a session, hanging up is not cancelling. */
function endWait({ responder, session, ticket }: Passage): boolean {
  if (!session) return !responder.isOver;
  return !ticket || session.undispatched.delete(ticket);
}

/** Gathers facts, judges, records, and only then acts. */
export class Pipeline {
  /** The calls in flight may finish, and be answered or cancelled, but no new one starts. */
  isStopping = false;
  /** While it is stopping, it still takes what an MCPGateway passes on. */
  takesRelayed = false;
  readonly #parts: PipelineParts;
  readonly #budgets = new Budgets();
  readonly #holds: Holds;

  constructor(parts: PipelineParts) {
    this.#parts = parts;
    this.#holds = new Holds({ ...parts, isStopping: () => this.isStopping });
  }

  refuseFraming({ status, code, message, id }: FramingError, responder: Responder): void {
    this.refuse("framing", "framing", message, () => responder.whole(status, errorResponse(id, code, message).text));
  }

  /** Records a refusal under the built-in rule of that name, and then answers. */
  refuse(gate: Gate, rule: string, reason: string, answer: () => void, call?: Call, correlationId?: string): void {
    const { recorder, snapshots } = this.#parts;
    if (!recorder.fault)
      return recorder.judged(
        newTrace(call, snapshots.inForce?.snapshotId, correlationId),
        denial(gate, rule, reason),
        answer,
      );
    recorder.unrecorded();
    answer();
  }

  accept(inbound: Inbound, responder: Responder): void {
    const { snapshots, sessions, tasks, dispatcher } = this.#parts;
    const { body, sessionId, headers, caller } = inbound;
    const call = body && carriesData(body) ? callOf(body, headers, caller) : undefined;
    if (call && inbound.via) call.gateway = inbound.via.gateway;
    const delivery = snapshots.inForce;
    if (!delivery)
      return this.#turnAway(inbound, responder, call, unavailable("snapshot", "no-snapshot", snapshots.absence));

    const session = sessionId === undefined ? undefined : sessions.get(sessionId);
    let rebuff = ownershipRebuff(inbound, session, delivery.snapshot, tasks);
    if (!rebuff && body?.message.kind === "request") {
      const overload = dispatcher.overload(body.message);
      if (this.isStopping && !(this.takesRelayed && inbound.via)) rebuff = stoppingRebuff(session);
      else if (overload) rebuff = unavailable("framing", "overloaded", overload);
    }
    if (rebuff) return this.#turnAway(inbound, responder, call, rebuff);

    const passage: Passage = { inbound, responder, session, settings: delivery.snapshot.settings, ticket: undefined };
    // An MCPGateway judges each call that a request holds as it passes it on, and leaves the rest to the server's gateway.
    if (!body || !call || delivery.snapshot.front) return dispatcher.dispatch(passage);
    if (body.message.kind === "request") session?.undispatched.add((passage.ticket = { id: body.message.id }));
    this.#gather({ passage, body, call, delivery });
  }

  #gather(matter: Case): void {
    const { snapshots, catalog, dispatcher } = this.#parts;
    const { passage, body, call, delivery } = matter;
    const { snapshot } = delivery;
    if (call.tool === undefined || isBarred(snapshot, call, this.#factsNow())) return this.#decide(matter, {});
    const known = catalog.factsFor(snapshot, call, passage);
    if (!(known instanceof Promise)) return this.#decide(matter, known);

    const release = dispatcher.makeRoomFor(body.message);
    void known.then((learned) => {
      release();
      const current = snapshots.inForce;
      if (current === delivery) this.#decide(matter, learned);
      else if (current && isDeepStrictEqual(current.snapshot.auth, snapshot.auth))
        this.#gather({ ...matter, delivery: current });
      else {
        endWait(passage);
        this.#turnAway(
          passage.inbound,
          passage.responder,
          call,
          unavailable("snapshot", "no-snapshot", "the rules changed meanwhile; try again"),
        );
      }
    });
  }

  #factsNow(): Facts {
    return { now: Date.now(), cutOffSince: this.#parts.snapshots.cutOffSince };
  }

  #decide(matter: Case, known: Known): void {
    const { recorder, logger } = this.#parts;
    const { passage, call, delivery } = matter;
    const { snapshot, snapshotId } = delivery;
    if (recorder.fault) {
      endWait(passage);
      return this.#refuseUnrecorded(passage);
    }

    const exhausted = this.#budgets.exhausted(snapshot, call);
    const { now, cutOffSince } = this.#factsNow();
    const evaluation = judgeSafely(snapshot, call, { now, cutOffSince, exhausted, ...known }, logger);
    const { effect } = evaluation.verdict;
    if (effect !== "deny") this.#budgets.charge(snapshot, call);
    const trace = newTrace(call, snapshotId, passage.inbound.via?.correlationId);
    if (effect === "hold") this.#hold(matter, trace);
    else this.#conclude(matter, evaluation, trace, known.tool);
  }

  #hold(held: Case, trace: Trace): void {
    const release = this.#parts.dispatcher.makeRoomFor(held.body.message);
    const { inbound, responder } = held.passage;
    const tellGateway = (isHeld: boolean): void => {
      if (!inbound.via) return;
      responder.open();
      responder.frame({ event: "message", data: holdSignal(isHeld) });
    };
    tellGateway(true);
    let isConcluded = false;
    const conclude = ({ matter, evaluation, facts, onUnrecorded }: Review): void => {
      // Concluding may itself be what throws, and a call has one verdict.
      if (isConcluded) return;
      isConcluded = true;
      release();
      tellGateway(false);
      if (evaluation.verdict.effect !== "allow") this.#budgets.charge(held.delivery.snapshot, held.call, -1);
      const last = { ...trace, snapshotId: matter.delivery.snapshotId, startedAt: performance.now() };
      this.#conclude(matter, evaluation, last, facts?.tool, onUnrecorded);
    };
    this.#holds
      .see(held, trace, conclude)
      .catch((error: unknown) => conclude({ matter: held, evaluation: judgeFailed(error, this.#parts.logger) }));
  }

  #conclude(
    matter: Case,
    evaluation: Evaluation,
    trace: Trace,
    definition: Tool | undefined,
    onUnrecorded?: () => void,
  ): void {
    const { recorder, dispatcher } = this.#parts;
    const { passage, call } = matter;
    const { verdict } = evaluation;
    recorder.judged(trace, evaluation, (isWritten) => {
      const isWanted = endWait(passage);
      if (verdict.effect !== "allow") this.#answerRefused(matter, verdict, trace);
      else if (!isWritten) {
        onUnrecorded?.();
        recorder.ended(trace, { errorType: "VerdictLogUnavailable" });
        this.#refuseUnrecorded(passage);
      } else if (!isWanted) {
        recorder.ended(trace, { errorType: "CancellationError" });
        passage.responder.open();
        passage.responder.end();
      } else dispatcher.dispatch(passage, { trace, tool: call.tool, definition });
    });
  }

  #turnAway(inbound: Inbound, responder: Responder, call: Call | undefined, rebuff: Rebuff): void {
    const { status, code, gate, rule, why, reason } = rebuff;
    const answer = (): void => responder.whole(status, errorResponse(requestIdOf(inbound), code, why).text);
    if (!call && !reason) return answer();
    const message = inbound.body?.message;
    const method = message && "method" in message ? message.method : inbound.verb;
    this.refuse(
      gate,
      rule,
      reason ?? why,
      answer,
      call ?? { method, caller: inbound.caller },
      inbound.via?.correlationId,
    );
  }

  #refuseUnrecorded({ inbound, responder }: Passage): void {
    this.#parts.recorder.unrecorded();
    responder.whole(503, errorResponse(requestIdOf(inbound), ERROR.notReady, NO_LOG).text);
  }

  #answerRefused({ passage, body, call }: Case, verdict: Verdict, { correlationId }: Trace): void {
    const { message, isStateless } = body;
    if (message.kind === "request") {
      const { status, response } = refusalOf({ request: message, isStateless, call, verdict, correlationId });
      return passage.responder.whole(status, response.text);
    }
    // The server is waiting for this answer, so it gets an error in its place.
    const why = verdict.gate === "l7" ? refusalSentence(verdict) : "The answer was refused.";
    const instead = errorResponse(message.kind === "response" ? message.id : undefined, ERROR.refused, why);
    this.#parts.dispatcher.dispatch({
      ...passage,
      inbound: { ...passage.inbound, body: { ...body, message: instead } },
    });
  }
}
