import assert from "node:assert/strict";
import { isUtf8 } from "node:buffer";
import { Duplex } from "node:stream";
import { connect, createSecureContext, TLSSocket } from "node:tls";
import { classifyFirstBytes } from "../../gateway/egress-proxy/client-hello.ts";
import { openWire } from "../../lib/channel/wire.ts";
import { type SseFrame, SseReader } from "../../lib/mcp/sse.ts";
import { chunksOf, type Target, unless } from "./mutate.ts";

/** The steps of the HTML standard's "Interpreting an event stream". */
function standardEvents(stream: string) {
  const events = [];
  let [event, data] = ["", [] as string[]];
  for (const line of stream
    .replace(/^\ufeff/, "")
    .split(/\r\n|\r|\n/)
    .slice(0, -1)) {
    const [, field, value] = /^([^:]*):? ?(.*)$/s.exec(line)!;
    if (field === "event") event = value;
    if (field === "data") data.push(value);
    if (line !== "") continue;
    if (data.length > 0) events.push({ event, data: data.join("\n") });
    [event, data] = ["", []];
  }
  return events;
}

const eventStreams: Target = {
  name: "event streams give the events that the standard says, however they are cut",
  samples: [
    'id: 1\nretry: 500\ndata:\n\n: keep-alive\n\nevent: message\nid: 2\ndata: {"jsonrpc":"2.0","id":1,"result":{}}\n\n',
    'event: message\r\ndata: {"a":\r\ndata:  "é🚀"}\r\n\r\ndata\r\n\r\n',
  ],
  words: ["data", "data:", "event:", "id:", "retry:", ":", "\n\n", "\r\r"],
  check(input, random) {
    if (!isUtf8(input)) return false;
    const frames: SseFrame[] = [];
    const reader = new SseReader(1_000_000, (frame) => frames.push(frame));
    for (const chunk of chunksOf(input, random)) reader.push(chunk);
    const events = frames.flatMap(({ event = "", data }) => (data === undefined ? [] : { event, data }));
    assert.deepEqual(events, standardEvents(input.toString()));
    return true;
  },
};

const socketTo = (onWrite: (chunk: Buffer) => void = () => {}) =>
  new Duplex({ read() {}, write: (chunk, _encoding, done) => (onWrite(chunk), done()) });

const channelLines: Target = {
  name: "channel lines are delivered up to the first that is not JSON, which closes the channel",
  samples: ['{"type":"report","revision":3}\n\n{"type":"approvalQuery","queryId":1,"query":{"key":"é🚀"}}\n\n'],
  words: ["\n", "{}\n", "null\n", '"', "{", "}"],
  async check(input, random) {
    const lines = input.toString().split("\n").slice(0, -1).filter(Boolean);
    const parsed = lines.map((line) => unless(SyntaxError, () => JSON.parse(line)));
    const bad = parsed.indexOf(undefined);
    const socket = socketTo();
    const delivered: unknown[] = [];
    const closed = new Promise((resolve) => openWire(socket, (message) => delivered.push(message), resolve));
    for (const chunk of [...chunksOf(input, random), null]) socket.push(chunk);
    assert.equal((await closed) instanceof SyntaxError, bad >= 0);
    assert.deepEqual(delivered, bad < 0 ? parsed : parsed.slice(0, bad));
    return bad < 0;
  },
};

/** A real one, with its random fields blanked so that a seed can be repeated. */
async function helloOf(maxVersion: "TLSv1.2" | "TLSv1.3"): Promise<Buffer> {
  const options = { servername: "api.example.com", maxVersion, ecdhCurve: "X25519", ALPNProtocols: ["h2"] };
  const hello = Buffer.from(await new Promise<Buffer>((resolve) => connect({ socket: socketTo(resolve), ...options })));
  const keyShare = hello.indexOf("0024001d0020", "hex");
  if (keyShare > 0) hello.fill(9, keyShare + 6, keyShare + 38);
  return hello.fill(9, 11, 43).fill(9, 44, 44 + hello[43]);
}

const secureContext = createSecureContext();

/** The name for which a real TLS server would look up a certificate, if it gets that far. */
function nameForServer(hello: Buffer): Promise<string | undefined> {
  return new Promise((resolve) => {
    const socket = socketTo();
    const finish = (name?: string) => (resolve(name), setImmediate(() => server.destroy()));
    const server = new TLSSocket(socket, { isServer: true, secureContext, SNICallback: finish });
    server.on("error", () => finish());
    socket.push(hello);
    setImmediate(finish);
  });
}

const clientHellos: Target = {
  name: "ClientHellos never name one host to the proxy and another to a TLS server",
  samples: [await helloOf("TLSv1.2"), await helloOf("TLSv1.3")],
  words: ["\0\0", "\x16\x03\x01", "\0\0\0\x06\0\x04\0\0\x01b", "."],
  quickRounds: 600,
  async check(input) {
    const opening = classifyFirstBytes(input);
    if (opening?.kind !== "tls") return false;
    const name = await nameForServer(input);
    if (name !== undefined) assert.equal(opening.serverName ?? "", name);
    return name !== undefined;
  },
};

export const STREAM_TARGETS = [eventStreams, channelLines, clientHellos];
