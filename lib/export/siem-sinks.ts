import { createSocket, type Socket as DatagramSocket } from "node:dgram";
import { lookup } from "node:dns/promises";
import { once } from "node:events";
import { connect, isIP, type Socket } from "node:net";
import { connect as connectTls } from "node:tls";
import { memo } from "../../policy/match/memo.ts";
import { LogFile } from "../record/log-file.ts";
import type { Receiver } from "./config.ts";
import type { Sink } from "./outbox.ts";

const SEND_MS = 30_000;
const KEEP_ALIVE_MS = 30_000;
const LOOK_UP_AGAIN_MS = 60_000;

export function fileSink(path: string): Sink {
  const file = new LogFile(path);
  // A batch that is sent again keeps its buffer, so the file goes on where it stopped.
  const linesOf = memo((batch: string[]) => Buffer.from(`${batch.join("\n")}\n`));
  return {
    send: (batch) => file.append(linesOf(batch)).then(() => 0),
    close: () => void file.close(),
  };
}

/** TLS frames by length (RFC 5425), and TCP by a line feed (RFC 6587), which no message holds. */
class StreamSink implements Sink {
  readonly #receiver: Receiver;
  readonly #onBreak: () => void;
  #socket: Socket | undefined;
  #isSending = false;

  constructor(receiver: Receiver, onBreak: () => void) {
    this.#receiver = receiver;
    this.#onBreak = onBreak;
  }

  async send(batch: string[]): Promise<number> {
    const isTls = this.#receiver.protocol === "tls";
    const frames = batch.map((message) => (isTls ? `${Buffer.byteLength(message)} ${message}` : `${message}\n`));
    const open = this.#socket?.writable ? this.#socket : undefined;
    const socket = open ?? this.#connect();
    const timer = setTimeout(() => socket.destroy(new Error(`no progress in ${SEND_MS} ms`)), SEND_MS).unref();
    this.#isSending = true;
    try {
      if (!open) await once(socket, isTls ? "secureConnect" : "connect");
      const error = await new Promise<Error | null | undefined>((done) => socket.write(frames.join(""), done));
      // A write that is cut short by `destroy` may be reported as done.
      if (error || socket.destroyed) throw socket.errored ?? error ?? new Error("the connection closed");
      return 0;
    } finally {
      this.#isSending = false;
      clearTimeout(timer);
    }
  }

  close(): void {
    if (this.#isSending) this.#socket?.destroy();
    else this.#socket?.end();
  }

  #connect(): Socket {
    const { protocol, host, port, ca } = this.#receiver;
    const servername = isIP(host) ? undefined : host;
    const socket = protocol === "tls" ? connectTls({ host, port, ca, servername }) : connect({ host, port });
    this.#socket?.destroy();
    this.#socket = socket;
    socket.on("error", () => this.#isSending || this.#onBreak());
    // Reading is what shows that the receiver has gone.
    return socket.setKeepAlive(true, KEEP_ALIVE_MS).unref().resume();
  }
}

/** One message a datagram (RFC 5426). */
class DatagramSink implements Sink {
  readonly #receiver: Receiver;
  readonly #onBreak: () => void;
  #socket: DatagramSocket | undefined;
  #staleAt = 0;

  constructor(receiver: Receiver, onBreak: () => void) {
    this.#receiver = receiver;
    this.#onBreak = onBreak;
  }

  async send(batch: string[]): Promise<number> {
    const socket = this.#socket && Date.now() < this.#staleAt ? this.#socket : await this.#connect();
    let refused = 0;
    for (const message of batch) if (await new Promise((done) => socket.send(message, done))) refused++;
    return refused;
  }

  close(): void {
    this.#socket?.close();
    this.#socket = undefined;
  }

  async #connect(): Promise<DatagramSocket> {
    this.close();
    this.#staleAt = 0;
    const { address, family } = await lookup(this.#receiver.host);
    const socket = createSocket(family === 6 ? "udp6" : "udp4").unref();
    this.#socket = socket;
    socket.connect(this.#receiver.port, address);
    await once(socket, "connect");
    this.#staleAt = Date.now() + LOOK_UP_AGAIN_MS;
    return socket.on("error", this.#onBreak);
  }
}

/** `onBreak` hears of a failure that belongs to no batch, after which something sent earlier may be missing. */
export function receiverSink(receiver: Receiver, onBreak: () => void): Sink {
  return receiver.protocol === "udp" ? new DatagramSink(receiver, onBreak) : new StreamSink(receiver, onBreak);
}
