/** What a tunnel begins with. A ClientHello that could be read in two ways is `other`. */
export type FirstBytes = { kind: "tls"; serverName?: string } | { kind: "http" | "other" };

/** @limit A tunnel's TLS ClientHello. In Enforce, a tunnel with a larger one is closed. */
export const MAX_FIRST_BYTES = 32 * 1024;

const HANDSHAKE_RECORD = 22;
const CLIENT_HELLO = 1;
const SERVER_NAME = 0;
const HOST_NAME = 0;
const RECORD_HEAD = 5;
const MESSAGE_HEAD = 4;
const VERSION_AND_RANDOM = 34;
const OTHER: FirstBytes = { kind: "other" };

/** Reads RFC 8446's fields in turn, and throws past the end. */
class Fields {
  #rest: Buffer;

  constructor(bytes: Buffer) {
    this.#rest = bytes;
  }

  get isEmpty(): boolean {
    return this.#rest.length === 0;
  }

  take(length: number): Buffer {
    if (length > this.#rest.length) throw new RangeError("a field runs past its end");
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }

  number(width: number): number {
    return this.take(width).readUIntBE(0, width);
  }

  vector(width: number): Buffer {
    return this.take(this.number(width));
  }

  lastVector(width: number): Buffer {
    const vector = this.vector(width);
    if (!this.isEmpty) throw new RangeError("bytes follow the last field");
    return vector;
  }
}

function readHello(body: Buffer): FirstBytes {
  const hello = new Fields(body);
  hello.take(VERSION_AND_RANDOM);
  // The session id, the cipher suites and the compression methods.
  for (const width of [1, 2, 1]) hello.vector(width);
  let serverName: string | undefined;
  for (const extensions = new Fields(hello.isEmpty ? Buffer.alloc(0) : hello.lastVector(2)); !extensions.isEmpty; ) {
    const [type, data] = [extensions.number(2), extensions.vector(2)];
    if (type !== SERVER_NAME) continue;
    const names = new Fields(new Fields(data).lastVector(2));
    if (serverName !== undefined || names.number(1) !== HOST_NAME) return OTHER;
    serverName = names.lastVector(2).toString("latin1");
  }
  return { kind: "tls", serverName };
}

/** A ClientHello may be spread over many records. */
function readRecords(bytes: Buffer): FirstBytes | undefined {
  const fragments: Buffer[] = [];
  for (let at = 0; at + RECORD_HEAD <= bytes.length && bytes[at] === HANDSHAKE_RECORD; ) {
    const end = at + RECORD_HEAD + bytes.readUInt16BE(at + 3);
    if (bytes[at + 1] !== 3 || end === at + RECORD_HEAD) return OTHER;
    if (end > bytes.length) break;
    fragments.push(bytes.subarray(at + RECORD_HEAD, end));
    at = end;
  }
  const message = Buffer.concat(fragments);
  const length = message.length >= MESSAGE_HEAD ? MESSAGE_HEAD + message.readUIntBE(1, 3) : Infinity;
  if (message.length >= length)
    return message[0] === CLIENT_HELLO ? readHello(message.subarray(MESSAGE_HEAD, length)) : OTHER;
  const next = bytes[message.length + fragments.length * RECORD_HEAD];
  return next === undefined || next === HANDSHAKE_RECORD ? undefined : OTHER;
}

function readMethod(bytes: Buffer): FirstBytes | undefined {
  const start = bytes.toString("latin1", 0, 24);
  if (/^[A-Z-]{3,20} [/*]/.test(start)) return { kind: "http" };
  return /^[A-Z-]{0,20} ?$/.test(start) ? undefined : OTHER;
}

/** What a tunnel's first bytes are, or nothing if more are needed. */
export function classifyFirstBytes(bytes: Buffer): FirstBytes | undefined {
  try {
    const first = bytes.subarray(0, MAX_FIRST_BYTES);
    const known = first[0] === HANDSHAKE_RECORD ? readRecords(first) : readMethod(first);
    return known ?? (first.length === MAX_FIRST_BYTES ? OTHER : undefined);
  } catch {
    return OTHER;
  }
}
