import { type AuditStatus, MAX_COMMONEST, MAX_FIGURE_TEXT } from "../../crds/egress-policy.ts";
import type { VerdictCount } from "../../lib/channel/messages.ts";
import type { AnyPolicy } from "../../policy/compile/policy.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";

export const SHOW_EVERY_MS = 10_000;
/** A caller chooses the tool's name, so only so many are told apart. */
const MAX_TRACKED = 256;

type CommonRefusal = NonNullable<AuditStatus["commonest"]>[number];

interface Totals {
  policyId: string;
  since: string;
  wouldRefuse: number;
  wouldHold: number;
  refusals: Map<string, CommonRefusal>;
  shown?: AuditStatus;
  isBehind: boolean;
  nextShowAt: number;
}

const keyOf = ({ tool, field, pattern }: CommonRefusal): string => JSON.stringify([tool, field, pattern]);
const sum = (a: number, b: number): number => Math.min(a + b, Number.MAX_SAFE_INTEGER);
const tidy = (text: string): string => text.slice(0, MAX_FIGURE_TEXT).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "?");

function addRefusal(refusals: Totals["refusals"], { subject, rule: { field, pattern }, count }: VerdictCount): void {
  const refusal: CommonRefusal = {
    tool: tidy(subject) || "?",
    ...(field && { field: tidy(field) }),
    ...(pattern && { pattern: tidy(pattern) }),
    count,
  };
  const key = keyOf(refusal);
  if (!refusals.has(key) && refusals.size >= MAX_TRACKED)
    refusals.delete(keyOf(refusals.values().reduce((rarest, next) => (next.count < rarest.count ? next : rarest))));
  refusals.set(key, { ...refusal, count: sum(refusals.get(key)?.count ?? 0, count) });
}

/** What each policy in Audit would have done, summed from the sidecars' verdict counts. Its status is its only store. */
export class AuditFigures {
  readonly #byUid = new Map<string, Totals>();

  /** Gives whether the verdicts are of this rule set, and so count. */
  add(resource: AnyPolicy, inForce: BoundPolicy, verdicts: VerdictCount, now: Date): boolean {
    if (verdicts.eventType !== "EgressPolicyViolationObserved" || verdicts.policyId !== inForce.policyId) return false;
    const totals = this.#totalsOf(resource, inForce, now);
    if (verdicts.isHold) totals.wouldHold = sum(totals.wouldHold, verdicts.count);
    else {
      totals.wouldRefuse = sum(totals.wouldRefuse, verdicts.count);
      addRefusal(totals.refusals, verdicts);
    }
    totals.isBehind = true;
    return true;
  }

  /** The figures for the status. They move at a low rate, and `recheckMs` says when newer ones are due. */
  show(resource: AnyPolicy, inForce: BoundPolicy | undefined, now: Date): { audit?: AuditStatus; recheckMs?: number } {
    if (!inForce) return {};
    const totals = this.#totalsOf(resource, inForce, now);
    if (inForce.ruleSet.mode !== "Audit") return {};
    const waitMs = totals.nextShowAt - now.getTime();
    if (totals.shown && !totals.isBehind) return { audit: totals.shown };
    if (totals.shown && waitMs > 0) return { audit: totals.shown, recheckMs: waitMs };

    const { since, wouldRefuse, wouldHold, refusals } = totals;
    const commonest = [...refusals.values()].sort((a, b) => b.count - a.count).slice(0, MAX_COMMONEST);
    totals.shown = { since, wouldRefuse, wouldHold, ...(commonest.length > 0 && { commonest }) };
    if (totals.isBehind) totals.nextShowAt = now.getTime() + SHOW_EVERY_MS;
    totals.isBehind = false;
    return { audit: totals.shown };
  }

  forget(uid: string): void {
    this.#byUid.delete(uid);
  }

  #totalsOf({ status }: AnyPolicy, { uid, policyId }: BoundPolicy, now: Date): Totals {
    const known = this.#byUid.get(uid);
    if (known?.policyId === policyId) return known;
    const stored = !known && status?.policyId === policyId ? status.audit : undefined;
    const totals: Totals = {
      policyId,
      since: stored?.since ?? now.toISOString().replace(/\.\d+Z$/, "Z"),
      wouldRefuse: stored?.wouldRefuse ?? 0,
      wouldHold: stored?.wouldHold ?? 0,
      refusals: new Map(stored?.commonest?.map((refusal) => [keyOf(refusal), refusal])),
      isBehind: false,
      nextShowAt: 0,
    };
    this.#byUid.set(uid, totals);
    return totals;
  }
}
