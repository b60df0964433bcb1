import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";

const ROOT = join(import.meta.dirname, "../..");
const MAX_WORDS = 30_000;

test("the written pages are short enough to be read", () => {
  const pages = [
    "README.md",
    "CONTRIBUTING.md",
    "SECURITY.md",
    "CHANGELOG.md",
    ...globSync("docs/**/*.md", { cwd: ROOT }),
  ];
  const counts = pages
    .map((page) => ({ page, text: readFileSync(join(ROOT, page), "utf8") }))
    .filter(({ text }) => !text.startsWith("<!-- generated"))
    // As `wc -w` counts.
    .map(({ page, text }) => ({ page, words: text.match(/\S+/g)?.length ?? 0 }))
    .sort((a, b) => b.words - a.words);
  const total = counts.reduce((sum, { words }) => sum + words, 0);
  const list = counts.map(({ page, words }) => `${words} ${page}`).join("\n");
  assert.ok(total <= MAX_WORDS, `the written pages have ${total} words, and may have ${MAX_WORDS}:\n${list}`);
});
