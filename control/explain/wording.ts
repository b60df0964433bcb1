import { isObject } from "../../lib/mcp/json.ts";
import type { CallExplanation, LogRecord } from "../api/wire/explanation.ts";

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
export function shown(value: unknown): string {
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function joined(values: unknown[], separator: string): string {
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
    [
      who.user_id,
      who.email !== who.user_id ? who.email : undefined,
      who.tenant_id && `tenant ${shown(who.tenant_id)}`,
      who.issuer && `issuer ${shown(who.issuer)}`,
    ],
    ", ",
  );
}

function credentialOf({ identity_context: who }: LogRecord): string {
  return isObject(who) ? joined([who.credential, who.client_id && `client ${shown(who.client_id)}`], ", ") : "";
}

export function summaryOf(record: LogRecord, evidence: string): CallExplanation["summary"] {
  const { arguments_bytes: bytes, arguments_hash: hash, arguments_key_id: keyId } = record;
  const digest = keyId ? `HMAC ${shown(hash)} under key ${shown(keyId)}` : `SHA-256 ${shown(hash)}`;
  const rows: [string, unknown][] = [
    ["Outcome", joined([record.outcome, record.gate], ", at gate ")],
    ...[record.reasons].flat().map((reason): [string, unknown] => ["Reason", reason]),
    ["Rule", ruleOf(record)],
    ["Call", joined([record.method, record.tool, record.prompt, record.host, record.port], " ")],
    ["Server", joined([record.server, record.gateway], ", through ")],
    ["Caller", callerOf(record)],
    ["Credential", credentialOf(record)],
    ["From", record.source_address],
    ["Time", record.occurred_at],
    ["Arguments", hash && `${shown(bytes)} bytes, ${digest}`],
    ["Redacted", record.arguments_redacted],
    ["Evidence", evidence],
  ];
  return rows.flatMap(([label, value]) => (value ? { label, text: shown(value) } : []));
}

export function detailsOf(record: LogRecord): string[] {
  const details = DETAILS.flatMap((field) => (record[field] === undefined ? [] : `${field} ${shown(record[field])}`));
  const grounds = record.outcome === undefined ? [ruleOf(record), joined([record.reasons].flat(), "; ")] : [];
  return [details.join(", "), ...grounds].filter(Boolean);
}
