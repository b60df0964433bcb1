import assert from "node:assert/strict";
import { isAscii } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bundle } from "../../scripts/bundle.ts";
import { scratchDirectory } from "../support/scratch.ts";

test("the operator's bundle takes one byte a character, and its libraries' licences lie beside it", async (t) => {
  const directory = scratchDirectory(t);
  await bundle("operator", directory);
  assert.ok(isAscii(readFileSync(join(directory, "operator.js"))));
  assert.match(readFileSync(join(directory, "operator.js.LEGAL.txt"), "utf8"), /MIT Licen[cs]e/);
});
