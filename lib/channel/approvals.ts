import Type, { type Static } from "typebox";

const short = Type.String({ maxLength: 2048 });

/**
 * The most that an approver is shown of a call's arguments, as JSON.
 * @limit Characters in the copy of the arguments that an approver sees. What is cut is marked.
 */
export const MAX_COPY_LENGTH = 32 * 1024;

/** @limit Characters in an approver's reason. A longer one gets 400. */
export const MAX_REASON_LENGTH = 1024;
/** Of a caller's groups that are stored with a held call. */
export const MAX_GROUPS = 256;

/** `key` and `argumentsHash` are plain hashes of raw arguments. The control plane keys them before it stores them. */
export const heldCall = Type.Object({
  /** In hex. Equal for two calls only if caller, tool, its definition, raw arguments and `quorum` all are. */
  key: Type.String({ pattern: "^[0-9a-f]{64}$" }),
  tool: short,
  toolDigest: Type.Optional(short),
  argumentsHash: short,
  /** The arguments as JSON, with a mark in place of whatever was hidden or cut. */
  copy: Type.String({ maxLength: MAX_COPY_LENGTH }),
  /** Where those marks are. A caller can write a mark into its own text, but not into this list. */
  concealed: Type.Array(Type.Object({ path: short, why: short, length: Type.Integer() }), { maxItems: 128 }),
  caller: Type.Optional(
    Type.Object({
      id: short,
      issuer: short,
      tenant: Type.Optional(short),
      aliases: Type.Optional(Type.Array(Type.String({ maxLength: 4096 }), { maxItems: 8 })),
      groups: Type.Optional(Type.Array(short, { maxItems: MAX_GROUPS })),
      credential: Type.Optional(short),
      keyHash: Type.Optional(short),
    }),
  ),
  /** The id of the MCPGateway that it came through. */
  gateway: Type.Optional(short),
  correlationId: short,
  rule: Type.Object({ source: short, field: Type.Optional(short), pattern: Type.Optional(short) }),
  reasons: Type.Array(short, { maxItems: 64 }),
  policyId: Type.Optional(short),
  /** One list for each holding rule that names approvers. Whoever decides must be on every list. */
  quorum: Type.Object({ approvers: Type.Array(Type.Array(short), { maxItems: 64 }), allowSelf: Type.Boolean() }),
  timeoutMs: Type.Integer({ minimum: 1 }),
  /** The holding rules' resources. The control plane reads their `notify` from its own copy of the snapshot. */
  sources: Type.Array(short, { maxItems: 257 }),
});
export type HeldCall = Static<typeof heldCall>;

/**
 * A sidecar's query about one held call, which it repeats while the call waits. `open` finds the live approval
 * of this key or makes one; `check` looks again; `claim` uses it up if it is approved; `end` says how the call
 * that used it ended.
 */
export const approvalQuery = Type.Object({
  type: Type.Literal("approvalQuery"),
  queryId: Type.Integer(),
  query: Type.Union([
    Type.Object({ step: Type.Literal("open"), call: heldCall }),
    Type.Object({ step: Type.Enum(["check", "claim"]), approvalId: short, key: short, correlationId: short }),
    Type.Object({ step: Type.Literal("end"), approvalId: short, key: short, errorType: Type.Optional(short) }),
  ]),
});
export type ApprovalQuery = Static<typeof approvalQuery>;

const heldCallStatus = Type.Object({
  /** `claimed` is given once for an approval, after that has been stored; every other asker gets `used`. */
  state: Type.Enum(["pending", "approved", "claimed", "used", "denied", "expired", "refused"]),
  /** Absent with `refused`, which means that no approval could be made or read; `reason` then says why. */
  approvalId: Type.Optional(short),
  /** In ms since the epoch. */
  expiresAt: Type.Optional(Type.Number()),
  decidedBy: Type.Optional(short),
  reason: Type.Optional(short),
  /** Where the caller can confirm the call themselves. */
  confirmUrl: Type.Optional(short),
  /** This query made the approval. */
  isNew: Type.Optional(Type.Boolean()),
});
export type HeldCallStatus = Static<typeof heldCallStatus>;

export const approvalAnswer = Type.Object({
  type: Type.Literal("approvalAnswer"),
  queryId: Type.Integer(),
  standing: heldCallStatus,
});
