import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { HANGAR, ROOT } from "../support/cli/hangar.ts";
import { folder } from "../support/audit/logs.ts";

/** A line of three dots stands for any lines, and an ellipsis for an id. */
function patternOf(lines: string[]): RegExp {
  const parts = lines.map((line) =>
    line === "..." ? "(?:.*\\n)*?" : `${line.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&").replaceAll("…", "\\S+")}\\n`,
  );
  return new RegExp(`^${parts.join("")}$`);
}

test("the guide's commands print what it shows", async (t) => {
  const blocks = [...readFileSync(join(ROOT, "docs/audit.md"), "utf8").matchAll(/```console\n([^]*?)\n```/g)];
  assert.ok(blocks.length > 0);
  for (const [, block] of blocks) {
    const lines = block.split("\n");
    const commands = lines.flatMap((line) => (line.startsWith("$ ") ? line.slice(2) : []));
    await t.test(commands.at(-1), () => {
      const script = [`hangar() { '${process.execPath}' '${HANGAR}' "$@"; }`, ...commands].join("\n");
      const { stdout, stderr, status } = spawnSync("bash", ["-c", script], { cwd: folder, encoding: "utf8" });
      assert.deepEqual([stderr, status], ["", 0]);
      assert.match(stdout, patternOf(lines.filter((line) => !line.startsWith("$ "))));
    });
  }
});
