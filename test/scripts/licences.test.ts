import assert from "node:assert/strict";
import { isAscii } from "node:buffer";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { bundle } from "../../scripts/bundle.ts";
import { scratchDirectory } from "../support/scratch.ts";

for (const program of ["operator", "gateway"] as const)
  test(`${program}.js takes one byte a character, and its libraries' licences lie beside it`, async (t) => {
    const directory = scratchDirectory(t);
    await bundle(program, directory);
    assert.ok(isAscii(readFileSync(join(directory, `${program}.js`))));
    assert.match(readFileSync(join(directory, `${program}.js.LEGAL.txt`), "utf8"), /MIT Licen[cs]e/);
  });
