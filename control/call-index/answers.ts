import { isObject } from "../../lib/mcp/json.ts";
import type { CallEnding, IndexedCall } from "../api/wire/calls.ts";
import { findGaps } from "./gaps.ts";
import type { IndexAnswer, IndexQuery } from "./interface.ts";
import { MAX_RULES_BYTES, type Stamped } from "./lines.ts";
import { findCalls, type Place } from "./search.ts";
import { allSources, among, bytesOf, keysOf, workloadsIn } from "./sources.ts";
import { type IndexDatabase, KINDS, keyOf, type RecordRow, type SourceRow } from "./tables.ts";

/** @limit A page of `GET /api/calls`. The rest is on the next page. */
const MAX_PAGE_BYTES = 1024 * 1024;
/** @limit The records that the call index gives for one call. */
const MAX_STORY_BYTES = 256 * 1024;
/** @limit Findings that the call index gives for one call. */
const MAX_STORY_RECORDS = 200;
const MAX_VERDICTS = 20;

type Asked<Type> = Extract<IndexQuery, { type: Type }>;

interface Found {
  row: RecordRow;
  call: IndexedCall;
  /** Who may add to the call: the verdict's source, and the MCPGateway that the verdict names. */
  writers: number[];
}

const recordIn = ({ line }: RecordRow): Stamped => JSON.parse(line) as Stamped;

/** Reads the lines of a call's or a rule's records one by one, so that large ones cannot fill the memory. */
async function recordsOf(
  database: IndexDatabase,
  wanted: { lookup: string; kinds: number[]; sources: number[]; limit: number; maxBytes: number },
): Promise<RecordRow[]> {
  const places = await database
    .selectFrom("call_index_records")
    .select(["source", "at", "id"])
    .where("lookup", "=", keyOf(wanted.lookup))
    .where(among("kind", wanted.kinds))
    .where(among("source", wanted.sources))
    .limit(wanted.limit)
    .execute();
  return Array.fromAsync(rowsAt(database, places, wanted.maxBytes));
}

/** Stops before the row that would pass `maxBytes`. One that has been deleted meanwhile is left out. */
async function* rowsAt(database: IndexDatabase, places: Place[], maxBytes: number): AsyncGenerator<RecordRow> {
  let bytes = 0;
  for (const place of places) {
    const row = await database
      .selectFrom("call_index_records")
      .selectAll()
      .where((each) => each.and(place))
      .executeTakeFirst();
    bytes += row?.bytes ?? 0;
    if (bytes > maxBytes) return;
    if (row) yield row;
  }
}

function endingIn(row: RecordRow): CallEnding {
  const { event_type, occurred_at, duration_ms, result_size_bytes, error_type } = recordIn(row);
  return { event_type, occurred_at, duration_ms, result_size_bytes, error_type } as CallEnding;
}

async function callsAt(
  database: IndexDatabase,
  sources: SourceRow[],
  places: Place[],
  maxBytes: number,
): Promise<{ found: Found[]; isCut: boolean }> {
  const byKey = new Map(sources.map((source) => [source.key, source]));
  const gateways = sources.filter(({ kind }) => kind === "MCPGateway");
  const found: Found[] = [];
  let bytes = 0;
  for await (const row of rowsAt(database, places, Infinity)) {
    const source = byKey.get(row.source);
    if (!source || source.kind === "ControlPlane") continue;
    const verdict = recordIn(row) as unknown as IndexedCall;
    const writers = [source.key, ...keysOf(gateways.filter(({ id }) => id === verdict.gateway))];
    const wanted = { lookup: verdict.correlation_id, kinds: [KINDS.ending], limit: 1, maxBytes: Infinity };
    let ending: RecordRow | undefined;
    // The sidecar's own ending comes before an MCPGateway's.
    for (const key of verdict.outcome === "allow" ? writers : [])
      ending ??= (await recordsOf(database, { ...wanted, sources: [key] }))[0];
    bytes += row.bytes + (ending?.bytes ?? 0);
    if (bytes > maxBytes) return { found, isCut: true };
    const recorded_by = { kind: source.kind, id: source.id, namespace: source.namespace };
    found.push({ row, writers, call: { ...verdict, recorded_by, ending: ending ? endingIn(ending) : null } });
  }
  return { found, isCut: false };
}

