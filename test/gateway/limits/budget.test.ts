import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { Budget } from "../../../gateway/limits/budget.ts";

function fill(budget: Budget, holders: string[]): number {
  let taken = 0;
  for (; budget.exceededBy(holders, 1) === undefined; taken++) budget.add(holders, 1);
  return taken;
}

test("each holder gets half of what the others have left", () => {
  const budget = new Budget(4096);
  assert.deepEqual([fill(budget, ["a"]), fill(budget, ["b"]), fill(budget, ["c"])], [2048, 1024, 512]);
  assert.deepEqual([budget.exceededBy(["a"], 1), budget.exceededBy(["d"], 513)], [0, "total"]);
  assert.equal(fill(budget, []), 512);
});

test("a caller cannot use up a server's share, nor a server's callers the total", () => {
  const budget = new Budget(4096);
  assert.equal(fill(budget, ["crm", "crm a"]), 1366);
  assert.equal(budget.exceededBy(["crm", "crm a"], 1), 1);
  for (let caller = 0; caller < 400; caller++) fill(budget, ["crm", `crm ${caller}`]);
  assert.equal(budget.used, 2048);
  assert.equal(budget.exceededBy(["crm", "crm new"], 1), 0);
  assert.equal(budget.exceededBy(["files", "files a"], 1), undefined);
});

test("the total holds, nobody is refused before one who holds more, and all that is given back is free", async () => {
  const step = fc.record({ holder: fc.constantFrom("a", "b", "c"), amount: fc.nat(60), endsOldest: fc.boolean() });
  const property = fc.property(fc.array(step, { size: "medium" }), (steps) => {
    const budget = new Budget(100);
    const open: { holder: string; amount: number }[] = [];
    const heldBy = (name: string) => open.reduce((sum, { holder, amount }) => sum + (holder === name ? amount : 0), 0);
    for (const { holder, amount, endsOldest } of steps) {
      if (budget.exceededBy([holder], amount) === undefined) {
        budget.add([holder], amount);
        open.push({ holder, amount });
      } else
        for (const other of ["a", "b", "c"].filter((name) => heldBy(name) >= heldBy(holder)))
          assert.notEqual(budget.exceededBy([other], amount), undefined);
      assert.ok(budget.used <= 100);
      if (endsOldest) for (const ended of open.splice(0, 1)) budget.add([ended.holder], -ended.amount);
    }
    for (const ended of open) budget.add([ended.holder], -ended.amount);
    for (const holder of ["a", "b", "c"]) assert.equal(budget.exceededBy([holder], 100), undefined);
  });
  await fc.assert(property, { seed: 1 });
});
