import assert from "node:assert/strict";
import { readdirSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { hangar, ROOT } from "../support/cli/hangar.ts";

const EXAMPLES = join(ROOT, "examples");

for (const { name } of readdirSync(EXAMPLES, { withFileTypes: true }).filter((entry) => entry.isDirectory()))
  test(`examples/${name} has resources, and passes hangar check --strict`, () => {
    const { status, stdout, stderr } = hangar(["check", "--strict", "-f", name], EXAMPLES);
    assert.equal(status, 0, stdout + stderr);
    assert.match(stdout, /^[1-9]\d* resources valid/m);
  });

test("each recipe has a table test, and all of them pass", () => {
  const files = readdirSync(join(EXAMPLES, "recipes"));
  const untested = files.filter((file) => file.endsWith(".yaml") && !files.includes(`${file}.test`));
  assert.deepEqual(untested, []);
  const { status, stdout, stderr } = hangar(["test", "-f", "recipes"], EXAMPLES);
  assert.equal(status, 0, stdout + stderr);
  assert.match(stdout, /^[1-9]\d* tests passed, 0 failed/m);
});
