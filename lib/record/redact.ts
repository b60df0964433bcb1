import { type Pattern, searchWithin } from "../../policy/match/patterns.ts";
import { isObject, type JsonObject } from "../mcp/json.ts";
import { type CredentialTest, credentialTestFor } from "./credential-names.ts";
import { type SensitiveSpan, sensitiveSpans } from "./sensitive.ts";

/** A place where the copy differs from the arguments. `length` counts characters, or entries that were cut. */
export interface Concealed {
  /** A JSON Pointer. */
  path: string;
  why: string;
  length: number;
}

export interface RedactedCopy {
  /** JSON, in which every number keeps its digits. */
  copy: string;
  /** Empty only if the copy is exact. */
  concealed: Concealed[];
}

interface Room {
  characters: number;
  entries: number;
}

/** Every string and list shrinks alike, so that padding one field does not push another out of sight. */
const ROOMS: Room[] = [
  { characters: Infinity, entries: Infinity },
  { characters: 8192, entries: 1024 },
  { characters: 2048, entries: 256 },
  { characters: 512, entries: 64 },
  { characters: 128, entries: 16 },
  { characters: 64, entries: 4 },
];
export const MAX_CONCEALED = 100;
const MAX_PATH_LENGTH = 256;
/** For the patterns of all policies. No caller's share pays for a copy, so it gets less than a verdict. */
const MAX_SEARCH_STEPS = 5_000_000;

class Literal {
  readonly source: string;
  constructor(source: string) {
    this.source = source;
  }
}

function lengthOf(value: unknown): number {
  if (typeof value === "string") return value.length;
  return value instanceof Literal ? value.source.length : JSON.stringify(value).length;
}

function remembering<In, Out>(work: (input: In) => Out): (input: In) => Out {
  const known = new Map<In, Out>();
  return (input) => {
    if (!known.has(input)) known.set(input, work(input));
    return known.get(input) as Out;
  };
}

/** The work that grows with the arguments, which all attempts share. */
interface Searches {
  keysOf: (object: JsonObject) => string[];
  credentialTestFor: (name: string) => CredentialTest | undefined;
  spansIn: (text: string) => SensitiveSpan[];
  lengthOf: (value: unknown) => number;
  /** A pattern can match a number, and a credential cannot. */
  readsNumbers: boolean;
}

/** One attempt at a copy. It stops writing once it is too long. */
class Copier {
  text = "";
  readonly concealed: Concealed[] = [];
  readonly #room: Room;
  readonly #maxLength: number;
  readonly #searches: Searches;

  constructor(room: Room, maxLength: number, searches: Searches) {
    this.#searches = searches;
    this.#room = room;
    this.#maxLength = maxLength;
  }

  get fits(): boolean {
    return this.text.length <= this.#maxLength;
  }

