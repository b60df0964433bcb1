import { extname, join } from "node:path";
import { Worker } from "node:worker_threads";
import {
  type CallSource,
  CallIndexUnavailable,
  type IndexAnswer,
  type IndexQuery,
  type Retention,
} from "../../../control/call-index/interface.ts";
import { CallSources } from "../../../control/call-index/known-sources.ts";
import { Queries } from "../../../lib/channel/queries.ts";
import { feedCallIndex } from "../../../lib/export/call-index.ts";
import type { Outbox } from "../../../lib/export/outbox.ts";
import type { ExportOptions } from "../../../lib/export/start.ts";
import { type Logger, messageOf } from "../../../lib/logger.ts";
import { standardError } from "../../../lib/stderr.ts";
import type { Reply, Task, WorkerMessage, WorkerSettings } from "./messages.ts";

/** Beside this file, or beside the bundle that holds it. */
const WORKER = join(
  import.meta.dirname,
  extname(import.meta.filename) === ".ts" ? "worker.ts" : "call-index-worker.js",
);
const TASK_MS = 30_000;
const CLOSE_MS = 2000;
/** With no call and no query, the thread starts this late, and applies the retention. */
const IDLE_START_MS = 60_000;

/** The call index of `hangar run`: a database in the state folder, used from another thread. */
export class LocalCallIndex {
  readonly sources = new CallSources();
  readonly #settings: WorkerSettings;
  readonly #outbox: Outbox;
  readonly #logger: Logger;
  readonly #replies = new Queries<Reply>();
  readonly #needed = Promise.withResolvers<void>();
  #isNeeded = false;
  #isFailing = false;
  #newSources: CallSource[] = [];
  #worker: Worker | undefined;

  constructor(stateFolder: string, retention: Retention, options: Omit<ExportOptions, "instance">) {
    this.#settings = { file: join(stateFolder, "calls.db"), retention };
    this.#logger = options.logger;
    this.#outbox = feedCallIndex({ send: (lines) => this.#ingest(lines), close: () => {} }, options);
    this.sources.on("changed", (uid) => {
      const source = this.sources.byUid.get(uid);
      if (source) this.#newSources.push(source);
    });
    // Until a call is recorded the lines wait, so that the thread's start does not compete with the servers'.
    options.log.tap((line) => {
      if (!this.#isNeeded && line.includes('"correlation_id"')) this.#need();
    });
    setTimeout(() => this.#need(), IDLE_START_MS).unref();
  }

  async ask(query: IndexQuery): Promise<IndexAnswer> {
    this.#need();
    return (await this.#perform({ type: "ask", query })) ?? {};
  }

  /** Call it after the log has closed. */
  async close(): Promise<void> {
    if (this.#isNeeded) await this.#outbox.close(this.#isFailing ? 0 : CLOSE_MS);
    if (this.#worker) await this.#perform({ type: "close" }, CLOSE_MS).catch(() => {});
    void this.#worker?.terminate();
  }

  #need(): void {
    this.#isNeeded = true;
    this.#needed.resolve();
  }

  async #ingest(lines: string[]): Promise<number> {
    await this.#needed.promise;
    const sources = this.#worker ? this.#newSources : [...this.sources.byUid.values()];
    this.#newSources = [];
    try {
      await this.#perform({ type: "ingest", lines, sources });
      this.#isFailing = false;
      return 0;
    } catch (error) {
      this.#isFailing = true;
      throw error;
    }
  }

  async #perform(task: Task, timeoutMs = TASK_MS): Promise<IndexAnswer | undefined> {
    const worker = (this.#worker ??= this.#start());
    const reply = await this.#replies.ask((id) => worker.postMessage({ id, task }, []), timeoutMs);
    if (!reply || reply.error !== undefined)
      throw new CallIndexUnavailable(reply?.error ?? "the call index did not answer");
    return reply.answer;
  }

  #start(): Worker {
    this.#newSources = [...this.sources.byUid.values()];
    // Its standard streams stay its own: this process's may carry MCP or the log.
    return new Worker(WORKER, { workerData: this.#settings, stdout: true, stderr: true })
      .on("message", (message: WorkerMessage) =>
        typeof message === "string" ? standardError.write(message) : this.#replies.receive(message.id, message),
      )
      .on("error", (error) => this.#logger.warn({ error: messageOf(error) }, "the call index's thread failed"))
      .on("exit", () => {
        this.#worker = undefined;
        this.#replies.abandon();
      });
  }
}
