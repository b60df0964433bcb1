import assert from "node:assert/strict";
import { test } from "node:test";
import { pino } from "pino";
import { controlPlaneOver } from "../support/control-plane.ts";
import { contentId } from "../../policy/hash.ts";
import { memoryStore } from "../support/aggregator.ts";
import { server, snapshotOf } from "../support/manifests.ts";

test("a stored snapshot that holds a fleet-wide block's reason is rewritten, even while the watches lag", async (t) => {
  const metadata = { name: "leave", namespace: "hangar-system", uid: "leave", generation: 1 };
  const blocks: any = [{ kind: "MCPBlock", metadata, spec: { principals: ["ann"], reason: "HR case 4411" } }];
  const { store, world } = memoryStore({ servers: [server()], blocks });
  Object.assign(world, { fleetNamespace: metadata.namespace });
  const block = { source: "MCPBlock/hangar-system/leave", uid: "leave", generation: 1, principals: ["ann"] };
  const snapshot = { ...snapshotOf({}), blocks: [{ ...block, reason: "HR case 4411" }] };
  await store.publish(server(), { revision: 1, snapshotId: contentId(snapshot), snapshot });
  store.isCurrent = async () => false;

  const control = controlPlaneOver(store, pino({ enabled: false }));
  t.after(() => control.stop());
  await control.compiler.refresh();
  assert.deepEqual((await store.published(server()))?.snapshot.blocks, [block]);
});
