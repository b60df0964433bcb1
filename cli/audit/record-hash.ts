import { canonicalJson, sha256 } from "../../policy/hash.ts";
import { isObject } from "../../lib/mcp/json.ts";
import type { LogEntry, RecordEntry } from "../logs/entry.ts";

const MAX_DEPTH = 256;
const ESCAPE = /\\./g;
const STRING = /"[^"]*"/g;

function isSorted(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  if (depth > MAX_DEPTH) throw new Error(`it nests deeper than ${MAX_DEPTH}`);
  if (!isObject(value)) return Object.values(value).every((item) => isSorted(item, depth + 1));
  let before = "";
  for (const key in value) {
    if (key < before || !isSorted(value[key], depth + 1)) return false;
    before = key;
  }
  return true;
}

function memberCount(json: string): number {
  return json.replace(ESCAPE, "").replace(STRING, "").split(":").length - 1;
}

/** The SHA-256 of a record's RFC 8785 form. Throws if it has no single one. */
export function recordHash({ record, text }: RecordEntry, next?: LogEntry): string {
  const lineHash = sha256(text);
  // The next record names this very text. If both are forged, no checkpoint will match them.
  if (next && "record" in next && next.record.prev === lineHash) return lineHash;
  // A line as the sidecar wrote it is in that form already, which is quicker to confirm than to make.
  if (isSorted(record, 0) && JSON.stringify(record) === text) return lineHash;
  const canonical = canonicalJson(record);
  // JSON.parse keeps the last of two equal keys, where a person or another program may read the first.
  if (memberCount(canonical) !== memberCount(text)) throw new Error("it has a key twice");
  return sha256(canonical);
}
