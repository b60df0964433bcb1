import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { keepItems, keepMembers, setAt, valueAt } from "../../lib/mcp/json-edit.ts";
import { holds } from "../support/property.ts";
import { documents, objects } from "../support/json-documents.ts";

const texts = (arbitrary) => arbitrary.filter(({ repeatsKey }) => !repeatsKey).map(({ text }) => text);

test("an edit replaces one member's value and leaves every other's text alone", async () => {
  await holds(
    fc.property(texts(objects), (text: string) => {
      const value = JSON.parse(text);
      assert.equal(setAt(text, ["absent"], 1), text);
      for (const key of Object.keys(value)) {
        assert.deepEqual(JSON.parse(valueAt(text, [key])!), value[key]);
        const edited = setAt(text, [key], "new");
        assert.deepEqual(JSON.parse(edited), { ...value, [key]: "new" });
        assert.equal(
          edited.replace('"new"', () => valueAt(text, [key])!),
          text,
        );
      }
    }),
    1000,
  );
});

test("filtering keeps the chosen items as they were written", async () => {
  await holds(
    fc.property(fc.array(fc.tuple(texts(documents), fc.boolean()), { maxLength: 5 }), (items: [string, boolean][]) => {
      const array = `[ ${items.map(([text]) => text).join(" ,\n")} ]`;
      const kept = items.filter(([, keep]) => keep).map(([text]) => text.trim());
      assert.equal(
        keepItems(array, (index) => items[index][1]),
        `[${kept.join(",")}]`,
      );
    }),
  );
});

test("members are chosen by their decoded keys", async () => {
  await holds(
    fc.property(texts(objects), (text: string) => {
      const { a: _dropped, ...others } = JSON.parse(text);
      assert.deepEqual(JSON.parse(keepMembers(text.trim(), (key) => key !== "a")), others);
    }),
  );
});
