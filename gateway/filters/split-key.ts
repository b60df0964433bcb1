import type { JsonPath, JsonString } from "../../policy/match/json-strings.ts";
import { endOfPem, type SecretSpan } from "../../policy/match/secrets.ts";

// A digest in hex is no line of a key.
const FULL_LINE = /(?<![A-Za-z0-9+/])(?![0-9A-Fa-f]{40})[A-Za-z0-9+/]{60}/;
const NARROW_LINE = /(?<![A-Za-z0-9+/])(?![0-9A-Fa-f]{16})[A-Za-z0-9+/]{16}/;
const ONLY_BASE64 = /^[A-Za-z0-9+/=\s]+$/;
const PROSE = /[a-z] [a-z]+ [a-z]/;
/** Room for a key's headers, or for its short last line and checksum. */
const MAX_GAP = 8;

/** Equal for the lines of one text, be they items of a list, a field of each item, or under numbered keys. */
function columnOf(path: JsonPath): string {
  return [path.length, ...path.slice(-3).map((step) => String(step).slice(0, 48).replace(/\d+/g, ""))].join();
}

/** Follows a private key that one string began, as when a file comes as a list of lines. It may be a mere mention. */
export class SplitKey {
  /** Named in a sentence, it takes a full line to show that a key follows. */
  readonly #isInProse: boolean;
  #column: string;
  #hasBody: boolean;
  #isAtStart = true;
  #gap = 0;

  constructor({ path, value }: JsonString, start: number) {
    this.#isInProse = PROSE.test(value);
    this.#column = columnOf(path);
    this.#hasBody = FULL_LINE.test(value.slice(start));
  }

  /** What the key takes of a later string. Each must be shown, in order. */
  partOf({ value, isKey, path }: JsonString, isBinary: boolean): SecretSpan | undefined {
    if (isKey || value === "" || this.#gap > MAX_GAP) return undefined;
    const column = columnOf(path);
    // The body may have a field of its own, straight after the opening line.
    if (this.#isAtStart && !isBinary && ONLY_BASE64.test(value) && FULL_LINE.test(value)) this.#column = column;
    this.#isAtStart = false;
    if (column !== this.#column) return undefined;

    const end = endOfPem(value, 0);
    const isProse = PROSE.test(value);
    const isLine = (isProse || this.#isInProse ? FULL_LINE : NARROW_LINE).test(value);
    this.#hasBody ||= isLine;
    this.#gap = end !== undefined ? Infinity : isLine ? 0 : this.#gap + 1;
    const isPart = isLine || (this.#hasBody && (end !== undefined || !isProse));
    return isPart ? { group: "pem-blocks", start: 0, end: end ?? value.length } : undefined;
  }
}
