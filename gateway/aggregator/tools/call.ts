import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { backoffMs } from "../../../lib/backoff.ts";
import type { JsonObject } from "../../../lib/mcp/json.ts";
import { withTimeout } from "../../../lib/timer.ts";
import { callTool, destinationOf } from "../call-tool.ts";
import type { Router } from "../router.ts";
import type { OwnTool } from "./own-tool.ts";
import { type Batch, batchSchema, type Entry, readBatch } from "./batch-input.ts";
import { jsonResult } from "./define.ts";
import { type EntryResult, entryResultOf, failure, interruption } from "./batch-results.ts";

/**
 * The reply holds each result twice, once as escaped text, so it stays within three times this.
 * @limit The results of one hangar_call. A call whose result does not fit gets ResponseTooLarge.
 */
const MAX_RESULTS_MIB = 10;
const RETRY = { firstMs: 100, longestMs: 2000 };
const NOT_STARTED = "the call was not started";

interface Attempted {
  callId: string;
  entryResult: EntryResult;
  /** The error type of each attempt that was followed by another. */
  retries: (string | null)[];
}

function elapsedSince(start: number): number {
  return Math.round((performance.now() - start) * 100) / 100;
}

async function attempt(
  router: Router,
  entry: Entry,
  maxAttempts: number,
  signal: AbortSignal,
  batchEndsAt: number,
): Promise<Attempted> {
  const { server, tool, argumentsText, timeoutMs = Infinity } = entry;
  const target = { server, tool, argumentsText, endsAt: Math.min(batchEndsAt, performance.now() + timeoutMs) };
  const retries: Attempted["retries"] = [];
  for (;;) {
    const result = await callTool(router, target, signal);
    const willRetry =
      result.kind === "failed" &&
      !result.mayHaveRun &&
      retries.length + 1 < maxAttempts &&
      (await sleep(backoffMs(retries.length, RETRY), true, { signal }).catch(() => false)) &&
      !router.operation.session.isClosed;
    const entryResult = entryResultOf(result, signal);
    if (!willRetry) return { callId: result.correlationId, entryResult, retries };
    retries.push(entryResult.error_type);
  }
}

/** Keeps what servers return until the batch has no room. What is dropped is a failure, never an empty success. */
function sizeLimit(): (entryResult: EntryResult) => EntryResult {
  let room = MAX_RESULTS_MIB * 1024 * 1024;
  return (entryResult) => {
    const returned = entryResult.result ?? entryResult.rpc_error;
    const bytes = returned ? Buffer.byteLength(JSON.stringify(returned)) : 0;
    if (bytes <= room) {
      room -= bytes;
      return entryResult;
    }
    const message = `The call ran, but its result was dropped: a batch returns at most ${MAX_RESULTS_MIB} MiB. Ask for less at a time.`;
    return {
      ...failure("ResponseTooLarge", message),
      truncated: true,
      truncated_reason: "response_size_exceeded",
      original_size_bytes: bytes,
    };
  };
}

async function runBatch(
  router: Router,
  batch: Batch,
  deadline: AbortSignal,
): Promise<(JsonObject & { success: boolean })[]> {
  const { entries, concurrency, timeoutMs, failFast, maxAttempts } = batch;
  const endsAt = performance.now() + timeoutMs;
  const fit = sizeLimit();
  const results: (JsonObject & { success: boolean })[] = [];
  const queue = entries.entries();
  let hasFailed = false;

  /** How each call that has not started ends, once the batch is over. */
  function stopped(): EntryResult | undefined {
    if (deadline.aborted) return interruption(deadline, NOT_STARTED);
    if (router.operation.session.isClosed) return failure("CancellationError", `The session ended; ${NOT_STARTED}`);
    if (failFast && hasFailed)
      return failure("CancellationError", `Another call failed under fail_fast; ${NOT_STARTED}`);
    return undefined;
  }

  async function skip(entry: Entry, entryResult: EntryResult): Promise<Attempted> {
    return {
      callId: await router.recordSkipped(destinationOf(entry), entryResult.error ?? NOT_STARTED),
      entryResult,
      retries: [],
    };
  }

  function start(entry: Entry): Promise<Attempted> {
    const run = (signal: AbortSignal): Promise<Attempted> => attempt(router, entry, maxAttempts, signal, endsAt);
    return entry.timeoutMs === undefined ? run(deadline) : withTimeout(deadline, entry.timeoutMs, run);
  }

  async function work(): Promise<void> {
    for (const [index, entry] of queue) {
      const startedAt = performance.now();
      const stop = stopped();
      const { callId, entryResult, retries } = await (stop ? skip(entry, stop) : start(entry));
      const elapsed = elapsedSince(startedAt);
      const retried = { attempts: retries.length + 1, retries, total_time_ms: elapsed };
      const kept = fit(entryResult);
      hasFailed ||= !kept.success;
      results[index] = {
        index,
        call_id: callId,
        ...kept,
        elapsed_ms: elapsed,
        ...(retries.length > 0 && { retry_metadata: retried }),
      };
    }
  }

  await Promise.all(Array.from({ length: Math.min(concurrency, entries.length) }, work));
  return results;
}

export const hangarCall: OwnTool = {
  isBatch: true,
  definition: {
    name: "hangar_call",
    description:
      "Call tools of the servers behind this gateway: one, or up to 100 in parallel. Look up a tool's server and input schema first. Each call is judged alone, so read success and error in each item of results.",
    inputSchema: { ...batchSchema },
  },
  async run(router, args, argumentsText) {
    const start = performance.now();
    const batch_id = randomUUID();
    const batch = readBatch(args, argumentsText);
    if (Array.isArray(batch)) {
      await router.recordInvalid(
        `the batch is malformed: ${[...new Set(batch.map(({ message }) => message))].join("; ")}`,
      );
      return jsonResult({ batch_id, success: false, error: "Validation failed", validation_errors: batch });
    }
    const results = await withTimeout(router.operation.signal, batch.timeoutMs, (deadline) =>
      runBatch(router, batch, deadline),
    );
    const total = results.length;
    const failed = results.filter(({ success }) => !success).length;
    const counts = { total, succeeded: total - failed, failed };
    return jsonResult({ batch_id, success: failed === 0, ...counts, elapsed_ms: elapsedSince(start), results });
  },
};
