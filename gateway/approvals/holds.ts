import { setTimeout as sleep } from "node:timers/promises";
import type { HeldCall, HeldCallStatus } from "../../lib/channel/approvals.ts";
import type { Logger } from "../../lib/logger.ts";
import { timerDelay } from "../../lib/timer.ts";
import { approvalRequirementsOf } from "../../policy/approval.ts";
import type { Call, Evaluation, Facts, ToolFacts, Verdict } from "../../policy/call.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import type { HashedSnapshot, Snapshot } from "../../policy/snapshot.ts";
import type { Recorder } from "../audit/recorder.ts";
import { authenticatesAlike } from "../auth/authenticator.ts";
import type { RequestsInFlight } from "../limits/in-flight.ts";
import type { RateLimits } from "../limits/rate-limits.ts";
import { SharedLimit } from "../limits/shared-limit.ts";
import type { JudgedRequest } from "../request/context.ts";
import { holdSignal } from "../request/hold-signal.ts";
import type { ClientSession, Sessions } from "../sessions/sessions.ts";
import { judgeFailed, judgeSafely } from "../snapshot/judge.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { approvalKeyOf, type Hold, heldCallOf } from "./held-call.ts";
import type { ApprovalLink } from "./link.ts";
import { reportProgress } from "./progress.ts";
import { approvalVerdict, verdictOn } from "./verdicts.ts";

const POLL_MS = 500;
/**
 * Past its share of this a held call is answered at once, so that those who wait cannot crowd out other calls.
 * @limit Requests that wait for approvals at one replica. More are told at once to repeat.
 */
const MAX_WAITING = 256;
const RULES_CHANGED = "the rules changed meanwhile";

export interface HoldParts<Session extends ClientSession> {
  snapshots: SnapshotHolder;
  sessions: Sessions<Session>;
  inFlight: RequestsInFlight;
  recorder: Recorder;
  approvals: ApprovalLink;
  rateLimits: RateLimits;
  logger: Logger;
  /** Asks the server for the tool's definition anew, since it may change that without a word. */
  listAgain(snapshot: Snapshot, request: JudgedRequest<Session>): ToolFacts | Promise<ToolFacts>;
}

/** A held call as one snapshot judges it. It has a `hold` if it still needs an approval. */
export interface Review extends Evaluation {
  judgedBy: HashedSnapshot;
  facts?: Facts;
  hold?: Hold;
  /** Called if the call was allowed, but is not dispatched because that verdict could not be written. */
  onUnrecorded?: () => void;
}

/** The calls of a batch wait one after another, and its client waits for them all. */
function waitMs({ via, snapshot }: JudgedRequest, holdMs: number): number {
  const { waitedMs = 0, leftMs = Infinity } = via?.deadline ?? {};
  return Math.max(0, Math.floor(Math.min(holdMs - waitedMs, leftMs, snapshot.settings.callTimeoutMs)));
}

function withVerdict(review: Review, verdict: Verdict): Review {
  return { ...review, verdict, hold: undefined };
}

function tellMcpGateway({ via, responder }: JudgedRequest, isHeld: boolean): void {
  if (!via) return;
  responder.open();
  responder.writeEvent({ event: "message", data: holdSignal(isHeld) });
}

/** Takes held calls to their verdicts. */
export class Holds<Session extends ClientSession> {
  readonly #parts: HoldParts<Session>;
  readonly #waiting = new SharedLimit(MAX_WAITING);
  /** By key, the claims whose calls were not dispatched for want of a log. Each serves one repeat. */
  readonly #unspent = new Map<string, HeldCallStatus>();

  constructor(parts: HoldParts<Session>) {
    this.#parts = parts;
  }

