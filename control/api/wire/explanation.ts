/** Parsed JSON with an `event_type`. Nothing else about it has been checked. */
export interface LogRecord {
  event_type: string;
  [field: string]: unknown;
}

export interface ExplainedRecord {
  record: LogRecord;
  /** A trusted checkpoint covers it. Never so in the call index. */
  vouched: boolean;
}

/** What one call's records come to: the answer of `GET /api/calls/{correlation_id}`, and of `hangar audit explain`. */
export interface CallExplanation<Entry extends ExplainedRecord = ExplainedRecord> {
  correlationId: string;
  /** The call index is a copy, and verifies no chain. */
  origin: "logs" | "index";
  /** The verdict in words, from its outcome to the evidence for it. A label may come twice. */
  summary: { label: string; text: string }[];
  verdict: Entry | null;
  /** All of the call's records, by time, with the decision on its approval. `details` is what each adds, in words. */
  records: (Entry & { details: string[] })[];
  /** Those that its records name. `ruleSet` is null if no known text hashes to the id. */
  policies: { policyId: string; source: unknown; ruleSet: unknown }[];
  snapshot: Record<string, unknown> | null;
  establishes: string[];
  doesNotEstablish: string[];
  /** Why the explanation is not whole, or not to be believed. */
  problems: string[];
}
