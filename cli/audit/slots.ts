import { CommandError } from "../command.ts";

const PAGE_SLOTS = 64;
const HASH_BYTES = 32;
// A slot is a hash, a byte of flags, a file's number and a line's.
const FLAGS = HASH_BYTES;
const FILE = FLAGS + 1;
const LINE = FILE + 3;
const SLOT_BYTES = LINE + 5;
/** @limit Records in one run of `hangar audit verify`, at 41 bytes of memory each. */
const MAX_SLOTS = 50_000_000;

/** What all chains together may take. */
export class SlotBudget {
  #left = MAX_SLOTS;

  takePage(): Buffer {
    this.#left -= PAGE_SLOTS;
    if (this.#left < 0) throw new CommandError("the logs span over 50,000,000 records; verify fewer pods at a time");
    return Buffer.alloc(PAGE_SLOTS * SLOT_BYTES);
  }
}

const offsetOf = (seq: number): number => (seq % PAGE_SLOTS) * SLOT_BYTES;

/** 41 bytes for each place in a chain. Records come in any order, and as objects a million would not fit. */
export class Slots {
  readonly #pages = new Map<number, Buffer>();
  readonly #budget: SlotBudget;

  constructor(budget: SlotBudget) {
    this.#budget = budget;
  }

  flags(seq: number): number {
    return this.#pages.get(Math.floor(seq / PAGE_SLOTS))?.[offsetOf(seq) + FLAGS] ?? 0;
  }

  addFlag(seq: number, flag: number): void {
    this.#page(seq)[offsetOf(seq) + FLAGS] = this.flags(seq) | flag;
  }

  hash(seq: number): string {
    return this.#page(seq).toString("hex", offsetOf(seq), offsetOf(seq) + HASH_BYTES);
  }

  setHash(seq: number, hash: string): void {
    this.#page(seq).write(hash, offsetOf(seq), HASH_BYTES, "hex");
  }

  position(seq: number): { file: number; line: number } {
    const page = this.#page(seq);
    return { file: page.readUIntLE(offsetOf(seq) + FILE, 3), line: page.readUIntLE(offsetOf(seq) + LINE, 5) };
  }

  setPosition(seq: number, file: number, line: number): void {
    const page = this.#page(seq);
    page.writeUIntLE(file, offsetOf(seq) + FILE, 3);
    page.writeUIntLE(line, offsetOf(seq) + LINE, 5);
  }

  /** Each place that has a flag, in order. */
  *used(): Generator<number> {
    for (const page of [...this.#pages.keys()].sort((a, b) => a - b)) {
      for (let seq = page * PAGE_SLOTS; seq < (page + 1) * PAGE_SLOTS; seq++) if (this.flags(seq)) yield seq;
    }
  }

  #page(seq: number): Buffer {
    const number = Math.floor(seq / PAGE_SLOTS);
    let page = this.#pages.get(number);
    if (!page) this.#pages.set(number, (page = this.#budget.takePage()));
    return page;
  }
}
