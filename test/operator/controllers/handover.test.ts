import assert from "node:assert/strict";
import { test } from "node:test";
import { Handover } from "../../../operator/controllers/handover.ts";

const stored = { observedGeneration: 1, snapshotId: "a", replicas: 2, acknowledgedReplicas: 2 };
const waiting = { ...stored, acknowledgedReplicas: 0 };

test("the last leader's status stands only while the same pods are to hold the same rules", () => {
  assert.equal(new Handover().keeps("uid", stored, waiting), true);
  assert.equal(new Handover().keeps("uid", undefined, waiting), false);
  for (const change of [{ observedGeneration: 2 }, { snapshotId: "b" }, { replicas: 3 }])
    assert.equal(new Handover().keeps("uid", stored, { ...waiting, ...change }), false);
});

test("a sidecar that leaves this leader shows at once", () => {
  const handover = new Handover();
  handover.keeps("uid", stored, stored);
  assert.equal(handover.keeps("uid", stored, waiting), false);
});

test("what was kept is looked at again once sidecars stop arriving", (t) => {
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const over = t.mock.fn();
  const handover = new Handover().on("over", over);
  handover.start();
  assert.equal(handover.keeps("uid", stored, waiting), true);
  t.mock.timers.tick(10_000);
  assert.equal(over.mock.callCount(), 1);
  assert.equal(handover.keeps("uid", stored, waiting), false);
});

test("bad news does not wait for the handover", () => {
  const sidecars: any[] = [{ ready: false }, { ready: true, report: { rejected: {}, upstream: {} } }];
  for (const sidecar of sidecars) assert.equal(new Handover().keeps("uid", stored, waiting, [sidecar]), false);
  assert.equal(new Handover().keeps("uid", stored, { ...waiting, backstopEnforcement: "Unenforced" }), false);
});
