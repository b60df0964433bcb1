import { stringify } from "yaml";
import { isObject } from "../../lib/mcp/json.ts";
import { type LogRecord, shownPlace } from "../logs/entry.ts";
import { keyLine, findingLine } from "./report-text.ts";
import type { Explanation, CallRecordEntry } from "./explanation.ts";

/** The parts of a snapshot that can decide a call. */
const DECIDING_PARTS = ["policies", "closures", "guards", "blocks", "front"];
const DETAILS = [
  "would_be_action",
  "approval_id",
  "decided_by",
  "expected",
  "observed",
  "enforcement",
  "result_action",
  "secret_groups",
  "error_type",
  "duration_ms",
];

/** A field may hold anything, since the log may be forged. */
function shown(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

function joined(values: unknown[], separator: string): string {
  return values
    .filter((value) => value !== undefined && value !== null)
    .map(shown)
    .join(separator);
}

function ruleOf({ rule }: LogRecord): string {
  return isObject(rule) ? joined([rule.source, rule.field, rule.pattern], "  ") : "";
}

function callerOf({ identity_context: who }: LogRecord): string {
  if (!isObject(who)) return "anonymous";
  return joined(
    [who.user_id, who.tenant_id && `tenant ${shown(who.tenant_id)}`, who.issuer && `issuer ${shown(who.issuer)}`],
    ", ",
  );
}

function verdictLines({ record, vouched }: CallRecordEntry): string[] {
  const { arguments_bytes: bytes, arguments_hash: hash, arguments_key_id: keyId } = record;
  const digest = keyId ? `HMAC ${shown(hash)} under key ${shown(keyId)}` : `SHA-256 ${shown(hash)}`;
  const rows: [string, unknown][] = [
    ["Outcome", joined([record.outcome, record.gate], ", at gate ")],
    ...[record.reasons].flat().map((reason): [string, unknown] => ["Reason", reason]),
    ["Rule", ruleOf(record)],
    ["Call", joined([record.method, record.tool, record.prompt, record.host, record.port], " ")],
    ["Server", joined([record.server, record.gateway], ", through ")],
    ["Caller", callerOf(record)],
    ["Time", record.occurred_at],
    ["Arguments", hash && `${shown(bytes)} bytes, ${digest}`],
    ["Redacted", record.arguments_redacted],
    ["Evidence", vouched ? "a trusted checkpoint vouches for this verdict" : "NOT vouched for by a trusted checkpoint"],
  ];
  return rows.flatMap(([label, value]) => (value ? `${label.padEnd(11)}${shown(value)}` : []));
}

function recordLines({ record, place, vouched }: CallRecordEntry): string[] {
  const details = DETAILS.flatMap((field) => (record[field] === undefined ? [] : `${field} ${shown(record[field])}`));
  const grounds = record.outcome === undefined ? [ruleOf(record), joined([record.reasons].flat(), "; ")] : [];
  return [
    `${shown(record.occurred_at)}  ${record.event_type}  ${shownPlace(place)}${vouched ? "" : "  (not vouched for)"}`,
    ...[details.join(", "), ...grounds].filter(Boolean).map((line) => `  ${line}`),
  ];
}

function section(title: string, lines: string[]): string[] {
  return lines.length > 0 ? ["", title, ...lines.map((line) => `  ${line}`)] : [];
}

function yamlLines(value: unknown): string[] {
  return value ? stringify(value, { lineWidth: 0 }).trimEnd().split("\n") : [];
}

export function explanationLines(explanation: Explanation): string[] {
  const { verdict, snapshot, policies } = explanation;
  const parts = Object.entries(snapshot ?? {}).filter(
    ([name, part]) => DECIDING_PARTS.includes(name) && shown(part) !== "[]",
  );
  const isVouched = explanation.records.every(({ vouched }) => vouched);
  return [
    ...(verdict ? verdictLines(verdict) : ["No verdict"]),
    ...section("Records", explanation.records.flatMap(recordLines)),
    ...policies.flatMap(({ source, policyId, ruleSet }) =>
      section(joined(["Policy", source, policyId], " "), yamlLines(ruleSet)),
    ),
    ...section(
      `Snapshot ${shown(verdict?.record.snapshot_id)}`,
      yamlLines(parts.length > 0 && Object.fromEntries(parts)),
    ),
    ...section(
      isVouched ? "This establishes" : "If the records are genuine, this establishes",
      explanation.establishes,
    ),
    ...section("It does not establish", explanation.doesNotEstablish),
    ...section("Problems", [...explanation.problems, ...explanation.findings.map(findingLine)]),
    "",
    keyLine(explanation),
  ];
}
