import type { VersionedSnapshot, Report } from "../lib/channel/messages.ts";
import { messageOf } from "../lib/logger.ts";
import type { Resources, Workload } from "../policy/compile/resources.ts";
import { hashedIfItFits } from "../policy/compile/size.ts";
import { contentId } from "../policy/hash.ts";
import type { DenyAllReason, HashedSnapshot } from "../policy/snapshot.ts";
import type { Fleet } from "./fleet.ts";
import { blocksOnlyIn, differInBlocksOrDenyAllOnly, mayLoosen, withAllBlocks } from "./loosening.ts";
import type { Store } from "./store.ts";
import { lastPushed, type View } from "./workload-view.ts";

const CONCURRENT_PUBLISHES = 16;
/** How long a block waits for the store before it is pushed all the same. */
const SLOW_STORE_MS = 1000;
const BLOCK_NOT_DELIVERED: DenyAllReason = {
  rule: { source: "default:snapshot-not-stored" },
  reason: "a block could not be added to the rules in force, and no new snapshot can be stored",
};

type OnPublished = (resource: Workload, stored: VersionedSnapshot, previous: VersionedSnapshot | undefined) => void;

async function forEachView(views: View[], act: (view: View) => Promise<void>): Promise<void> {
  const remaining = views.values();
  const work = async (): Promise<void> => {
    for (const view of remaining) await act(view).catch((error: unknown) => (view.publishError = messageOf(error)));
  };
  await Promise.all(Array.from({ length: CONCURRENT_PUBLISHES }, work));
}

function blockVersions({ blocks = [] }: Resources): string[] {
  return blocks.map(({ metadata }) => `${metadata.uid}/${metadata.generation}`);
}

/** Whether a sidecar holds what an earlier leader pushed and did not store. That may be stricter than all we know. */
function holdsUnknown({ stored, unstored }: View, report: Report | undefined): boolean {
  const { revision = -1, snapshotId = "" } = report?.applied ?? {};
  return (
    revision >= (stored?.revision ?? 0) && snapshotId !== stored?.snapshotId && !unstored?.replaces.has(snapshotId)
  );
}

/**
 * Stores each new snapshot, and only then pushes it. One that may loosen the rules is first confirmed to be current.
 * Blocks and reasons to deny all are pushed even if they cannot be stored: a restart compiles those again from their
 * resources, but it knows a policy's last good rule set only from the store.
 */
export class Publisher {
  readonly #store: Store;
  readonly #fleet: Fleet;
  readonly #onPublished: OnPublished;
  /** By namespace: ends the wait for a confirmation if a block has come meanwhile. */
  readonly #interruptions = new Map<string, () => void>();
  #storing = 0;

  constructor(store: Store, fleet: Fleet, onPublished: OnPublished) {
    this.#store = store;
    this.#fleet = fleet;
    this.#onPublished = onPublished;
  }

  /** How many snapshots are being stored. */
  get storing(): number {
    return this.#storing;
  }

  changed(namespace: string): void {
    this.#interruptions.get(namespace)?.();
  }

