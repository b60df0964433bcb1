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
function streamSink({ protocol, host, port, ca }: Receiver, onBreak: () => void): Sink {
  const isTls = protocol === "tls";
  let current: Socket | undefined;
  let isSending = false;
  const reconnect = (): Socket => {
    const servername = isIP(host) ? undefined : host;
    current?.destroy();
    current = isTls ? connectTls({ host, port, ca, servername }) : connect({ host, port });
    current.on("error", () => isSending || onBreak());
    // Reading is what shows that the receiver has gone.
    return current.setKeepAlive(true, KEEP_ALIVE_MS).unref().resume();
  };
  const send = async (batch: string[]): Promise<number> => {
    const frames = batch.map((message) => (isTls ? `${Buffer.byteLength(message)} ${message}` : `${message}\n`));
    const open = current?.writable ? current : undefined;
    const socket = open ?? reconnect();
    const timer = setTimeout(() => socket.destroy(new Error(`no progress in ${SEND_MS} ms`)), SEND_MS).unref();
    isSending = true;
    try {
      if (!open) await once(socket, isTls ? "secureConnect" : "connect");
      const error = await new Promise<Error | null | undefined>((done) => socket.write(frames.join(""), done));
      // A write that is cut short by `destroy` may be reported as done.
      if (error || socket.destroyed) throw socket.errored ?? error ?? new Error("the connection closed");
      return 0;
    } finally {
      isSending = false;
      clearTimeout(timer);
    }
  };
  return { send, close: () => void current?.[isSending ? "destroy" : "end"]() };
}

/** One message a datagram (RFC 5426). */
function datagramSink({ host, port }: Receiver, onBreak: () => void): Sink {
  let current: DatagramSocket | undefined;
  let staleAt = 0;
  const close = (): void => {
    current?.close();
    current = undefined;
  };
  const reconnect = async (): Promise<DatagramSocket> => {
    close();
    staleAt = 0;
    const { address, family } = await lookup(host);
    const socket = (current = createSocket(family === 6 ? "udp6" : "udp4").unref());
    socket.connect(port, address);
    await once(socket, "connect");
    staleAt = Date.now() + LOOK_UP_AGAIN_MS;
    return socket.on("error", onBreak);
  };
  const send = async (batch: string[]): Promise<number> => {
    const socket = current && Date.now() < staleAt ? current : await reconnect();
    let refused = 0;
    for (const message of batch) if (await new Promise((done) => socket.send(message, done))) refused++;
    return refused;
  };
  return { send, close };
}

/** `onBreak` hears of a failure that belongs to no batch, after which something sent earlier may be missing. */
export function receiverSink(receiver: Receiver, onBreak: () => void): Sink {
  return (receiver.protocol === "udp" ? datagramSink : streamSink)(receiver, onBreak);
}
