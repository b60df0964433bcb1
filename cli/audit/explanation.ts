import { CommandError } from "../command.ts";
import type { CallExplanation, ExplainedRecord } from "../../control/api/wire/explanation.ts";
import type { LogEntry, LogRecord, Place } from "../logs/entry.ts";
import { LoggedRules } from "../../control/explain/logged-rules.ts";
import type { TrustedKeys } from "./keys.ts";
import { DECISIONS, explanationOf } from "../../control/explain/explanation.ts";
import type { AuditFinding } from "./report.ts";
import { ChainVerifier } from "./verifier.ts";

const MAX_RECORDS = 10_000;

export interface Explanation extends CallExplanation<ExplainedRecord & { place: Place }> {
  trustedKeys: string[];
  /** Damage to the chains that hold the call's records. */
  findings: AuditFinding[];
}

type Found = { record: LogRecord; place: Place; hash: string | undefined };

/** Reads the logs once, since rules may come before or after the call, and a pipe cannot be read again. */
export async function explainCall(
  correlationId: string,
  logs: AsyncIterable<LogEntry[]>,
  keys: TrustedKeys,
): Promise<Explanation> {
  const verifier = new ChainVerifier(keys);
  const rules = new LoggedRules();
  const own = new Map<unknown, Found>();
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
  const checked = found.map(({ record, place, hash }) => ({
    record,
    place,
    vouched: verifier.vouchesFor(record, hash),
  }));
  const explanation = explanationOf(correlationId, checked, rules, "logs");
  const chains = new Set(found.map(({ record }) => record.produced_by));
  const findings = report.findings.filter(({ chain }) => chains.has(chain));

  const { problems } = explanation;
  if (found.some(({ hash }) => !hash)) problems.push("A record of this call is not as a sidecar writes it.");
  if (findings.length > 0) problems.push("A chain that holds this call's records is damaged.");
  else if (report.findingCount > report.findings.length) problems.push("These logs have too much damage to list.");
  return { ...explanation, trustedKeys: report.trustedKeys, findings };
}
