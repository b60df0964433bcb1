import { Ajv } from "ajv";
import { messageOf } from "../../lib/logger.ts";
import { type Checkpoint, checkpointSchema, isAuthentic } from "../../lib/record/checkpoint.ts";
import { CommandError, UsageError } from "../command.ts";
import type { LogEntry, LogRecord, Place, RecordEntry } from "../logs/entry.ts";
import { assess } from "./assess.ts";
import { Chain, VOUCHED } from "./chain.ts";
import type { TrustedKeys } from "./keys.ts";
import { recordHash } from "./record-hash.ts";
import { type ChainReport, type AuditFinding, FindingList, type AuditReport } from "./report.ts";
import { SlotBudget } from "./slots.ts";

/** @limit Chains in one run of `hangar audit verify`. */
const MAX_CHAINS = 100_000;
const MAX_SERVERS_A_CHAIN = 1000;
const MAX_NAME_LENGTH = 512;
const HASH = /^[0-9a-f]{64}$/;

const isCheckpoint = new Ajv({ strict: false }).compile<Checkpoint>(checkpointSchema);

type Chained = LogRecord & { produced_by: string; seq: number; prev: string | null };

function isChained(record: LogRecord): record is Chained {
  const { produced_by: chain, seq, prev } = record;
  if (typeof chain !== "string" || chain.length > MAX_NAME_LENGTH) return false;
  if (seq === 1) return prev === null;
  return (
    typeof seq === "number" &&
    seq > 1 &&
    seq < 2 ** 48 &&
    Number.isInteger(seq) &&
    typeof prev === "string" &&
    HASH.test(prev)
  );
}

/** Takes the entries of any number of logs, in any order, and then says what they come to. */
export class ChainVerifier {
  readonly #keys: TrustedKeys;
  readonly #chains = new Map<string, Chain>();
  readonly #budget = new SlotBudget();
  readonly #findings = new FindingList();
  readonly #unreadable = new FindingList();
  readonly #unknownKeys = new Set<string>();
  #duplicates = 0;

  constructor(keys: TrustedKeys) {
    this.#keys = keys;
  }

  addAll(entries: LogEntry[]): void {
    entries.forEach((entry, index) => this.add(entry, entries[index + 1]));
  }

  /** Gives the hash of a record that has a place in a chain. `next` only saves work. */
  add(entry: LogEntry, next?: LogEntry): string | undefined {
    const { place } = entry;
    if ("fault" in entry) {
      if (entry.isForged) this.#findings.add({ kind: "forged", place, message: entry.fault });
      else this.#unreadable.add({ kind: "unreadable", place, message: entry.fault });
      return undefined;
    }
    const { record } = entry;
    if (!isChained(record)) {
      const message = "the record belongs to no chain: its produced_by, seq or prev is absent or malformed";
      this.#findings.add({ kind: "forged", place, message });
      return undefined;
    }
    const about = { chain: record.produced_by, from: record.seq, to: record.seq, place };
    const hash = this.#hashOf(entry, next, about);
    if (hash === undefined) return undefined;
    const chain = this.#chain(record.produced_by, record.server);
    if (!chain.addRecord(record.seq, hash, record.prev, place)) this.#duplicates++;
    else if (record.event_type === "ChainCheckpoint") this.#addCheckpoint(record.checkpoint, about);
    else {
      chain.lastEntry = Math.max(chain.lastEntry, record.seq);
      if (record.event_type === "ChainClosed") chain.closedAt = Math.min(chain.closedAt ?? Infinity, record.seq);
    }
    return hash;
  }

