import { type JsonPath, type JsonString, positionsIn, stringsOf } from "../../policy/match/json-strings.ts";
import { META } from "../../lib/mcp/protocol.ts";
import {
  hasMatch,
  isProtocolMeta,
  type Pattern,
  type PatternSpan,
  patternSpans,
  valuesOf,
} from "../../policy/match/patterns.ts";
import { type SecretSpan, secretSpans, secretsIn } from "../../policy/match/secrets.ts";
import { SplitKey } from "./split-key.ts";

type Group = SecretSpan["group"];

/** A credential or a pattern's match in a message. `start` and `end` are positions in the message's text. */
export interface SecretMatch extends PatternSpan {
  isInKey: boolean;
  isNumber?: true;
  /** Given for the first few of each group. */
  path?: JsonPath;
}

const FIELDS_NAMED = 8;
const MAX_FIELD_STEPS = 12;
const PLAIN_KEY = /^[\w./-]{1,48}$/;
const BASE64 = /^[A-Za-z0-9+/=\r\n]+$/;
const MIN_BINARY_LENGTH = 256;

/** Ids and opaque tokens, which must go back to the server as they came. `*` is any one step. */
const OPAQUE_VALUES = [
  ["id"],
  ["result", "nextCursor"],
  ["result", "requestState"],
  ["result", "task", "taskId"],
  ["result", "tasks", "*", "taskId"],
  ["params", "requestId"],
  ["params", "progressToken"],
  ["params", "elicitationId"],
  ...["result", "params"].flatMap((part) => [
    [part, "taskId"],
    [part, "_meta", "progressToken"],
    [part, "_meta", META.subscriptionId],
    [part, "_meta", META.relatedTask, "taskId"],
  ]),
];
const OPAQUE_KEYS = ["result", "params"].map((part) => [part, "inputRequests", "*"]);

/** A pattern for dates or digits would match these, and no client could read the message without them. */
const PROTOCOL_VALUES = [
  "jsonrpc method error.code error.data.requested error.data.supported.* params.progress params.total",
  "result.protocolVersion result.supportedVersions.* result.resultType result.ttlMs result.cacheScope",
  "result.content.*.type result.content.*.mimeType result.content.*.annotations.lastModified result.contents.*.mimeType",
  ...["result", "params", "result.task", "result.tasks.*"].map(
    (task) => `${task}.status ${task}.createdAt ${task}.lastUpdatedAt ${task}.ttl ${task}.pollInterval`,
  ),
].flatMap((line) => line.split(" ").map((path) => path.split(".")));

function isAt(path: JsonPath, places: string[][]): boolean {
  return places.some(
    (steps) => steps.length === path.length && steps.every((step, depth) => step === "*" || step === path[depth]),
  );
}

function isOpaque({ path, isKey }: JsonString): boolean {
  return isAt(path, isKey ? OPAQUE_KEYS : OPAQUE_VALUES);
}

function isProtocol({ path, isKey }: JsonString): boolean {
  return isProtocolMeta(path, 1) || (isKey ? path.length <= 2 : isAt(path, PROTOCOL_VALUES));
}

/** An image or a blob. A megabyte of Base64 holds what looks like a short key too often, and redaction would spoil it. */
function isBinary({ path, value, isKey }: JsonString): boolean {
  const key = path.at(-1);
  return !isKey && (key === "data" || key === "blob") && value.length >= MIN_BINARY_LENGTH && BASE64.test(value);
}

/** Keys are the server's data too, so only plain ones are named. */
export function fieldOf(path: JsonPath, patterns: readonly Pattern[]): string {
  const steps = path.map((step) => {
    if (typeof step === "number") return `[${step}]`;
    const isPlain = PLAIN_KEY.test(step) && secretsIn(step).length === 0;
    return isPlain && !patterns.some((pattern) => hasMatch(step, pattern)) ? `.${step}` : ".*";
  });
  return steps.join("").slice(1);
}

/** Gathers the matches of one message. */
class Matches {
  readonly all: SecretMatch[] = [];
  readonly #counts = new Map<string, number>();
  readonly #text: string;

  constructor(text: string) {
    this.#text = text;
  }

  /** `spans` are in the value, by start. A number is taken whole. */
  add(string: JsonString, spans: readonly PatternSpan[]): void {
    const { isKey: isInKey, isNumber, value } = string;
    const startAt = positionsIn(this.#text, string);
    const endsAt = new Map<string, (offset: number) => number>();
    for (const { group, start, end } of spans) {
      const count = (this.#counts.get(group) ?? 0) + 1;
      this.#counts.set(group, count);
      const endAt = endsAt.get(group) ?? positionsIn(this.#text, string);
      endsAt.set(group, endAt);
      const path = count <= FIELDS_NAMED ? string.path.slice(0, MAX_FIELD_STEPS) : undefined;
      const [from, to] = isNumber ? [0, value.length] : [start, end];
      this.all.push({ group, start: startAt(from), end: endAt(to), isInKey, isNumber, path });
    }
  }
}

/** The credentials in a message's keys and strings, in order. */
export function findSecrets(text: string, groups: readonly Group[]): SecretMatch[] {
  // Only a \u escape can hide a credential from a search of the text as it is written.
  const suspects = text.includes("\\u") ? groups : secretsIn(text, groups);
  if (suspects.length === 0) return [];

  const matches = new Matches(text);
  let key: SplitKey | undefined;
  for (const string of stringsOf(text)) {
    const spans = secretSpans(string.value, suspects);
    const rest = key?.partOf(string, isBinary(string));
    if (rest) spans.unshift(rest);
    if (spans.length === 0 || isOpaque(string) || (!rest && isBinary(string))) continue;
    for (const { start, isOpen } of spans) if (isOpen) key = new SplitKey(string, start);
    matches.add(string, spans);
  }
  return matches.all;
}

/** The same for patterns. It throws a `Halt` past the limit of steps. */
export function findPatterns(text: string, patterns: readonly Pattern[], readsNumbers: boolean): SecretMatch[] {
  const matches = new Matches(text);
  for (const string of valuesOf(text)) {
    if ((string.isNumber && !readsNumbers) || isBinary(string)) continue;
    const spans = patternSpans(string.value, patterns).sort((a, b) => a.start - b.start);
    if (spans.length > 0 && !isOpaque(string) && !isProtocol(string)) matches.add(string, spans);
  }
  return matches.all;
}

/** The text with a mark in place of each match. All else stays byte for byte. */
export function redact(text: string, matches: readonly SecretMatch[]): string {
  let redacted = "";
  let at = 0;
  let keys = 0;
  for (const { group, start, end, isInKey, isNumber } of matches) {
    const quote = isNumber ? '"' : "";
    // Marks in keys are numbered, or two keys could become one.
    if (start >= at)
      redacted += `${text.slice(at, start)}${quote}[REDACTED:${group}${isInKey ? `:${++keys}` : ""}]${quote}`;
    at = Math.max(at, end);
  }
  return redacted + text.slice(at);
}
