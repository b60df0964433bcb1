import { isDeepStrictEqual } from "node:util";
import type { Report } from "../../lib/channel/messages.ts";
import type { Logger } from "../../lib/logger.ts";
import type { VerdictLog } from "../../lib/record/verdict-log.ts";
import { type Drift, driftOf } from "../../policy/gates/drift.ts";
import { parseServerId, serverSource } from "../../policy/names.ts";
import type { GatewayMetrics } from "../audit/metrics.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import type { Recorder } from "../audit/recorder.ts";
import type { ToolList } from "./tool-list.ts";

const EVENT_TYPE = "CapabilityViolationDetected";

/** Keeps a quarantine over a restart, for as long as no block holds it. */
export interface QuarantineStore {
  read(): Report["drift"];
  write(drift: Report["drift"]): void;
}

export interface DriftParts {
  server: string;
  snapshots: SnapshotHolder;
  log: VerdictLog;
  metrics: GatewayMetrics;
  recorder: Recorder;
  logger: Logger;
  /** Something that is reported has changed. */
  onChange: () => void;
  quarantine?: QuarantineStore;
}

/** A caller's listing that showed drift, which the sidecar's own may never show. */
interface CallerListing {
  from: object;
  list: ToolList;
  /** Lists from there again, if that can be done. */
  listAgain?: () => Promise<ToolList | undefined>;
}

/** Records and reports drift, and holds a quarantine until the control plane has made it last. */
export class DriftWatch {
  readonly #parts: DriftParts;
  #own: ToolList | undefined;
  #callerListing: CallerListing | undefined;
  #current: Report["drift"];
  #latched: Report["drift"];
  #hasQuarantineBlock = false;
  #liftedAt = -1;

  constructor(parts: DriftParts) {
    this.#parts = parts;
    this.#latched = parts.quarantine?.read();
  }

  get isQuarantined(): boolean {
    return this.#latched !== undefined;
  }

  get report(): Report["drift"] {
    return this.#latched ?? this.#current;
  }

  checkOwn(list: ToolList): void {
    if (list.since < this.#liftedAt) return;
    this.#own = list;
    const callerListing = this.#callerListing;
    if (callerListing?.listAgain) void callerListing.listAgain().then((again) => again ?? this.#dismiss(callerListing));
    else if (callerListing && callerListing.list.since < list.since) this.#callerListing = undefined;
    this.#assess();
  }

  checkCallers(callerListing: CallerListing): void {
    const snapshot = this.#parts.snapshots.inForce?.snapshot;
    if (!snapshot || callerListing.list.since < this.#liftedAt) return;
    if (driftOf(snapshot, callerListing.list.listing)) this.#callerListing = callerListing;
    else if (this.#callerListing?.from === callerListing.from && !callerListing.list.isPartial)
      this.#callerListing = undefined;
    this.#assess();
  }

  /** True if a quarantine has just been lifted, so that only a new listing can tell whether the drift remains. */
  snapshotChanged(): boolean {
    const { snapshots, server } = this.#parts;
    if (!snapshots.inForce) return false;
    const suffix = `/quarantine-${parseServerId(server, "").name}`;
    // The name gets a number if another block has taken it.
    const hasBlock =
      snapshots.inForce.snapshot.blocks?.some(({ source }) => source.replace(/\.\d+$/, "").endsWith(suffix)) ?? false;
    const isLifted = this.#hasQuarantineBlock && !hasBlock;
    const before = this.report;
    this.#hasQuarantineBlock = hasBlock;
    if (hasBlock) this.#latch(undefined);
    if (isLifted) {
      this.#liftedAt = performance.now();
      this.#own = this.#callerListing = undefined;
    }
    this.#assess(before);
    return isLifted;
  }

  #latch(drift: Report["drift"]): void {
    if (drift !== this.#latched) this.#parts.quarantine?.write(drift);
    this.#latched = drift;
  }

  #dismiss(callerListing: CallerListing): void {
    if (this.#callerListing === callerListing) this.#callerListing = undefined;
    this.#assess();
  }

  #assess(before = this.report): void {
    const inForce = this.#parts.snapshots.inForce;
    if (!inForce) return;
    const { snapshot, snapshotId } = inForce;
    const drift = driftOf(snapshot, this.#callerListing?.list.listing) ?? driftOf(snapshot, this.#own?.listing);
    const action = snapshot.guards?.capabilities?.enforcementMode ?? "alert";
    const current = drift && { violationType: drift.violationType, detail: drift.detail, action };
    if (drift && !isDeepStrictEqual(current, this.#current)) this.#record(drift, action, snapshotId);
    this.#current = current;
    if (action === "quarantine" && !this.#hasQuarantineBlock) this.#latch(this.#latched ?? current);
    if (!isDeepStrictEqual(before, this.report)) this.#parts.onChange();
  }

  #record({ violationType, detail, severity, field }: Drift, action: string, snapshotId: string): void {
    const { server, log, metrics, recorder, logger } = this.#parts;
    const rule = { source: serverSource(server), field };
    const violation = { violation_type: violationType, violation_detail: detail, enforcement_action: action, severity };
    log.appendState({ event_type: EVENT_TYPE, server, ...violation, rule, snapshot_id: snapshotId });
    metrics.capabilityViolations.inc({ mcp_server: server, violation_type: violationType });
    recorder.counts.add({ eventType: EVENT_TYPE, subject: "tools/list", rule, reason: `${detail} (${action})` });
    logger.warn(violation, "capability_violation_detected");
  }
}