  /** Call it once. With `servers`, a chain of which there is no record is a finding only if it served one of them. */
  finish(servers: string[] = []): AuditReport {
    const all = [...this.#chains.values()].sort((a, b) => (a.name < b.name ? -1 : 1));
    const unknownServer = servers.find((server) => !all.some((chain) => chain.servers.has(server)));
    if (unknownServer) throw new UsageError(`--server ${unknownServer}: no record or checkpoint names it`);

    const chains: ChainReport[] = [];
    let chainsLeftOut = 0;
    for (const chain of all) {
      const report = assess(chain, this.#findings, this.#keys.size > 0);
      const isAsked = servers.length === 0 || chain.servers.size === 0 || servers.some((id) => chain.servers.has(id));
      if (report) chains.push(report);
      else if (isAsked) this.#findings.add(missingReplica(chain));
      else chainsLeftOut++;
    }
    return {
      intact: this.#findings.count === 0,
      trustedKeys: [...this.#keys.keys()],
      records: chains.reduce((sum, { records }) => sum + records, 0),
      vouched: chains.reduce((sum, { vouched }) => sum + vouched, 0),
      duplicates: this.#duplicates,
      chains,
      chainsLeftOut,
      findingCount: this.#findings.count,
      findings: this.#findings.listed,
      unreadableCount: this.#unreadable.count,
      unreadable: this.#unreadable.listed,
    };
  }

  /** After `finish`: whether a trusted checkpoint covers the record that has this hash. */
  vouchesFor(record: LogRecord, hash: string | undefined): boolean {
    if (!isChained(record)) return false;
    const chain = this.#chains.get(record.produced_by);
    return chain !== undefined && chain.has(record.seq, VOUCHED) && chain.slots.hash(record.seq) === hash;
  }

  #hashOf(entry: RecordEntry, next: LogEntry | undefined, about: Partial<AuditFinding>): string | undefined {
    try {
      return recordHash(entry, next);
    } catch (error) {
      const message = `no sidecar writes such a record: ${messageOf(error)}`;
      this.#findings.add({ kind: "changed", ...about, message });
      return undefined;
    }
  }

  #addCheckpoint(checkpoint: unknown, about: Partial<AuditFinding> & { place: Place }): void {
    if (!isCheckpoint(checkpoint)) {
      return this.#findings.add({ kind: "forged", ...about, message: "the checkpoint is malformed" });
    }
    const key = this.#keys.get(checkpoint.key_id);
    if (!key && this.#keys.size > 0) {
      if (this.#unknownKeys.has(checkpoint.key_id)) return;
      this.#unknownKeys.add(checkpoint.key_id);
      const message = `this is the first checkpoint that names the key ${checkpoint.key_id}, which no --key gave`;
      return this.#findings.add({ kind: "unknown-key", ...about, message });
    }
    if (key && !isAuthentic(checkpoint, key)) {
      const message = `the checkpoint was not signed by the key ${checkpoint.key_id} that it names`;
      return this.#findings.add({ kind: "bad-signature", ...about, message });
    }
    this.#chain(checkpoint.chain, checkpoint.server).addCheckpoint(checkpoint.seq, checkpoint.hash, about.place);
  }

  #chain(name: string, server: unknown): Chain {
    let chain = this.#chains.get(name);
    if (!chain) {
      if (this.#chains.size === MAX_CHAINS)
        throw new CommandError("the logs hold over 100,000 chains; verify fewer at a time");
      this.#chains.set(name, (chain = new Chain(name, this.#budget)));
    }
    const isName = typeof server === "string" && server.length <= MAX_NAME_LENGTH;
    if (isName && chain.servers.size < MAX_SERVERS_A_CHAIN) chain.servers.add(server);
    return chain;
  }
}

function missingReplica({ name, servers, lastCheckpoint }: Chain): AuditFinding {
  const owner = servers.size > 0 ? ` of ${[...servers].join(", ")}` : "";
  const message = `this checkpoint shows a replica${owner} that reached record ${lastCheckpoint?.seq}, and none of its records is in the logs`;
  return {
    kind: "missing-replica",
    chain: name,
    from: 1,
    to: lastCheckpoint?.seq,
    place: lastCheckpoint?.place,
    message,
  };
}
