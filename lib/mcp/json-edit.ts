import { endOfString } from "../../policy/match/json-strings.ts";

// Edits to text that has already parsed as JSON with no repeated keys. All outside the edit stays byte for byte.

interface Span {
  start: number;
  end: number;
}

interface Member {
  key: string;
  start: number;
  valueStart: number;
}

const QUOTE = 0x22;
const SCALAR = /[^\s,\]}]*/y;

/** The index of what comes next after any white space, commas and colons. */
function skipFiller(text: string, from: number): number {
  let at = from;
  for (let code = text.charCodeAt(at); code <= 0x20 || code === 0x2c || code === 0x3a; ) code = text.charCodeAt(++at);
  return at;
}

function endOfValue(text: string, start: number): number {
  if (!'"{['.includes(text.charAt(start))) {
    SCALAR.lastIndex = start;
    SCALAR.test(text);
    return SCALAR.lastIndex;
  }
  let depth = 0;
  let at = start;
  do {
    const code = text.charCodeAt(at);
    if (code === 0x7b || code === 0x5b) depth++;
    else if (code === 0x7d || code === 0x5d) depth--;
    at = code === QUOTE ? endOfString(text, at) : at + 1;
  } while (depth > 0 && at < text.length);
  return at;
}

/** The member that comes next after `from`, unless the object ends there. Its value is not read. */
function nextMember(text: string, from: number): Member | undefined {
  const start = skipFiller(text, from);
  if (text.charCodeAt(start) !== QUOTE) return undefined;
  const end = endOfString(text, start);
  const written = text.slice(start + 1, end - 1);
  const key = written.includes("\\") ? (JSON.parse(text.slice(start, end)) as string) : written;
  return { key, start, valueStart: skipFiller(text, end) };
}

/** Where the value at `path` is written. */
export function spanAt(text: string, path: readonly string[]): Span | undefined {
  let start = skipFiller(text, 0);
  for (const step of path) {
    let member = text[start] === "{" ? nextMember(text, start + 1) : undefined;
    while (member && member.key !== step) member = nextMember(text, endOfValue(text, member.valueStart));
    if (!member) return undefined;
    start = member.valueStart;
  }
  return { start, end: endOfValue(text, start) };
}

export function valueAt(text: string, path: readonly string[]): string | undefined {
  const span = spanAt(text, path);
  return span && text.slice(span.start, span.end);
}

/** Replaces the value at `path` by what `edit` makes of its text. A path that is absent changes nothing. */
export function editAt(text: string, path: readonly string[], edit: (value: string) => string): string {
  const span = spanAt(text, path);
  return span ? text.slice(0, span.start) + edit(text.slice(span.start, span.end)) + text.slice(span.end) : text;
}

export function setAt(text: string, path: readonly string[], value: unknown): string {
  return editAt(text, path, () => JSON.stringify(value));
}

export function keepItems(array: string, keep: (index: number) => boolean): string {
  return `[${itemsOf(array)
    .filter((_item, index) => keep(index))
    .join(",")}]`;
}

export function keepMembers(object: string, keep: (key: string) => boolean): string {
  const kept: string[] = [];
  for (let member = nextMember(object, 1); member; ) {
    const end = endOfValue(object, member.valueStart);
    if (keep(member.key)) kept.push(object.slice(member.start, end));
    member = nextMember(object, end);
  }
  return `{${kept.join(",")}}`;
}

export function itemsOf(array: string): string[] {
  const items: string[] = [];
  for (let at = skipFiller(array, 1); !"]}".includes(array.charAt(at)); ) {
    const end = endOfValue(array, at);
    items.push(array.slice(at, end));
    at = skipFiller(array, end);
  }
  return items;
}
