import { ByteCollector } from "../bytes.ts";
import { Outline } from "./outline.ts";

const NEWLINE = 0x0a;

/** Cuts a stdio stream into lines. Of one over the limit only the outline is kept, and the next is read as usual. */
export class MessageLines {
  /** The length so far of the line that has not ended. */
  unfinishedBytes = 0;
  readonly #held = new ByteCollector();
  #tooLong: Outline | undefined;

  /** Gives the lines that this chunk ends. */
  push(chunk: Buffer, maxBytes: number): (Buffer | Outline)[] {
    const lines: (Buffer | Outline)[] = [];
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline);
      this.unfinishedBytes += piece.length;
      if (this.unfinishedBytes > maxBytes) this.#tooLong ??= new Outline().add(this.#held.take());
      (this.#tooLong ?? this.#held).add(piece);
      if (newline < 0) break;
      start = newline + 1;
      lines.push(this.#tooLong ?? this.#held.take());
      this.#tooLong = undefined;
      this.unfinishedBytes = 0;
    }
    return lines;
  }
}
