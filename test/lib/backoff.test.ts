import assert from "node:assert/strict";
import { test } from "node:test";
import { backoffMs } from "../../lib/backoff.ts";

test("a backoff doubles from its first delay, and stays at its longest however many tries fail", () => {
  const delays = [0, 1, 2, 3, 5000].map((failures) => backoffMs(failures, { firstMs: 100, longestMs: 500 }));
  assert.deepEqual(delays, [100, 200, 400, 500, 500]);
});
