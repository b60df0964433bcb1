import { shownPlace } from "../logs/entry.ts";
import {
  type Chain,
  CHECKPOINT,
  CONFLICTING,
  LINK,
  RECORD,
  type HashClaim,
  VOUCHED,
  type HashSource,
} from "./chain.ts";
import {
  type ChainReport,
  MAX_LISTED,
  type AuditFinding,
  type FindingList,
  shownRange,
  type SeqRange,
} from "./report.ts";

/** `since` is the first record after the last checkpoint that matched. */
function conflictFinding(chain: Chain, seq: number, since: number): AuditFinding {
  const claims = chain.conflicts.get(seq) ?? [];
  const claimsBy = (by: HashSource): HashClaim[] => claims.filter(({ source }) => source === by);
  const [[record, twin], [link]] = [claimsBy(RECORD), claimsBy(LINK)];
  const holder = [seq, seq + 1].find((near) => chain.has(near, RECORD));
  const place = holder === undefined ? claims.at(-1)?.place : chain.placeOf(holder);
  const about = { chain: chain.name, from: seq, to: seq, place };
  if (twin?.place) {
    const message = `two different records claim to be record ${seq}; the other is at ${shownPlace(twin.place)}`;
    return { kind: "forged", ...about, message };
  }
  if (record && link && record.hash !== link.hash) {
    const next = shownPlace(chain.placeOf(seq + 1));
    const message = `record ${seq} is not the one that record ${seq + 1} (${next}) follows, so one of them was changed`;
    return { kind: "changed", ...about, message };
  }
  if (claims.length === 0) return { kind: "changed", ...about, message: `the logs disagree about record ${seq}` };
  const from = Math.min(since, seq);
  const message = `the checkpoint of record ${seq} has another hash, so the chain was rewritten within ${shownRange(from, seq)}`;
  return { kind: "rewritten", ...about, from, place: chain.has(from, RECORD) ? chain.placeOf(from) : place, message };
}

/** A checkpoint vouches for its record, and for each one before it as far back as the links hold. */
function vouchBackFrom(chain: Chain, checkpointed: number): void {
  for (let seq = checkpointed; chain.has(seq, RECORD) && !chain.has(seq, CONFLICTING | VOUCHED); seq--) {
    chain.slots.addFlag(seq, VOUCHED);
  }
}

function findDamage(chain: Chain, findings: FindingList, isTrusted: boolean): void {
  let last = 0;
  let since = 0;
  let isRewritten = false;
  for (const seq of chain.slots.used()) {
    if (chain.has(seq, RECORD)) {
      since ||= seq;
      if (last > 0 && seq > last + 1) {
        const [from, to] = [last + 1, seq - 1];
        const message = `${shownRange(from, to)} should come before this one, and ${from === to ? "is" : "are"} in none of the logs`;
        findings.add({ kind: "missing", chain: chain.name, from, to, place: chain.placeOf(seq), message });
      }
      last = seq;
    }
    if (chain.has(seq, CONFLICTING)) {
      const finding = conflictFinding(chain, seq, since || seq);
      // After a rewriting every later checkpoint differs too, which is no news.
      if (finding.kind !== "rewritten" || !isRewritten) findings.add(finding);
      isRewritten ||= finding.kind === "rewritten";
    } else if (chain.has(seq, CHECKPOINT) && chain.has(seq, RECORD)) {
      [since, isRewritten] = [seq + 1, false];
      if (isTrusted) vouchBackFrom(chain, seq);
    }
  }
  const { lastCheckpoint, closedAt = Infinity, lastEntry } = chain;
  if (lastEntry > closedAt) {
    const message = `record ${lastEntry} comes after the chain was closed, at record ${closedAt}`;
    const place = chain.placeOf(lastEntry);
    findings.add({ kind: "forged", chain: chain.name, from: lastEntry, to: lastEntry, place, message });
  }
  if (last === 0 || !lastCheckpoint || lastCheckpoint.seq <= last) return;
  const [from, to] = [last + 1, lastCheckpoint.seq];
  const message = `the chain ends here, but the checkpoint at ${shownPlace(lastCheckpoint.place)} shows that it had ${shownRange(from, to)}`;
  findings.add({ kind: "cut", chain: chain.name, from, to, place: chain.placeOf(last), message });
}

/** Adds the chain's damage to `findings`. A chain with no record has no report. */
export function assess(chain: Chain, findings: FindingList, isTrusted: boolean): ChainReport | undefined {
  findDamage(chain, findings, isTrusted);
  let [first, last, records, vouched] = [0, 0, 0, 0];
  const notVouched: SeqRange[] = [];
  for (const seq of chain.slots.used()) {
    if (!chain.has(seq, RECORD)) continue;
    first ||= seq;
    last = seq;
    records++;
    const open = notVouched.at(-1);
    if (chain.has(seq, VOUCHED)) vouched++;
    // Past the limit the last range takes in the rest, which errs on the side of doubt.
    else if (open && (open.to === seq - 1 || notVouched.length === MAX_LISTED)) open.to = seq;
    else notVouched.push({ from: seq, to: seq, place: chain.placeOf(seq) });
  }
  if (records === 0) return undefined;
  const { name, servers, closedAt } = chain;
  return {
    chain: name,
    servers: [...servers].sort(),
    first,
    last,
    records,
    rotatedStart: first > 1,
    closed: closedAt !== undefined,
    vouched,
    notVouched,
  };
}