  /** Calls `conclude` once, in a tick in which the review is by the snapshot in force. */
  waitForApproval(request: JudgedRequest<Session>, conclude: (review: Review) => void): void {
    const release = this.#parts.inFlight.add(request);
    tellMcpGateway(request, true);
    let isConcluded = false;
    const concludeOnce = (review: Review): void => {
      // Concluding may itself be what throws, and a call has one verdict.
      if (isConcluded) return;
      isConcluded = true;
      release();
      tellMcpGateway(request, false);
      conclude(review);
    };
    this.#run(request, concludeOnce).catch((error: unknown) =>
      concludeOnce({ judgedBy: request, ...judgeFailed(error, this.#parts.logger) }),
    );
  }

  async #run(request: JudgedRequest<Session>, conclude: (review: Review) => void): Promise<void> {
    const { approvals, recorder, snapshots } = this.#parts;
    const finish = async (review: Review, settle: (latest: Review) => Review): Promise<void> => {
      while (review.facts && review.judgedBy !== snapshots.inForce) review = await this.#review(request);
      conclude(settle(review));
    };
    const first = await this.#review(request);
    if (!first.hold)
      return finish(first, (latest) =>
        latest.hold
          ? withVerdict(latest, verdictOn(latest.verdict, { state: "refused", reason: RULES_CHANGED }))
          : latest,
      );
    const { verdict, demands } = first.hold;
    const call = heldCallOf(request, first.hold);
    const opened = (await this.#reopen(call)) ?? (await approvals.ask({ step: "open", call }));
    const { approvalId } = opened;
    if (approvalId === undefined) return conclude(withVerdict(first, verdictOn(verdict, opened)));
    if (opened.state === "pending") recorder.recordHold(request, verdict, approvalId, opened.expiresAt);

    const ask = (step: "check" | "claim"): Promise<HeldCallStatus> =>
      approvals.ask({ step, approvalId, key: call.key, correlationId: call.correlationId });
    // The caller cannot confirm the call before they have its link.
    let status =
      opened.confirmUrl && opened.isNew
        ? opened
        : await this.#poll(request, opened, demands.holdMs, () => ask("check"));
    if (status.state !== "approved") return conclude(withVerdict(first, verdictOn(verdict, status)));

    // An approval is used up only for a call that would still go out, and whose verdict can be recorded.
    const canRecord = await recorder.canWrite();
    const second = await this.#review(request);
    const mayGo = second.hold ? approvalKeyOf(request, second.hold) === call.key : second.verdict.effect === "allow";
    if (mayGo && canRecord && !recorder.fault && this.#isWanted(request))
      status = this.#takeUnspent(call.key, approvalId) ?? { approvalId, ...(await ask("claim")) };
    const report = (errorType?: string): void =>
      void approvals.ask({ step: "end", approvalId, key: call.key, errorType });
    const onUnrecorded = (): void => {
      request.onEnded = undefined;
      this.#keepUnspent(call.key, status);
    };
    return finish(second, (latest) => {
      const last = this.#lastCheck(request, latest, verdict, call.key, status);
      if (status.state === "claimed" && last.verdict.effect === "allow") request.onEnded = report;
      else if (status.state === "claimed") report("NotDispatched");
      return { ...last, onUnrecorded };
    });
  }

  #keepUnspent(key: string, claim: HeldCallStatus): void {
    for (const [other, { expiresAt = 0 }] of this.#unspent) if (expiresAt <= Date.now()) this.#unspent.delete(other);
    this.#unspent.set(key, claim);
  }

  #takeUnspent(key: string, approvalId: string): HeldCallStatus | undefined {
    const claim = this.#unspent.get(key);
    return claim?.approvalId === approvalId && this.#unspent.delete(key) ? claim : undefined;
  }

  /** An unspent claim counts only while the control plane still has its approval. */
  async #reopen({ key, correlationId }: HeldCall): Promise<HeldCallStatus | undefined> {
    const claim = this.#unspent.get(key);
    const { approvalId, expiresAt = 0 } = claim ?? {};
    if (approvalId === undefined || expiresAt <= Date.now()) return undefined;
    const { state } = await this.#parts.approvals.ask({ step: "check", approvalId, key, correlationId });
    return state === "used" ? { ...claim, state: "approved" } : undefined;
  }

  /** No wait comes between this and the verdict. */
  #lastCheck(request: JudgedRequest, latest: Review, held: Verdict, key: string, status: HeldCallStatus): Review {
    if (!latest.facts) return latest;
    const review = this.#judge(request, latest.judgedBy, latest.facts);
    if (review.verdict.effect === "deny") return review;
    // Even if no rule holds the call any more, one approval releases only one of those that waited for it.
    const verdict = review.hold?.verdict ?? held;
    const { approvalId: id, expiresAt = 0 } = status;
    if (review.hold && approvalKeyOf(request, review.hold) !== key) {
      const why = `approval ${id} is no longer valid: the tool's definition or its approvers have changed`;
      return withVerdict(review, approvalVerdict(verdict, "deny", why, { id, state: "changed" }));
    }
    const isLate = status.state === "claimed" && !(Date.now() < expiresAt);
    return withVerdict(review, verdictOn(verdict, isLate ? { ...status, state: "expired" } : status));
  }

