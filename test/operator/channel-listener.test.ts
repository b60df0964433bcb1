import assert from "node:assert/strict";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { connect, createServer, type Socket } from "node:net";
import { type TestContext, test } from "node:test";
import { dialOperator } from "../../lib/channel/dial.ts";
import { startOperator } from "../support/egress-proxy.ts";
import { freePort, until } from "../support/wait.ts";

const UNAUTHENTICATED_PER_ADDRESS = 32;

async function startChannel(t: TestContext) {
  const { url, tokenFile, caFile } = await startOperator(t, []);
  const port = Number(new URL(url).port);
  const open = (): Socket => {
    const socket = connect({ port, host: "127.0.0.1", noDelay: true }).on("error", () => {});
    t.after(() => socket.destroy());
    return socket;
  };
  const firstPush = async (through = port) => {
    const socket = await dialOperator({ url: `https://127.0.0.1:${through}`, tokenFile }, [
      readFileSync(caFile, "utf8"),
    ]);
    const [chunk] = await once(socket, "data");
    socket.destroy();
    return String(chunk);
  };
  return { open, firstPush };
}

test("connections that say nothing fill their address's places, and free them however they end", async (t) => {
  const { open, firstPush } = await startChannel(t);
  for (const end of ["end", "resetAndDestroy"] as const) {
    const silent = Array.from({ length: UNAUTHENTICATED_PER_ADDRESS }, open);
    await Promise.all(silent.map((socket) => once(socket, "connect")));
    await assert.rejects(firstPush(), { code: /ECONNRESET|EPIPE/ });
    await Promise.all(silent.map((socket) => once(socket[end]().resume(), "close")));
    assert.match(await until(() => firstPush()), /"type":/);
  }
});

test("a handshake that arrives a few bytes at a time opens the channel", async (t) => {
  const { open, firstPush } = await startChannel(t);
  const trickle = createServer((client) => {
    const operator = open();
    operator.pipe(client.on("error", () => {}));
    const pass = async (chunk: Buffer) => {
      client.pause();
      for (let at = 0; at < chunk.length; at += 3) {
        operator.write(chunk.subarray(at, at + 3));
        await new Promise(setImmediate);
      }
      client.resume();
    };
    client.on("data", (chunk: Buffer) => void pass(chunk));
  });
  const port = await freePort();
  await once(trickle.listen(port, "127.0.0.1"), "listening");
  t.after(() => trickle.close());
  assert.match(await firstPush(port), /"type":/);
});
