import type { CallGap } from "../api/wire/calls.ts";
import type { MissingRange } from "./chains.ts";
import type { CallFilter, IndexAnswer, Reach } from "./interface.ts";
import { among, keysOf, workloadsIn } from "./sources.ts";
import type { ChainRow, IndexDatabase, SourceRow } from "./tables.ts";

/** @limit Gaps in an answer of the call index. It gives the newest, and sets `gaps_truncated`. */
const MAX_GAPS = 100;
const MAX_CHAINS = 2000;
/**
 * A chain has a heartbeat each minute.
 * @limit The silence of an open chain, after which the call index reports a gap.
 */
const SILENT_MS = 3 * 60_000;

type Gap = Pick<CallGap, "reason"> &
  Partial<Pick<CallGap, "workload" | "chain" | "records">> & { from?: number | null; until: number | null };

function gapsIn({ chain, missing, closed, seen_at, last_at }: ChainRow, now: number): Gap[] {
  const gaps = (JSON.parse(missing) as MissingRange[]).map(({ first, last, from, until }): Gap => {
    return { reason: first === 1 ? "first_seen_late" : "dropped", chain, from, until, records: last - first + 1 };
  });
  if (!closed && seen_at < now - SILENT_MS) gaps.push({ reason: "silent", chain, from: last_at, until: null });
  return gaps;
}

const timeOf = (at: number | null): string | null => (at === null ? null : new Date(at).toISOString());

/** The stretches in which calls that the viewer may see, and that the filter asks for, may be missing. */
export async function findGaps(
  database: IndexDatabase,
  sources: SourceRow[],
  { reach, filter }: { reach: Reach; filter: CallFilter },
  now: number,
): Promise<Pick<IndexAnswer, "gaps" | "hasMoreGaps">> {
  const times = await database.selectFrom("call_index_times").selectAll().orderBy("at", "desc").execute();
  const start = times[0]?.at ?? now;
  const { since = 0, until: end = Infinity } = filter;
  const workloads = workloadsIn(sources, reach, filter.namespace).filter(({ kind, id }) => {
    const asked = kind === "MCPServer" ? filter.server : filter.gateway;
    return asked === undefined || asked === id;
  });
  // Under `hangar run` one chain holds the calls of every workload.
  const shared = sources.filter(({ kind }) => kind === "ControlPlane");
  const chains = await database
    .selectFrom("call_index_chains")
    .selectAll()
    .where(among("source", keysOf([...workloads, ...shared])))
    .where((row) => row.or([row("missing", "<>", "[]"), row("closed", "=", 0).and("seen_at", "<", now - SILENT_MS)]))
    .orderBy("seen_at", "desc")
    .limit(MAX_CHAINS)
    .execute();

  const names = new Map(workloads.map(({ key, id }) => [key, id]));
  const ofChains = chains.flatMap((chain) => {
    const workload = names.get(chain.source);
    // A count would tell of calls that the viewer may not see.
    const isCounted = reach.tenant === undefined && (workload !== undefined || !reach.only);
    return gapsIn(chain, now).map((gap) => ({ ...gap, workload, records: isCounted ? gap.records : null }));
  });
  const ofSources = workloads
    .filter(({ deleted_until }) => deleted_until > 0)
    .map(({ id, deleted_until }): Gap => ({ reason: "retention", workload: id, until: deleted_until }));
  const found = [...ofChains, ...ofSources]
    .filter(({ from, until }) => (until ?? Infinity) >= Math.max(since, start) && (from ?? 0) < end)
    .sort((a, b) => (b.until ?? now) - (a.until ?? now));
  const before: Gap[] =
    since < start ? [{ reason: times[0]?.name === "began" ? "before_index" : "retention", until: start }] : [];
  return {
    gaps: [...found.slice(0, MAX_GAPS), ...before].map(
      ({ reason, from = null, until, workload = null, chain = null, records = null }: Gap) => {
        return { reason, from: timeOf(from), until: timeOf(until), workload, chain, records };
      },
    ),
    hasMoreGaps: found.length > MAX_GAPS || chains.length === MAX_CHAINS,
  };
}
