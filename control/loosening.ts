import { isDeepStrictEqual } from "node:util";
import { bySource } from "../policy/compile/blocks.ts";
import { contentId } from "../policy/hash.ts";
import type { Block, BoundPolicy, Snapshot } from "../policy/snapshot.ts";

/** The blocks of one snapshot that the other lacks, or has in another form. A reason decides no call. */
export function blocksOnlyIn({ blocks = [] }: Snapshot, other: Snapshot): Block[] {
  const others = Map.groupBy(other.blocks ?? [], ({ uid }) => uid);
  const isSame = (a: Block, b: Block): boolean => isDeepStrictEqual({ ...a, reason: "" }, { ...b, reason: "" });
  return blocks.filter((block) => !others.get(block.uid)?.some((twin) => isSame(twin, block)));
}

/** A gateway more may call the server, or it no longer keeps to its gateways. */
function opensRoad({ gateways: before }: Snapshot, { gateways: after }: Snapshot): boolean {
  if (!after) return before !== undefined;
  return after.some((gateway) => !before?.some((twin) => isDeepStrictEqual(twin, gateway)));
}

/** Whether the next snapshot could allow a call that the previous one refuses, issuers' keys aside. */
export function mayLoosen(previous: Snapshot | undefined, next: Snapshot): boolean {
  if (!previous) return true;
  // Any edit of an enforced policy may relax it, counting on another policy that the cache does not show yet.
  const isKept = ({ uid, ruleSet, policyId }: BoundPolicy): boolean =>
    next.policies.some((policy) => policy.uid === uid && (ruleSet.mode === "Audit" || policy.policyId === policyId));
  // A member that leaves counts too, since its flat names pass to others for good. Its own snapshot shuts it off at once.
  const accessOf = ({ guards, auth, server, front }: Snapshot): string =>
    contentId({ guards, auth, audience: server.publicURL, front: front && { ...front, flatOwners: [] } });
  return (
    !previous.policies.every(isKept) ||
    (previous.closures.length > 0 && next.closures.length === 0) ||
    blocksOnlyIn(previous, next).length > 0 ||
    opensRoad(previous, next) ||
    accessOf(previous) !== accessOf(next)
  );
}

/** The stored snapshot with the pushed one's closures, and the blocks of the pushed and the wanted one. */
export function withAllBlocks(stored: Snapshot, pushed: Snapshot, wanted: Snapshot): Snapshot {
  const { blocks: _blocks, ...rest } = stored;
  const blocks = [...blocksOnlyIn(pushed, wanted), ...(wanted.blocks ?? [])].sort(bySource);
  return { ...rest, closures: pushed.closures, ...(blocks.length > 0 && { blocks }) };
}

export function differInBlocksOrClosuresOnly(a: Snapshot, b: Snapshot): boolean {
  const restOf = (snapshot: Snapshot): string => contentId({ ...snapshot, blocks: [], closures: [] });
  return restOf(a) === restOf(b);
}
