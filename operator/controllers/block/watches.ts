import { parseSource } from "../../../policy/names.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Changes } from "../changes.ts";
import { type Enqueue, FLEET_DEBOUNCE_MS } from "../controller.ts";

export function watchBlocks(caches: Caches, changes: Changes, fleetNamespace: string, enqueue: Enqueue): void {
  for (const block of caches.blocks.all()) enqueue(block);
  caches.blocks.on("change", (block) => enqueue(block));
  changes.on("compiled", (namespace) => {
    for (const block of caches.blocksIn(namespace)) enqueue(block);
    for (const block of caches.blocksIn(fleetNamespace)) enqueue(block, FLEET_DEBOUNCE_MS);
  });
  changes.on("enforcement", (_, snapshot) => {
    for (const { source } of snapshot?.blocks ?? []) enqueue({ metadata: parseSource(source) }, FLEET_DEBOUNCE_MS);
  });
}
