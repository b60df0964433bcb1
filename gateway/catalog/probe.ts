import { reportable, type UpstreamHealth } from "../../lib/channel/messages.ts";
import { messageOf } from "../../lib/logger.ts";
import { MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Tool } from "../../policy/call.ts";
import { secretsIn } from "../../policy/match/secrets.ts";
import { listTools } from "../upstream/list-tools.ts";
import { type Upstream, UpstreamFailure } from "../upstream/upstream.ts";

const LISTING_TIMEOUT_MS = 60_000;
const REFRESH_MS = 60_000;
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 5000;

export interface Probed {
  health: UpstreamHealth;
  /** Absent if the listing failed. */
  tools?: Tool[];
  since: number;
}

/** Whether a name from the server may go into a report or a label. */
export function isPrintableName(name: string): boolean {
  return name !== "" && name.length <= MAX_NAME_LENGTH && name.isWellFormed() && secretsIn(name).length === 0;
}

/** Lists the server's tools again and again, in conversations of the gateway's own. */
export class Probe {
  readonly #upstream: Upstream;
  readonly #closing: AbortSignal;
  readonly #onResult: (result: Probed) => void;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;
  #isRunning = false;
  #failures = 0;

  constructor(upstream: Upstream, closing: AbortSignal, onResult: (result: Probed) => void) {
    this.#upstream = upstream;
    this.#closing = closing;
    this.#onResult = onResult;
    closing.addEventListener("abort", () => clearTimeout(this.#timer));
    this.runWithin(0);
  }

  /** Brings the next listing forward. It never overlaps one that is running. */
  runWithin(delayMs: number): void {
    const now = performance.now();
    this.#dueAt = Math.min(this.#dueAt, now + delayMs);
    if (this.#isRunning || this.#closing.aborted) return;
    clearTimeout(this.#timer);
    this.#timer = setTimeout(() => void this.#run(), Math.max(0, this.#dueAt - now)).unref();
  }

  async #run(): Promise<void> {
    this.#isRunning = true;
    this.#dueAt = Infinity;
    const result = await this.#list(performance.now());
    this.#isRunning = false;
    if (this.#closing.aborted) return;
    this.#failures = result.tools ? 0 : this.#failures + 1;
    this.runWithin(result.tools ? REFRESH_MS : Math.min(FIRST_RETRY_MS * 2 ** (this.#failures - 1), LONGEST_RETRY_MS));
    this.#onResult(result);
  }

  async #list(since: number): Promise<Probed> {
    try {
      const tools = await listTools(
        this.#upstream,
        AbortSignal.any([this.#closing, AbortSignal.timeout(LISTING_TIMEOUT_MS)]),
      );
      const names = tools.map(({ name }) => name).filter(isPrintableName);
      return {
        health: { state: "up", toolsCount: tools.length, tools: reportable(names.sort()) },
        tools,
        since,
      };
    } catch (error) {
      const detail = error instanceof UpstreamFailure ? error.detail : messageOf(error);
      return { health: { state: "down", detail: detail.slice(0, 1024).toWellFormed() }, since };
    }
  }
}
