import { EventEmitter } from "node:events";
import { BROKER_CONDITION } from "../../control/summarize/broker.ts";
import type { LiveSidecar } from "../../control/summarize/sidecars.ts";

/** Twice the longest that a sidecar waits between dials. */
const QUIET_MS = 10_000;
/** @limit How long a new leader keeps a healthy resource's last status while its sidecars reconnect. */
const LONGEST_MS = 60_000;

/** The parts of a status that count sidecars. */
interface Counts {
  observedGeneration?: number;
  snapshotId?: string;
  replicas?: number;
  acknowledgedReplicas?: number;
  backstopEnforcement?: string;
  conditions?: { type: string; status: string }[];
}

function isServedByBroker({ conditions = [] }: Counts): boolean {
  return conditions.some(({ type, status }) => type === BROKER_CONDITION && status === "True");
}

function isTroubled({ ready, report }: LiveSidecar): boolean {
  return !ready || report?.rejected !== undefined || report?.upstream.state === "down";
}

/**
 * The time in which sidecars dial a new leader. Without it, every status in the fleet would be written twice: once to
 * say that its sidecars are not connected, and again a moment later.
 */
export class Handover extends EventEmitter<{ over: [] }> {
  /** By uid: the resources whose status this leader has written or found right. */
  readonly #taken = new Set<string>();
  #quietTimer: NodeJS.Timeout | undefined;
  #hasKept = false;
  #isOver = false;

  /** Call once sidecars can connect. */
  start(): void {
    this.#quietTimer = setTimeout(() => this.#end(), QUIET_MS).unref();
    setTimeout(() => this.#end(), LONGEST_MS).unref();
  }

  noteArrival(): void {
    if (!this.#isOver) this.#quietTimer?.refresh();
  }

  /** True while the last leader's status may stand: the same pods are to hold the same rules, and some have yet to say so. */
  keeps(uid: string, stored: Counts | undefined, next: Counts, sidecars: readonly LiveSidecar[] = []): boolean {
    if (this.#isOver || this.#taken.has(uid)) return false;
    const isKept =
      stored !== undefined &&
      stored.observedGeneration === next.observedGeneration &&
      stored.snapshotId === next.snapshotId &&
      stored.replicas === next.replicas &&
      (next.backstopEnforcement !== "Unenforced" || stored.backstopEnforcement === "Unenforced") &&
      !sidecars.some(isTroubled) &&
      ((stored.acknowledgedReplicas ?? 0) > (next.acknowledgedReplicas ?? 0) ||
        (isServedByBroker(stored) && !isServedByBroker(next)));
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
