import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { foldCase, parseReplyJson, parseStrictJson, UnreadableJson } from "../../lib/mcp/json.ts";
import { holds, stringOf } from "../support/property.ts";
import { documents } from "../support/json-documents.ts";

const refusal = (message: RegExp) => (error) => error instanceof UnreadableJson && message.test(error.message);

test("a document is refused exactly when an object repeats a key, however either is spelt", async () => {
  const seen = { true: 0, false: 0 };
  await holds(
    fc.property(documents, ({ text, repeatsKey }) => {
      seen[String(repeatsKey)]++;
      for (const parse of [parseStrictJson, parseReplyJson]) {
        if (repeatsKey) assert.throws(() => parse(text), refusal(/repeats a key/));
        else assert.deepEqual(parse(text).value, JSON.parse(text));
      }
    }),
    2000,
  );
  assert.ok(seen.true > 100 && seen.false > 100, JSON.stringify(seen));
});

test("any text gives JSON's own value or a refusal, never another error", async () => {
  const pieces = [...'{}[]:,"\\ 01-.eE'.split(""), '"a"', '"a":', '"A":', "null", "\\u", "\\ud800", "\ufeff"];
  await holds(
    fc.property(stringOf(pieces, 10), (text) => {
      let value;
      try {
        ({ value } = parseStrictJson(text));
      } catch (error) {
        return assert.ok(error instanceof UnreadableJson);
      }
      assert.deepEqual(value, JSON.parse(text));
    }),
    5000,
  );
});

test("the limit of depth counts containers, not brackets in strings or siblings", async () => {
  const openers = fc.array(fc.constantFrom('[[],"]]",', '{"}[":'), { minLength: 58, maxLength: 70 });
  await holds(
    fc.property(openers, (levels) => {
      const closers = levels.map((opener) => (opener.startsWith("[") ? "]" : "}")).toReversed();
      const text = `${levels.join("")}[]${closers.join("")}`;
      if (levels.length < 64) assert.deepEqual(parseStrictJson(text).value, JSON.parse(text));
      else assert.throws(() => parseStrictJson(text), refusal(/limit of 64 levels/));
    }),
  );
});

test("every two letters that Unicode's simple case folding equates are folded alike", () => {
  const cased = Array.from({ length: 0x1f000 }, (_, code) => String.fromCodePoint(code)).filter((letter) =>
    /\p{Changes_When_Casemapped}/u.test(letter),
  );
  const alphabet = cased.join("");
  const apart = cased.flatMap((letter) =>
    alphabet
      .match(new RegExp(letter, "giu"))!
      .filter((other) => foldCase(other) !== foldCase(letter))
      .map((other) => letter + other),
  );
  assert.deepEqual(apart, []);
});

test("a parser primed with one key does not misread the next", () => {
  assert.throws(() => parseStrictJson(String.raw`{"w":1,"p\\u0":2}`), refusal(/backslash/));
  assert.deepEqual(parseStrictJson(String.raw`{"w":1,"p\u0061th":"/etc"}`).value, { w: 1, path: "/etc" });
});

test("a number counts as rounded only if it says more than its double", () => {
  const isRounded = (literal) => parseStrictJson(`[${literal}]`).isRounded;
  for (const exact of ["1.0", "1e3", "-0", "0.1", "9007199254740992", "1.50000000000000000000", "1E-7"]) {
    assert.equal(isRounded(exact), false, exact);
  }
  for (const rounded of ["9007199254740993", "-9007199254740993", "0.10000000000000000001", "1e-999"]) {
    assert.equal(isRounded(rounded), true, rounded);
  }
});

test("4 MiB of text made to be slow is read or refused", { timeout: 60_000 }, () => {
  const size = 4 * 1024 * 1024;
  for (const text of [`"${"\\".repeat(size)}"`, `"${'\\"'.repeat(size / 2)}"`, `0.${"0".repeat(size)}1`]) {
    assert.deepEqual(parseStrictJson(text).value, JSON.parse(text));
  }
  for (const text of ["[".repeat(size), "]".repeat(size), '"'.repeat(size), "1".repeat(size), "1e".repeat(size / 2)]) {
    assert.throws(() => parseStrictJson(text), UnreadableJson);
  }
});
