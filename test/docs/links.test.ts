import assert from "node:assert/strict";
import { existsSync, globSync, readFileSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { test } from "node:test";

const ROOT = join(import.meta.dirname, "../..");
const PAGES = globSync(["*.md", "docs/**/*.md", "test/**/README.md"], { cwd: ROOT, exclude: ["**/node_modules"] }).map(
  (page) => join(ROOT, page),
);

const proseOf = (page: string) => readFileSync(page, "utf8").replace(/^```[^]*?^```/gm, "");

/** As GitHub makes them, less the numbers that it adds to a repeated heading. */
const anchorsOf = (page: string) =>
  [...proseOf(page).matchAll(/^#+ (.+)$/gm)].map(([, heading]) =>
    heading
      .toLowerCase()
      .replace(/[^\p{L}\p{N} _-]/gu, "")
      .replaceAll(" ", "-"),
  );

function linksOf(page: string) {
  const targets = proseOf(page)
    .replace(/`[^`\n]*`/g, "code")
    .matchAll(/\]\((?!https?:)([^\s)#]*)(?:#([^\s)]*))?/g);
  return [...targets].map(([link, path, anchor]) => ({
    shown: `${relative(ROOT, page)}: ${link.slice(2)}`,
    file: path ? join(dirname(page), path) : page,
    anchor,
  }));
}

test("every link leads to a file, and to a heading in it", () => {
  const links = PAGES.flatMap(linksOf);
  assert.ok(links.some(({ anchor }) => anchor));
  const broken = links.filter(({ file, anchor }) => !existsSync(file) || (anchor && !anchorsOf(file).includes(anchor)));
  assert.deepEqual(
    broken.map(({ shown }) => shown),
    [],
  );
});

test("the README links to every page of the manual", () => {
  const linked = new Set(linksOf(join(ROOT, "README.md")).map(({ file }) => file));
  const folders = ["docs", "docs/guides"].map((folder) => join(ROOT, folder));
  assert.deepEqual(
    PAGES.filter((page) => folders.includes(dirname(page)) && !linked.has(page)),
    [],
  );
});
