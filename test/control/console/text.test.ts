import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { jsonLines } from "../../../control/console/app/page/inbox/json-lines.ts";
import { revealed } from "../../../control/console/app/page/kit/reveal.ts";
import { holds } from "../../support/property.ts";

const rejoined = (json: string) =>
  jsonLines(json)
    .map(({ key, value }) => (key === undefined ? value : `${key}:${value}`))
    .join("");

test("laying arguments out loses and changes nothing", async () => {
  const exact = String.raw`{"2":9007199254740993,"1":[1.0,{},[]],"":"a\\\":,}"}`;
  assert.equal(rejoined(exact), exact);
  await holds(fc.property(fc.json({ stringUnit: "binary" }), (json) => assert.equal(rejoined(json), json)));
});

test("what cannot be seen is named, and ordinary text is left alone", async () => {
  assert.equal(revealed("a\u202e\u00a0\u3164\ufe0f\ud800b"), "a[U+202E][U+00A0][U+3164][U+FE0F][U+D800]b");
  assert.equal(revealed(`ls${" ".repeat(500)}rm`), "ls[500 spaces]rm");
  assert.equal(revealed(`e${"\u0301".repeat(4)}`), `e${"\u0301".repeat(3)}[U+0301]`);
  for (const text of ["Grüße, 世界 🙂", "שלום", "नमस्ते"]) assert.equal(revealed(text), text);
  await holds(fc.property(fc.string({ unit: "binary" }), (text) => assert.doesNotMatch(revealed(text), /\p{C}/u)));
});
