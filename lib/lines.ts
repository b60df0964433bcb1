import type { Writable } from "node:stream";
import { ByteCollector } from "./bytes.ts";

const NEWLINE = 0x0a;

/** Cuts a byte stream into lines, holding no more than `maxBytes` of an unfinished one. */
export class LineSplitter {
  readonly #maxBytes: number;
  readonly #onLine: (line: Buffer) => void;
  readonly #held = new ByteCollector();
  #isOver = false;

  constructor(maxBytes: number, onLine: (line: Buffer) => void) {
    this.#maxBytes = maxBytes;
    this.#onLine = onLine;
  }

  /** False once a line is over the limit. The stream is then of no more use. */
  push(chunk: Buffer): boolean {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline);
      this.#isOver ||= this.#held.length + piece.length > this.#maxBytes;
      if (this.#isOver) return false;
      this.#held.add(piece);
      if (newline < 0) break;
      start = newline + 1;
      this.#onLine(this.#held.take());
    }
    return true;
  }
}

/** In valid JSON a line break can only be white space, but on a pipe it would start a second message. */
export function writeLine(output: Writable, json: string): boolean {
  return output.write(`${json.replace(/[\r\n]/g, " ")}\n`);
}
