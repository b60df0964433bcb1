import { type AuditStatus, MAX_COMMONEST, MAX_FIGURE_TEXT } from "../../crds/egress-policy.ts";
import type { VerdictCount } from "../../lib/channel/messages.ts";
import type { AnyPolicy } from "../../policy/compile/policy.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";

export const SHOW_EVERY_MS = 10_000;
/** A caller chooses the tool's name, so only so many are told apart. */
const MAX_TRACKED = 256;

type Refusal = NonNullable<AuditStatus["commonest"]>[number];

interface Count {
  policyId: string;
  since: string;
  wouldRefuse: number;
  wouldHold: number;
  refusals: Map<string, Refusal>;
  shown?: AuditStatus;
  isBehind: boolean;
  nextShowAt: number;
}

const keyOf = ({ tool, field, pattern }: Refusal): string => JSON.stringify([tool, field, pattern]);
const sum = (a: number, b: number): number => Math.min(a + b, Number.MAX_SAFE_INTEGER);
const tidy = (text: string): string => text.slice(0, MAX_FIGURE_TEXT).replace(/[\p{C}\p{Zl}\p{Zp}]/gu, "?");

function addRefusal(refusals: Count["refusals"], { subject, rule: { field, pattern }, count }: VerdictCount): void {
  const refusal: Refusal = {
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

/** What each policy in Audit would have done, summed from the gateways' tallies. Its status is its only store. */
export class AuditFigures {
  readonly #byUid = new Map<string, Count>();

  /** Gives whether the tally is of this rule set, and so counts. */
  add(resource: AnyPolicy, inForce: BoundPolicy, tally: VerdictCount, now: Date): boolean {
    if (tally.eventType !== "EgressPolicyViolationObserved" || tally.policyId !== inForce.policyId) return false;
    const count = this.#countOf(resource, inForce, now);
    if (tally.isHold) count.wouldHold = sum(count.wouldHold, tally.count);
    else {
      count.wouldRefuse = sum(count.wouldRefuse, tally.count);
      addRefusal(count.refusals, tally);
    }
    count.isBehind = true;
    return true;
  }

  /** The figures for the status. They move at a low rate, and `recheckMs` says when newer ones are due. */
  show(resource: AnyPolicy, inForce: BoundPolicy | undefined, now: Date): { audit?: AuditStatus; recheckMs?: number } {
    if (!inForce) return {};
    const count = this.#countOf(resource, inForce, now);
    if (inForce.ruleSet.mode !== "Audit") return {};
    const waitMs = count.nextShowAt - now.getTime();
    if (count.shown && !count.isBehind) return { audit: count.shown };
    if (count.shown && waitMs > 0) return { audit: count.shown, recheckMs: waitMs };

    const { since, wouldRefuse, wouldHold, refusals } = count;
    const commonest = [...refusals.values()].sort((a, b) => b.count - a.count).slice(0, MAX_COMMONEST);
    count.shown = { since, wouldRefuse, wouldHold, ...(commonest.length > 0 && { commonest }) };
    if (count.isBehind) count.nextShowAt = now.getTime() + SHOW_EVERY_MS;
    count.isBehind = false;
    return { audit: count.shown };
  }

  forget(uid: string): void {
    this.#byUid.delete(uid);
  }

  #countOf({ status }: AnyPolicy, { uid, policyId }: BoundPolicy, now: Date): Count {
    const known = this.#byUid.get(uid);
    if (known?.policyId === policyId) return known;
    const stored = !known && status?.policyId === policyId ? status.audit : undefined;
    const count: Count = {
      policyId,
      since: stored?.since ?? now.toISOString().replace(/\.\d+Z$/, "Z"),
      wouldRefuse: stored?.wouldRefuse ?? 0,
      wouldHold: stored?.wouldHold ?? 0,
      refusals: new Map(stored?.commonest?.map((refusal) => [keyOf(refusal), refusal])),
      isBehind: false,
      nextShowAt: 0,
    };
    this.#byUid.set(uid, count);
    return count;
  }
}
