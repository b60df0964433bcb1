import type { Readable } from "node:stream";
import { ByteCollector } from "../../lib/bytes.ts";
import { Outline } from "./stdio-outline.ts";

const NEWLINE = Buffer.from("\n");

async function* endingInNewline(input: Readable): AsyncGenerator<Buffer> {
  yield* input as AsyncIterable<Buffer>;
  yield NEWLINE;
}

/** The lines that are not blank. Of one over the limit only the outline is kept, and the next is read as usual. */
export async function* readLines(input: Readable, maxBytes: () => number): AsyncGenerator<Buffer | Outline> {
  const held = new ByteCollector();
  let tooLong: Outline | undefined;
  for await (const chunk of endingInNewline(input)) {
    for (let start = 0; start < chunk.length; ) {
      const newline = chunk.indexOf(NEWLINE, start);
      const piece = chunk.subarray(start, newline < 0 ? chunk.length : newline);
      start += piece.length + 1;
      if (held.length + piece.length > maxBytes()) tooLong ??= new Outline().add(held.take());
      (tooLong ?? held).add(piece);
      if (newline < 0) continue;
      const line = held.take();
      if (tooLong) yield tooLong;
      else if (line.some((byte) => byte !== 0x20 && byte !== 0x0d)) yield line;
      tooLong = undefined;
    }
  }
}
