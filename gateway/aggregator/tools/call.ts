import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import type { JsonObject } from "../../../lib/mcp/json.ts";
import type { Desk, OwnTool } from "../desk.ts";
import { type Batch, batchSchema, type Entry, readBatch } from "./batch-input.ts";
import { jsonResult } from "./define.ts";
import { type Ending, endingOf, failure, interruption } from "./batch-results.ts";

/** The reply holds each result twice, once as escaped text, so it stays within three times this. */
const MAX_RESULTS_MIB = 10;
const FIRST_BACKOFF_MS = 100;
const MAX_BACKOFF_MS = 2000;
const NOT_STARTED = "the call was not started";

interface Attempted {
  callId: string;
  ending: Ending;
  /** The error type of each attempt that was followed by another. */
  retries: (string | null)[];
}

function elapsedSince(start: number): number {
  return Math.round((performance.now() - start) * 100) / 100;
}

async function attempt(
  desk: Desk,
  entry: Entry,
  maxAttempts: number,
  deadline: AbortSignal,
  batchEndsAt: number,
): Promise<Attempted> {
  const { timeoutMs, ...named } = entry;
  const target = { ...named, endsAt: Math.min(batchEndsAt, performance.now() + (timeoutMs ?? Infinity)) };
  const signal = timeoutMs === undefined ? deadline : AbortSignal.any([deadline, AbortSignal.timeout(timeoutMs)]);
  const retries: Attempted["retries"] = [];
  for (;;) {
    const outcome = await desk.invoke(target, signal);
    const willRetry =
      outcome.kind === "failed" &&
      !outcome.mayHaveRun &&
      retries.length + 1 < maxAttempts &&
      (await sleep(Math.min(FIRST_BACKOFF_MS * 2 ** retries.length, MAX_BACKOFF_MS), true, { signal }).catch(
        () => false,
      )) &&
      !desk.hasSessionEnded;
    const ending = endingOf(outcome, signal);
    if (!willRetry) return { callId: outcome.correlationId, ending, retries };
    retries.push(ending.error_type);
  }
}

/** Keeps what servers return until the batch has no room. What is dropped is a failure, never an empty success. */
function sizeLimit(): (ending: Ending) => Ending {
  let room = MAX_RESULTS_MIB * 1024 * 1024;
  return (ending) => {
    const returned = ending.result ?? ending.rpc_error;
    const bytes = returned ? Buffer.byteLength(JSON.stringify(returned)) : 0;
    if (bytes <= room) {
      room -= bytes;
      return ending;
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

async function runBatch(desk: Desk, batch: Batch): Promise<(JsonObject & { success: boolean })[]> {
  const { entries, concurrency, timeoutMs, failFast, maxAttempts } = batch;
  const deadline = AbortSignal.any([desk.signal, AbortSignal.timeout(timeoutMs)]);
  const endsAt = performance.now() + timeoutMs;
  const fit = sizeLimit();
  const results: (JsonObject & { success: boolean })[] = [];
  const queue = entries.entries();
  let hasFailed = false;

  /** How each call that has not started ends, once the batch is over. */
  function stopped(): Ending | undefined {
    if (deadline.aborted) return interruption(deadline, NOT_STARTED);
    if (desk.hasSessionEnded) return failure("CancellationError", `The session ended; ${NOT_STARTED}`);
    if (failFast && hasFailed)
      return failure("CancellationError", `Another call failed under fail_fast; ${NOT_STARTED}`);
    return undefined;
  }

  async function skip(entry: Entry, ending: Ending): Promise<Attempted> {
    return { callId: await desk.skip(entry, ending.error ?? NOT_STARTED), ending, retries: [] };
  }

  async function work(): Promise<void> {
    for (const [index, entry] of queue) {
      const start = performance.now();
      const stop = stopped();
      const { callId, ending, retries } = await (stop
        ? skip(entry, stop)
        : attempt(desk, entry, maxAttempts, deadline, endsAt));
      const elapsed = elapsedSince(start);
      const retried = { attempts: retries.length + 1, retries, total_time_ms: elapsed };
      const kept = fit(ending);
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

  await Promise.all(Array.from({ length: concurrency }, work));
  return results;
}

export const hangarCall: OwnTool = {
  isEnvelope: true,
  definition: {
    name: "hangar_call",
    description:
      "Call tools of the servers behind this gateway: one, or up to 100 in parallel. Look up a tool's server and input schema first. Each call is judged alone, so read success and error in each item of results.",
    inputSchema: batchSchema,
  },
  async run(desk, args, argumentsText) {
    const start = performance.now();
    const batch_id = randomUUID();
    const batch = readBatch(args, argumentsText);
    if (Array.isArray(batch)) {
      await desk.refuse(`the batch is malformed: ${[...new Set(batch.map(({ message }) => message))].join("; ")}`);
      return jsonResult({ batch_id, success: false, error: "Validation failed", validation_errors: batch });
    }
    const results = await runBatch(desk, batch);
    const total = results.length;
    const failed = results.filter(({ success }) => !success).length;
    const counts = { total, succeeded: total - failed, failed };
    return jsonResult({ batch_id, success: failed === 0, ...counts, elapsed_ms: elapsedSince(start), results });
  },
};
