import { setTimeout as sleep } from "node:timers/promises";
import type { HeldCallStatus, HeldCall } from "../../lib/channel/approvals.ts";
import type { Logger } from "../../lib/logger.ts";
import { timerDelay } from "../../lib/timer.ts";
import { demandsOn } from "../../policy/approval.ts";
import type { Facts, Evaluation, Verdict } from "../../policy/call.ts";
import { admitsAlike } from "../transport/admission.ts";
import { type Case, denial, judgeSafely } from "../snapshot/judge.ts";
import type { Recorder, Trace } from "../audit/recorder.ts";
import type { Catalog } from "../catalog/catalog.ts";
import type { Sessions } from "../sessions/sessions.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { principalKey } from "../../policy/principal.ts";
import { type Hold, heldCallOf, keyOf } from "./held-call.ts";
import type { ApprovalLink } from "./link.ts";
import { reportProgress } from "./progress.ts";
import { approvalVerdict, verdictOn } from "./verdicts.ts";

const POLL_MS = 500;
/** Past these a held call is answered at once, so that those who wait cannot crowd out other calls. */
const MAX_WAITING = 256;
const MAX_WAITING_PER_CALLER = 32;

export interface HoldParts {
  snapshots: SnapshotHolder;
  sessions: Sessions;
  catalog: Catalog;
  recorder: Recorder;
  link: ApprovalLink;
  logger: Logger;
  isStopping(): boolean;
}

/** A call as judged by the snapshot in force. It has a `hold` if it still needs an approval. */
export interface Review {
  matter: Case;
  evaluation: Evaluation;
  facts?: Facts;
  hold?: Hold;
  /** Called if the call was allowed, but is not dispatched because that verdict could not be written. */
  onUnrecorded?: () => void;
}

/** The calls of a batch wait one after another, and its client waits for them all. */
function waitMs({ passage: { inbound, settings } }: Case, holdMs: number): number {
  const { waitedMs = 0, leftMs = Infinity } = inbound.via?.patience ?? {};
  return Math.max(0, Math.floor(Math.min(holdMs - waitedMs, leftMs, settings.callTimeoutMs)));
}

function withVerdict(review: Review, verdict: Verdict): Review {
  return { matter: review.matter, facts: review.facts, evaluation: { ...review.evaluation, verdict } };
}

/** Takes held calls to their verdicts. */
export class Holds {
  readonly #parts: HoldParts;
  readonly #waitingByCaller = new Map<string, number>();
  /** By key, the claims whose calls were not dispatched for want of a log. Each serves one repeat. */
  readonly #unspent = new Map<string, HeldCallStatus>();
  #waiting = 0;

  constructor(parts: HoldParts) {
    this.#parts = parts;
  }

