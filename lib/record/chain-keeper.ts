import project from "../../package.json" with { type: "json" };
import type { ChainHead, Checkpoint } from "./checkpoint.ts";
import type { VerdictLog } from "./verdict-log.ts";

const CHECKPOINT_MS = 10_000;
const HEARTBEAT_MS = 60_000;
const LAST_CHECKPOINT_WAIT_MS = 2000;

/** Gives a chain its start, its heartbeats and its close, and has the control plane sign its head as it grows. */
export class ChainKeeper {
  readonly #log: VerdictLog;
  readonly #timers: NodeJS.Timeout[];
  #requestCheckpoint: ((head: ChainHead) => void) | undefined;
  /** The last record that needs no further checkpoint. */
  #covered = 0;
  #closing: { seq: number; resolve: () => void } | undefined;

  constructor(log: VerdictLog, { checkpointMs = CHECKPOINT_MS, heartbeatMs = HEARTBEAT_MS } = {}) {
    this.#log = log;
    log.appendState({ event_type: "ChainStarted", product_version: project.version });
    const beat = (): void => {
      if (!log.fault) log.appendState({ event_type: "ChainHeartbeat" });
    };
    this.#timers = [
      setInterval(beat, heartbeatMs).unref(),
      setInterval(() => this.#requestIfDue(), checkpointMs).unref(),
    ];
  }

  /** `requestCheckpoint` sends a head to the control plane, whose answer goes to `addCheckpoint`. */
  connect(requestCheckpoint: ((head: ChainHead) => void) | undefined): void {
    this.#requestCheckpoint = requestCheckpoint;
    this.#requestIfDue();
  }

  addCheckpoint(checkpoint: Checkpoint): void {
    const { chain, seq } = this.#log.head;
    if (checkpoint.chain !== chain) return;
    this.#log.appendState({ event_type: "ChainCheckpoint", checkpoint });
    if (checkpoint.seq === seq) this.#covered = seq + 1;
    if (this.#closing && checkpoint.seq >= this.#closing.seq) this.#closing.resolve();
  }

  /** Closes the log too. */
  async close(): Promise<void> {
    for (const timer of this.#timers) clearInterval(timer);
    this.#log.appendState({ event_type: "ChainClosed" });
    if (this.#requestCheckpoint && !this.#log.fault) {
      const { promise, resolve } = Promise.withResolvers<void>();
      const timer = setTimeout(resolve, LAST_CHECKPOINT_WAIT_MS);
      this.#closing = { seq: this.#log.head.seq, resolve };
      this.#requestIfDue();
      await promise;
      clearTimeout(timer);
    }
    await this.#log.close();
  }

  /** Only what has been written is sent: otherwise a crash would look like a cut tail. */
  #requestIfDue(): void {
    const { head } = this.#log;
    if (this.#requestCheckpoint && head.seq > this.#covered)
      this.#log.whenWritten((isWritten) => isWritten && this.#requestCheckpoint?.(head));
  }
}
