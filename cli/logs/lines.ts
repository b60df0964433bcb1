import { isUtf8 } from "node:buffer";
import { isObject } from "../../lib/mcp/json.ts";
import { NOT_UTF8 } from "../utf8.ts";
import type { LogEntry, LogRecord, Place } from "./entry.ts";
import { contradictsLog, isDisguisedCall, looksLikeRecord } from "./forgery.ts";

/** @limit Characters in a line of a log that a command reads. A longer line is `unreadable`. */
export const MAX_LINE_LENGTH = 16 * 1024 * 1024;
const MAX_OPEN_LINES = 16;
const TOO_LONG = "the line is longer than 16 MiB";

/** What a CRI runtime writes: time, stream, and P for a part or F for the end of a line. */
const CRI = /^([^{]{0,512}?)\d{4}-\d\d-\d\dT\S{8,40} (stdout|stderr) ([PF])(?::\S*)?(?: |$)/;
const DOCKER_FIELDS = new Set(["log", "stream", "time", "attrs"]);
const OBJECT_START = /^\{ ?"\w/;
const BEFORE_VALUE = /[:,[ ]/;
const RECORD_FIELD = /"(?:event_type|produced_by)\\?"/;

/** Most lines are ASCII, which is the same in both. */
function recoded(text: string, from: "latin1" | "utf8", to: "latin1" | "utf8"): string {
  return Buffer.byteLength(text) === text.length ? text : Buffer.from(text, from).toString(to);
}

/** What follows a record must not hide it from the check, while a person or grep still reads it. */
function jsonIn(line: string): string {
  const start = line.indexOf("{");
  return start < 0 ? "" : line.slice(start, line.lastIndexOf("}") + 1);
}

function parsed(text: string): unknown {
  try {
    return text ? JSON.parse(text) : undefined;
  } catch {
    return undefined;
  }
}

function isRecord(value: unknown): value is LogRecord {
  return isObject(value) && typeof value.event_type === "string";
}

/**
 * Turns one file's UTF-8 into entries: takes off prefixes, and joins what the runtime split.
 * A runtime may split inside a character, so a line is held as latin1, a character for each byte, until it is whole.
 */
export class LineReader {
  /** Whether every line so far was UTF-8. */
  isUtf8 = true;
  readonly #file: string;
  /** Lines that the runtime has begun and not ended, by stream. */
  readonly #open = new Map<string, { text: string; end: string; place: Place }>();
  #line = 0;
  #rest = "";
  #entries: LogEntry[] = [];

  constructor(file: string) {
    this.#file = file;
  }

  push(bytes: Buffer): LogEntry[] {
    const lines = bytes.toString("latin1").split("\n");
    const rest = lines.pop() ?? "";
    for (const line of lines) {
      this.#read(this.#rest + line);
      this.#rest = "";
    }
    if (this.#rest.length <= MAX_LINE_LENGTH) this.#rest += rest;
    return this.#take();
  }

  end(): LogEntry[] {
    if (this.#rest) this.#read(this.#rest);
    for (const stream of this.#open.keys()) this.#close(stream);
    return this.#take();
  }

  #take(): LogEntry[] {
    const entries = this.#entries;
    this.#entries = [];
    return entries;
  }

  #read(raw: string): void {
    const place = { file: this.#file, line: ++this.#line };
    const line = raw.endsWith("\r") ? raw.slice(0, -1) : raw;
    const cri = line.startsWith("{") || line.length > MAX_LINE_LENGTH ? null : CRI.exec(line);
    if (!cri) return this.#parse(line, place, true);
    this.#join(
      `${recoded(cri[1] ?? "", "latin1", "utf8").trim()}${cri[2]}`,
      line.slice(cri[0].length),
      cri[3] === "F",
      place,
    );
  }

  #join(stream: string, part: string, isLast: boolean, place: Place): void {
    // A shipper may take off the line break that marks an end. An object that no JSON can hold here begins a new line.
    if (OBJECT_START.test(part) && !BEFORE_VALUE.test(this.#open.get(stream)?.end ?? "")) this.#close(stream);
    const open = this.#open.get(stream);
    if (!open && isLast) return this.#parse(part, place, false);
    if (!open) this.#open.set(stream, { text: part, end: part.slice(-1), place });
    else {
      if (open.text.length <= MAX_LINE_LENGTH) open.text += part;
      open.end = part.at(-1) ?? open.end;
    }
    if (isLast || this.#open.size > MAX_OPEN_LINES) this.#close(stream);
  }

  #close(stream: string): void {
    const open = this.#open.get(stream);
    this.#open.delete(stream);
    if (open) this.#parse(open.text, open.place, false);
  }

  #parse(raw: string, place: Place, mayBeWrapped: boolean): void {
    if (raw.length > MAX_LINE_LENGTH) return void this.#entries.push({ fault: TOO_LONG, place });
    const line = recoded(raw, "latin1", "utf8");
    const isMisread = line.includes("\ufffd") && !isUtf8(Buffer.from(raw, "latin1"));
    if (isMisread) this.isUtf8 = false;
    const text = jsonIn(line);
    const value = parsed(text);
    const forged = (fault: string): void => void this.#entries.push({ fault, place, isForged: true });
    if (mayBeWrapped && isObject(value) && typeof value.log === "string") {
      const { log, stream } = value;
      if (contradictsLog(value, text, () => parsed(jsonIn(log))))
        forged("the fields beside log are not those of the record in it");
      // Docker's json-file driver ends a whole line with a line break. Shippers take it off, and add fields.
      const isPart =
        !log.endsWith("\n") && value.time !== undefined && Object.keys(value).every((key) => DOCKER_FIELDS.has(key));
      const part = recoded(log.replace(/\r?\n$/, ""), "utf8", "latin1");
      this.#join(typeof stream === "string" ? stream : "", part, !isPart, place);
    } else if (isRecord(value)) {
      if (isDisguisedCall(value)) forged("a record about a chain has the fields of a call");
      else this.#entries.push({ record: value, text, place });
      // The record is still checked, or one stray byte would hide a forgery.
      if (isMisread) this.#entries.push({ fault: `the line is ${NOT_UTF8}`, place });
    } else if (looksLikeRecord(value))
      forged("the line has a record's fields, but its event_type is absent or malformed");
    else if (isObject(value) && "level" in value) {
      if (Object.values(value).some((field) => looksLikeRecord(typeof field === "string" ? parsed(field) : field)))
        this.#entries.push({ fault: "the record is wrapped in a field other than log; unwrap it", place });
    } else if (RECORD_FIELD.test(line.replaceAll("\0", ""))) {
      this.#entries.push({
        fault: "the line looks like a record, but is not a whole one in this file's encoding",
        place,
      });
    }
  }
}