  /** Calls `conclude` once, in a tick in which the review is by the snapshot in force. */
  async see(matter: Case, trace: Trace, conclude: (review: Review) => void): Promise<void> {
    const { link, recorder, snapshots } = this.#parts;
    const finish = async (review: Review, settle = (latest: Review): Review => latest): Promise<void> => {
      while (review.facts && review.matter.delivery !== snapshots.inForce) review = await this.#review(matter);
      conclude(settle(review));
    };
    const first = await this.#review(matter);
    if (!first.hold) return finish(first, (latest) => this.#unasked(latest));
    const { verdict, demands } = first.hold;
    const call = heldCallOf(first.hold, trace);
    const opened = (await this.#reopen(call)) ?? (await link.ask({ step: "open", call }));
    const { approvalId } = opened;
    if (approvalId === undefined) return conclude(withVerdict(first, verdictOn(verdict, opened)));
    if (opened.state === "pending") recorder.held(trace, verdict, approvalId, opened.expiresAt);

    const ask = (step: "check" | "claim"): Promise<HeldCallStatus> =>
      link.ask({ step, approvalId, key: call.key, correlationId: call.correlationId });
    let standing = await this.#wait(matter, opened, demands.holdMs, () => ask("check"));
    if (standing.state !== "approved") return conclude(withVerdict(first, verdictOn(verdict, standing)));

    // An approval is used up only for a call that would still go out, and whose verdict can be recorded.
    const canRecord = await recorder.canWrite();
    const second = await this.#review(matter);
    const mayGo = second.hold ? keyOf(second.hold) === call.key : second.evaluation.verdict.effect === "allow";
    if (mayGo && canRecord && !recorder.fault && this.#isWanted(matter))
      standing = this.#takeUnspent(call.key, approvalId) ?? { approvalId, ...(await ask("claim")) };
    const onUnrecorded = (): void => this.#keepUnspent(call.key, standing);
    return finish(second, (latest) => ({ ...this.#settle(latest, verdict, call.key, standing), onUnrecorded }));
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
    const { state } = await this.#parts.link.ask({ step: "check", approvalId, key, correlationId });
    return state === "used" ? { ...claim, state: "approved" } : undefined;
  }

  #unasked(review: Review): Review {
    if (!review.hold) return review;
    return withVerdict(
      review,
      verdictOn(review.hold.verdict, { state: "refused", reason: "the rules changed meanwhile" }),
    );
  }

  /** The last check, with no wait between it and the verdict. */
  #settle({ matter, facts, evaluation }: Review, held: Verdict, key: string, standing: HeldCallStatus): Review {
    if (!facts) return { matter, evaluation };
    const review = this.#judge(matter, facts);
    if (review.evaluation.verdict.effect === "deny") return review;
    // Even if no rule holds the call any more, one approval releases only one of those that waited for it.
    const verdict = review.hold?.verdict ?? held;
    const { approvalId: id, expiresAt = 0 } = standing;
    if (review.hold && keyOf(review.hold) !== key) {
      const why = `approval ${id} is no longer valid: the tool's definition or its approvers have changed`;
      return withVerdict(review, approvalVerdict(verdict, "deny", why, { id, state: "changed" }));
    }
    const isLate = standing.state === "claimed" && !(Date.now() < expiresAt);
    return withVerdict(review, verdictOn(verdict, isLate ? { ...standing, state: "expired" } : standing));
  }

  /** Asks the server for the tool's definition anew, since it may change that without a word. */
  async #review(matter: Case): Promise<Review> {
    const { snapshots, catalog } = this.#parts;
    const { call, passage } = matter;
    const delivery = snapshots.inForce;
    if (!delivery || !admitsAlike(delivery.snapshot, matter.delivery.snapshot))
      return { matter, evaluation: denial("approval", "rules-changed", "the rules changed meanwhile") };
    return this.#judge({ ...matter, delivery }, await catalog.factsFor(delivery.snapshot, call, passage, true));
  }

  /** The call's rate limits were charged when it came, so they are left out. */
  #judge(matter: Case, known: Omit<Facts, "now">): Review {
    const { call, delivery } = matter;
    const facts = { ...known, now: Date.now(), cutOffSince: this.#parts.snapshots.cutOffSince };
    const evaluation = judgeSafely(delivery.snapshot, call, facts, this.#parts.logger);
    const { verdict } = evaluation;
    const review = { matter, facts, evaluation };
    if (verdict.effect !== "hold") return review;
    if (!facts.tool) {
      const reason = "the server did not give the tool's definition";
      return withVerdict(review, verdictOn(verdict, { state: "refused", reason }));
    }
    const demands = demandsOn(delivery.snapshot, call, facts);
    return { ...review, hold: { matter, verdict, definition: facts.tool, demands } };
  }

  /** A client that has gone could not get the result, so its call leaves the approval for a repeat. */
  #isWanted({ passage: { inbound, responder, session, ticket } }: Case): boolean {
    if (responder.isOver || this.#parts.isStopping() || Date.now() >= (inbound.expiresAt ?? Infinity)) return false;
    if (!session) return true;
    return ticket !== undefined && session.undispatched.has(ticket) && this.#parts.sessions.get(session.id) === session;
  }

  async #wait(
    matter: Case,
    opened: HeldCallStatus,
    holdMs: number,
    check: () => Promise<HeldCallStatus>,
  ): Promise<HeldCallStatus> {
    const caller = principalKey(matter.call.caller);
    const hasRoom = this.#waiting < MAX_WAITING && (this.#waitingByCaller.get(caller) ?? 0) < MAX_WAITING_PER_CALLER;
    if (opened.state !== "pending" || !hasRoom) return opened;
    this.#count(caller, 1);
    const stopProgress = reportProgress(matter, opened.approvalId ?? "");
    const isOver = AbortSignal.timeout(timerDelay(waitMs(matter, holdMs)));
    const timeUp = new Promise<undefined>((resolve) => isOver.addEventListener("abort", () => resolve(undefined)));
    try {
      while (!isOver.aborted && this.#isWanted(matter)) {
        const standing = await Promise.race([timeUp, sleep(POLL_MS).then(check)]);
        // The control plane may be back before the hold ends.
        if (standing && standing.state !== "pending" && standing.state !== "refused") return { ...opened, ...standing };
      }
      return opened;
    } finally {
      stopProgress();
      this.#count(caller, -1);
    }
  }

  #count(caller: string, change: number): void {
    this.#waiting += change;
    const count = (this.#waitingByCaller.get(caller) ?? 0) + change;
    if (count > 0) this.#waitingByCaller.set(caller, count);
    else this.#waitingByCaller.delete(caller);
  }
}
