const BACKSLASH = 0x5c;
const NUMBER = /[\d.eE+-]+/y;

export type JsonPath = readonly (string | number)[];

export interface JsonString {
  value: string;
  /** Where its first character is written, just past the quote. */
  start: number;
  isKey: boolean;
  /** `value` is a number as it is written, from `start`. */
  isNumber?: true;
  /** For a key, it ends in that key. It changes as the walk goes on. */
  path: JsonPath;
}

/** The index just past the string that opens at `start`, or the text's length if it never closes. */
export function endOfString(text: string, start: number): number {
  for (let quote = text.indexOf('"', start + 1); quote >= 0; quote = text.indexOf('"', quote + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(quote - 1 - backslashes) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return quote + 1;
  }
  return text.length;
}

/** Every key and string of text that has already parsed as JSON, in order. */
export function* stringsOf(text: string, withNumbers = false): Generator<JsonString> {
  const path: (string | number)[] = [];
  let isKey = false;
  for (let at = 0; at < text.length; at++) {
    const character = text[at];
    if (character === '"') {
      const end = endOfString(text, at);
      const written = text.slice(at + 1, end - 1);
      const value = written.includes("\\") ? (JSON.parse(text.slice(at, end)) as string) : written;
      if (isKey) path[path.length - 1] = value;
      yield { value, start: at + 1, isKey, path };
      isKey = false;
      at = end - 1;
    } else if (character === "{" || character === "[") {
      isKey = character === "{";
      path.push(isKey ? "" : 0);
    } else if (character === "}" || character === "]") path.pop();
    else if (character === ",") {
      const step = path.at(-1);
      isKey = typeof step === "string";
      if (typeof step === "number") path[path.length - 1] = step + 1;
    } else if (withNumbers && "-0123456789".includes(character ?? " ")) {
      NUMBER.lastIndex = at;
      const value = NUMBER.exec(text)?.[0] ?? "0";
      yield { value, start: at, isKey: false, isNumber: true, path };
      at += value.length - 1;
    }
  }
}

/** Gives where in the text each offset into a string's value is written. Offsets must not go down. */
export function positionsIn(text: string, { start }: JsonString): (offset: number) => number {
  let at = start;
  let passed = 0;
  return (offset) => {
    for (; passed < offset; passed++) at += text[at] !== "\\" ? 1 : text[at + 1] === "u" ? 6 : 2;
    return at;
  };
}
