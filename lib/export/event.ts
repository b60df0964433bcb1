import { isIP } from "node:net";
import { LRUCache } from "lru-cache";
import { isObject, type JsonObject, stringOrEmpty } from "../mcp/json.ts";

/** How a SIEM classes an event. Ids below 400 are Hangar's, and so are their names. */
export interface EventClass {
  id: number;
  name: string;
  /** From 0 to 10. */
  severity: number;
  syslogSeverity: number;
}

const INFO = { severity: 1, syslogSeverity: 6 };
const NOTICE = { severity: 3, syslogSeverity: 5 };
const WARNING = { severity: 5, syslogSeverity: 4 };
const ERROR = { severity: 7, syslogSeverity: 3 };
const DENIED = { id: 103, name: "ToolInvocationDenied", ...WARNING };

export const KINDS: ReadonlyMap<string, Omit<EventClass, "name"> & { name?: string }> = new Map(
  Object.entries({
    ToolCallAllowed: { id: 100, name: "ToolInvocationRequested", ...INFO },
    ToolInvocationCompleted: { id: 101, ...INFO },
    ToolInvocationFailed: { id: 102, ...ERROR },
    EgressPolicyEnforced: DENIED,
    ToolCallRefused: DENIED,
    ToolResultNotDelivered: { id: 104, ...WARNING },
    EgressPolicyViolationObserved: { id: 400, ...NOTICE },
    DigestMismatchEvent: { id: 401, ...ERROR },
    SchemaViolationObserved: { id: 402, ...NOTICE },
    ToolResultFiltered: { id: 403, ...WARNING },
    CapabilityViolationDetected: { id: 404, ...ERROR },
    RefusalsOmitted: { id: 405, ...WARNING },
    EgressConnectionAllowed: { id: 410, ...INFO },
    EgressConnectionRefused: { id: 411, ...WARNING },
    EgressConnectionClosed: { id: 412, ...INFO },
    ToolApprovalRequested: { id: 500, ...NOTICE },
    ToolApprovalGranted: { id: 501, ...NOTICE },
    ToolApprovalDenied: { id: 502, ...WARNING },
    ToolApprovalExpired: { id: 503, ...NOTICE },
    EgressPolicySet: { id: 600, ...NOTICE },
    EgressPolicyCleared: { id: 601, ...NOTICE },
    SnapshotApplied: { id: 602, ...NOTICE },
    SnapshotRejected: { id: 603, ...ERROR },
    ChainStarted: { id: 700, ...INFO },
    ChainHeartbeat: { id: 701, ...INFO },
    ChainCheckpoint: { id: 702, ...INFO },
    ChainClosed: { id: 703, ...INFO },
    AdminAction: { id: 800, ...WARNING },
  }),
);
const UNKNOWN = { id: 999, name: "OtherEvent", ...WARNING };

/** Each field's key in CEF, LEEF and syslog. A CEF key is followed by its label, if it needs one. */
export const FIELDS = {
  type: { cef: "cat", leef: "cat", syslog: "type" },
  eventId: { cef: "externalId", leef: "eventId", syslog: "eventId" },
  server: { cef: "cs1 ProviderID", leef: "server", syslog: "provider" },
  user: { cef: "suser", leef: "usrName", syslog: "user" },
  principalType: { cef: "cs4 PrincipalType", leef: "principalType", syslog: "principalType" },
  credential: { cef: "hangarCredential", leef: "credential", syslog: "credential" },
  clientId: { cef: "requestClientApplication", leef: "clientId", syslog: "clientId" },
  email: { cef: "hangarEmail", leef: "email", syslog: "email" },
  source: { cef: "src", leef: "src", syslog: "src" },
  sourceV6: { cef: "c6a2 SourceIPv6Address", leef: "src", syslog: "src" },
  tenant: { cef: "cs6 TenantID", leef: "tenant", syslog: "tenant" },
  tool: { cef: "cs5 ToolName", leef: "action", syslog: "tool" },
  status: { cef: "outcome", leef: "status", syslog: "status" },
  duration: { cef: "cn1 DurationMs", leef: "duration", syslog: "duration" },
  correlationId: { cef: "flexString1 CorrelationID", leef: "correlationId", syslog: "correlationId" },
  policyId: { cef: "flexString2 PolicyID", leef: "policyId", syslog: "policyId" },
  chain: { cef: "deviceExternalId", leef: "chain", syslog: "chain" },
  seq: { cef: "cn2 Seq", leef: "seq", syslog: "seq" },
  method: { cef: "requestMethod", leef: "method", syslog: "method" },
  host: { cef: "dhost", leef: "dstHost", syslog: "host" },
  port: { cef: "dpt", leef: "dstPort", syslog: "port" },
  gateway: { cef: "hangarGateway", leef: "gateway", syslog: "gateway" },
  gate: { cef: "hangarGate", leef: "gate", syslog: "gate" },
  rule: { cef: "hangarRule", leef: "rule", syslog: "rule" },
  snapshotId: { cef: "hangarSnapshotId", leef: "snapshotId", syslog: "snapshotId" },
  approvalId: { cef: "hangarApprovalId", leef: "approvalId", syslog: "approvalId" },
  decidedBy: { cef: "hangarDecidedBy", leef: "decidedBy", syslog: "decidedBy" },
  checkpoint: { cef: "hangarCheckpoint", leef: "checkpoint", syslog: "checkpoint" },
  operation: { cef: "hangarOperation", leef: "operation", syslog: "operation" },
  target: { cef: "hangarTarget", leef: "resource", syslog: "target" },
  via: { cef: "hangarVia", leef: "via", syslog: "via" },
  fieldManager: { cef: "hangarFieldManager", leef: "fieldManager", syslog: "fieldManager" },
  detail: { cef: "msg", leef: "detail", syslog: "detail" },
  reason: { cef: "reason", leef: "reason", syslog: "error" },
};
export type SiemField = keyof typeof FIELDS;

