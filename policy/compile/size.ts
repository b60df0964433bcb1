import { canonicalJson, contentId, sha256 } from "../hash.ts";
import type { BoundPolicy, HashedSnapshot, Snapshot } from "../snapshot.ts";

/**
 * Signed, a snapshot must fit in a ConfigMap. That leaves room for one more deny-all reason.
 * @limit All the rules of one server or MCPGateway. Past it, every call is denied.
 */
export const MAX_SNAPSHOT_BYTES = 640 * 1024;
/** @limit Policies and guardrails on one server. Past it, every call is denied. */
export const MAX_POLICIES_PER_SERVER = 256;
export const TOO_LARGE = "default:snapshot-too-large";
/** Stands in for an `auth` that has no room. With none at all, anyone could open a session. */
export const ADMITS_NOBODY = { allowAnonymous: false };

export function bytesOf(value: object): number {
  return Buffer.byteLength(canonicalJson(value));
}

/** Gives nothing for a snapshot that is over a limit. */
export function hashedIfItFits(snapshot: Snapshot): HashedSnapshot | undefined {
  const text = canonicalJson(snapshot);
  const fits = Buffer.byteLength(text) <= MAX_SNAPSHOT_BYTES && snapshot.policies.length <= MAX_POLICIES_PER_SERVER;
  return fits ? { snapshotId: `sha256:${sha256(text)}`, snapshot } : undefined;
}

/** Without such a policy, `auth` would give its users more: a direct route, or a say in approvals. */
function limitsAuth({ ruleSet: { mode, require, approvals } }: BoundPolicy): boolean {
  return mode === "Enforce" && (require?.gatewayOnly ?? approvals?.approvers) !== undefined;
}

/**
 * What stands in for a snapshot that does not fit. It denies every call, and keeps of the parts that can be large
 * only those that it has room for. `aggregator` must come from a snapshot that did fit.
 */
export function tooLarge(whole: Snapshot, reason: string, aggregator?: Snapshot["front"]): HashedSnapshot {
  const { format, server, settings, gateways, auth, tokenKeys } = whole;
  const isAuthLimited = whole.policies.some(limitsAuth);
  const snapshot: Snapshot = {
    format,
    server,
    settings: { ...settings, allowedOrigins: [] },
    policies: [],
    closures: [{ rule: { source: TOO_LARGE }, reason }],
    ...((auth ?? isAuthLimited) && { auth: ADMITS_NOBODY }),
    ...(gateways && { gateways }),
    ...(aggregator && { front: aggregator }),
  };
  let room = MAX_SNAPSHOT_BYTES - bytesOf(snapshot);
  const takeRoom = (part: object): boolean => {
    const bytes = bytesOf(part);
    if (bytes > room) return false;
    room -= bytes;
    return true;
  };
  if (takeRoom({ settings })) snapshot.settings = settings;
  if (auth && !isAuthLimited && takeRoom({ auth, tokenKeys })) Object.assign(snapshot, { auth, tokenKeys });
  // They refuse nothing more, but a sidecar can then acknowledge them.
  const blocks = whole.blocks?.filter((block) => takeRoom({ blocks: [block] })) ?? [];
  if (blocks.length > 0) snapshot.blocks = blocks;
  return { snapshotId: contentId(snapshot), snapshot };
}
