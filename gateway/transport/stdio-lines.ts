import type { Readable } from "node:stream";
import { MessageLines } from "../../lib/mcp/message-lines.ts";
import { Outline } from "../../lib/mcp/outline.ts";

const NEWLINE = Buffer.from("\n");

async function* endingInNewline(input: Readable): AsyncGenerator<Buffer> {
  yield* input as AsyncIterable<Buffer>;
  yield NEWLINE;
}

/** The lines that are not blank. */
export async function* readLines(input: Readable, maxBytes: () => number): AsyncGenerator<Buffer | Outline> {
  const lines = new MessageLines();
  for await (const chunk of endingInNewline(input)) {
    for (const line of lines.push(chunk, maxBytes()))
      if (line instanceof Outline || line.some((byte) => byte !== 0x20 && byte !== 0x0d)) yield line;
  }
}
