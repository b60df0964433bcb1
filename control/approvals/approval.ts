import type { HeldCall } from "../../lib/channel/approvals.ts";

export interface Decision {
  verdict: "approve" | "deny";
  /** The authenticated user. */
  by: string;
  reason?: string;
  /** The service dates a decision that comes without a time. */
  at?: string;
}

/** One held call, and what has become of it. Times are ISO 8601. */
export interface Approval {
  /** A UUID, which is also the MCPApproval's name. */
  id: string;
  namespace: string;
  /** The MCPServer's name. */
  server: string;
  serverUid: string;
  /** With `argumentsKeyId`, its `key` and `argumentsHash` are HMACs under that key. */
  call: Omit<HeldCall, "timeoutMs" | "sources"> & {
    argumentsKeyId?: string;
    signIn?: { resourceUid: string; providerId: string };
  };
  requestedAt: string;
  expiresAt: string;
  decision?: Decision;
  used?: { correlationId: string; at: string; ending?: { errorType?: string } };
  /** Whether the log has the outcome. */
  isRecorded?: boolean;
  /** Set by the store, and changed by every write. */
  version: string;
}

export type ApprovalState = "pending" | "approved" | "used" | "denied" | "expired";

/** A denial and a use are final. An approval that was not used in time has expired. */
export function stateOf({ decision, used, expiresAt }: Approval, now: number): ApprovalState {
  if (used) return "used";
  if (decision?.verdict === "deny") return "denied";
  if (!(now < Date.parse(expiresAt))) return "expired";
  return decision?.verdict === "approve" ? "approved" : "pending";
}

export interface ApprovalStore {
  /** Where the Secrets of guardrails are. */
  readonly fleetNamespace: string;
  /** A cache, which is complete before its first use and may lag afterwards. */
  list(): Approval[];
  /** Asks the source of truth. */
  read(namespace: string, id: string): Promise<Approval | undefined>;
  /** The given `version` is ignored. */
  create(approval: Approval): Promise<Approval>;
  /** Compare-and-swap on `version`. Only `decision`, `used` and `isRecorded` change. */
  replace(approval: Approval): Promise<Approval | "conflict">;
  remove(approval: Approval): Promise<void>;
}
