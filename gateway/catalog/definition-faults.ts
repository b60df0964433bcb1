import { pinnedTools } from "../../policy/access/changed-tools.ts";
import type { Finding } from "../../policy/call.ts";
import { instructionsMismatch } from "../../policy/gates/instructions.ts";
import { projectionFault } from "../../policy/gates/projection.ts";
import { fullDigestOf } from "../../policy/match/digest.ts";
import type { DriftParts } from "./drift-watch.ts";
import type { ToolList } from "./tool-list.ts";

const MAX_COUNTED_FAULTS = 10_000;
const DUPLICATE = { reason: "duplicate_name", detail: "the name is listed with different definitions" };

type Parts = Pick<DriftParts, "server" | "snapshots" | "metrics" | "recorder" | "logger">;

/** Counts and logs each faulty definition once. */
export class DefinitionFaults {
  readonly #parts: Parts;
  readonly #counted = new Set<string>();
  /** The snapshot under which each listing was last checked. */
  readonly #checkedUnder = new WeakMap<ToolList["listing"], string>();

  constructor(parts: Parts) {
    this.#parts = parts;
  }

  /** Also lets the list's names label metrics. True if it shows a change to a pinned tool that is new. */
  check({ listing, ambiguous }: ToolList): boolean {
    const { server, snapshots, metrics, recorder, logger } = this.#parts;
    const { snapshot, snapshotId = "" } = snapshots.inForce ?? {};
    if (ambiguous.size === 0) {
      if (this.#checkedUnder.get(listing) === snapshotId) return false;
      this.#checkedUnder.set(listing, snapshotId);
    }
    for (const [name, tool] of listing) {
      recorder.labels.add(name);
      const fault = ambiguous.has(name) ? DUPLICATE : snapshot && projectionFault(snapshot, tool);
      if (!fault) continue;
      const key = `${fault.reason} ${fullDigestOf(tool)}`;
      if (!this.#isNew(key)) continue;
      metrics.projectionWithdrawals.inc({ mcp_server: server, reason: fault.reason });
      logger.warn({ tool: recorder.labels.labelOf(name), ...fault }, "a tool's definition breaks a rule");
    }
    let hasChanged = false;
    for (const { tool, digest, mismatch } of snapshot ? pinnedTools(snapshot, listing) : []) {
      if (!mismatch || !this.#isNew(`${digest} ${fullDigestOf(tool)}`)) continue;
      hasChanged = true;
      const reason = mismatch.reasons.join("; ");
      recorder.counts.add({ eventType: "DigestMismatchEvent", subject: "tools/list", rule: mismatch.rule, reason });
      logger.warn({ tool: recorder.labels.labelOf(tool.name) }, "a tool does not match its pinned digest");
    }
    return hasChanged;
  }

  /** For the instructions that the sidecar itself was given. */
  checkInstructions(digest: string): void {
    const { snapshots, recorder, logger } = this.#parts;
    const { snapshot } = snapshots.inForce ?? {};
    const mismatch = snapshot && instructionsMismatch(snapshot, digest);
    if (!mismatch || !this.isNewMismatch(mismatch)) return;
    const reason = mismatch.reasons.join("; ");
    recorder.counts.add({ eventType: "DigestMismatchEvent", subject: "instructions", rule: mismatch.rule, reason });
    logger.warn(reason);
  }

  isNewMismatch({ details }: Finding): boolean {
    return this.#isNew(JSON.stringify([details?.expected, details?.observed]));
  }

  #isNew(key: string): boolean {
    if (this.#counted.has(key) || this.#counted.size >= MAX_COUNTED_FAULTS) return false;
    this.#counted.add(key);
    return true;
  }
}