  /** True if a sidecar holds a snapshot that the last one pushed cannot replace, as after a restore from backup. */
  isSidecarAhead(view: View): boolean {
    const pushed = lastPushed(view);
    return pushed !== undefined && (this.#highestHeld(view) > pushed.revision || this.#isUnknownHeld(view));
  }

  /** One server's failure holds up no other. Gives the first failure. */
  async publishAll(
    namespace: string,
    resources: Resources,
    views: View[],
    pushedBefore: (uid: string) => VersionedSnapshot | undefined,
  ): Promise<string | undefined> {
    const unconfirmed: View[] = [];
    await forEachView(views, async (view) => {
      const { resource, stored, unstored, wanted } = view;
      if (stored?.snapshotId === wanted.snapshotId && !unstored && !this.isSidecarAhead(view)) {
        view.publishError = undefined;
        if (stored !== pushedBefore(resource.metadata.uid)) this.#push(view);
        return;
      }
      const stricter = this.#withNewBlocks(view);
      if (stricter?.snapshotId === wanted.snapshotId) return this.#publish(view, wanted);
      // The attempt at the wanted snapshot reports a failure of the store.
      if (stricter) await this.#publish(view, stricter).catch(() => {});
      if (this.#mayLoosen(view)) unconfirmed.push(view);
      else await this.#publish(view, wanted);
    });
    let isCurrent: Promise<boolean> | undefined;
    await forEachView(unconfirmed, async (view) => {
      if (!(await (isCurrent ??= this.#confirm(namespace, resources, unconfirmed)))) {
        throw new Error("waiting for the watches to catch up with the API server");
      }
      await this.#publish(view, view.wanted);
    });
    const failed = views.filter(({ publishError }) => publishError !== undefined);
    await forEachView(failed, (view) => this.#denyAllIfNeeded(view));
    return views.find(({ publishError }) => publishError !== undefined)?.publishError;
  }

  #reports({ resource }: View): Report[] {
    return this.#fleet.of(resource.metadata.uid).flatMap(({ report }) => report ?? []);
  }

  #highestHeld(view: View): number {
    return Math.max(0, ...this.#reports(view).map(({ applied, rejected }) => (rejected ?? applied)?.revision ?? 0));
  }

  #isUnknownHeld(view: View): boolean {
    return this.#reports(view).some((report) => holdsUnknown(view, report));
  }

  #mayLoosen(view: View): boolean {
    const { stored, unstored, wanted } = view;
    return (
      mayLoosen(stored?.snapshot, wanted.snapshot) ||
      (unstored !== undefined && mayLoosen(unstored.pushed.snapshot, wanted.snapshot)) ||
      this.#isUnknownHeld(view)
    );
  }

  /** What is in force, with the blocks that are new or not yet stored. It is never looser, so it needs no confirmation. */
  #withNewBlocks(view: View): HashedSnapshot | undefined {
    const [pushed, wanted] = [lastPushed(view)?.snapshot, view.wanted.snapshot];
    if (!pushed || this.#isUnknownHeld(view)) return undefined;
    if (!view.unstored && blocksOnlyIn(wanted, pushed).length === 0) return undefined;
    return hashedIfItFits(withAllBlocks(view.stored?.snapshot ?? pushed, pushed, wanted));
  }

  /** After a failure: closes the server if the wanted snapshot would, or if a block has no other way to its sidecars. */
  async #denyAllIfNeeded(view: View): Promise<void> {
    const [pushed, wanted] = [lastPushed(view)?.snapshot, view.wanted.snapshot];
    if (!pushed || (pushed.closures.length > 0 && !this.isSidecarAhead(view))) return;
    const stored = view.stored?.snapshot ?? pushed;
    const lacksBlock = blocksOnlyIn(wanted, this.#isUnknownHeld(view) ? stored : pushed).length > 0;
    const denyAllReason = wanted.closures[0] ?? (lacksBlock ? BLOCK_NOT_DELIVERED : undefined);
    if (!denyAllReason) return;
    const snapshot = { ...stored, closures: [denyAllReason] };
    await this.#publish(view, { snapshotId: contentId(snapshot), snapshot });
  }

  /** Whether the resources are the newest. A slow API server must not hold up the stop switch, so a new block says no. */
  async #confirm(namespace: string, resources: Resources, views: View[]): Promise<boolean> {
    const known = new Set(blockVersions(resources));
    const { promise: interrupted, resolve } = Promise.withResolvers<boolean>();
    const interrupt = (): void => {
      if (blockVersions(this.#store.resources(namespace)).some((version) => !known.has(version))) resolve(false);
    };
    this.#interruptions.set(namespace, interrupt);
    interrupt();
    try {
      const loosened = views.map(({ resource }) => resource);
      return await Promise.race([interrupted, this.#store.isCurrent(namespace, resources, loosened)]);
    } finally {
      this.#interruptions.delete(namespace);
    }
  }

  /** The caller has made sure that `next` may replace whatever the connected sidecars hold. */
  async #publish(view: View, next: HashedSnapshot): Promise<void> {
    const { resource, stored: previous, unstored } = view;
    const held = this.#reports(view).flatMap(({ applied }) => applied?.snapshotId ?? []);
    const isRetry = unstored?.pushed.snapshotId === next.snapshotId && !this.isSidecarAhead(view);
    const revision = Math.max(lastPushed(view)?.revision ?? 0, this.#highestHeld(view)) + 1;
    const versioned = isRetry ? unstored.pushed : { ...next, revision };
    const pushUnstored = (): void => {
      if (view.unstored?.pushed === versioned) return;
      // With nothing stored, no pod can start from older rules, and no restart can go back to them.
      const isSafe = previous
        ? differInBlocksOrDenyAllOnly(previous.snapshot, next.snapshot)
        : this.#reports(view).length > 0;
      if (!isSafe) return;
      view.unstored = {
        pushed: versioned,
        replaces: new Set([...(unstored?.replaces ?? []), ...held, next.snapshotId]),
      };
      this.#push(view);
    };
    const slow = setTimeout(pushUnstored, SLOW_STORE_MS);
    this.#storing++;
    try {
      await this.#store.publish(resource, versioned);
    } catch (error) {
      pushUnstored();
      throw error;
    } finally {
      this.#storing--;
      clearTimeout(slow);
    }
    view.stored = versioned;
    view.unstored = undefined;
    if (next.snapshotId === view.wanted.snapshotId) view.publishError = undefined;
    this.#push(view);
    this.#onPublished(resource, versioned, previous);
  }

  #push(view: View): void {
    const pushed = lastPushed(view);
    if (!pushed) return;
    for (const replica of this.#fleet.of(view.resource.metadata.uid)) {
      if (replica.report && !holdsUnknown(view, replica.report)) replica.send({ type: "snapshot", ...pushed });
    }
  }
}
