import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { EventReason } from "../../control/summarize/reasons.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import { hasCode, type KubeClient } from "./client.ts";
import { microTime, TYPES } from "./objects.ts";

const MAX_NOTE_BYTES = 1024;
/** @limit Different refusals of one rule set that each get an Event. The rest are counted together. */
const NOTES_PER_SUMMARY = 5;
const SERIES_PER_OBJECT = 50;
const FIRST_WRITE_MS = 250;
const REWRITE = { firstMs: 4000, longestMs: 60_000 };
/** Well under the hour for which the API server keeps an Event. */
const SERIES_IDLE_MS = 10 * 60_000;
const WRITERS = 4;
const WRITES_PER_SECOND = 50;

export interface Regarding {
  apiVersion: string;
  kind: string;
  /** Absent or empty for an object of the whole cluster. */
  namespace?: string;
  name: string;
  uid: string;
}

export interface Occurrence {
  type: "Normal" | "Warning";
  reason: EventReason;
  action: string;
  note: string;
  /** Stands in for the note once too many different notes share this summary. It holds no caller's text. */
  summary: string;
  count: number;
}

interface Series extends Occurrence {
  regarding: Regarding;
  name: string;
  firstSeen: Date;
  lastSeen: Date;
  writtenCount: number;
  writes: number;
  nextWriteAt: number;
}

/** A longer note is rejected, not cut. */
function fitted(note: string): string {
  const { read } = new TextEncoder().encodeInto(note, new Uint8Array(MAX_NOTE_BYTES - 3));
  return (read < note.length ? `${note.slice(0, read)}...` : note).toWellFormed();
}

/** Writes Events as series. However many occurrences differ, an object's Events are few and their counts add up. */
export class EventRecorder {
  readonly #client: KubeClient;
  readonly #instance: string;
  readonly #queue: WorkQueue;
  readonly #byName = new Map<string, Series>();
  readonly #byObject = new Map<string, Set<Series>>();
  readonly #sweeper = setInterval(() => this.#endIdleSeries(), SERIES_IDLE_MS / 10).unref();

  constructor(client: KubeClient, instance: string, logger: Logger, beforeWrite?: () => Promise<void>) {
    this.#client = client;
    this.#instance = instance.slice(0, 128);
    this.#queue = new WorkQueue({
      concurrency: WRITERS,
      firstRetryMs: 1000,
      run: async (name) => {
        await beforeWrite?.();
        await this.#write(name);
      },
      onError: (event, error) => logger.warn({ event, error: messageOf(error) }, "Event not written yet"),
    });
  }

  record(regarding: Regarding, occurrence: Occurrence): void {
    const series = this.#seriesFor(regarding, occurrence);
    series.count += occurrence.count;
    series.lastSeen = new Date();
    this.#queue.addAfter(series.name, Math.max(series.nextWriteAt - performance.now(), FIRST_WRITE_MS));
  }

  /** Writes what is still unwritten. */
  async stop(): Promise<void> {
    clearInterval(this.#sweeper);
    for (const series of this.#byName.values()) {
      series.nextWriteAt = 0;
      this.#queue.add(series.name);
    }
    await this.#queue.idle();
    await this.#queue.stop();
  }

  #seriesFor(regarding: Regarding, occurrence: Occurrence): Series {
    const ofObject = this.#byObject.get(regarding.uid) ?? new Set<Series>();
    const alike = [...ofObject].filter(({ reason }) => reason === occurrence.reason);
    const withNote = (note: string): Series | undefined => alike.find((series) => series.note === note);
    let note = occurrence.note;
    if (!withNote(note) && alike.filter(({ summary }) => summary === occurrence.summary).length >= NOTES_PER_SUMMARY) {
      note = occurrence.summary;
    }
    if (!withNote(note) && alike.length >= SERIES_PER_OBJECT) note = "More of these; the verdict log has each one";
    const known = withNote(note);
    if (known) return known;

    const now = new Date();
    const series: Series = {
      ...occurrence,
      regarding,
      note,
      name: `${regarding.name.slice(0, 200).replace(/[.-]+$/, "")}.${randomBytes(8).toString("hex")}`,
      count: 0,
      firstSeen: now,
      lastSeen: now,
      writtenCount: 0,
      writes: 0,
      nextWriteAt: 0,
    };
    this.#byName.set(series.name, series);
    this.#byObject.set(regarding.uid, ofObject.add(series));
    return series;
  }

  async #write(name: string): Promise<void> {
    const series = this.#byName.get(name);
    if (!series || series.count === series.writtenCount) return;
    const early = series.nextWriteAt - performance.now();
    if (early > 0) return this.#queue.addAfter(name, early);

    const { regarding, type, reason, action, count } = series;
    const event = {
      metadata: { name, namespace: regarding.namespace || "default" },
      regarding,
      type,
      reason,
      action,
      note: fitted(series.note),
      eventTime: microTime(series.firstSeen),
      reportingController: "mcp-hangar.io/operator",
      reportingInstance: this.#instance,
      ...(count > 1 && {
        series: { count: Math.min(count, 2 ** 31 - 1), lastObservedTime: microTime(series.lastSeen) },
      }),
    };
    const pace = delay((1000 * WRITERS) / WRITES_PER_SECOND);
    try {
      await this.#client.apply(TYPES.event, event, { force: true });
    } catch (error) {
      const isNamespaceGone =
        hasCode(error, 404) || (hasCode(error, 403) && error.causes.includes("NamespaceTerminating"));
      if (!isNamespaceGone) throw error;
    } finally {
      await pace;
    }
    series.writtenCount = count;
    series.nextWriteAt = performance.now() + backoffMs(series.writes++, REWRITE);
  }

  #endIdleSeries(): void {
    for (const series of this.#byName.values()) {
      if (Date.now() - series.lastSeen.getTime() < SERIES_IDLE_MS) continue;
      this.#byName.delete(series.name);
      const ofObject = this.#byObject.get(series.regarding.uid);
      if (ofObject?.delete(series) && ofObject.size === 0) this.#byObject.delete(series.regarding.uid);
    }
  }
}
