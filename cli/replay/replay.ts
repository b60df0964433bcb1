import { memo } from "../../policy/match/memo.ts";
import { patternsOf } from "../../policy/match/patterns.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { type LoggedCall, type ReadSummary, readCalls, type VerdictRecord } from "../logs/calls.ts";
import { LoggedRules } from "../../control/explain/logged-rules.ts";
import type { Definitions } from "../manifests/known-tools.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";
import { hadNoArguments } from "./evidence.ts";
import { Proposal } from "./proposal.ts";
import { rejudge } from "./rejudge.ts";
import { type ReplayReport, ReplaySummary } from "./summary.ts";

/** Roughly what the calls that wait for their rules, or for more of their kind, may take up. */
const MAX_WAITING_BYTES = 16 * 1024 * 1024;
const MAX_GATHERED_BYTES = 2 * 1024 * 1024;
const RECORD_BYTES = 1200;

/** What a server's new rules depend on. Calls that differ in nothing else are judged once. */
interface RuleInputs {
  readsArguments: boolean;
  sizes: number[];
  expiries: number[];
}

const NO_INPUTS: RuleInputs = { readsArguments: false, sizes: [], expiries: [] };

const ruleInputsOf = memo(
  ({ policies, blocks = [] }: Snapshot): RuleInputs => ({
    readsArguments: policies.some(({ ruleSet }) => ruleSet.rules || patternsOf(ruleSet.arguments).length > 0),
    sizes: policies.flatMap(({ ruleSet }) => ruleSet.arguments.maxPayloadBytes ?? []),
    expiries: blocks.flatMap(({ expiresAt }) => expiresAt ?? []),
  }),
);

function verdictKey({ policy_id, rule, would_be_action, reasons }: VerdictRecord): unknown[] {
  return [policy_id, rule?.source, rule?.field, rule?.pattern, would_be_action, rule?.field === "rules" && reasons];
}

function keyOf(logged: LoggedCall, inputs: RuleInputs | undefined, hasDefinitions: boolean): string {
  const { verdict: v, observed, observedDigest, isWhole } = logged;
  const bytes = v.arguments_bytes;
  return JSON.stringify([
    [v.server, v.snapshot_id, v.gateway, v.method, v.tool, v.prompt, v.identity_context, v.gate, v.outcome, isWhole],
    v.host,
    v.port,
    verdictKey(v),
    observed.map(verdictKey),
    [hadNoArguments(v), v.arguments_concealed],
    hasDefinitions && String(observedDigest),
    inputs?.readsArguments === false && !hasDefinitions ? undefined : v.arguments_redacted,
    inputs && bytes !== undefined ? inputs.sizes.filter((size) => bytes > size).length : bytes,
    inputs ? inputs.expiries.filter((time) => Date.parse(v.occurred_at) >= time).length : v.occurred_at,
  ]);
}

class CallBatch {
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

export interface Replayed extends ReplayReport, ReadSummary {
  /** The servers that the files lack, and that were taken as the log shows them. */
  serversFromLog: string[];
}

/** One pass. After a rotation the rules come later than the verdicts, so those wait for them. */
export async function replay(
  set: ManifestSet,
  logs: string[],
  asEnforced: boolean,
  definitions?: Definitions,
): Promise<Replayed> {
  const rules = new LoggedRules();
  const proposal = new Proposal(set, rules, asEnforced);
  const summary = new ReplaySummary();
  const serversFromLog = new Set<string>();
  let gathered = new CallBatch();
  let waiting = new CallBatch();

  const ruleInputsFor = ({ server, snapshot_id: id }: VerdictRecord): RuleInputs | undefined => {
    const snapshot = proposal.snapshotOf(server, rules.snapshot(id));
    return snapshot ? ruleInputsOf(snapshot) : proposal.policiesWithoutServer.has(server) ? undefined : NO_INPUTS;
  };

  const settle = (batch: CallBatch, mayWait: boolean): void => {
    for (const [key, { logged, calls }] of batch.kinds) {
      const { server, gateway = "", snapshot_id: id } = logged.verdict;
      const before = rules.snapshot(id);
      const lacksGatewaySnapshot = proposal.gateways.has(gateway) && rules.gatewaySnapshotsOf(gateway).length === 0;
      if (mayWait && id !== undefined && (!before || lacksGatewaySnapshot)) waiting.add(key, logged, calls);
      else summary.add(logged, rejudge(logged, rules, proposal, definitions?.get(server)), calls);
      if (before && proposal.policiesWithoutServer.has(server)) serversFromLog.add(server);
    }
  };

  const reading = await readCalls(logs, {
    other: (record) => rules.addRecord(record),
    call: (logged) => {
      const { verdict } = logged;
      gathered.add(keyOf(logged, ruleInputsFor(verdict), definitions?.has(verdict.server) === true), logged, 1);
      if (gathered.bytes < MAX_GATHERED_BYTES) return;
      settle(gathered, true);
      gathered = new CallBatch();
      if (waiting.bytes < MAX_WAITING_BYTES) return;
      settle(waiting, false);
      waiting = new CallBatch();
    },
  });
  settle(waiting, false);
  settle(gathered, false);
  return { ...summary.report(), ...reading, serversFromLog: [...serversFromLog].sort() };
}
