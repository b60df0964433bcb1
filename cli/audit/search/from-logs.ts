import type { CallEnding } from "../../../control/api/wire/calls.ts";
import { readCalls } from "../../logs/calls.ts";
import { type FoundCall, type FoundVerdict, matches, type Query, timeOf } from "./query.ts";

/** @limit The verdicts that `hangar audit search` lists from logs. */
const MAX_LISTED_BYTES = 128 * 1024 * 1024;
const MAX_UNPAIRED = 100_000;
const MAX_FIELD_LENGTH = 200;

interface Listed {
  /** Empty for a call that has no ending. */
  id: string;
  time: number;
  chain: string;
  seq: number;
  /** Most are soon pushed out by newer ones, and bytes cost the garbage collector less than a parsed record. */
  verdict: Buffer;
  ending: CallEnding | null;
}

const isShort = (value: unknown): value is string => typeof value === "string" && value.length <= MAX_FIELD_LENGTH;

function endingOf(record: Record<string, unknown>): CallEnding | undefined {
  const { event_type, occurred_at, duration_ms, result_size_bytes, error_type } = record;
  if (event_type !== "ToolInvocationCompleted" && event_type !== "ToolInvocationFailed") return undefined;
  return {
    event_type,
    occurred_at: isShort(occurred_at) ? occurred_at : "",
    duration_ms: typeof duration_ms === "number" ? duration_ms : undefined,
    result_size_bytes: typeof result_size_bytes === "number" ? result_size_bytes : undefined,
    error_type: isShort(error_type) ? error_type : undefined,
  };
}

/** Keeps at least the last `MAX_UNPAIRED` entries, and at most twice as many. */
class Unpaired<V> {
  #young = new Map<string, V>();
  #old = new Map<string, V>();

  put(id: string, value: V): void {
    if (this.#young.size === MAX_UNPAIRED) [this.#old, this.#young] = [this.#young, new Map<string, V>()];
    this.#young.set(id, value);
  }

  take(id: string): V | undefined {
    const value = this.#young.get(id) ?? this.#old.get(id);
    if (value !== undefined && !this.#young.delete(id)) this.#old.delete(id);
    return value;
  }
}

function inOrder(a: Listed, b: Listed): number {
  return a.time - b.time || (a.chain === b.chain ? a.seq - b.seq : a.chain < b.chain ? -1 : 1);
}

/** The newest calls of those that it is given, in any order. */
class NewestCalls {
  readonly #limit: number;
  #listed: Listed[] = [];
  #bytes = 0;
  /** The newest that was left out. */
  #floor: Listed | undefined;
  readonly byId = new Map<string, Listed>();

  constructor(limit: number) {
    this.#limit = limit;
  }

  add(listed: Listed): void {
    if (this.#floor && inOrder(listed, this.#floor) <= 0) return;
    this.#listed.push(listed);
    this.#bytes += listed.verdict.length;
    if (listed.id) this.byId.set(listed.id, listed);
    if (this.#listed.length > 2 * this.#limit || this.#bytes > 1.5 * MAX_LISTED_BYTES) this.#trim();
  }

  finish(): FoundCall[] {
    this.#trim();
    return this.#listed.map(({ verdict, ending }) => ({ ...(JSON.parse(verdict.toString()) as FoundVerdict), ending }));
  }

  #trim(): void {
    let dropped = 0;
    for (const listed of this.#listed.sort(inOrder)) {
      if (this.#listed.length - dropped <= this.#limit && this.#bytes <= MAX_LISTED_BYTES) break;
      dropped++;
      this.#bytes -= listed.verdict.length;
      this.#floor = listed;
      if (this.byId.get(listed.id) === listed) this.byId.delete(listed.id);
    }
    this.#listed = this.#listed.slice(dropped);
  }
}

/** One pass. An ending may be read before its verdict, since files come in any order. */
export async function searchLogs(
  paths: string[],
  query: Query,
  limit: number,
): Promise<{ calls: FoundCall[]; truncated: boolean }> {
  const newest = new NewestCalls(limit);
  const earlyEndings = new Unpaired<CallEnding>();
  // So that the endings of calls which are not listed do not crowd out the early ones.
  const running = new Unpaired<true>();
  let found = 0;
  await readCalls(paths, {
    call: ({ verdict }, text) => {
      const id = verdict.correlation_id;
      const canEnd = verdict.outcome === "allow" && verdict.gate !== "network" && isShort(id);
      const ending = (canEnd && earlyEndings.take(id)) || null;
      if (canEnd && !ending) running.put(id, true);
      if (!matches(query, verdict as FoundVerdict)) return;
      found++;
      const { produced_by: chain, seq } = verdict;
      newest.add({
        id: canEnd ? id : "",
        time: timeOf(verdict) || 0,
        chain: isShort(chain) ? chain : "",
        seq,
        verdict: Buffer.from(text),
        ending,
      });
    },
    other: (record) => {
      const [id, ending] = [record.correlation_id, endingOf(record)];
      if (!ending || !isShort(id)) return;
      const call = newest.byId.get(id);
      // An MCPGateway and the sidecar may each write an ending.
      if (call && !(call.ending && call.ending.occurred_at <= ending.occurred_at)) call.ending = ending;
      if (!running.take(id) && !call) earlyEndings.put(id, ending);
    },
  });
  const calls = newest.finish();
  return { calls, truncated: found > calls.length };
}
