import { backoffMs } from "../../lib/backoff.ts";
import { reportable, type UpstreamHealth } from "../../lib/channel/messages.ts";
import { detailOf } from "../../lib/mcp/client/transport.ts";
import type { Tool } from "../../policy/call.ts";
import { isPrintableName } from "../audit/tool-labels.ts";
import { listTools } from "../upstream/list-tools.ts";
import type { Upstream } from "../upstream/upstream.ts";

const LISTING_TIMEOUT_MS = 60_000;
const REFRESH_MS = 60_000;
const RETRY = { firstMs: 250, longestMs: 5000 };

export interface ProbeResult {
  health: UpstreamHealth;
  /** Absent if the listing failed. */
  tools?: Tool[];
  since: number;
}

/** Lists the server's tools again and again, on connections of the sidecar's own. */
export class Probe {
  readonly #upstream: Upstream;
  readonly #closing: AbortSignal;
  readonly #onResult: (result: ProbeResult) => void;
  #timer: NodeJS.Timeout | undefined;
  #dueAt = Infinity;
  #isRunning = false;
  #failures = 0;

  constructor(upstream: Upstream, closing: AbortSignal, onResult: (result: ProbeResult) => void) {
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
    this.runWithin(result.tools ? REFRESH_MS : backoffMs(this.#failures - 1, RETRY));
    this.#onResult(result);
  }

  async #list(since: number): Promise<ProbeResult> {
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
      return { health: { state: "down", detail: detailOf(error).slice(0, 1024).toWellFormed() }, since };
    }
  }
}
