import { fullDigestOf } from "../../policy/match/digest.ts";
import { projectionFault } from "../../policy/gates/projection.ts";
import type { DriftParts } from "./drift-watch.ts";
import { isPrintableName } from "./probe.ts";
import type { View } from "./tool-list.ts";

const MAX_LABELLED_TOOLS = 1000;
const MAX_COUNTED_FAULTS = 10_000;
/** Stands for any tool that the server has not listed. Otherwise a caller could make series by making up names. */
const OTHER_TOOL_LABEL = "(other)";
const DUPLICATE = { reason: "duplicate_name", detail: "the name is listed with different definitions" };

type Parts = Pick<DriftParts, "server" | "snapshots" | "metrics" | "logger">;

/** Keeps the names that may label a metric, and counts each faulty definition once. */
export class ToolCensus {
  readonly #parts: Parts;
  readonly #labelled = new Set<string>();
  readonly #counted = new Set<string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  labelOf(tool: string): string {
    return this.#labelled.has(tool) ? tool : OTHER_TOOL_LABEL;
  }

  count({ listing, ambiguous }: View): void {
    const { server, snapshots, metrics, logger } = this.#parts;
    const snapshot = snapshots.inForce?.snapshot;
    for (const [name, tool] of listing) {
      if (!this.#labelled.has(name) && this.#labelled.size < MAX_LABELLED_TOOLS && isPrintableName(name))
        this.#labelled.add(name);
      const fault = ambiguous.has(name) ? DUPLICATE : snapshot && projectionFault(snapshot, tool);
      if (!fault) continue;
      const key = `${fault.reason} ${fullDigestOf(tool)}`;
      if (this.#counted.has(key) || this.#counted.size >= MAX_COUNTED_FAULTS) continue;
      this.#counted.add(key);
      metrics.projectionWithdrawals.inc({ mcp_server: server, reason: fault.reason });
      logger.warn({ tool: this.labelOf(name), ...fault }, "a tool's definition breaks a rule");
    }
  }
}
