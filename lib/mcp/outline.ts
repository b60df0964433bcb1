import { stringsOf } from "../../policy/match/json-strings.ts";
import { foldCase, isObject } from "./json.ts";
import { type Id, isId, MAX_ID_LENGTH } from "./message.ts";

const MAX_BYTES = 16 * 1024;
const QUOTE = 0x22;
const BACKSLASH = 0x5c;

/** The top level of a refused line, with all that is nested left out. So the line may be of any size or depth. */
export class Outline {
  readonly #kept: number[] = [];
  #depth = 0;
  #isInString = false;
  #isEscaped = false;

  add(bytes: Buffer): this {
    for (let at = 0; at < bytes.length && this.#kept.length < MAX_BYTES; at++) {
      const byte = bytes[at] ?? 0;
      const wasAtTop = this.#depth <= 1;
      if (this.#isEscaped) this.#isEscaped = false;
      else if (byte === QUOTE) this.#isInString = !this.#isInString;
      else if (this.#isInString) this.#isEscaped = byte === BACKSLASH;
      else if (byte === 0x7b || byte === 0x5b) this.#depth++;
      else if (byte === 0x7d || byte === 0x5d) this.#depth--;
      if (wasAtTop || this.#depth <= 1) this.#kept.push(byte);
    }
    return this;
  }

  /** Absent unless the line is plainly one or the other, and has only one id. */
  identity(): { kind: "request" | "response"; id: Id } | undefined {
    const text = Buffer.from(this.#kept).toString();
    let top: unknown;
    try {
      top = JSON.parse(text);
    } catch {
      return undefined;
    }
    if (!isObject(top)) return undefined;
    const isResponse = "result" in top || "error" in top;
    if (isResponse === "method" in top) return undefined;
    const ids = [...stringsOf(text)].filter(({ isKey, value }) => isKey && foldCase(value) === "id");
    if (ids.length !== 1 || !isId(top.id) || String(top.id).length > MAX_ID_LENGTH) return undefined;
    return { kind: isResponse ? "response" : "request", id: top.id };
  }
}
