/** Fields to write: text, or further fields. */
export type Fields = ReadonlyMap<string, string | Fields>;

/** How the entries of a map are written. */
export interface EntryStyle {
  isJson: boolean;
  isFlow: boolean;
  isOneLine: boolean;
  /** Whether even a plain word is put in quotes. */
  quotesFields: boolean;
  /** That of the map's entries, and what each further level adds. */
  indent: string;
  step: string;
}

export const BLOCK_STYLE: EntryStyle = {
  isJson: false,
  isFlow: false,
  isOneLine: false,
  quotesFields: false,
  indent: "",
  step: "  ",
};

/** YAML allows a key on the line of its value only up to this length. */
const MAX_IMPLICIT_KEY = 1000;
/** The names of a spec's own fields. Any other key may be a server's text. */
const FIELD_NAMES = new Set(["spec", "toolProjection", "pins", "instructionsPin"]);

/** In ASCII and in quotes, so that no name is read as syntax or passes for another. */
export function quoted(text: string, isJson: boolean): string {
  // JSON escapes each half of a surrogate pair, which YAML forbids.
  const escaped = text.replace(isJson ? /["\\]|[^ -~]/g : /["\\]|[^ -~]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    if ('"\\'.includes(character)) return `\\${character}`;
    return code > 0xffff ? `\\U${code.toString(16).padStart(8, "0")}` : `\\u${code.toString(16).padStart(4, "0")}`;
  });
  return `"${escaped}"`;
}

/** The lines of a map in braces. */
export function flowMap(fields: Fields, style: EntryStyle): string[] {
  const lines = entryLines(fields, style);
  if (style.isOneLine || fields.size === 0) return [`{${lines.join("")}}`];
  return ["{", ...lines.map((line) => style.step + line), "}"];
}

function linesOf(name: string, value: string | Fields, style: EntryStyle): string[] {
  const { isJson, isFlow, quotesFields, step } = style;
  const key = FIELD_NAMES.has(name) && !quotesFields ? name : quoted(name, isJson);
  if (typeof value === "string") {
    const text = `: ${quoted(value, isJson)}`;
    if (isJson || key.length <= MAX_IMPLICIT_KEY) return [key + text];
    return isFlow ? [`? ${key} ${text}`] : [`? ${key}`, text];
  }
  if (!isFlow && value.size > 0) return [`${key}:`, ...entryLines(value, style).map((line) => step + line)];
  const [first, ...rest] = flowMap(value, style);
  return [`${key}: ${first}`, ...rest];
}

/** The lines of a map's entries, with no indent of their own. */
export function entryLines(fields: Fields, style: EntryStyle): string[] {
  const entries = [...fields].map(([name, value]) => linesOf(name, value, style));
  if (style.isOneLine) return [entries.flat().join(", ")];
  const hasComma = (index: number): boolean => style.isFlow && index < entries.length - 1;
  return entries.flatMap((lines, index) => (hasComma(index) ? lines.with(-1, `${lines.at(-1)},`) : lines));
}
