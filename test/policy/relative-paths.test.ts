import assert from "node:assert/strict";
import { posix, win32 } from "node:path";
import { unescape } from "node:querystring";
import { test } from "node:test";
import * as fc from "fast-check";
import { pathWithin, relativePathWithin } from "../../policy/cel/paths.ts";
import { holds, stringOf } from "../support/property.ts";
import { effect, verdictOn, withRule } from "../support/policy-verdict.ts";

test("ordinary relative names pass", () => {
  const names = [
    "",
    ".",
    "./a",
    "a/",
    "my notes/né 100%.txt",
    ".github/x",
    "a..b",
    "..a",
    "日本語/なぜ？.md",
    "a~",
    "a/~b",
  ];
  for (const path of [...names, "app/[...slug]/$id.tsx", "Notes 10:30.md", "a/b:c", "a%20b", "a;b", "@scope/a+b"])
    assert.equal(relativePathWithin([path], "."), true, path);
});

test("a path that could leave a folder or a URL denies, whichever way the rule is put", () => {
  for (const path of [
    "../../secret/contents/README.md",
    "a/../b",
    "..",
    ".. ",
    "..;x/a",
    "．．/a",
    ".\u200c./a",
    "..？",
    "%2e%2e/a",
    ".%2E/a",
    "..%2fa",
    "%252e%252e/a",
    "%%32%65./a",
    "%c0%ae%c0%ae/a",
    "%u002e./a",
    "%20../a",
    "..\\a",
    ".\t./a",
    ".\n./a",
    ".%09./a",
    "a\0",
    "a?ref=b",
    "a#b",
    "a%3fb",
    "a".repeat(4096),
    "/a",
    " /a",
    "'/a'",
    "//host/a",
    ".//a",
    "C:/a",
    "c:a",
    "C|/a",
    "https://host/a",
    "~",
    "~ann/a",
    "%7e/a",
    [],
    ["a", "../b"],
  ]) {
    for (const when of ["!relativePathWithin(args.path, '.')", "relativePathWithin(args.path, 'keys') == true"])
      assert.match(verdictOn(withRule(when), { path }).reasons[1], /plain relative path/, JSON.stringify(path));
  }
});

test("a directory is compared as pathWithin compares one", () => {
  const paths = ["docs", "./docs/a", "docs2/a", "src/docs", "Docs/a", "%64ocs/a", "docs./a"];
  assert.deepEqual(
    paths.map((path) => relativePathWithin([path], "docs/")),
    [true, true, false, false, undefined, undefined, undefined],
  );
  const closed = "relativePathWithin(args.paths, '.github') == true";
  assert.equal(effect(closed, { paths: ["a", "b"] }), "allow");
  assert.equal(effect(closed, { paths: ["a", ".github/b"] }), "deny");
  assert.equal(effect("!relativePathWithin('a', args.root)", { root: "/" }), "deny");
});

test("the answer is where node:path and the URL parser arrive, however the value is decoded first", async () => {
  const plain = ["/", "/", "docs", "docs/", "a", ".", "..", " ", "é"];
  const odd = ["\\", "%2e", "%2F", "%", "25", "2e", "%20", "\t", "\n", "\0", "?", "#", "~", "C:", ":", ";", "．", "／"];
  const base = "https://api.test/repos/o/r/";
  const seen = new Set();
  await holds(
    fc.property(stringOf([...plain, ...plain, ...plain, ...odd], 7), fc.constantFrom("", "docs/"), (path, root) => {
      const isWithin = relativePathWithin([path], root);
      seen.add(isWithin);
      if (isWithin === undefined) return;
      for (const reading of [path, path.trim(), unescape(path), unescape(unescape(path)), path.normalize("NFKC")]) {
        const places = [
          [posix.join("/w", reading), "/w/"],
          [posix.resolve("/w", reading), "/w/"],
          [win32.resolve("D:\\w", reading).replaceAll("\\", "/"), "D:/w/"],
          [new URL(reading, base).href, base],
          [new URL(base + reading).href, base],
        ];
        for (const [place, top] of places) {
          assert.ok(`${place}/`.startsWith(top), place);
          assert.equal(`${place}/`.startsWith(top + root), isWithin, place);
        }
        const { search, hash } = new URL(`${base}${reading}?ref=main`);
        assert.deepEqual([search, hash], ["?ref=main", ""]);
      }
    }),
    Number(process.env.RUNS ?? 10_000),
  );
  assert.equal(seen.size, 3);
});

test("a name that a server cuts at a semicolon is not taken for another folder", () => {
  assert.deepEqual(
    ["keys;a/b", "keys%3Ba/b", "keys/a;b", "docs;a/b"].map((path) => relativePathWithin([path], "keys")),
    [undefined, undefined, true, false],
  );
  assert.equal(relativePathWithin(["a;b/c"], "a;b"), true);
});

test("a long run of combining marks, which costs its square to normalize, cannot be read", () => {
  for (const marks of ["\u0301\u0323", "\u0301\uff9e", "%CC%81%CC%A3"]) {
    const answers = (path: string) => [relativePathWithin([path], "."), pathWithin([`/${path}`], "/")];
    assert.deepEqual(answers(`a${marks.repeat(15)}`), [true, true]);
    assert.deepEqual(answers(`a${marks.repeat(16)}`), [undefined, undefined]);
  }
});
