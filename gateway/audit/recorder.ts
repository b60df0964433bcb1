import type { Spans } from "../../lib/export/spans.ts";
import { type LogLimit, refusalLimit } from "../../lib/log-limit.ts";
import type { Logger } from "../../lib/logger.ts";
import type { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { Written } from "../../lib/record/line-writer.ts";
import type { Action, CallRecord, IdentityContext } from "../../lib/record/records.ts";
import { redactedCopy } from "../../lib/record/redact.ts";
import type { VerdictLog } from "../../lib/record/verdict-log.ts";
import type { Caller, Effect, Finding, Evaluation, Verdict } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import { allPatternsOf } from "../../policy/match/patterns.ts";
import { unlessSecret, WITHHELD_NAME } from "../../policy/match/secrets.ts";
import { quote } from "../../policy/quote.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import type { GatewayMetrics } from "./metrics.ts";
import type { CallTrace } from "../request/context.ts";
import { ToolLabels } from "./tool-labels.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { VerdictCounts } from "./verdict-counts.ts";

const ACTIONS: Record<Effect, Action> = { allow: "allow", deny: "deny", hold: "require_approval" };

/** @limit Characters in a verdict's `arguments_redacted`. What is cut is marked. */
const MAX_KEPT_ARGUMENTS = 8 * 1024;

export function recordedReasons(reasons: string[], tool: string | undefined, name: string | undefined): string[] {
  if (tool === undefined || name === tool) return reasons;
  return reasons.map((reason) => reason.replaceAll(quote(tool), quote(WITHHELD_NAME)));
}

function snakeCase(eventType: string): string {
  return eventType.replace(/\B(?=[A-Z])/g, "_").toLowerCase();
}

function identityOf(caller: Caller | undefined): IdentityContext | null {
  if (!caller) return null;
  const { clientId, credential, email, issuer, type, tenant = null, id } = caller;
  return { client_id: clientId, credential, email, issuer, principal_type: type, tenant_id: tenant, user_id: id };
}

/** Adds what replay needs to judge argument rules. Other methods carry what is not arguments, such as a user's answers. */
function keepArguments(record: CallRecord, { call, caller }: CallTrace, snapshot: Snapshot): void {
  if (record.identity_context) record.identity_context.groups = (call?.caller ?? caller)?.groups;
  if (call?.tool === undefined || !call.payload) return;
  const { copy, concealed } = redactedCopy(call.payload.text, MAX_KEPT_ARGUMENTS, allPatternsOf(snapshot));
  record.arguments_redacted = copy;
  record.arguments_concealed = concealed;
}

/** How a dispatched call ended. */
export interface Ending {
  errorType?: string;
  resultBytes?: number;
  /** By `performance.now()`, if that was before it is recorded. */
  endedAt?: number;
}

export interface RecorderParts {
  server: string;
  log: VerdictLog;
  argumentsKey: ArgumentsKey;
  metrics: GatewayMetrics;
  logger: Logger;
  snapshots: Pick<SnapshotHolder, "disconnectedSince">;
  spans?: Spans;
}

/** One verdict feeds the verdict log, the metrics, the diagnostics and the counts behind Kubernetes Events. */
export class Recorder {
  /** From then on, a call that ends with no answer was cut by this process, whatever its exchange reports. */
  #isClosing = false;
  /** Each records the ending of a call whose reply its client has yet to read. */
  readonly #undelivered = new Set<(isSent: boolean) => void>();
  readonly counts = new VerdictCounts();
  readonly labels = new ToolLabels();
  readonly unauthenticated: LogLimit;
  argumentsKey: ArgumentsKey;
  readonly #parts: RecorderParts;

  constructor(parts: RecorderParts) {
    this.#parts = parts;
    this.argumentsKey = parts.argumentsKey;
    this.unauthenticated = refusalLimit(parts.log, parts.server);
  }

  get isClosing(): boolean {
    return this.#isClosing;
  }

  /** Nothing waits for the replies that are still unread. */
  set isClosing(isClosing: boolean) {
    this.#isClosing = isClosing;
    for (const end of this.#undelivered) end(false);
  }

  /** Why nothing can be recorded, if so. */
  get fault(): string | undefined {
    return this.#parts.log.fault;
  }

  /** Only a write shows that the disk has filled up since the last one, so this writes a heartbeat. */
  canWrite(): Promise<boolean> {
    const { log } = this.#parts;
    if (log.fault) return Promise.resolve(false);
    return new Promise((written) => log.appendState({ event_type: "ChainHeartbeat" }, written));
  }

  /** A refusal that, for want of a log, is only counted. */
  countUnrecorded(): void {
    this.#parts.metrics.refused.inc({ mcp_server: this.#parts.server, gate: "log" });
  }

  recordVerdict(trace: CallTrace, { verdict, findings }: Evaluation, written: Written): void {
    const { server, log, metrics } = this.#parts;
    this.recordFindings(trace, findings);
    const isAllowed = verdict.effect === "allow";
    const refusalType = verdict.gate === "l7" ? "EgressPolicyEnforced" : "ToolCallRefused";
    const record = this.#recordOf(isAllowed ? "ToolCallAllowed" : refusalType, trace, verdict);
    record.outcome = isAllowed ? "allow" : "deny";
    record.action = ACTIONS[verdict.effect];
    if (trace.snapshot?.guards?.audit?.arguments === "Redacted") keepArguments(record, trace, trace.snapshot);
    if (record.event_type === "EgressPolicyEnforced") {
      metrics.enforced.inc({
        mcp_server: server,
        action: record.action,
        rule_kind: verdict.ruleKind,
        policy_id: verdict.policyId,
      });
      this.#logAndCount(record, verdict);
    } else if (!isAllowed) {
      metrics.refused.inc({ mcp_server: server, gate: verdict.gate });
      metrics.countAccessDenial(server, verdict, this.labels.labelOf(trace.loggedTool));
      if (verdict.gate !== "framing") this.#logAndCount(record, verdict);
    }
    this.#parts.spans?.judged(trace, record);
    log.appendCall(record, written);
  }

  /** For a verdict that no policy gave. With no log it is only counted. */
  recordOrCount(trace: CallTrace, verdict: Verdict, written: Written): void {
    if (!this.fault) return this.recordVerdict(trace, { verdict, findings: [] }, written);
    this.countUnrecorded();
    written(false);
  }

  /** Anyone can cause these refusals, so above a rate they are only counted. */
  recordUnauthenticated(trace: CallTrace, verdict: Verdict, written: Written): void {
    if (this.fault || this.unauthenticated.allows()) return this.recordOrCount(trace, verdict, written);
    const { server, metrics } = this.#parts;
    metrics.refused.inc({ mcp_server: server, gate: verdict.gate });
    metrics.omittedRefusals.inc({ mcp_server: server });
    written(false);
  }

  /** The call waits for this approval, which it or an identical call asked for. */
  recordHold(trace: CallTrace, verdict: Verdict, approvalId: string, expiresAt: number | undefined): void {
    const record = { ...this.#recordOf("ToolApprovalRequested", trace, verdict), approval_id: approvalId };
    this.#parts.log.appendDetailed(record, { expires_at: expiresAt && new Date(expiresAt).toISOString() });
  }

  recordFindings(trace: CallTrace, findings: readonly Finding[]): void {
    const { server, log, metrics } = this.#parts;
    for (const finding of findings) {
      const record = this.#recordOf(finding.eventType ?? "EgressPolicyViolationObserved", trace, finding);
      if (finding.eventType) {
        log.appendDetailed(record, finding.details ?? {});
        metrics.countFinding(server, finding, this.labels.labelOf(trace.loggedTool));
      } else {
        record.would_be_action = ACTIONS[finding.effect];
        log.appendCall(record);
        metrics.observed.inc({
          mcp_server: server,
          would_be_action: record.would_be_action,
          policy_id: finding.policyId,
        });
      }
      this.#logAndCount(record, finding);
    }
  }

  recordEnding(trace: CallTrace, { errorType: reported, resultBytes, endedAt = performance.now() }: Ending): void {
    const errorType = this.isClosing && reported && resultBytes === undefined ? "GatewayStopped" : reported;
    const { correlationId, loggedTool: name, startedAt } = trace;
    this.#parts.spans?.ended(trace, errorType);
    trace.onEnded?.(errorType);
    if (name === undefined) return;
    const { server, log, metrics } = this.#parts;
    const elapsedMs = endedAt - startedAt;
    const tool = this.labels.labelOf(name);
    metrics.toolCalls.inc({ mcp_server: server, tool, status: errorType ? "error" : "success" });
    metrics.toolDuration.observe({ mcp_server: server, tool }, elapsedMs / 1000);
    if (errorType) metrics.toolErrors.inc({ mcp_server: server, tool, error_type: errorType });
    log.appendCall({
      event_type: errorType ? "ToolInvocationFailed" : "ToolInvocationCompleted",
      server: trace.server ?? server,
      correlation_id: correlationId,
      tool: name,
      duration_ms: Math.round(elapsedMs * 100) / 100,
      result_size_bytes: resultBytes,
      error_type: errorType,
    });
  }

  /** Gives the function that records it, once it is known whether the reply has reached its client. */
  deferEnding(trace: CallTrace, ending: Ending): (isSent: boolean) => void {
    const endedAt = performance.now();
    const end = (isSent: boolean): void => {
      if (!this.#undelivered.delete(end)) return;
      this.recordEnding(trace, { ...ending, endedAt, ...(!isSent && { errorType: "ReplyNotDelivered" }) });
    };
    this.#undelivered.add(end);
    return end;
  }

  /** For an MCPGateway. The sidecar has recorded the call's ending, and cannot know that the result got no further. */
  recordUndelivered(server: string, tool: string | undefined, correlationId: string): void {
    if (tool === undefined) return;
    const record = { server, correlation_id: correlationId, tool: unlessSecret(tool) };
    this.#parts.log.appendCall({ event_type: "ToolResultNotDelivered", ...record });
  }

  #recordOf(type: CallRecord["event_type"], trace: CallTrace, verdict: Verdict): CallRecord {
    const { correlationId, call, loggedTool: tool, snapshotId } = trace;
    const { argumentsKey } = this;
    const prompt = call?.prompt && unlessSecret(call.prompt);
    return {
      event_type: type,
      server: trace.server ?? this.#parts.server,
      gateway: call?.gateway,
      correlation_id: correlationId,
      method: call?.method,
      tool,
      prompt,
      gate: verdict.gate,
      rule_kind: verdict.ruleKind,
      rule: verdict.rule,
      reasons: recordedReasons(verdict.reasons, call?.tool ?? call?.prompt, tool ?? prompt),
      policy_id: verdict.policyId,
      snapshot_id: snapshotId,
      stale: this.#parts.snapshots.disconnectedSince === undefined ? undefined : true,
      identity_context: identityOf(call?.caller ?? trace.caller),
      source_address: call?.sourceAddress ?? trace.sourceAddress,
      approval_id: verdict.approval?.id,
      decided_by: verdict.approval?.decidedBy,
      arguments_hash:
        call?.payload && argumentsKey.argumentsHash((call.payload.sha256 ??= sha256(call.payload.text)), call.caller),
      arguments_key_id: call?.payload && argumentsKey.id,
      arguments_empty: call?.payload?.text === "{}" || undefined,
      arguments_bytes: call?.payload?.bytes,
    };
  }

  #logAndCount(record: CallRecord, { rule, policyId, effect }: Verdict): void {
    const { event_type: eventType, tool, method, reasons = [], correlation_id } = record;
    const reason = reasons.join("; ");
    const hold = effect === "hold" && { isHold: true };
    this.counts.add({ eventType, subject: tool ?? method ?? "", rule, reason, policyId, ...hold });
    this.#parts.logger.warn({ tool, reason, rule, policy_id: policyId, correlation_id }, snakeCase(eventType));
  }
}
