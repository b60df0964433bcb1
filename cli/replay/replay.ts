import { memo } from "../../policy/match/memo.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { type LoggedCall, type Reading, readCalls, type VerdictRecord } from "../logs/calls.ts";
import { LoggedRules } from "../logs/logged-rules.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { hadNoArguments } from "./evidence.ts";
import { Proposal } from "./proposal.ts";
import { rejudge } from "./rejudge.ts";
import { type Report, Tally } from "./tally.ts";

/** Roughly what the calls that wait for their rules, or for more of their kind, may take up. */
const MAX_WAITING_BYTES = 16 * 1024 * 1024;
const MAX_GATHERED_BYTES = 2 * 1024 * 1024;
const RECORD_BYTES = 1200;

/** What a server's new rules can tell apart. Calls that differ in nothing else are judged once. */
interface Sight {
  hasConditions: boolean;
  sizes: number[];
  expiries: number[];
}

const BLIND: Sight = { hasConditions: false, sizes: [], expiries: [] };

const sightOf = memo(
  ({ policies, blocks = [] }: Snapshot): Sight => ({
    hasConditions: policies.some(({ ruleSet }) => ruleSet.rules?.length),
    sizes: policies.flatMap(({ ruleSet }) => ruleSet.arguments.maxPayloadBytes ?? []),
    expiries: blocks.flatMap(({ expiresAt }) => expiresAt ?? []),
  }),
);

function rulingKey({ policy_id, rule, would_be_action, reasons }: VerdictRecord): unknown[] {
  return [policy_id, rule?.source, rule?.field, rule?.pattern, would_be_action, rule?.field === "rules" && reasons];
}

function keyOf({ verdict: v, observed, isWhole }: LoggedCall, sight: Sight | undefined): string {
  const bytes = v.arguments_bytes;
  return JSON.stringify([
    [v.server, v.snapshot_id, v.gateway, v.method, v.tool, v.prompt, v.identity_context, v.gate, v.outcome, isWhole],
    v.host,
    v.port,
    rulingKey(v),
    observed.map(rulingKey),
    [hadNoArguments(v), v.arguments_concealed],
    sight?.hasConditions === false ? undefined : v.arguments_redacted,
    sight && bytes !== undefined ? sight.sizes.filter((size) => bytes > size).length : bytes,
    sight ? sight.expiries.filter((time) => Date.parse(v.occurred_at) >= time).length : v.occurred_at,
  ]);
}

class Batch {
  readonly kinds = new Map<string, { logged: LoggedCall; calls: number }>();
  bytes = 0;

  add(key: string, logged: LoggedCall, calls: number): void {
    const kind = this.kinds.get(key);
    if (kind) kind.calls += calls;
    else {
      this.kinds.set(key, { logged, calls });
      this.bytes += RECORD_BYTES * (1 + logged.observed.length) + key.length;
      this.bytes += logged.verdict.arguments_redacted?.length ?? 0;
    }
  }
}

export interface Replayed extends Report, Reading {
  /** The servers that the files lack, and that were taken as the log shows them. */
  serversFromLog: string[];
}

/** One pass. After a rotation the rules come later than the verdicts, so those wait for them. */
export async function replay(set: ManifestSet, logs: string[], asEnforced: boolean): Promise<Replayed> {
  const rules = new LoggedRules();
  const proposal = new Proposal(set, rules, asEnforced);
  const tally = new Tally();
  const serversFromLog = new Set<string>();
  let gathered = new Batch();
  let waiting = new Batch();

  const sightFor = ({ server, snapshot_id: id }: VerdictRecord): Sight | undefined => {
    const snapshot = proposal.snapshotOf(server, rules.snapshot(id));
    return snapshot ? sightOf(snapshot) : proposal.strays.has(server) ? undefined : BLIND;
  };

  const settle = (batch: Batch, mayWait: boolean): void => {
    for (const [key, { logged, calls }] of batch.kinds) {
      const { server, gateway = "", snapshot_id: id } = logged.verdict;
      const before = rules.snapshot(id);
      const lacksFront = proposal.fronts.has(gateway) && rules.frontsOf(gateway).length === 0;
      if (mayWait && id !== undefined && (!before || lacksFront)) waiting.add(key, logged, calls);
      else tally.add(logged, rejudge(logged, rules, proposal), calls);
      if (before && proposal.strays.has(server)) serversFromLog.add(server);
    }
  };

  const reading = await readCalls(logs, {
    other: (record) => rules.take(record),
    call: (logged) => {
      gathered.add(keyOf(logged, sightFor(logged.verdict)), logged, 1);
      if (gathered.bytes < MAX_GATHERED_BYTES) return;
      settle(gathered, true);
      gathered = new Batch();
      if (waiting.bytes < MAX_WAITING_BYTES) return;
      settle(waiting, false);
      waiting = new Batch();
    },
  });
  settle(waiting, false);
  settle(gathered, false);
  return { ...tally.report(), ...reading, serversFromLog: [...serversFromLog].sort() };
}
