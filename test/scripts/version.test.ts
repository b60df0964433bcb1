import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import project from "../../package.json" with { type: "json" };
import { ROOT } from "../../scripts/bundle.ts";
import { filesAt } from "../../scripts/version.ts";

const read = (path: string) => readFileSync(path, "utf8");

test("every copy of the version is that of package.json; `node scripts/version.ts` mends them", () => {
  for (const [path, text] of filesAt(project.version)) assert.equal(read(path), text);
  assert.equal(JSON.parse(read(join(ROOT, "package-lock.json"))).version, project.version);
});

test("a new version reaches every copy", () => {
  for (const [path, text] of filesAt("98.7.6-rc.1")) {
    assert.match(text, /98\.7\.6-rc\.1/, path);
    assert.ok(!text.includes(project.version), path);
  }
});

test("the changelog has a heading for this version", () => {
  assert.ok(read(join(ROOT, "CHANGELOG.md")).split("\n").includes(`## ${project.version}`));
});
