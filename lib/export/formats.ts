import project from "../../package.json" with { type: "json" };
import type { SiemFormat } from "./config.ts";
import { FIELDS, type SiemField, type SiemEvent } from "./event.ts";

// With these no message reaches 8,096 bytes, past which rsyslog would read the rest as a message of its own.
/** @limit A value in a SIEM event. A longer one is cut, and ends in three dots. */
const MAX_VALUE_BYTES = 255;
/** @limit The reason in a SIEM event. A longer one is cut. */
const MAX_REASON_BYTES = 1023;
/** The one CEF field whose length in ArcSight's dictionary is below those. A UUID fits. */
const MAX_EVENT_ID_BYTES = 40;
const LIMITS: Partial<Record<SiemField, number>> = { reason: MAX_REASON_BYTES, eventId: MAX_EVENT_ID_BYTES };
const CUT = "...";

const DEVICE = `MCP Hangar|MCP Hangar|${project.version}`;
/** Not the pod's name: a SIEM makes a log source of each host, and every rollout would add more. */
const HOST = "mcp-hangar";
const LOCAL0 = 16;
const FIELD_NAMES = Object.keys(FIELDS) as SiemField[];
const UNPRINTABLE = /[\p{Cc}\p{Cs}\p{Zl}\p{Zp}\p{Bidi_Control}]/u;
const PLAIN = /^[\w .,:;/@*'()-]*$/;

/** A character that a format cannot carry becomes the text `\uXXXX`, whose backslash is escaped like any other. */
const spelled = (character: string): string => `\\\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;

const ESCAPES: Record<SiemFormat, Record<string, string>> = {
  cef: { "\\": "\\\\", "=": "\\=", "\n": "\\n", "\r": "\\r" },
  // Some parsers split the whole line at pipes to find the header.
  leef: { "\\": "\\\\", "\t": "\\t", "\n": "\\n", "\r": "\\r", "|": spelled("|") },
  syslog: { "\\": "\\\\", '"': '\\"', "]": "\\]" },
};

/** A long value is cut between characters, never inside an escape. */
function escaped(value: string, format: SiemFormat, limit: number): string {
  if (value.length <= limit && PLAIN.test(value)) return value;
  let [text, shortened, bytes] = ["", "", 0];
  for (const character of value) {
    const piece = ESCAPES[format][character] ?? (UNPRINTABLE.test(character) ? spelled(character) : character);
    bytes += Buffer.byteLength(piece);
    if (bytes > limit) return shortened + CUT;
    text += piece;
    if (bytes <= limit - CUT.length) shortened = text;
  }
  return text;
}

function pairsOf({ fields }: SiemEvent, format: SiemFormat): [key: string, value: string][] {
  const pairs: [string, string][] = [];
  for (const name of FIELD_NAMES) {
    const value = fields[name];
    const limit = LIMITS[name] ?? MAX_VALUE_BYTES;
    if (value) pairs.push([FIELDS[name][format], escaped(value, format, limit)]);
  }
  return pairs;
}

const titleOf = ({ kind }: SiemEvent): string => kind.name.replace(/\B(?=[A-Z])/g, " ");

function cef(event: SiemEvent): string {
  const { kind, time } = event;
  const extension = pairsOf(event, "cef").map(([keyAndLabel, value]) => {
    const [key, label] = keyAndLabel.split(" ");
    return label ? `${key}=${value} ${key}Label=${label}` : `${key}=${value}`;
  });
  const start = `${time ? `rt=${time.getTime()} ` : ""}dvchost=${HOST} act=${kind.name}`;
  return `CEF:0|${DEVICE}|${kind.id}|${titleOf(event)}|${kind.severity}|${[start, ...extension].join(" ")}`;
}

function leefTime(time: Date): string[] {
  const [, day, month, year] = time.toUTCString().split(" ");
  const clock = time.toISOString().slice(11, -1);
  return [`devTime=${month} ${day} ${year} ${clock} GMT`, "devTimeFormat=MMM dd yyyy HH:mm:ss.SSS z"];
}

function leef(event: SiemEvent): string {
  const { kind, time } = event;
  const attributes = [
    ...(time ? leefTime(time) : []),
    `sev=${kind.severity}`,
    ...pairsOf(event, "leef").map(([key, value]) => `${key}=${value}`),
  ];
  return `LEEF:2.0|${DEVICE}|${kind.id}|x09|${attributes.join("\t")}`;
}

function syslogHeader({ kind, time }: SiemEvent): string {
  return `<${LOCAL0 * 8 + kind.syslogSeverity}>1 ${time?.toISOString() ?? "-"} ${HOST} mcp-hangar - ${kind.id}`;
}

function syslog(event: SiemEvent): string {
  const parameters = pairsOf(event, "syslog").map(([key, value]) => ` ${key}="${value}"`);
  return `${syslogHeader(event)} [mcp@49152${parameters.join("")}] ${titleOf(event)}`;
}

/** One line, as a file holds it. */
export function lineOf(event: SiemEvent, format: SiemFormat): string {
  return { cef, leef, syslog }[format](event);
}

/**
 * For a syslog receiver, where CEF and LEEF travel as the text of an RFC 5424 message. The text has no byte order mark,
 * which would hide `CEF:` or `LEEF:` from a parser that looks at its start.
 */
export function syslogMessageOf(event: SiemEvent, format: SiemFormat): string {
  return format === "syslog" ? syslog(event) : `${syslogHeader(event)} - ${lineOf(event, format)}`;
}
