import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { Document, isScalar, parseAllDocuments, visit } from "yaml";
import { setFields, UnsafeEdit } from "../../../cli/manifests/set-fields.ts";
import { pinFields } from "../../../cli/pin/pins.ts";
import { holds } from "../../support/property.ts";

const [OLD, NEW] = ["aa11", "bb22"];
const NAMES = ["read", "no", "<<", "__proto__", "a: b # c", "😀", '"\\', "\n", "é".repeat(200), "7"];
const pinned = (text: string, pins: Record<string, string>, instructionsPin?: string) =>
  setFields(text, [0, "spec"], pinFields({ pins: new Map(Object.entries(pins)), instructionsPin }));
const valuesOf = (text: string) => parseAllDocuments(text.replace(/\r\n?/g, "\n")).map((one) => one.toJS());

const neighbours = fc.dictionary(
  fc.constantFrom("args", "env", "note", "x"),
  fc.constantFrom<unknown>("word", "two\nlines\n", "kept\n\n\n", "long ".repeat(30), [], ["a", { b: ["c"] }], {}, null),
);
const around = (inner: fc.Arbitrary<object>) =>
  fc.tuple(neighbours, inner, neighbours).map(([before, own, after]) => ({ ...before, ...own, ...after }));
const present = fc.subarray(["read", "no", "7", "kept"]).map((names) => Object.fromEntries(names.map((n) => [n, OLD])));
const projection = around(
  fc.record({ pins: fc.option(present), instructionsPin: fc.constant(OLD) }, { requiredKeys: [] }),
);
const layout = fc.record({
  spec: around(fc.record({ toolProjection: fc.option(projection) }, { requiredKeys: [] })),
  form: fc.constantFrom("yaml", "yaml", "yaml", "json"),
  indent: fc.constantFrom(0, 2, 3, 4),
  newline: fc.constantFrom("\n", "\r\n", "\r"),
  ending: fc.boolean(),
  inList: fc.boolean(),
  hasOthers: fc.boolean(),
  options: fc.record({
    indentSeq: fc.boolean(),
    trailingComma: fc.boolean(),
    nullStr: fc.constantFrom("null", "~"),
    defaultStringType: fc.constantFrom("PLAIN", "QUOTE_SINGLE", "QUOTE_DOUBLE"),
    defaultKeyType: fc.constantFrom("PLAIN", "QUOTE_DOUBLE"),
    lineWidth: fc.constantFrom(0, 40),
  }),
  dice: fc.array(fc.nat(7), { minLength: 61, maxLength: 61 }),
});

function textOf({ spec, form, indent, newline, ending, inList, hasOthers, options, dice }) {
  const server = { kind: "MCPServer", spec, status: {} };
  const value = inList ? { kind: "List", items: [{ spec: {} }, server] } : server;
  const path = [hasOthers && form === "yaml" ? 1 : 0, ...(inList ? ["items", 1] : []), "spec"];
  let text = JSON.stringify(value, null, indent);
  if (form === "yaml") {
    const document = new Document(value, { aliasDuplicateObjects: false });
    let nodes = 0;
    visit(document, {
      Value: (key, node) => {
        const roll = dice[nodes++ % dice.length];
        if (roll === 0 && !isScalar(node)) node.flow = true;
        if (roll === 1 && key !== "key") node.comment = " after, {";
        if (roll === 2 && key === "key") node.commentBefore = " before: x";
        if (roll === 3 && key === "key") node.spaceBefore = true;
        if (roll === 4 && key === "value") node.anchor = `n${nodes}`;
      },
    });
    text = document.toString({ ...options, indent: indent || 1 }).replace(/\n$/, "");
    if (hasOthers) text = `# First.\nspec: {a: &x 1, b: *x}\n---\n---\n${text}\n---\nspec:\n  toolProjection: {}`;
  }
  return { text: (ending ? `${text}\n` : text).replaceAll("\n", newline), path };
}

/** Whether `after` is `before` with characters put in. */
function onlyAdds(before: string, after: string) {
  let at = 0;
  return before.split("").every((character) => (at = after.indexOf(character, at) + 1) > 0);
}