/** What leaves of a record. Fields are chosen by name, so arguments, redacted or not, are never among them. */
export interface SiemEvent {
  kind: EventClass;
  time?: Date;
  fields: Record<SiemField, string | undefined>;
}

/** @limit Unfinished calls whose caller is remembered for the SIEM event of their ending. */
const MAX_OPEN_CALLS = 10_000;
const STATUSES = new Map([
  [100, "allowed"],
  [101, "success"],
  [102, "error"],
  [103, "denied"],
  [410, "allowed"],
  [411, "denied"],
]);

/** A kept log may hold anything, so no field is taken to have its type. */
function textOf(value: unknown): string | undefined {
  if (typeof value === "number") return String(value);
  return typeof value === "string" && value !== "" ? value : undefined;
}

/** For the fields that CEF and LEEF type as numbers. */
const integerOf = (value: unknown): string | undefined => (Number.isSafeInteger(value) ? String(value) : undefined);
const objectOf = (value: unknown): JsonObject => (isObject(value) ? value : {});
const joined = (parts: unknown[], separator: string): string | undefined =>
  textOf(parts.flatMap((part) => textOf(part) ?? []).join(separator));

/** What only a verdict says of its call. */
interface Client {
  identity: unknown;
  address: string;
}

function eventOf(record: JsonObject, { identity, address }: Client): SiemEvent {
  const type = textOf(record.event_type) ?? "";
  const kind = { name: type, ...(KINDS.get(type) ?? UNKNOWN), ...(record.repeated === true && INFO) };
  const [who, rule, checkpoint] = [objectOf(identity), objectOf(record.rule), objectOf(record.checkpoint)];
  const time = new Date(textOf(record.occurred_at) ?? Number.NaN);
  const reasons: unknown[] = Array.isArray(record.reasons) ? record.reasons : [];
  return {
    kind,
    time: time.getTime() >= 0 && time.getUTCFullYear() <= 9999 ? time : undefined,
    fields: {
      type,
      eventId: textOf(record.event_id),
      server: textOf(record.server),
      user: textOf(who.user_id ?? record.actor),
      principalType: textOf(who.principal_type),
      credential: textOf(who.credential),
      clientId: textOf(who.client_id),
      email: textOf(who.email),
      // CEF's `src` takes only IPv4.
      source: isIP(address) === 4 ? address : undefined,
      sourceV6: isIP(address) === 6 ? address : undefined,
      tenant: textOf(who.tenant_id ?? record.tenant_id),
      tool: textOf(record.tool ?? record.prompt),
      status: record.action === "require_approval" ? "require_approval" : STATUSES.get(kind.id),
      duration: typeof record.duration_ms === "number" ? integerOf(Math.round(record.duration_ms)) : undefined,
      correlationId: textOf(record.correlation_id),
      policyId: textOf(record.policy_id),
      chain: textOf(record.produced_by),
      seq: integerOf(record.seq),
      method: textOf(record.method),
      host: textOf(record.host),
      port: integerOf(record.port),
      gateway: textOf(record.gateway),
      gate: textOf(record.gate),
      rule: joined([rule.source ?? record.source, rule.field, rule.pattern], " "),
      snapshotId: textOf(record.snapshot_id),
      approvalId: textOf(record.approval_id),
      decidedBy: textOf(record.decided_by),
      checkpoint: joined([checkpoint.seq, checkpoint.hash, checkpoint.chain], " "),
      operation: textOf(record.operation),
      target: textOf(record.target),
      via: textOf(record.via),
      fieldManager: textOf(record.field_manager),
      detail: textOf(record.detail),
      reason: joined([record.error_type, record.violation_type, record.violation_detail, ...reasons], "; "),
    },
  };
}

/** Turns records, in their order, into events. A call's ending gets the caller, which only its verdict names. */
export function eventReader(): (record: JsonObject) => SiemEvent {
  const callers = new LRUCache<string, Client>({ max: MAX_OPEN_CALLS });
  return (record) => {
    const type = record.event_type;
    const id = stringOrEmpty(record.correlation_id);
    const known = callers.get(id);
    const client = {
      identity: record.identity_context ?? known?.identity,
      address: textOf(record.source_address) ?? known?.address ?? "",
    };
    if (type === "ToolInvocationCompleted" || type === "ToolInvocationFailed") callers.delete(id);
    else if (type === "ToolCallAllowed" && id && record.tool) callers.set(id, client);
    return eventOf(record, client);
  };
}
