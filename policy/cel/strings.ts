import { type CelFunc, type CelList, CelScalar, celMethod, listType } from "@bufbuild/cel";
import { strings } from "@bufbuild/cel/ext";
import { spend } from "../cost.ts";

// CEL's string extensions, as cel-go defines them. Only `format` is the library's: its others count UTF-16 units where
// `size` counts code points, drop the rest of a limited `split`, and take quadratic time to `replace`.

const { DYN, INT, STRING } = CelScalar;
const LIST = listType(DYN);

/** These two pay for memory as well as time, so that what one call's rules build stays near 50 MB. */
const STEPS_PER_BUILT_CHARACTER = 2;
const STEPS_PER_PIECE = 50;
const COMPARISONS_PER_STEP = 8;
const SURROGATE = /[\ud800-\udfff]/;
const NOT_SPACE = /\P{White_Space}/u;
const SPACE = /\p{White_Space}/u;

function after(text: string, offset: number): number {
  return offset + ((text.codePointAt(offset) ?? 0) > 0xffff ? 2 : 1);
}

/** Where the code point of that index starts. The end of the text counts as one. */
function offsetOf(text: string, index: bigint): number {
  let offset = Number(index);
  if (offset > 0 && SURROGATE.test(text)) {
    spend(text.length);
    let left = offset;
    for (offset = 0; left > 0 && offset <= text.length; left--) offset = after(text, offset);
  }
  if (offset < 0 || offset > text.length) throw new Error("the index is out of range");
  return offset;
}

function indexAt(text: string, offset: number): bigint {
  if (offset <= 0 || !SURROGATE.test(text)) return BigInt(offset);
  spend(offset);
  let index = 0;
  for (let at = 0; at < offset; at = after(text, at)) index++;
  return BigInt(index);
}

/** At worst, all of `sought` is compared at each place. */
function payToSearch(text: string, sought: string): void {
  spend((text.length * Math.min(sought.length, text.length)) / COMPARISONS_PER_STEP);
}

function indexOf(this: string, sought: string, from = 0n): bigint {
  payToSearch(this, sought);
  return indexAt(this, this.indexOf(sought, offsetOf(this, from)));
}

function lastIndexOf(this: string, sought: string, from?: bigint): bigint {
  payToSearch(this, sought);
  return indexAt(this, this.lastIndexOf(sought, from === undefined ? this.length : offsetOf(this, from)));
}

function charAt(this: string, index: bigint): string {
  const offset = offsetOf(this, index);
  return this.slice(offset, after(this, offset));
}

function substring(this: string, start: bigint, end?: bigint): string {
  if (end !== undefined && start > end) throw new Error("the start is past the end");
  return this.slice(offsetOf(this, start), end === undefined ? undefined : offsetOf(this, end));
}

/** Swaps the case of the 26 letters that begin with `first`. */
function swapCase(text: string, first: "A" | "a"): string {
  spend(text.length * STEPS_PER_BUILT_CHARACTER);
  const from = first.charCodeAt(0);
  const bytes = Buffer.from(text, "utf16le");
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code >= from && code < from + 26) bytes[at * 2] = code ^ 0x20;
  }
  return bytes.toString("utf16le");
}

function trim(this: string): string {
  const start = this.search(NOT_SPACE);
  if (start < 0) return "";
  let end = this.length;
  for (; SPACE.test(this.charAt(end - 1)); end--) spend(4);
  return this.slice(start, end);
}

/** Cuts at most `cuts` times, or everywhere if that is negative. An empty separator lies around each code point. */
function cut(text: string, separator: string, cuts: number): string[] {
  payToSearch(text, separator);
  const pieces: string[] = [];
  let start = 0;
  while (pieces.length !== cuts) {
    const end = separator === "" && pieces.length > 0 ? after(text, start) : text.indexOf(separator, start);
    if (end < 0 || end > text.length) break;
    spend(STEPS_PER_PIECE);
    pieces.push(text.slice(start, end));
    start = end + separator.length;
  }
  pieces.push(text.slice(start));
  return pieces;
}

function split(this: string, separator: string, limit = -1n): string[] {
  if (limit === 0n) return [];
  if (separator !== "") return cut(this, separator, Number(limit) - 1);
  return cut(this, "", Number(limit)).filter((piece) => piece !== "");
}

function joined(pieces: string[], separator: string): string {
  const length = pieces.reduce((sum, piece) => sum + piece.length, separator.length * Math.max(0, pieces.length - 1));
  spend(length * STEPS_PER_BUILT_CHARACTER);
  return pieces.join(separator);
}

function replace(this: string, sought: string, replacement: string, limit = -1n): string {
  return joined(cut(this, sought, Number(limit)), replacement);
}

function join(this: CelList, separator = ""): string {
  spend(this.size * STEPS_PER_PIECE);
  const pieces = [...this];
  if (!pieces.every((piece) => typeof piece === "string")) throw new Error("expected a list of strings");
  return joined(pieces, separator);
}

function reverse(this: string): string {
  return joined(cut(this, "", -1).reverse(), "");
}

export const STRING_FUNCTIONS: CelFunc[] = [
  celMethod("charAt", STRING, [INT], STRING, charAt),
  celMethod("indexOf", STRING, [STRING], INT, indexOf),
  celMethod("indexOf", STRING, [STRING, INT], INT, indexOf),
  celMethod("lastIndexOf", STRING, [STRING], INT, lastIndexOf),
  celMethod("lastIndexOf", STRING, [STRING, INT], INT, lastIndexOf),
  celMethod("lowerAscii", STRING, [], STRING, function () {
    return swapCase(this, "A");
  }),
  celMethod("upperAscii", STRING, [], STRING, function () {
    return swapCase(this, "a");
  }),
  celMethod("replace", STRING, [STRING, STRING], STRING, replace),
  celMethod("replace", STRING, [STRING, STRING, INT], STRING, replace),
  celMethod("split", STRING, [STRING], LIST, split),
  celMethod("split", STRING, [STRING, INT], LIST, split),
  celMethod("substring", STRING, [INT], STRING, substring),
  celMethod("substring", STRING, [INT, INT], STRING, substring),
  celMethod("trim", STRING, [], STRING, trim),
  celMethod("reverse", STRING, [], STRING, reverse),
  celMethod("join", LIST, [], STRING, join),
  celMethod("join", LIST, [STRING], STRING, join),
  ...strings.filter(({ name }) => name === "format"),
];
