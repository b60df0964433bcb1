import type { Duplex } from "node:stream";
import { LineSplitter } from "../lines.ts";

// The channel is an HTTP/1.1 upgrade over TLS: `GET /channel` with `Upgrade: hangar-channel` and the pod's token
// as Bearer. After the 101, each side writes one JSON message per line. An empty line is a heartbeat.
export const CHANNEL_PATH = "/channel";
export const CHANNEL_PROTOCOL = "hangar-channel";
/** On a 403: the API server has confirmed that the pod belongs to no server. No other refusal says that. */
export const UNKNOWN_POD_HEADER = "hangar-disowned";

const HEARTBEAT_MS = 5000;
const SILENT_BEATS = 4;
const MAX_MESSAGE_BYTES = 2 * 1024 * 1024;
const MAX_UNSENT_BYTES = 8 * 1024 * 1024;

export interface ChannelConnection<Out> {
  send: (message: Out) => void;
  close(): void;
}

/** Speaks the channel on an upgraded socket. Silence, a flood or a line that is not JSON closes it. */
export function openWire<Out>(
  socket: Duplex,
  onMessage: (message: unknown) => void,
  onClose: (cause?: Error) => void,
): ChannelConnection<Out> {
  let cause: Error | undefined;
  let silentBeats = 0;
  const write = (line: string): void => {
    if (socket.writableLength > MAX_UNSENT_BYTES) socket.destroy(new Error("the peer is not reading"));
    else if (socket.writable) socket.write(`${line}\n`);
  };
  const heartbeat = setInterval(() => {
    if (++silentBeats > SILENT_BEATS) socket.destroy(new Error("the peer has gone silent"));
    else write("");
  }, HEARTBEAT_MS).unref();
  const lines = new LineSplitter(MAX_MESSAGE_BYTES, (line) => {
    if (line.length > 0 && !socket.destroyed) onMessage(JSON.parse(line.toString()));
  });

  socket.on("data", (chunk: Buffer) => {
    silentBeats = 0;
    try {
      if (!lines.push(chunk)) throw new Error(`a message is over the limit of ${MAX_MESSAGE_BYTES} bytes`);
    } catch (error) {
      socket.destroy(error as Error);
    }
  });
  socket.on("error", (error) => (cause = error));
  socket.on("end", () => socket.destroy());
  socket.on("close", () => {
    clearInterval(heartbeat);
    onClose(cause);
  });
  return { send: (message) => write(JSON.stringify(message)), close: () => socket.destroy() };
}
