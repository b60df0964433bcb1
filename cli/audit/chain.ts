import type { Place } from "../logs/entry.ts";
import { type SlotBudget, Slots } from "./slots.ts";

/** What states the hash of a record: the record itself, the next one's `prev`, or a checkpoint. */
export const RECORD = 1;
export const LINK = 2;
export const CHECKPOINT = 4;
export type HashSource = typeof RECORD | typeof LINK | typeof CHECKPOINT;
/** The sources give different hashes. */
export const CONFLICTING = 8;
export const VOUCHED = 16;

const MAX_CONFLICTS = 1000;
const MAX_VERSIONS = 8;

export interface HashClaim {
  source: HashSource;
  hash: string;
  place?: Place;
}

/** All that the logs say about one chain. The result does not depend on the order of the records. */
export class Chain {
  readonly name: string;
  readonly slots: Slots;
  readonly servers = new Set<string>();
  /** The details of the first conflicts. The rest have only their flag. */
  readonly conflicts = new Map<number, HashClaim[]>();
  lastCheckpoint: { seq: number; place: Place } | undefined;
  closedAt: number | undefined;
  /** The last record that is not a checkpoint. */
  lastEntry = 0;
  readonly #files: string[] = [];

  constructor(name: string, budget: SlotBudget) {
    this.name = name;
    this.slots = new Slots(budget);
  }

  has(seq: number, flag: number): boolean {
    return (this.slots.flags(seq) & flag) !== 0;
  }

  placeOf(seq: number): Place {
    const { file, line } = this.slots.position(seq);
    return { file: this.#files[file] ?? "", line };
  }

  /** Gives false for a duplicate. */
  addRecord(seq: number, hash: string, prev: string | null, place: Place): boolean {
    const isFirstVersion = !this.has(seq, RECORD);
    const isNew = this.#addClaim(seq, RECORD, hash, place);
    if (!isFirstVersion) return isNew;
    if (this.#files.at(-1) !== place.file) this.#files.push(place.file);
    this.slots.setPosition(seq, this.#files.length - 1, place.line);
    if (prev !== null) this.#addClaim(seq - 1, LINK, prev, place);
    return true;
  }

  addCheckpoint(seq: number, hash: string, place: Place): void {
    this.#addClaim(seq, CHECKPOINT, hash, place);
    if (seq > (this.lastCheckpoint?.seq ?? 0)) this.lastCheckpoint = { seq, place };
  }

  /** Gives false if such a source has given the same hash before. */
  #addClaim(seq: number, source: HashSource, hash: string, place: Place): boolean {
    const flags = this.slots.flags(seq);
    let isNew = !(flags & source);
    if (flags === 0) this.slots.setHash(seq, hash);
    else if (flags & CONFLICTING || this.slots.hash(seq) !== hash)
      isNew = this.#addConflict(seq, { source, hash, place });
    this.slots.addFlag(seq, source);
    return isNew;
  }

  #addConflict(seq: number, claim: HashClaim): boolean {
    if (!this.has(seq, CONFLICTING) && this.conflicts.size < MAX_CONFLICTS) {
      const hash = this.slots.hash(seq);
      const agreed = ([RECORD, LINK, CHECKPOINT] as const).filter((source) => this.has(seq, source));
      this.conflicts.set(
        seq,
        agreed.map((source) => ({ source, hash, ...(source === RECORD && { place: this.placeOf(seq) }) })),
      );
    }
    this.slots.addFlag(seq, CONFLICTING);
    const claims = this.conflicts.get(seq) ?? [];
    if (claims.some(({ source, hash }) => source === claim.source && hash === claim.hash)) return false;
    if (claims.length < MAX_VERSIONS) claims.push(claim);
    return true;
  }
}
