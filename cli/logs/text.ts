import { pipeline, Readable } from "node:stream";
import { createGunzip } from "node:zlib";

const GZIP = 0x1f8b;

/** The first two bytes as a number, and the whole stream again. */
async function peek(source: AsyncIterable<Buffer>): Promise<[number | undefined, AsyncIterable<Buffer>]> {
  const chunks = source[Symbol.asyncIterator]();
  let head = Buffer.alloc(0);
  while (head.length < 2) {
    const next = await chunks.next();
    if (next.done) break;
    head = Buffer.concat([head, next.value]);
  }
  async function* whole(): AsyncIterable<Buffer> {
    yield head;
    yield* { [Symbol.asyncIterator]: () => chunks };
  }
  return [head.length < 2 ? undefined : head.readUInt16BE(), whole()];
}

/** A file's bytes, in pieces. Its content says whether it is compressed, since a pipe has no name. */
export async function* decompressed(source: AsyncIterable<Buffer>): AsyncIterable<Buffer> {
  const [magic, bytes] = await peek(source);
  // An error reaches the reader of the last stream, so the callback has nothing to do.
  yield* magic === GZIP ? pipeline(Readable.from(bytes), createGunzip({ chunkSize: 65_536 }), () => {}) : bytes;
}