  write(value: unknown, path: string): void {
    if (value instanceof Literal) this.#writeNumber(value.source, path);
    else if (typeof value === "number") this.#writeNumber(JSON.stringify(value), path);
    else if (typeof value === "string") this.text += JSON.stringify(this.#shown(value, path));
    else if (Array.isArray(value)) this.#writeList(value, path);
    else if (isObject(value)) this.#writeObject(value, path);
    else this.text += JSON.stringify(value);
  }

  #writeNumber(written: string, path: string): void {
    const { readsNumbers, spansIn } = this.#searches;
    this.text += readsNumbers && spansIn(written).length > 0 ? JSON.stringify(this.#shown(written, path)) : written;
  }

  #writeList(items: unknown[], path: string): void {
    this.text += "[";
    for (let at = 0; at < Math.min(items.length, this.#room.entries) && this.fits; at++) {
      if (at > 0) this.text += ",";
      this.write(items[at], `${path}/${at}`);
    }
    const cut = items.length - this.#room.entries;
    if (cut > 0) this.text += `,"${this.#mark(path, "entries cut", cut, `CUT:${cut} entries`)}"`;
    this.text += "]";
  }

  #writeObject(object: JsonObject, path: string): void {
    const { keysOf, lengthOf } = this.#searches;
    const keys = keysOf(object);
    this.text += "{";
    for (const [at, key] of keys.entries()) {
      if (!this.fits || at >= this.#room.entries) break;
      const value = object[key];
      const shownKey = this.#shown(key, path);
      const inner = `${path}/${shownKey.replaceAll("~", "~0").replaceAll("/", "~1")}`;
      this.text += `${at > 0 ? "," : ""}${JSON.stringify(shownKey)}:`;
      if (!this.#isCredential(object, key)) this.write(value, inner);
      else this.text += `"${this.#mark(inner, "sensitive key", lengthOf(value), "REDACTED")}"`;
    }
    const cut = keys.length - this.#room.entries;
    if (cut > 0) this.text += `,"${this.#mark(path, "entries cut", cut, `CUT:${cut} entries`)}":null`;
    this.text += "}";
  }

  /** In a pair such as a header or an environment variable, `value` goes by the name beside it. */
  #isCredential(object: JsonObject, key: string): boolean {
    const value = object[key];
    if (value === null || typeof value === "boolean") return false;
    const names = /^value$/i.test(key) ? [object.name, object.Name, object.key, object.Key] : [key];
    return names.some((name) => typeof name === "string" && this.#searches.credentialTestFor(name)?.(value));
  }

  /** Secrets go before anything is cut, since half of one would no longer be known. */
  #shown(text: string, path: string): string {
    let shown = "";
    let from = 0;
    for (const { kind, start, end } of this.#searches.spansIn(text)) {
      shown += text.slice(from, start) + this.#mark(path, `secret pattern ${kind}`, end - start, `REDACTED:${kind}`);
      from = end;
    }
    shown += text.slice(from);
    const cut = shown.length - this.#room.characters;
    if (cut <= 0) return shown;
    const half = this.#room.characters / 2;
    const mark = this.#mark(path, "characters cut", cut, `CUT:${cut} characters`);
    return `${shown.slice(0, half)}${mark}${shown.slice(-half)}`.toWellFormed();
  }

  #mark(path: string, why: string, length: number, mark: string): string {
    const last = this.concealed[MAX_CONCEALED - 1];
    if (last) Object.assign(last, { path: "", why: "more places hidden or cut", length: last.length + length });
    else this.concealed.push({ path: path.slice(0, MAX_PATH_LENGTH).toWellFormed(), why, length });
    return `[${mark}]`;
  }
}

/** A copy of a call's arguments that may be shown and stored. `text` is JSON of a depth that has been checked. */
export function redactedCopy(text: string, maxLength: number, patterns: readonly Pattern[] = []): RedactedCopy {
  const value: unknown = JSON.parse(text, (_key, parsed: unknown, context?: { source?: string }) =>
    typeof parsed === "number" && context?.source && context.source !== String(parsed)
      ? new Literal(context.source)
      : parsed,
  );
  const searches: Searches = {
    keysOf: remembering(Object.keys),
    credentialTestFor: remembering(credentialTestFor),
    spansIn: remembering((each) => sensitiveSpans(each, patterns)),
    readsNumbers: patterns.length > 0,
    lengthOf: remembering(lengthOf),
  };
  let fitting: RedactedCopy | undefined;
  searchWithin(MAX_SEARCH_STEPS, patterns, () => {
    for (const room of ROOMS) {
      const copier = new Copier(room, maxLength, searches);
      copier.write(value, "");
      if (!copier.fits) continue;
      fitting = { copy: copier.text, concealed: copier.concealed };
      return;
    }
  });
  if (fitting) return fitting;
  const copy = JSON.stringify({ [`[CUT:${text.length} characters]`]: null });
  return { copy, concealed: [{ path: "", why: "characters cut", length: text.length }] };
}
