import * as fc from "fast-check";
import { stringOf } from "./property.ts";

export interface Document {
  text: string;
  repeatsKey: boolean;
}

const space = fc.constantFrom("", "", " ", "\n", "\r\n\t");

const escapeAll = (text: string) =>
  `"${text.replace(/./gs, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`)}"`;

const spelt = (strings: fc.Arbitrary<string>) =>
  fc
    .tuple(strings, fc.constantFrom(JSON.stringify, escapeAll))
    .map(([value, spell]) => ({ value, text: spell(value) }));

const keys = spelt(fc.constantFrom("a", "b", "id", "", "a:", '"', "}", "é🚀", "constructor"));
const scalars = fc.oneof(
  fc.constantFrom("null", "true", "0", "-1.0", "1e3", "9007199254740993"),
  spelt(stringOf([...'a:,"\\{}[] \n'.split(""), "🚀"], 6)).map(({ text }) => text),
);

/** JSON texts with odd spacing and escapes. The generator, not a parser, knows whether one repeats a key. */
export const { documents, objects } = fc.letrec<{ documents: Document; arrays: Document; objects: Document }>(
  (tie) => ({
    documents: fc.oneof(
      { maxDepth: 4 },
      scalars.map((text) => ({ text, repeatsKey: false })),
      tie("arrays"),
      tie("objects"),
    ),
    arrays: fc.tuple(fc.array(tie("documents"), { maxLength: 3 }), space).map(([items, gap]) => ({
      text: `[${gap}${items.map(({ text }) => text).join(`${gap},${gap}`)}${gap}]`,
      repeatsKey: items.some(({ repeatsKey }) => repeatsKey),
    })),
    objects: fc.tuple(fc.array(fc.tuple(keys, tie("documents")), { maxLength: 3 }), space).map(([members, gap]) => ({
      text: `${gap}{${gap}${members.map(([key, { text }]) => `${key.text}${gap}:${gap}${text}`).join(`${gap},`)}${gap}}`,
      repeatsKey:
        new Set(members.map(([key]) => key.value)).size < members.length ||
        members.some(([, { repeatsKey }]) => repeatsKey),
    })),
  }),
);