async function search(database: IndexDatabase, sources: SourceRow[], query: Asked<"search">): Promise<IndexAnswer> {
  const places = await findCalls(database, sources, { ...query, limit: query.limit + 1 });
  const page = places.slice(0, query.limit);
  const { found, isCut } = await callsAt(database, sources, page, MAX_PAGE_BYTES);
  const last = isCut ? found.at(-1)?.row : places.length > query.limit && page.at(-1);
  return { calls: found.map(({ call }) => call), ...(last && { next: [last.at, last.id] }) };
}

/** The policies that the records name come first, then the snapshot, and then the policies that it names. */
async function rulesOf(database: IndexDatabase, { row, call }: Found, records: Stamped[]): Promise<Stamped[]> {
  const ids = new Set([...records.map(({ policy_id }) => policy_id), call.snapshot_id]);
  const rows: RecordRow[] = [];
  const rules: Stamped[] = [];
  for (const lookup of ids) {
    if (lookup === undefined || rules.length === MAX_STORY_RECORDS || ids.size > MAX_STORY_RECORDS * 2) continue;
    const maxBytes = MAX_RULES_BYTES - bytesOf(rows);
    const wanted = { lookup, kinds: [KINDS.rules], sources: [row.source], limit: 1, maxBytes };
    const [found] = await recordsOf(database, wanted);
    if (!found) continue;
    const record = recordIn(found);
    rows.push(found);
    rules.push(record);
    const policies: unknown = isObject(record.snapshot) && record.snapshot.policies;
    for (const policy of Array.isArray(policies) ? policies : [])
      if (isObject(policy) && typeof policy.policyId === "string") ids.add(policy.policyId);
  }
  return rules;
}

async function oneCall(database: IndexDatabase, sources: SourceRow[], query: Asked<"call">): Promise<IndexAnswer> {
  const places = await findCalls(database, sources, { ...query, limit: MAX_VERDICTS });
  const { found } = await callsAt(database, sources, places, MAX_STORY_BYTES);
  // A source chooses its records' times, but not when they arrive.
  const [first] = found.sort((a, b) => a.row.received_at - b.row.received_at);
  if (!first) return { calls: [] };
  const limits = { limit: MAX_STORY_RECORDS, maxBytes: MAX_STORY_BYTES };
  const { correlation_id: id, server } = first.call;
  const kinds = [KINDS.ending, KINDS.finding];
  const others = await recordsOf(database, { lookup: id, kinds, sources: first.writers, ...limits });
  const records = [first.row, ...others].map(recordIn).filter((record) => record.server === server);

  // A decision has the correlation id of the first call that asked, and a repeat of that call has another.
  const lookup = records.find(({ approval_id }) => approval_id !== undefined)?.approval_id;
  if (lookup !== undefined && server === first.call.recorded_by.id) {
    const deciders = keysOf(sources.filter(({ kind }) => kind === "ControlPlane"));
    const decisions = await recordsOf(database, { lookup, kinds: [KINDS.decision], sources: deciders, ...limits });
    records.push(...decisions.map(recordIn).filter((record) => record.server === server));
  }
  const rules = await rulesOf(database, first, records);
  return { calls: found.map(({ call }) => call), records, rules };
}

export async function answer(database: IndexDatabase, query: IndexQuery, now: number): Promise<IndexAnswer> {
  const sources = await allSources(database);
  if (query.type === "namespaces")
    return { namespaces: [...new Set(workloadsIn(sources, {}).map(({ namespace }) => namespace))] };
  const found = await (query.type === "search" ? search(database, sources, query) : oneCall(database, sources, query));
  return { ...found, ...(await findGaps(database, sources, query, now)) };
}
