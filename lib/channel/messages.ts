import Type, { type Static } from "typebox";
import { contentId } from "../../policy/hash.ts";
import { type HashedSnapshot, type Snapshot, snapshotSchema } from "../../policy/snapshot.ts";
import { chainHead, checkpointSchema } from "../record/checkpoint.ts";
import { type ApprovalQuery, approvalAnswer, approvalQuery } from "./approvals.ts";
import type { CatalogMessage, CatalogPush } from "./catalog.ts";
import type { KeysPush } from "./keys.ts";
import { type SleepMessage, sleepPushes } from "./sleep.ts";
import { validator } from "../validator.ts";

// Envelopes are open, and a message of an unknown type is skipped, so that the two ends can be a version apart.
// Only the snapshot is closed: a sidecar must understand all of it.

/** A snapshot as it is stored and pushed. */
export interface VersionedSnapshot extends HashedSnapshot {
  revision: number;
}

const revision = Type.Integer({ minimum: 0, maximum: 2 ** 48 });
const short = Type.String({ maxLength: 2048 });

export const verdictCount = Type.Object({
  eventType: short,
  /** The tool, or the method if the call had no tool. */
  subject: short,
  rule: Type.Object({ source: short, field: Type.Optional(short), pattern: Type.Optional(short) }),
  reason: short,
  policyId: Type.Optional(short),
  /** The calls would have been held for an approval, not refused. */
  isHold: Type.Optional(Type.Boolean()),
  count: Type.Integer({ minimum: 1 }),
});
/** A number of like refusals, or of would-be refusals. */
export type VerdictCount = Static<typeof verdictCount>;

const MAX_REPORTED_TOOLS = 4096;
/** A report must fit in one message of the channel, with its verdict counts. */
const MAX_REPORTED_TOOL_BYTES = 512 * 1024;

/** As many of the first names as a report has room for. */
export function reportable(names: readonly string[]): string[] {
  let bytes = 0;
  return names
    .slice(0, MAX_REPORTED_TOOLS)
    .filter((name) => (bytes += Buffer.byteLength(JSON.stringify(name)) + 1) <= MAX_REPORTED_TOOL_BYTES);
}

const upstreamHealth = Type.Object({
  state: Type.Enum(["unknown", "up", "down"]),
  detail: Type.Optional(short),
  toolsCount: Type.Optional(Type.Integer({ minimum: 0 })),
  tools: Type.Optional(Type.Array(short, { maxItems: MAX_REPORTED_TOOLS })),
  /** Absent if the server gave no instructions. */
  instructionsDigest: Type.Optional(short),
});
/** What the sidecar's own listing of the server's tools last found. */
export type UpstreamHealth = Static<typeof upstreamHealth>;

export const MAX_TENANTLESS_CALLERS = 1000;

const report = Type.Object({
  type: Type.Literal("report"),
  bootId: short,
  applied: Type.Optional(Type.Object({ revision, snapshotId: short, policyIds: Type.Array(short) })),
  /** The newest snapshot, if the sidecar could not take it. It then denies everything. */
  rejected: Type.Optional(Type.Object({ revision, reason: short })),
  /** Of the keys that are in force, and that a restart would keep. */
  keysRevision: Type.Optional(revision),
  upstream: upstreamHealth,
  /** Its refusal, if it has lately had no room for a session or a process. */
  full: Type.Optional(short),
  /** From an MCPGateway: the servers that it has tried, and could not reach or found full. */
  unreachable: Type.Optional(
    Type.Array(Type.Object({ id: short, detail: short, isFull: Type.Optional(Type.Boolean()) }), { maxItems: 256 }),
  ),
  /** From a front door: how many callers have lately had a good credential and no tenant. */
  tenantlessCallers: Type.Optional(Type.Integer({ minimum: 1, maximum: MAX_TENANTLESS_CALLERS })),
  /** How the server's tools now depart from `capabilities`, or did when it was put in quarantine. */
  drift: Type.Optional(
    Type.Object({ violationType: short, detail: short, action: Type.Enum(["alert", "block", "quarantine"]) }),
  ),
  /** Rises when a token names a key that the snapshot lacks, so that the issuers' keys are fetched again. */
  unknownKeys: Type.Optional(Type.Integer()),
  /** `tallies` holds the verdict counts. Repeated in every report until a `received` message names its number. */
  refusals: Type.Optional(Type.Object({ batch: Type.Integer(), tallies: Type.Array(verdictCount, { maxItems: 256 }) })),
});
/** A sidecar's whole state. It is sent on connecting and on every change. */
export type Report = Static<typeof report>;

const checkpointRequest = Type.Object({ type: Type.Literal("chainHead"), head: chainHead });
/** Asks for a checkpoint. */
export type CheckpointRequest = Static<typeof checkpointRequest>;

export const checkpointPush = Type.Object({ type: Type.Literal("checkpoint"), checkpoint: checkpointSchema });
const push = Type.Union([
  checkpointPush,
  approvalAnswer,
  ...sleepPushes,
  Type.Object({ type: Type.Literal("snapshot"), revision, snapshotId: short, snapshot: Type.Unknown() }),
  Type.Object({ type: Type.Literal("received"), batch: Type.Integer() }),
]);
export type Push = Static<typeof push> | CatalogPush | KeysPush;
/** What a sidecar or an MCPGateway sends, besides what every pod does. */
export type ReplicaMessage = Report | ApprovalQuery | CatalogMessage | SleepMessage;

export const isReport = validator<Report>(report);
export const isApprovalQuery = validator<ApprovalQuery>(approvalQuery);
export const isCheckpointRequest = validator<CheckpointRequest>(checkpointRequest);
export const isCheckpointPush = validator<Static<typeof checkpointPush>>(checkpointPush);
export const isPush = validator<Static<typeof push>>(push);
const isSnapshot = validator<Snapshot>(snapshotSchema);

/** Gives the snapshot if it is fully understood, whole and meant for this server, or else the reason why not. */
export function readSnapshot(offered: { snapshotId: string; snapshot: unknown }, serverUid: string): Snapshot | string {
  const { snapshot } = offered;
  if (!isSnapshot(snapshot)) {
    const [error] = isSnapshot.errors ?? [];
    const fault = `${error?.instancePath} ${error?.message} ${JSON.stringify(error?.params)}`.slice(0, 512);
    return `the snapshot is not understood (${fault}); upgrade the sidecar or MCPGateway`;
  }
  if (snapshot.server.uid !== serverUid) return "the snapshot is for another server";
  return contentId(snapshot) === offered.snapshotId ? snapshot : "the snapshot does not match its id";
}
