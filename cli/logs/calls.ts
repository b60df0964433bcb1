import type { CallRecord, Stamp } from "../../lib/record/records.ts";
import { counted, say } from "../terminal.ts";
import { type Place, readLogs } from "./read.ts";

export type VerdictRecord = CallRecord & Stamp;

/** A verdict, with what policies in Audit said of the same call. */
export interface LoggedCall {
  verdict: VerdictRecord;
  observed: VerdictRecord[];
  /** No record is missing just before the verdict, so a policy in Audit that left no finding had none. */
  isWhole: boolean;
  /** Set if the tool was not as pinned: its digest, or null if it had none. */
  observedDigest?: string | null;
  place: Place;
}

export interface Visitor {
  /** `text` is the verdict's JSON. It holds its whole batch in memory, so keep only a copy. */
  call(call: LoggedCall, text: string): void;
  other?(record: Record<string, unknown>): void;
}

const PAGE = 1024;

class Chain {
  readonly #pages = new Map<number, Uint8Array>();
  seq = 0;
  correlationId: unknown;
  observed: VerdictRecord[] = [];
  observedDigest: LoggedCall["observedDigest"];
  isWhole = true;

  /** One bit a record, so that a long log fits in memory. */
  isRepeat(seq: number): boolean {
    const number = Math.floor(seq / PAGE);
    let page = this.#pages.get(number);
    if (!page) this.#pages.set(number, (page = new Uint8Array(PAGE / 8)));
    const at = (seq % PAGE) >> 3;
    const before = page[at] ?? 0;
    page[at] = before | (1 << (seq % 8));
    return page[at] === before;
  }

  /** A call's findings are written directly before its verdict. */
  advance({ seq, correlation_id: id }: VerdictRecord): void {
    const isNext = seq === this.seq + 1;
    if (id === this.correlationId) this.isWhole &&= isNext;
    else {
      this.isWhole = isNext;
      this.observed = [];
      this.observedDigest = undefined;
    }
    this.seq = seq;
    this.correlationId = id;
  }
}

const isText = (value: unknown): boolean => typeof value === "string";
const isTextOrAbsent = (value: unknown): boolean => value === undefined || isText(value);

function isUsable(verdict: VerdictRecord): boolean {
  const { server, rule, gate, method, tool, prompt, host, port = 0, identity_context: who } = verdict;
  const { reasons = [], arguments_concealed: concealed = [] } = verdict;
  if (!Array.isArray(reasons) || !reasons.every(isText) || !Array.isArray(concealed)) return false;
  if (!concealed.every((place) => isText(place?.path) && isText(place.why))) return false;
  if (!Number.isInteger(port)) return false;
  const hasCaller = !who || (isText(who.user_id) && Array.isArray(who.groups ?? []));
  return (
    isText(server) &&
    isText(gate) &&
    isText(rule?.source) &&
    [method, tool, prompt, host].every(isTextOrAbsent) &&
    hasCaller
  );
}

export interface ReadSummary {
  unreadableLines: number;
  /** The files in which many records come after later ones, which parts verdicts from their findings. */
  logsOutOfOrder: string[];
}

/** Rotated files that were joined in the wrong order step back only at their seams. */
function isOutOfOrder({ records, stepsBack }: { records: number; stepsBack: number }): boolean {
  return stepsBack > 1 && stepsBack > records / 10;
}

/** Visits each record once, however often the logs repeat it. */
export async function readCalls(paths: string[], visitor: Visitor): Promise<ReadSummary> {
  const files = new Map<string, { records: number; stepsBack: number }>();
  const chains = new Map<string, Chain>();
  let unreadable = 0;
  let firstFault = "";
  const passOver = ({ file, line }: Place, fault: string): void => {
    if (unreadable++ === 0) firstFault = `${file}:${line}: ${fault}`;
  };

  const take = (record: VerdictRecord, place: Place, text: string): void => {
    if (!Number.isSafeInteger(record.seq) || record.seq < 1) return passOver(place, "the record has no seq");
    let chain = chains.get(record.produced_by);
    if (!chain) chains.set(record.produced_by, (chain = new Chain()));
    if (chain.isRepeat(record.seq)) return;
    let counts = files.get(place.file);
    if (!counts) files.set(place.file, (counts = { records: 0, stepsBack: 0 }));
    counts.records++;
    if (record.seq < chain.seq) counts.stepsBack++;
    chain.advance(record);
    if (record.event_type === "DigestMismatchEvent")
      chain.observedDigest = "observed" in record && typeof record.observed === "string" ? record.observed : null;
    const isFinding = record.event_type === "EgressPolicyViolationObserved";
    if (record.outcome === undefined && !isFinding) visitor.other?.(record as unknown as Record<string, unknown>);
    else if (!isUsable(record)) {
      chain.isWhole = false;
      passOver(place, "a field of the record is missing or has the wrong type");
    } else if (isFinding) chain.observed = [...chain.observed, record];
    else {
      const { observed, observedDigest, isWhole } = chain;
      visitor.call({ verdict: record, observed, observedDigest, isWhole, place }, text);
    }
  };

  for await (const batch of readLogs(paths)) {
    for (const entry of batch) {
      if ("fault" in entry) passOver(entry.place, entry.fault);
      else take(entry.record as unknown as VerdictRecord, entry.place, entry.text);
    }
  }
  if (unreadable > 0) say(`warning: ${counted(unreadable, "line")} could not be read; the first is ${firstFault}`);
  const logsOutOfOrder = [...files].flatMap(([file, counts]) => (isOutOfOrder(counts) ? file : []));
  return { unreadableLines: unreadable, logsOutOfOrder };
}