  async #review(request: JudgedRequest<Session>): Promise<Review> {
    const { inForce } = this.#parts.snapshots;
    if (!inForce || !authenticatesAlike(inForce.snapshot, request.snapshot))
      return { judgedBy: request, verdict: deniedByDefault("approval", "rules-changed", RULES_CHANGED), findings: [] };
    return this.#judge(request, inForce, await this.#parts.listAgain(inForce.snapshot, request));
  }

  /** The steps are charged, and count against the caller's next calls. This one was admitted, and may finish. */
  #judge({ call }: JudgedRequest, judgedBy: HashedSnapshot, known: ToolFacts): Review {
    return this.#parts.rateLimits.metered(call, () => this.#evaluate(call, judgedBy, known));
  }

  /** The call's rate limits were charged when it came, so they are left out. */
  #evaluate(call: Call, judgedBy: HashedSnapshot, known: ToolFacts): Review {
    const facts = { ...known, ...this.#parts.snapshots.factsNow() };
    const review = { judgedBy, facts, ...judgeSafely(judgedBy.snapshot, call, facts, this.#parts.logger) };
    const { verdict } = review;
    if (verdict.effect !== "hold") return review;
    if (!facts.tool) {
      const reason = "the server did not give the tool's definition";
      return withVerdict(review, verdictOn(verdict, { state: "refused", reason }));
    }
    return {
      ...review,
      hold: { verdict, definition: facts.tool, demands: approvalRequirementsOf(judgedBy.snapshot, call, facts) },
    };
  }

  /** A client that has gone could not get the result, so its call leaves the approval for a repeat. */
  #isWanted({ responder, session, expiresAt, isCancelled }: JudgedRequest<Session>): boolean {
    const { inFlight, sessions } = this.#parts;
    if (responder.isOver || isCancelled || inFlight.isStopping || Date.now() >= expiresAt) return false;
    return !session || sessions.get(session.id) === session;
  }

  async #poll(
    request: JudgedRequest<Session>,
    opened: HeldCallStatus,
    holdMs: number,
    check: () => Promise<HeldCallStatus>,
  ): Promise<HeldCallStatus> {
    const { holders } = request;
    if (opened.state !== "pending" || this.#waiting.exceededBy(holders, 1) !== undefined) return opened;
    this.#waiting.add(holders, 1);
    const stopProgress = reportProgress(request, opened.approvalId ?? "");
    const isOver = AbortSignal.timeout(timerDelay(waitMs(request, holdMs)));
    const timeUp = new Promise<undefined>((resolve) => isOver.addEventListener("abort", () => resolve(undefined)));
    try {
      while (!isOver.aborted && this.#isWanted(request)) {
        const status = await Promise.race([timeUp, sleep(POLL_MS).then(check)]);
        // The control plane may be back before the hold ends.
        if (status && status.state !== "pending" && status.state !== "refused") return { ...opened, ...status };
      }
      return opened;
    } finally {
      stopProgress();
      this.#waiting.add(holders, -1);
    }
  }
}
