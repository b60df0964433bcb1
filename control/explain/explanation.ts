import { isObject } from "../../lib/mcp/json.ts";
import type { CallExplanation, LogRecord, ExplainedRecord } from "../api/wire/explanation.ts";
import type { LoggedRules } from "./logged-rules.ts";
import { meaningOf } from "./meanings.ts";
import { detailsOf, summaryOf } from "./wording.ts";

/** A decision has the correlation id of the first call that asked, so a repeat finds it by `approval_id`. */
export const DECISIONS = new Set(["ToolApprovalGranted", "ToolApprovalDenied", "ToolApprovalExpired"]);

const ORIGINS = {
  logs: {
    where: "these logs",
    unvouched: "NOT vouched for by a trusted checkpoint",
    lookFurther: "Add those of the server's other pods.",
    limits: [],
  },
  index: {
    where: "the call index's records",
    unvouched: "from the call index, which is a copy and verifies no chain",
    lookFurther: "Run hangar audit explain on the logs of the server's pods.",
    limits: ["That the log says the same: the call index is a copy. Run hangar audit explain on the logs, with --key."],
  },
};

function inOrder({ record: a }: ExplainedRecord, { record: b }: ExplainedRecord): number {
  return String(a.occurred_at).localeCompare(String(b.occurred_at)) || Number(a.seq) - Number(b.seq);
}

function policiesOf(records: LogRecord[], rules: LoggedRules): CallExplanation["policies"] {
  const sources = new Map<string, unknown>();
  for (const { policy_id: id, rule } of records) {
    if (typeof id === "string" && !sources.get(id)) sources.set(id, isObject(rule) ? rule.source : null);
  }
  return [...sources].map(([policyId, source]) => ({ policyId, source, ruleSet: rules.ruleSet(policyId) ?? null }));
}

/** `entries` are the call's records and the decisions on its approval, each once, in any order. */
export function explanationOf<Entry extends ExplainedRecord>(
  correlationId: string,
  entries: Entry[],
  rules: LoggedRules,
  origin: CallExplanation["origin"],
): CallExplanation<Entry> {
  const { where, unvouched, lookFurther, limits } = ORIGINS[origin];
  const checked = entries.toSorted(inOrder);
  const records = checked.map(({ record }) => record);
  const verdicts = checked.filter(({ record }) => record.outcome !== undefined);
  const verdict = verdicts.find(({ vouched }) => vouched) ?? verdicts[0] ?? null;
  const policies = policiesOf(records, rules);
  const snapshotId = verdict?.record.snapshot_id;
  const snapshot = typeof snapshotId === "string" ? (rules.outline(snapshotId) ?? null) : null;

  const problems = policies.flatMap(({ policyId, ruleSet }) =>
    ruleSet ? [] : `No text in ${where} hashes to the policy ${policyId}.`,
  );
  if (!verdict) problems.push(`The call's verdict is not in ${where}. ${lookFurther}`);
  if (verdicts.length > 1)
    problems.push(`${where.replace("t", "T")} hold ${verdicts.length} verdicts, and a call has one.`);
  // The proxy is sent only the host rules of a snapshot.
  if (snapshotId !== undefined && !snapshot && verdict?.record.gate !== "network")
    problems.push(`No text in ${where} hashes to the verdict's snapshot_id.`);
  const { establishes, doesNotEstablish } = meaningOf(records, where);
  const evidence = verdict?.vouched ? "a trusted checkpoint vouches for this verdict" : unvouched;
  return {
    correlationId,
    origin,
    summary: verdict ? summaryOf(verdict.record, evidence) : [],
    verdict,
    records: checked.map((entry) => ({ ...entry, details: detailsOf(entry.record) })),
    policies,
    snapshot,
    establishes,
    doesNotEstablish: [...doesNotEstablish, ...limits],
    problems,
  };
}
