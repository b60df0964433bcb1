import { CommandError } from "../command.ts";
import { isObject } from "../../lib/mcp/json.ts";
import type { LogEntry, LogRecord, Place } from "../logs/entry.ts";
import { LoggedRules } from "../logs/logged-rules.ts";
import type { TrustedKeys } from "./keys.ts";
import { type Meaning, meaningOf } from "./meanings.ts";
import type { AuditFinding } from "./report.ts";
import { ChainVerifier } from "./verifier.ts";

const MAX_RECORDS = 10_000;
const DECISIONS = new Set(["ToolApprovalGranted", "ToolApprovalDenied", "ToolApprovalExpired"]);

export interface CallRecordEntry {
  record: LogRecord;
  place: Place;
  vouched: boolean;
}

export interface Explanation extends Meaning {
  correlationId: string;
  verdict: CallRecordEntry | null;
  /** All of the call's records, by time, with the decision on its approval. */
  records: CallRecordEntry[];
  /** Those that its records name. `ruleSet` is null if no text in the logs hashes to the id. */
  policies: { policyId: string; source: unknown; ruleSet: unknown }[];
  snapshot: Record<string, unknown> | null;
  trustedKeys: string[];
  /** Damage to the chains that hold the call's records. */
  findings: AuditFinding[];
  /** Why the explanation is not whole, or not to be believed. */
  problems: string[];
}

type Found = { record: LogRecord; place: Place; hash: string | undefined };

function inOrder({ record: a }: Found, { record: b }: Found): number {
  return String(a.occurred_at).localeCompare(String(b.occurred_at)) || Number(a.seq) - Number(b.seq);
}

function policiesOf(records: LogRecord[], rules: LoggedRules): Explanation["policies"] {
  const sources = new Map<string, unknown>();
  for (const { policy_id: id, rule } of records) {
    if (typeof id === "string" && !sources.get(id)) sources.set(id, isObject(rule) ? rule.source : null);
  }
  return [...sources].map(([policyId, source]) => ({ policyId, source, ruleSet: rules.ruleSet(policyId) ?? null }));
}

/** Reads the logs once, since rules may come before or after the call, and a pipe cannot be read again. */
export async function explainCall(
  correlationId: string,
  logs: AsyncIterable<LogEntry[]>,
  keys: TrustedKeys,
): Promise<Explanation> {
  const verifier = new ChainVerifier(keys);
  const rules = new LoggedRules();
  const own = new Map<unknown, Found>();
  // A decision has the correlation id of the first call that asked, and a repeat of that call has another.
  const decisions = new Map<unknown, Found>();
  for await (const entries of logs) {
    for (const entry of entries) {
      const hash = verifier.add(entry);
      if ("fault" in entry) continue;
      const { record, place } = entry;
      if (hash) rules.addRecord(record);
      if (record.correlation_id === correlationId) {
        if (!own.has(hash)) own.set(hash ?? place, { record, place, hash });
        if (own.size > MAX_RECORDS)
          throw new CommandError(`over 10,000 records have the correlation id ${correlationId}`);
      } else if (hash && DECISIONS.has(record.event_type)) decisions.set(hash, { record, place, hash });
    }
  }
  const report = verifier.finish();
  if (own.size === 0) {
    throw new CommandError(
      `no record has the correlation id ${correlationId}; that does not show that there was no such call`,
    );
  }

  const approvals = new Set([...own.values()].flatMap(({ record }) => record.approval_id ?? []));
  const found = [
    ...own.values(),
    ...[...decisions.values()].filter(({ record }) => approvals.has(record.approval_id ?? 0)),
  ];
  const checked = found
    .sort(inOrder)
    .map(({ record, place, hash }) => ({ record, place, vouched: verifier.vouchesFor(record, hash) }));
  const records = checked.map(({ record }) => record);
  const verdicts = checked.filter(({ record }) => record.outcome !== undefined);
  const verdict = verdicts.find(({ vouched }) => vouched) ?? verdicts[0] ?? null;
  const policies = policiesOf(records, rules);
  const snapshotId = verdict?.record.snapshot_id;
  const snapshot = typeof snapshotId === "string" ? (rules.outline(snapshotId) ?? null) : null;
  const chains = new Set(records.map((record) => record.produced_by));
  const findings = report.findings.filter(({ chain }) => chains.has(chain));

  const problems = policies.flatMap(({ policyId, ruleSet }) =>
    ruleSet ? [] : `No text in these logs hashes to the policy ${policyId}.`,
  );
  if (!verdict) problems.push("The call's verdict is not in these logs. Add those of the server's other pods.");
  if (verdicts.length > 1) problems.push(`These logs hold ${verdicts.length} verdicts, and a call has one.`);
  // The proxy is sent only the host rules of a snapshot.
  if (snapshotId !== undefined && !snapshot && verdict?.record.gate !== "network")
    problems.push("No text in these logs hashes to the verdict's snapshot_id.");
  if (found.some(({ hash }) => !hash)) problems.push("A record of this call is not as a sidecar writes it.");
  if (findings.length > 0) problems.push("A chain that holds this call's records is damaged.");
  else if (report.findingCount > report.findings.length) problems.push("These logs have too much damage to list.");
  const { trustedKeys } = report;
  return {
    correlationId,
    verdict,
    records: checked,
    policies,
    snapshot,
    ...meaningOf(records),
    trustedKeys,
    findings,
    problems,
  };
}
