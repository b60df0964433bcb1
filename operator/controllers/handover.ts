import { EventEmitter } from "node:events";
import type { LiveGateway } from "../../control/summarize/gateways.ts";

/** Twice the longest that a gateway waits between dials. */
const LULL_MS = 10_000;
const LONGEST_MS = 60_000;

/** The parts of a status that count gateways. */
interface Counts {
  observedGeneration?: number;
  snapshotId?: string;
  replicas?: number;
  acknowledgedReplicas?: number;
  backstopEnforcement?: string;
}

function isTroubled({ ready, report }: LiveGateway): boolean {
  return !ready || report?.rejected !== undefined || report?.upstream.state === "down";
}

/**
 * The time in which gateways dial a new leader. Without it, every status in the fleet would be written twice: once to
 * say that its gateways are not connected, and again a moment later.
 */
export class Handover extends EventEmitter<{ over: [] }> {
  /** By uid: the resources whose status this leader has written or found right. */
  readonly #taken = new Set<string>();
  #lull: NodeJS.Timeout | undefined;
  #hasKept = false;
  #isOver = false;

  /** Call once gateways can connect. */
  start(): void {
    this.#lull = setTimeout(() => this.#end(), LULL_MS).unref();
    setTimeout(() => this.#end(), LONGEST_MS).unref();
  }

  noteArrival(): void {
    if (!this.#isOver) this.#lull?.refresh();
  }

  /** True while the last leader's status may stand: the same pods are to hold the same rules, and some have yet to say so. */
  keeps(uid: string, stored: Counts | undefined, next: Counts, gateways: readonly LiveGateway[] = []): boolean {
    if (this.#isOver || this.#taken.has(uid)) return false;
    const isKept =
      stored !== undefined &&
      stored.observedGeneration === next.observedGeneration &&
      stored.snapshotId === next.snapshotId &&
      stored.replicas === next.replicas &&
      (next.backstopEnforcement !== "Unenforced" || stored.backstopEnforcement === "Unenforced") &&
      !gateways.some(isTroubled) &&
      (stored.acknowledgedReplicas ?? 0) > (next.acknowledgedReplicas ?? 0);
    if (isKept) this.#hasKept = true;
    else this.#taken.add(uid);
    return isKept;
  }

  #end(): void {
    if (this.#isOver) return;
    this.#isOver = true;
    this.#taken.clear();
    if (this.#hasKept) this.emit("over");
  }
}
