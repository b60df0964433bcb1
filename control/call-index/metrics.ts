import type { Counter, Gauge, Registry } from "prom-client";
import { metricFactory } from "../../lib/metrics.ts";
import type { Retention } from "./interface.ts";
import { bytesOf } from "./sources.ts";
import type { IndexDatabase } from "./tables.ts";

export const INDEX_METRIC_PREFIX = "mcp_hangar_call_index_";

/** Deleting for room stops just under the limit. */
const FULL_SHARE = 0.98;

export class IndexMetrics {
  readonly ingestErrors: Counter;
  readonly #rows: Gauge;
  readonly #bytes: Gauge;
  readonly #oldest: Gauge;
  readonly #full: Gauge;

  constructor(registry: Registry) {
    const { counter, gauge } = metricFactory(registry, INDEX_METRIC_PREFIX);
    this.ingestErrors = counter("ingest_errors_total", "Lines that were not stored, by reason: rejected or database.", [
      "reason",
    ]);
    for (const reason of ["rejected", "database"]) this.ingestErrors.inc({ reason }, 0);
    this.#rows = gauge("rows", "Records held.");
    this.#bytes = gauge("bytes", "The size of the records held, as retention counts it.");
    this.#oldest = gauge("oldest_timestamp_seconds", "The time of the oldest call, or 0.");
    this.#full = gauge("full", "1 while it is at its size limit, and deletes records before their age.");
  }

  async measure(database: IndexDatabase, { maxBytes }: Retention): Promise<void> {
    const sources = await database.selectFrom("call_index_sources").select(["rows", "bytes"]).execute();
    const oldest = await database.selectFrom("call_index_calls").select("at").orderBy("at").limit(1).executeTakeFirst();
    this.#rows.set(sources.reduce((sum, { rows }) => sum + rows, 0));
    this.#bytes.set(bytesOf(sources));
    this.#oldest.set((oldest?.at ?? 0) / 1000);
    this.#full.set(Number(bytesOf(sources) >= maxBytes * FULL_SHARE));
  }
}
