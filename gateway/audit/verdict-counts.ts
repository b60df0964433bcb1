import type { Report, VerdictCount } from "../../lib/channel/messages.ts";

const MAX_DETAILED = 128;
const BATCH_SIZE = 256;
const MAX_TEXT_LENGTH = 512;
export const OTHER_SUBJECTS = "(other tools)";

type Batch = NonNullable<Report["refusals"]>;

function clipped(text: string): string {
  return text.slice(0, MAX_TEXT_LENGTH).toWellFormed();
}

/** Counts refusals until the control plane has taken them. No count is lost, however many names a caller invents. */
export class VerdictCounts {
  readonly #open = new Map<string, VerdictCount>();
  #batch: Batch | undefined;
  #batches = 0;

  add(refusal: Omit<VerdictCount, "count">): void {
    const { eventType, policyId, rule, subject, isHold } = refusal;
    const ruleKey = `${eventType} ${policyId} ${rule.source} ${isHold}`;
    const key = JSON.stringify([ruleKey, rule.field, rule.pattern, subject]);
    const isDetailed = this.#open.has(key) || this.#open.size < MAX_DETAILED;
    const known = this.#open.get(isDetailed ? key : ruleKey);
    if (known) known.count++;
    else if (isDetailed)
      this.#open.set(key, { ...refusal, subject: clipped(subject), reason: clipped(refusal.reason), count: 1 });
    else {
      const reason = "too many different refusals to name each; see the verdict log";
      this.#open.set(ruleKey, {
        eventType,
        policyId,
        rule: { source: rule.source },
        subject: OTHER_SUBJECTS,
        reason,
        ...(isHold && { isHold }),
        count: 1,
      });
    }
  }

  /** The batch to report. It stays the same until it has been received. */
  batch(): Batch | undefined {
    if (this.#batch || this.#open.size === 0) return this.#batch;
    const taken = [...this.#open].slice(0, BATCH_SIZE);
    for (const [key] of taken) this.#open.delete(key);
    this.#batch = { batch: ++this.#batches, tallies: taken.map(([, count]) => count) };
    return this.#batch;
  }

  acknowledge(batch: number): void {
    if (this.#batch?.batch === batch) this.#batch = undefined;
  }
}
