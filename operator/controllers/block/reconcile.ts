import { summarizeBlock } from "../../../control/summarize/block.ts";
import { lastPushed } from "../../../control/workload-view.ts";
import { reaches } from "../../../policy/compile/blocks.ts";
import type { HashedSnapshot } from "../../../policy/snapshot.ts";
import { TYPES } from "../../kube/objects.ts";
import { liveGateways, type Reconcile, writeStatus } from "../context.ts";

/** A timer cannot be set for more than 24 days. */
const LONGEST_WAIT_MS = 3_600_000;

export const reconcileBlock: Reconcile = async (context, key) => {
  const { caches, control, store } = context;
  const block = caches.blocks.byKey(key);
  if (!block) return undefined;
  const { fleetNamespace } = store;
  const targets = caches.servers.all().filter((server) => reaches(block, server, fleetNamespace));
  const gateways = targets.flatMap((server) => liveGateways(context, server));
  const views = targets.flatMap(({ metadata }) => control.server(metadata.namespace, metadata.uid) ?? []);
  const holdsIt = (hashed: HashedSnapshot | undefined): hashed is HashedSnapshot =>
    hashed?.snapshot.blocks?.some(
      ({ uid, generation }) => uid === block.metadata.uid && generation === block.metadata.generation,
    ) ?? false;
  // A block is pushed ahead of other changes, in a snapshot of its own.
  const holding = views.flatMap((view) => [view.wanted, lastPushed(view)]).filter(holdsIt);
  const snapshotIds = new Set(holding.map(({ snapshotId }) => snapshotId));
  const unstored = views.filter((view) => view.unstored && !holdsIt(view.delivery)).map(({ resource }) => resource);
  const now = new Date();
  await writeStatus(
    context,
    TYPES.block,
    block,
    summarizeBlock({ block, fleetNamespace, targets, gateways, snapshotIds, unstored }, now),
    gateways,
  );
  const leftMs = block.spec.expiresAt ? Date.parse(block.spec.expiresAt) - now.getTime() : 0;
  return leftMs > 0 ? Math.min(leftMs, LONGEST_WAIT_MS) : undefined;
};
