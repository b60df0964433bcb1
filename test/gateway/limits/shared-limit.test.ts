import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { SharedLimit } from "../../../gateway/limits/shared-limit.ts";

function fill(limit: SharedLimit, holders: string[]): number {
  let taken = 0;
  for (; limit.exceededBy(holders, 1) === undefined; taken++) limit.add(holders, 1);
  return taken;
}

test("each holder gets half of what the others have left", () => {
  const limit = new SharedLimit(4096);
  assert.deepEqual([fill(limit, ["a"]), fill(limit, ["b"]), fill(limit, ["c"])], [2048, 1024, 512]);
  assert.deepEqual([limit.exceededBy(["a"], 1), limit.exceededBy(["d"], 513)], [0, "total"]);
  assert.equal(fill(limit, []), 512);
});

test("a caller cannot use up a server's share, nor a server's callers the total", () => {
  const limit = new SharedLimit(4096);
  assert.equal(fill(limit, ["crm", "crm a"]), 1366);
  assert.equal(limit.exceededBy(["crm", "crm a"], 1), 1);
  for (let caller = 0; caller < 400; caller++) fill(limit, ["crm", `crm ${caller}`]);
  assert.equal(limit.used, 2048);
  assert.equal(limit.exceededBy(["crm", "crm new"], 1), 0);
  assert.equal(limit.exceededBy(["files", "files a"], 1), undefined);
});

test("the total holds, nobody is refused before one who holds more, and all that is given back is free", async () => {
  const step = fc.record({ holder: fc.constantFrom("a", "b", "c"), amount: fc.nat(60), endsOldest: fc.boolean() });
  const property = fc.property(fc.array(step, { size: "medium" }), (steps) => {
    const limit = new SharedLimit(100);
    const open: { holder: string; amount: number }[] = [];
    const heldBy = (name: string) => open.reduce((sum, { holder, amount }) => sum + (holder === name ? amount : 0), 0);
    for (const { holder, amount, endsOldest } of steps) {
      if (limit.exceededBy([holder], amount) === undefined) {
        limit.add([holder], amount);
        open.push({ holder, amount });
      } else
        for (const other of ["a", "b", "c"].filter((name) => heldBy(name) >= heldBy(holder)))
          assert.notEqual(limit.exceededBy([other], amount), undefined);
      assert.ok(limit.used <= 100);
      if (endsOldest) for (const ended of open.splice(0, 1)) limit.add([ended.holder], -ended.amount);
    }
    for (const ended of open) limit.add([ended.holder], -ended.amount);
    for (const holder of ["a", "b", "c"]) assert.equal(limit.exceededBy([holder], 100), undefined);
  });
  await fc.assert(property, { seed: 1 });
});
