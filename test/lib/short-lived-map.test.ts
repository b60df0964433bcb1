import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";

const key = fc.constantFrom(1, "1", 2, "a");
const step = fc.tuple(fc.constantFrom("set", "set", "delete", "get", "has", "clear"), key, fc.integer());

test("a passing map answers as a Map does, in the same order", async () => {
  await fc.assert(
    fc.property(fc.array(step, { maxLength: 40 }), (steps) => {
      const [passing, plain]: any[] = [new ShortLivedMap(), new Map()];
      for (const [method, ...args] of steps) {
        const [answer, expected] = [passing[method](...args), plain[method](...args)];
        if (method !== "set") assert.equal(answer, expected);
        assert.deepEqual([passing.size, [...passing.entries()]], [plain.size, [...plain]]);
        assert.deepEqual([...passing.values()], [...plain.values()]);
      }
    }),
    { seed: 1 },
  );
});