test("all else is byte for byte the same, and the result reads back as intended", () =>
  holds(
    fc.property(layout, fc.subarray(NAMES, { minLength: 1 }), fc.boolean(), (chosen, names, withInstructions) => {
      const { text, path } = textOf(chosen);
      fc.pre(parseAllDocuments(text.replace(/\r\n?/g, "\n")).every(({ errors }) => errors.length === 0));
      const pins = new Map(names.map((name) => [name, NEW]));
      const after = setFields(text, path, pinFields({ pins, instructionsPin: withInstructions ? NEW : undefined }));

      const expected = valuesOf(text).filter(Boolean);
      const spec = path.reduce((value: any, step) => value[step], expected);
      spec.toolProjection = {
        ...spec.toolProjection,
        pins: { ...spec.toolProjection?.pins, ...Object.fromEntries(pins) },
        ...(withInstructions && { instructionsPin: NEW }),
      };
      assert.deepEqual(valuesOf(after).filter(Boolean), expected);
      if (chosen.form === "json") assert.deepEqual(JSON.parse(after), expected[0]);
      const kept = (all: string) => all.replaceAll(OLD, NEW).replace(/null|~/g, "");
      assert.ok(onlyAdds(kept(text), kept(after)), after);
      assert.equal(after.split("#").length - Number(names.includes("a: b # c")), text.split("#").length);
      assert.doesNotMatch(after.replaceAll(chosen.newline, ""), /[\r\n]/);
      // Each line is still there, but for a comma, unless it holds a brace or a value that was replaced.
      const lines = new Set(kept(after).replaceAll(",", "").split(chosen.newline));
      for (const line of kept(text).replaceAll(",", "").split(chosen.newline))
        assert.ok(lines.has(line) || /[{}]|pins|toolProjection|^\s*(&n\d+ ?)?(#.*)?$/.test(line), line);
    }),
    500,
  ));

test("new fields look like those around them", () => {
  for (const [before, after] of [
    [
      "spec:\n    image: a # Why.\n\n# Next.\nstatus: {}\n",
      'spec:\n    image: a # Why.\n    toolProjection:\n        pins:\n            "t": "b"\n\n# Next.\nstatus: {}\n',
    ],
    ["spec:\n  toolProjection:\n    pins: # Soon.", 'spec:\n  toolProjection:\n    pins: # Soon.\n      "t": "b"'],
    ["spec: {image: a}", 'spec: {image: a, toolProjection: {pins: {"t": "b"}}}'],
    ["spec: {toolProjection: {pins: {t: 'a', u: a}}}", "spec: {toolProjection: {pins: {t: 'b', u: a}}}"],
    [
      '{\n\t"spec": {\n\t\t"a": 1\n\t}\n}',
      '{\n\t"spec": {\n\t\t"a": 1,\n\t\t"toolProjection": {\n\t\t\t"pins": {\n\t\t\t\t"t": "b"\n\t\t\t}\n\t\t}\n\t}\n}',
    ],
  ])
    assert.equal(pinned(before, { t: "b" }), after);
  const digits = "1".repeat(64);
  const plain = `spec: {toolProjection: {pins: {t: ${OLD}}, instructionsPin: ${OLD}}}`;
  assert.equal(
    pinned(plain, { t: digits }, "none"),
    `spec: {toolProjection: {pins: {t: "${digits}"}, instructionsPin: none}}`,
  );
});

test("what is shared by an alias or a merge key is not edited", () => {
  for (const text of [
    "a: &p {}\nspec: {toolProjection: *p}",
    "a: &s {}\nspec: *s",
    "spec: {toolProjection: {pins: &p {u: a}}}\nother: *p",
    "spec: {toolProjection: {pins: {t: &p a}}}\nother: *p",
    "a: &b {toolProjection: {unpinned: Block}}\nspec: {<<: *b}",
  ])
    assert.throws(() => pinned(text, { t: "b" }), UnsafeEdit, text);
  const merged = "a: &b {image: x}\nspec:\n  <<: *b\n";
  assert.equal(pinned(merged, { t: "b" }), `${merged}  toolProjection:\n    pins:\n      "t": "b"\n`);
});
