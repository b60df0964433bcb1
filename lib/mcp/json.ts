import { endOfString } from "../../policy/match/json-strings.ts";
import { foldCase, isObject, type JsonObject } from "../../policy/match/values.ts";

export { foldCase, isObject, type JsonObject };

// `String` and `Number` throw on some parsed JSON, such as `{"toString":1}`. These never do.

export function stringOrEmpty(value: unknown): string {
  return typeof value === "string" ? value : "";
}

export function numberOrNaN(value: unknown): number {
  return typeof value === "number" ? value : Number.NaN;
}

/** Text that two JSON parsers might read differently, or that is over a limit. The message quotes none of it. */
export class UnreadableJson extends Error {
  readonly isSyntaxError: boolean;
  constructor(message: string, isSyntaxError = false) {
    super(message);
    this.isSyntaxError = isSyntaxError;
  }
}

export interface ParsedJson {
  text: string;
  value: unknown;
  /** Some number has more digits than a double holds, so `value` is not all that the text says. */
  isRounded: boolean;
  /** How many items and members it has, at all depths. An empty array or object counts as holding one. */
  entries: number;
}

interface Bounds {
  depth: number;
  /** Two bytes of text can make an object of 64, so a limit of size alone does not bound memory or time. */
  entries: number;
}

interface Survey extends Pick<ParsedJson, "entries" | "isRounded"> {
  members: number;
}

const QUOTE = 0x22;
const COMMA = 0x2c;
const utf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

export function decodeUtf8(bytes: Uint8Array): string {
  try {
    return utf8.decode(bytes);
  } catch {
    throw new UnreadableJson("the text is not valid UTF-8", true);
  }
}

function significantDigits(literal: string): string {
  const digits = (literal.split(/e/i, 1)[0] ?? "").replace(/[-.]/g, "");
  let end = digits.length;
  while (digits[end - 1] === "0") end--;
  return digits.slice(0, end).replace(/^0+/, "");
}

/** Whether a number's literal says more than the double that it is read as. */
export function isRoundedNumber(literal: string): boolean {
  const shortest = String(Number(literal));
  return literal !== shortest && significantDigits(literal) !== significantDigits(shortest);
}

function isDigit(code: number): boolean {
  return code >= 0x30 && code <= 0x39;
}

function isExponentMark(code: number): boolean {
  return code === 0x65 || code === 0x45;
}

function isInNumber(code: number): boolean {
  return isDigit(code) || code === 0x2e || code === 0x2d || code === 0x2b || isExponentMark(code);
}

/** Looks past one space. */
function isNumberAt(text: string, at: number): boolean {
  const code = text.charCodeAt(text.charCodeAt(at) === 0x20 ? at + 1 : at);
  return code === 0x2d || isDigit(code);
}

/** Runs before the parser, so that a deep or crowded document is refused without being built. */
function survey(text: string, bounds: Bounds, readsNumbers: boolean): Survey {
  let entries = 0;
  let members = 0;
  let depth = 0;
  let isRounded = false;
  for (let at = 0; at < text.length; ) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (isDigit(code)) {
      const start = at;
      let hasExponent = false;
      for (let next = code; isInNumber(next); next = text.charCodeAt(++at)) hasExponent ||= isExponentMark(next);
      if (readsNumbers && !isRounded && (at - start > 15 || hasExponent))
        isRounded = isRoundedNumber(text.slice(start, at));
    } else {
      if (code === 0x3a) members++;
      else if (code === 0x7d || code === 0x5d) depth--;
      else if (code === COMMA || code === 0x7b || code === 0x5b) {
        if (code !== COMMA && ++depth > bounds.depth)
          throw new UnreadableJson(`the JSON is nested deeper than the limit of ${bounds.depth} levels`);
        // A list of numbers, such as an embedding, is cheap to hold.
        entries += code === COMMA && isNumberAt(text, at + 1) ? 0.5 : 1;
        if (entries > bounds.entries)
          throw new UnreadableJson(`the JSON is over the limit of ${bounds.entries} items and members`);
      }
      at++;
    }
  }
  return { members, entries, isRounded };
}

function checkKeys(keys: string[]): void {
  let isAllFolded = true;
  for (const key of keys) {
    if (key === "__proto__") throw new UnreadableJson("the key __proto__ is not accepted");
    // Some Node releases can be primed to misread an escaped key, and the misreading always holds a backslash.
    if (key.includes("\\")) throw new UnreadableJson("a key holds a backslash");
    if (!key.isWellFormed()) throw new UnreadableJson("a key holds a lone surrogate");
    isAllFolded &&= foldCase(key) === key;
  }
  if (!isAllFolded && new Set(keys.map(foldCase)).size < keys.length) {
    throw new UnreadableJson("two keys of one object differ only in letter case");
  }
}

/** Recursion is safe here, as the depth has been checked. */
function countMembers(value: unknown, isStrict: boolean): number {
  if (typeof value !== "object" || value === null) {
    if (!isStrict) return 0;
    if (typeof value === "string" && !value.isWellFormed()) throw new UnreadableJson("a string holds a lone surrogate");
    if (typeof value === "number" && !Number.isFinite(value)) throw new UnreadableJson("a number is too large");
    return 0;
  }
  let members = 0;
  if (Array.isArray(value)) {
    for (const item of value) members += countMembers(item, isStrict);
    return members;
  }
  if (isStrict) checkKeys(Object.keys(value));
  for (const key in value) members += 1 + countMembers((value as JsonObject)[key], isStrict);
  return members;
}

function parse(text: string, bounds: Bounds, isStrict: boolean): ParsedJson {
  const { members, entries, isRounded } = survey(text, bounds, isStrict);
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new UnreadableJson("the text is not one JSON document", true);
  }
  // Each member has one colon, so fewer keys than colons means that a key was repeated.
  if (countMembers(value, isStrict) !== members) throw new UnreadableJson("an object repeats a key");
  return { text, value, isRounded, entries };
}

/** @limit Levels of nesting in a request. A deeper one is refused. */
const MAX_REQUEST_DEPTH = 64;
/** @limit Levels of nesting in a reply or event. A deeper one fails its request. */
const MAX_REPLY_DEPTH = 256;
/** @limit Items and members in a request, of which a number in a list counts half. A larger one is refused. */
const MAX_REQUEST_ENTRIES = 250_000;
/** @limit Items and members in a reply or event. A larger one fails its request. */
const MAX_REPLY_ENTRIES = 2_000_000;
const REQUEST: Bounds = { depth: MAX_REQUEST_DEPTH, entries: MAX_REQUEST_ENTRIES };
const REPLY: Bounds = { depth: MAX_REPLY_DEPTH, entries: MAX_REPLY_ENTRIES };

/** For what is to be judged: refuses whatever another parser might read differently. */
export function parseStrictJson(text: string): ParsedJson {
  return parse(text, REQUEST, true);
}

/** For a server's replies, whose data may have any keys: refuses only repeated keys and what is over a limit. */
export function parseReplyJson(text: string): Pick<ParsedJson, "value"> {
  return parse(text, REPLY, false);
}

/** Whether some number in a JSON text says more than the double that it is read as. */
export function hasRoundedNumber(text: string): boolean {
  return survey(text, { depth: Infinity, entries: Infinity }, true).isRounded;
}

export function objectIn(holder: JsonObject | undefined, key: string): JsonObject {
  const value = holder?.[key];
  return isObject(value) ? value : {};
}
