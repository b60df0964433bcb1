import type { Place } from "../logs/entry.ts";

export interface AuditFinding {
  kind:
    | "missing"
    | "changed"
    | "forged"
    | "rewritten"
    | "cut"
    | "missing-replica"
    | "unknown-key"
    | "bad-signature"
    | "unreadable";
  chain?: string;
  /** The records that it is about, by `seq`. */
  from?: number;
  to?: number;
  place?: Place;
  message: string;
}

/** Records of one chain, by `seq`. */
export interface SeqRange {
  from: number;
  to: number;
  place: Place;
}

export interface ChainReport {
  chain: string;
  servers: string[];
  first: number;
  last: number;
  records: number;
  /** The chain's first records are not in the logs. */
  rotatedStart: boolean;
  closed: boolean;
  vouched: number;
  notVouched: SeqRange[];
}

export interface AuditReport {
  /** Nothing shows damage. It says nothing of the records that are not vouched for. */
  intact: boolean;
  trustedKeys: string[];
  records: number;
  vouched: number;
  duplicates: number;
  chains: ChainReport[];
  /** Chains with no record that `--server` left out of the check. */
  chainsLeftOut: number;
  findingCount: number;
  findings: AuditFinding[];
  unreadableCount: number;
  unreadable: AuditFinding[];
}

/** @limit Findings that `hangar audit verify` lists. The rest are counted. */
export const MAX_LISTED = 1000;

/** Counts them all, and keeps the first. */
export class FindingList {
  readonly listed: AuditFinding[] = [];
  count = 0;

  add(finding: AuditFinding): void {
    if (++this.count <= MAX_LISTED) this.listed.push(finding);
  }
}

export function shownRange(from: number, to: number): string {
  return from === to ? `record ${from}` : `records ${from} to ${to}`;
}
