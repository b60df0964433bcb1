import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import type { Caches } from "../caches/caches.ts";
import { keyOf } from "../kube/objects.ts";
import type { Keyring } from "./keyring.ts";

const CHECK_MS = 5 * 60_000;

/** Maintains the keyring whenever its Secret is written, and at intervals. `publish` runs after each check. */
export function followKeyring(
  keyring: Keyring,
  caches: Caches,
  logger: Logger,
  publish: () => Promise<void>,
): { stop(): Promise<void> } {
  const secret = keyOf(keyring.address);
  const queue: WorkQueue = new WorkQueue({
    concurrency: 1,
    run: async () => {
      await keyring.maintain(Date.now());
      await publish();
      queue.addAfter(secret, CHECK_MS);
    },
    onError: (_, error) => logger.error({ error: messageOf(error) }, "could not check the keys"),
  });
  // Not on a deletion: a restore may delete the Secret and then create it, which putting ours back would prevent.
  caches.referable.Secret.on("change", ({ metadata }, _, after) => {
    if (after && keyOf(metadata) === secret) queue.add(secret);
  });
  queue.add(secret);
  return queue;
}
