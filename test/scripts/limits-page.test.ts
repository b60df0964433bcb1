import assert from "node:assert/strict";
import { test } from "node:test";
import { shownLimit } from "../../scripts/reference/limits.ts";

test("a limit is shown in the largest unit that divides it", () => {
  assert.equal(shownLimit("MAX_BODY_BYTES", "4 * 1024 * 1024"), "4 MiB");
  assert.equal(shownLimit("MAX_BYTES_HELD", "3 * 2 ** 10"), "3 KiB");
  assert.equal(shownLimit("MAX_BYTES", "1_000"), "1,000 bytes");
  assert.equal(shownLimit("WAIT_MS", "90_000"), "90 s");
  assert.equal(shownLimit("KEEP_SECONDS", "24 * 3600"), "1 d");
  assert.equal(shownLimit("MAX_ITEMS", "10_000"), "10,000");
});
