import type { VerdictCount } from "../../lib/channel/messages.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { serverId } from "../../policy/names.ts";
import type { Origin } from "../../policy/snapshot.ts";

export const BUCKET_SECONDS = 10;
/** @limit Rows of `GET /api/refusals`. Past it, the server with the most loses its oldest, and `truncated` is true. */
const CAPACITY = 4096;

/** Like refusals in one span of time, as the API gives them. */
export interface RefusalRow {
  at: string;
  server: string;
  kind: string;
  event_type: string;
  subject: string;
  rule: Origin;
  reason: string;
  policy_id: string | null;
  count: number;
}

/** One server's or MCPGateway's rows, oldest first. */
export interface History {
  workload: Workload;
  rows: Map<string, RefusalRow>;
  hasDropped: boolean;
}

/** The newest verdict counts, in memory. When it is full, whoever has the most rows loses one, so a flood hides no other's. */
export class RecentRefusals {
  readonly startedAt = new Date().toISOString();
  readonly #byUid = new Map<string, History>();
  readonly #capacity: number;
  readonly #serials = new WeakMap<RefusalRow, number>();
  #added = 0;
  #size = 0;

  constructor(capacity = CAPACITY) {
    this.#capacity = capacity;
  }

  add(workload: Workload, counts: readonly VerdictCount[], now = Date.now()): void {
    const at = new Date(now - (now % (BUCKET_SECONDS * 1000))).toISOString();
    const { uid } = workload.metadata;
    for (const { eventType, subject, rule, reason, policyId, count } of counts) {
      const history: History = this.#byUid.get(uid) ?? { workload, rows: new Map(), hasDropped: false };
      this.#byUid.set(uid, history);
      const { source, field, pattern } = rule;
      const key = JSON.stringify([at, eventType, subject, source, field, pattern, policyId]);
      const known = history.rows.get(key);
      if (known) {
        known.count += count;
        continue;
      }
      const row: RefusalRow = {
        at,
        server: serverId(workload),
        kind: workload.kind,
        event_type: eventType,
        subject,
        rule: { source, field, pattern },
        reason,
        policy_id: policyId ?? null,
        count,
      };
      history.rows.set(key, row);
      this.#serials.set(row, ++this.#added);
      if (++this.#size > this.#capacity) this.#dropOne();
    }
  }

  histories(): History[] {
    return [...this.#byUid.values()];
  }

  /** Tells the rows of one span apart. A newer row's text sorts first. */
  orderOf(row: RefusalRow): string {
    return String(Number.MAX_SAFE_INTEGER - (this.#serials.get(row) ?? 0));
  }

  #dropOne(): void {
    const fullest = this.histories().reduce((most, each) => (each.rows.size > most.rows.size ? each : most));
    const [oldest = ""] = fullest.rows.keys();
    fullest.rows.delete(oldest);
    fullest.hasDropped = true;
    this.#size--;
    if (fullest.rows.size === 0) this.#byUid.delete(fullest.workload.metadata.uid);
  }
}
