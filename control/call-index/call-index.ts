import { setImmediate } from "node:timers/promises";
import { Registry } from "prom-client";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { DatabaseAddress } from "../database/database.ts";
import { answer } from "./answers.ts";
import { BATCH_LINES, ingestBatch } from "./ingest.ts";
import { type CallIndex, CallIndexUnavailable, type Retention } from "./interface.ts";
import { IndexMetrics } from "./metrics.ts";
import { deleteForAge, deleteForSize } from "./retention.ts";
import { openIndexDatabase } from "./tables.ts";

const PRUNE_MS = 30_000;
/** Of the size limit. After so much has come, ingest waits for room, so that it cannot outrun retention. */
const UNCHECKED_SHARE = 0.01;

export interface CallIndexOptions {
  retention: Retention;
  logger: Logger;
  registry?: Registry;
  now?: () => number;
}

/** `prune` applies the retention and updates the metrics. It also runs by itself. */
export async function openCallIndex(
  address: DatabaseAddress,
  options: CallIndexOptions,
): Promise<CallIndex & { prune(): Promise<void> }> {
  const { retention, logger, registry = new Registry(), now = Date.now } = options;
  const database = await openIndexDatabase(address, logger);
  await database
    .insertInto("call_index_times")
    .values([
      { name: "began", at: now() },
      { name: "expired_until", at: 0 },
    ])
    .onConflict((conflict) => conflict.doNothing())
    .execute();
  const metrics = new IndexMetrics(registry);
  await metrics.measure(database, retention);
  let uncheckedBytes = 0;
  let isClosed = false;
  let pruning: Promise<void> | undefined;

  async function applyRetention(): Promise<void> {
    try {
      await deleteForAge(database, retention, now());
      await deleteForSize(database, retention, now());
      await metrics.measure(database, retention);
    } catch (error) {
      if (!isClosed) logger.warn({ error: messageOf(error) }, "the call index could not delete old records");
    } finally {
      pruning = undefined;
    }
  }
  const prune = (): Promise<void> => (pruning ??= applyRetention());
  const timer = setInterval(() => void prune(), PRUNE_MS).unref();

  return {
    prune,
    async ingest(source, lines, ownerOf) {
      for (let start = 0; start < lines.length; start += BATCH_LINES) {
        const batch = lines.slice(start, start + BATCH_LINES);
        const { bytes, rejected } = await ingestBatch(database, now(), source, batch, ownerOf).catch((error) => {
          metrics.ingestErrors.inc({ reason: "database" }, lines.length - start);
          throw error;
        });
        metrics.ingestErrors.inc({ reason: "rejected" }, rejected);
        uncheckedBytes += bytes;
        if (uncheckedBytes < retention.maxBytes * UNCHECKED_SHARE) await setImmediate();
        else {
          uncheckedBytes = 0;
          await prune();
        }
      }
    },
    ask: (query) =>
      answer(database, query, now()).catch((error) => {
        logger.warn({ error: messageOf(error) }, "the call index could not answer");
        throw new CallIndexUnavailable("the call index's database did not answer; its log says why");
      }),
    async close() {
      isClosed = true;
      clearInterval(timer);
      await database.destroy();
    },
  };
}
