import assert from "node:assert/strict";
import { globSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { chartValues } from "../../scripts/reference/chart.ts";
import { code, escaped, table } from "../../scripts/reference/markdown.ts";
import { REFERENCE_FOLDER, referenceFiles } from "../../scripts/reference/pages.ts";

const ROOT = join(import.meta.dirname, "../..");
const files = await referenceFiles();

test("the reference pages are those of the sources; if not, run `npm run generate`", () => {
  assert.deepEqual(readdirSync(REFERENCE_FOLDER).sort(), [...files.keys()].sort());
  for (const [name, text] of files) {
    assert.ok(text.startsWith("<!-- generated"), name);
    assert.equal(readFileSync(new URL(name, REFERENCE_FOLDER), "utf8"), text, name);
  }
});

test("every chart value has a comment above it", () => {
  const values = chartValues().filter(({ fallback }) => fallback !== undefined);
  assert.ok(values.some(({ path }) => path === "broker.storage.size"));
  assert.deepEqual(
    values.filter(({ description }) => !description).map(({ path }) => path),
    [],
  );
});

test("every metric that a source names is listed; if not, add its registration to scripts/reference/metrics.ts", () => {
  const declared = /(?:\b(?:counter|gauge)\(|scrapedGauge\(\s*[\w.]+,|#named\(|name: (?="mcp_))\s*"(\w+)"/g;
  const names = globSync("{cli,control,gateway,lib,operator}/**/*.ts", { cwd: ROOT })
    .map((file) => readFileSync(join(ROOT, file), "utf8"))
    .filter((source) => /prom-client|metricFactory|scrapedGauge/.test(source))
    .flatMap((source) => [...source.matchAll(declared)].map(([, name]) => name));
  assert.ok(names.length > 50);
  assert.deepEqual(
    names.filter((name) => !new RegExp(`${name}(_total)?\``).test(files.get("metrics.md")!)),
    [],
  );
});

test("text that Markdown would read as markup stays text in a table", () => {
  const cells = [escaped("<a>|*b* [c] _d_ e_f\n`<g>*`"), code("h|`i`")];
  assert.equal(
    table(["A", "Empty", "B"], [[cells[0], "", cells[1]]]),
    "| A | B |\n| --- | --- |\n| \\<a>\\|\\*b\\* \\[c] \\_d_ e_f `<g>*` | `` h\\|`i` `` |",
  );
});
