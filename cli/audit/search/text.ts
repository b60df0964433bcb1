import type { CallGap } from "../../../control/api/wire/calls.ts";
import { joined, shown } from "../../../control/explain/wording.ts";
import { aligned, word } from "../../table.ts";
import type { FoundAction } from "./actions.ts";
import type { CredentialUse } from "./credential-uses.ts";
import type { Gaps } from "./from-api.ts";
import { type FoundCall, timeOf } from "./query.ts";
import { localTime } from "./times.ts";

const MAX_CELL_LENGTH = 80;
const MAX_REASON_LENGTH = 300;

const GAP_CAUSES: Record<CallGap["reason"], string> = {
  before_index: "the index had not started",
  retention: "they were deleted, for their age or for room",
  dropped: "records did not arrive",
  first_seen_late: "a replica's first records did not arrive",
  silent: "a replica has sent nothing since",
};

const cut = (text: string, length: number): string => (text.length > length ? `${text.slice(0, length)}…` : text);
const field = (value: unknown): string =>
  value === undefined || value === null ? "-" : word(cut(shown(value), MAX_CELL_LENGTH));
const time = (text: string | null): string => localTime(timeOf({ occurred_at: text }));

function endingText({ outcome, gate, reasons, rule, ending }: FoundCall): string {
  if (outcome !== "allow") return `${joined([reasons].flat(), "; ")} (${joined([rule?.source, rule?.field], " ")})`;
  if (gate === "network") return "-";
  if (!ending) return "no record of its end";
  const how =
    ending.event_type === "ToolInvocationCompleted" ? "completed" : joined(["failed", ending.error_type], ": ");
  return ending.duration_ms === undefined ? how : `${how} in ${Math.round(ending.duration_ms)} ms`;
}

export function callsTable(calls: FoundCall[]): string {
  const rows = calls.map((call) => {
    const { identity_context: who, tool, prompt, host, port, method } = call;
    const subject =
      tool ?? (host === undefined ? joined([method, prompt], ":") || undefined : joined([host, port], ":"));
    const fields = [call.correlation_id, who?.user_id, who?.credential, call.source_address, call.server];
    return [
      time(call.occurred_at),
      ...[...fields, subject, call.outcome].map(field),
      cut(endingText(call), MAX_REASON_LENGTH),
    ];
  });
  return aligned([["TIME", "ID", "CALLER", "CREDENTIAL", "FROM", "SERVER", "CALL", "OUTCOME", "ENDING"], ...rows]);
}

export function actionsTable(actions: FoundAction[]): string {
  const rows = actions.map(({ occurred_at, actor, via, field_manager, operation, target, detail = "-" }) => [
    time(occurred_at),
    ...[actor, via, field_manager, operation].map(field),
    word(cut(shown(target), MAX_REASON_LENGTH)),
    cut(shown(detail), MAX_REASON_LENGTH),
  ]);
  return aligned([["TIME", "ACTOR", "VIA", "FIELD MANAGER", "OPERATION", "TARGET", "DETAIL"], ...rows]);
}

export function usesTable(uses: CredentialUse[]): string {
  const rows = uses.map((use) => [
    ...[use.user_id, use.issuer, use.credential, use.source_address, use.calls, use.denied].map(field),
    time(use.first),
    time(use.last),
  ]);
  return aligned([["CALLER", "ISSUER", "CREDENTIAL", "FROM", "CALLS", "DENIED", "FIRST", "LAST"], ...rows]);
}

export function gapLines({ gaps, gaps_truncated }: Gaps): string[] {
  const lines = gaps.map(({ reason, workload, from, until }) => {
    const stretch = `${from ? `from ${time(from)} ` : ""}until ${until ? time(until) : "now"}`;
    const cause = Object.hasOwn(GAP_CAUSES, reason) ? GAP_CAUSES[reason] : reason;
    return `The call index may lack calls ${workload ? `of ${workload} ` : ""}${stretch}: ${cause}.`;
  });
  return gaps_truncated ? [...lines, "It lacks more stretches than these; ask for a shorter time."] : lines;
}
