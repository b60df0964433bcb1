import { Type } from "typebox";
import type { JsonObject } from "../../lib/mcp/json.ts";
import { validator } from "../../lib/validator.ts";
import type { IndexedCall } from "../api/wire/calls.ts";
import { DECISIONS } from "../explain/explanation.ts";
import type { CallSource } from "./interface.ts";
import { type CallRow, KINDS, keyOf, type RecordRow } from "./tables.ts";

/** @limit A record in the call index. A larger one is rejected, and leaves a gap. */
const MAX_LINE_BYTES = 64 * 1024;
/** @limit A record of rules in the call index. A larger one is rejected. */
export const MAX_RULES_BYTES = 1024 * 1024;
/** A value that is nested far deeper can be read, but would fail each answer that holds it. */
const MAX_DEPTH = 64;
/** @limit How far ahead a record may be dated. The call index rejects a later one. */
const MAX_CLOCK_LEAD_MS = 10 * 60_000;
/** Rules are logged again every 5 minutes while there are calls, and must outlast the calls that follow them. */
const RULES_LEAD_MS = 10 * 60_000;
/** What SQLite spends beside the line, on indexes and partly filled pages. */
const RECORD_OVERHEAD_BYTES = 350;
const CALL_OVERHEAD_BYTES = 1000;

const ENDINGS = new Set(["ToolInvocationCompleted", "ToolInvocationFailed"]);
const RULE_IDS = new Map([
  ["EgressPolicySet", "policy_id"],
  ["SnapshotApplied", "snapshot_id"],
]);

const text = Type.Optional(Type.String());
const texts = (names: string): Record<string, typeof text> =>
  Object.fromEntries(names.split(" ").map((name) => [name, text]));

/** Those who show a call rely on these types. */
const isStamped = validator<Stamped>(
  Type.Object({
    event_type: Type.String(),
    occurred_at: Type.String({ pattern: "^\\d{4}-\\d\\d-\\d\\dT[\\d:.]{8,18}Z$" }),
    produced_by: Type.String({ pattern: "^[ -~]{1,512}$" }),
    seq: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
    ...texts("server gateway correlation_id action gate method tool prompt rule_kind policy_id snapshot_id"),
    ...texts("approval_id decided_by source_address error_type"),
    outcome: Type.Optional(Type.Enum(["allow", "deny"])),
    duration_ms: Type.Optional(Type.Number()),
    result_size_bytes: Type.Optional(Type.Number()),
    reasons: Type.Optional(Type.Array(Type.String())),
    rule: Type.Optional(Type.Object({ source: Type.String(), ...texts("field pattern") })),
    identity_context: Type.Optional(
      Type.Union([
        Type.Null(),
        Type.Object({
          user_id: Type.String(),
          tenant_id: Type.Optional(Type.Union([Type.Null(), Type.String()])),
          ...texts("issuer principal_type credential client_id email"),
        }),
      ]),
    ),
  }),
);

export type Stamped = JsonObject & Partial<IndexedCall> & Pick<IndexedCall, "event_type" | "produced_by" | "seq">;

export interface Line {
  text: string;
  bytes: number;
  record: Stamped;
  at: number;
}

function isShallow(value: unknown, depth: number): boolean {
  if (typeof value !== "object" || value === null) return true;
  return depth > 0 && Object.values(value).every((inner) => isShallow(inner, depth - 1));
}

function parsed(line: string): unknown {
  try {
    return JSON.parse(line);
  } catch {
    return undefined;
  }
}

/** Nothing for a line that is malformed, too long, or dated so far ahead that it would stay first in every list. */
export function readLine(line: string, now: number): Line | undefined {
  const bytes = Buffer.byteLength(line);
  const record = bytes > MAX_RULES_BYTES ? undefined : parsed(line);
  if (!isShallow(record, MAX_DEPTH) || !isStamped(record)) return undefined;
  const at = Date.parse(record.occurred_at ?? "");
  if (!(at > 0 && at <= now + MAX_CLOCK_LEAD_MS)) return undefined;
  return bytes <= MAX_LINE_BYTES || RULE_IDS.has(record.event_type) ? { text: line, bytes, record, at } : undefined;
}

/** An MCPGateway names the server that it refused a call to. Such a record is still the MCPGateway's. */
export function mayWrite({ kind, id }: CallSource, { record: { server, gateway, outcome } }: Line): boolean {
  if (kind === "ControlPlane" || server === id) return true;
  if (server === undefined) return outcome === undefined;
  return kind === "MCPGateway" && (gateway ?? id) === id;
}

export function sourceKey({ kind, namespace, uid, id }: CallSource): number {
  return keyOf(JSON.stringify([kind, namespace, uid, id]));
}

function kindOf(source: CallSource, record: Stamped): [kind: number, lookup: unknown] {
  const { event_type: type, correlation_id: id } = record;
  const isDecision = DECISIONS.has(type);
  if (isDecision || source.kind === "ControlPlane")
    return [KINDS.decision, isDecision && source.kind === "ControlPlane" && record.approval_id];
  const ruleId = RULE_IDS.get(type);
  if (ruleId) return [KINDS.rules, record[ruleId]];
  if (record.outcome) return [KINDS.verdict, id];
  return [ENDINGS.has(type) ? KINDS.ending : KINDS.finding, id];
}

function optionalKey(name: string | null | undefined): number | null {
  return typeof name === "string" ? keyOf(name) : null;
}

export interface Rows {
  record: RecordRow;
  call?: CallRow;
}

/** Nothing for a record that no call's explanation needs. `source` is the key of `owner`. */
export function rowsOf(owner: CallSource, source: number, line: Line, now: number): Rows | undefined {
  const { record } = line;
  const [kind, lookup] = kindOf(owner, record);
  if (typeof lookup !== "string") return undefined;
  const at = line.at + (kind === KINDS.rules ? RULES_LEAD_MS : 0);
  const place = { source, at, id: Math.abs(keyOf(`${source} ${record.seq} ${record.produced_by}`)) };
  const bytes = line.bytes + RECORD_OVERHEAD_BYTES + (kind === KINDS.verdict ? CALL_OVERHEAD_BYTES : 0);
  const row = { ...place, kind, lookup: keyOf(lookup), bytes, received_at: now, line: line.text };
  if (kind !== KINDS.verdict) return { record: row };
  const who = record.identity_context;
  const call = {
    ...place,
    caller: optionalKey(who?.user_id),
    email: optionalKey(who?.email),
    credential: optionalKey(who?.credential),
    address: optionalKey(record.source_address),
    tool: optionalKey(record.tool ?? record.prompt),
    tenant: optionalKey(who?.tenant_id),
    server: optionalKey(record.server),
    gateway: optionalKey(owner.kind === "MCPGateway" ? owner.id : record.gateway),
    denied: Number(record.outcome === "deny"),
    tenant_name: typeof who?.tenant_id === "string" ? JSON.stringify(who.tenant_id) : null,
  };
  return { record: row, call };
}
