import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import { heapOf } from "../support/capped.ts";

test("a line that comes a byte at a time is put together within a heap of 32 MiB", () => {
  const script = `
    import { LineSplitter } from "${import.meta.resolve("../../lib/lines.ts")}";
    const lines = new LineSplitter(500_000, (line) => console.log(String(line) === "ab".repeat(250_000)));
    for (let at = 0; at < 500_000; at++) lines.push(Buffer.from("ab"[at % 2]));
    lines.push(Buffer.from("\\n"));`;
  assert.equal(String(execFileSync(process.execPath, [heapOf(32), "--input-type=module", "-e", script])), "true\n");
});
