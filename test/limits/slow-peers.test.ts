import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { createServer } from "node:http";
import type { Socket } from "node:net";
import { pipeline } from "node:stream";
import { describe, type TestContext, test } from "node:test";
import { credential, hosts, POD, rest, startOperator } from "../support/egress-proxy.ts";
import { entryOf } from "../support/entries.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { toolCall } from "../support/raw-client.ts";
import { startSse } from "../support/recording-server.ts";
import { freePort, until } from "../support/wait.ts";
import { assertPeakUnder, cappedSidecar, forEver, headOf, heapOf, IS_LONG, socketTo } from "../support/capped.ts";

/** Sends a byte five times a second, and gives all that came back once the other end has closed. */
function drip(socket: Socket, start: string): Promise<string> {
  socket.write(start);
  // Reading comes first, since a write to a closed connection would lose the answer.
  const timer = setInterval(() => setImmediate(() => socket.bytesRead === 0 && socket.write("x")), 200);
  return rest(socket).finally(() => clearInterval(timer));
}

async function cappedProxy(t: TestContext) {
  let floodsEnded = 0;
  const host = await listenOnLoopback(
    createServer((_request, response) => pipeline(forEver("x"), response, () => floodsEnded++)),
  );
  t.after(() => host.close());
  const operator = await startOperator(t, [hosts("files", [{ host: "127.0.0.1", ports: [host.port] }])]);
  const [port, adminPort] = [await freePort(), await freePort()];
  const flags = {
    "channel-url": operator.url,
    "token-file": operator.tokenFile,
    "ca-file": operator.caFile,
    port,
    "admin-port": adminPort,
    "bind-address": "127.0.0.1",
    "trust-network": "127.0.0.1/32",
    "connect-seconds": 5,
    "idle-seconds": 5,
  };
  const program = entryOf("egress-proxy", "gateway/egress-proxy/main.ts");
  const args = Object.entries(flags).map(([flag, value]) => `--${flag}=${value}`);
  const child = spawn(process.execPath, [heapOf(64), program, ...args], {
    env: { HANGAR_POD_NAME: POD },
    stdio: "ignore",
  });
  t.after(() => child.kill("SIGKILL"));
  await until(async () => (await fetch(`http://127.0.0.1:${adminPort}/health/ready`)).ok, { intervalMs: 200 });
  return { pid: child.pid!, open: () => socketTo(t, `http://127.0.0.1:${port}`), host, floodsEnded: () => floodsEnded };
}

describe("slow peers", { concurrency: true, timeout: 400_000 }, () => {
  test("the proxy ends a slow head, a huge one, and an endless download that nobody reads", async (t) => {
    const { pid, open, host, floodsEnded } = await cappedProxy(t);
    const slowHead = drip(open(), `GET ${host.url} HTTP/1.1\r\nx: `);
    assert.match(await drip(open(), `GET ${host.url} HTTP/1.1\r\nx: ${"x".repeat(17_000)}`), /^HTTP\/1.1 431/);
    for (const request of [
      `GET ${host.url} HTTP/1.1\r\nhost: a\r\n${credential()}\r\n\r\n`,
      `CONNECT 127.0.0.1:${host.port} HTTP/1.1\r\n${credential()}\r\n\r\nGET / HTTP/1.1\r\nhost: a\r\n\r\n`,
    ]) {
      open().write(request);
    }
    await until(() => floodsEnded() === 2, { timeoutMs: 90_000 });
    assert.match(await slowHead, /^HTTP\/1.1 408/);
    assertPeakUnder(t, pid, 256);
  });
  if (!IS_LONG) return;

  test("a head and a body that drip are cut off, and so is a reply that drips", async (t) => {
    const { url, client, server, nextCall, assertServes } = await cappedSidecar(t, 96, {
      gateway: { callTimeout: "5s" },
    });
    const slow = [
      drip(socketTo(t, url), "POST /mcp HTTP/1.1\r\nx: "),
      drip(socketTo(t, url), headOf(url, "content-length: 9999")),
    ];
    const reply = client.send(toolCall("read_file"));
    const { response } = await nextCall();
    const timer = setInterval((stream) => stream.write(": still here\n\n"), 200, startSse(response));
    response.on("close", () => clearInterval(timer));
    assert.ok((await reply).message.error);
    for (const answer of await Promise.all(slow)) assert.match(answer, /^HTTP\/1.1 408/);
    assert.equal(server.toolCalls.length, 1);
    await assertServes();
  });

  test("4,096 calls may wait on a slow server, and 10,000 connections may be open", async (t) => {
    const { url, pid, client, nextCall } = await cappedSidecar(t, 256, { gateway: { callTimeout: "10m" } });
    for (let batch = 0; batch < 32; batch++)
      await Promise.all(Array.from({ length: 128 }, () => (client.start(toolCall("read_file")), nextCall())));
    assert.match((await client.send(toolCall("echo"))).message.error.message, /limit of 4096 requests/);

    const isServed = () =>
      new Promise((resolve) => {
        const socket = socketTo(t, url)
          .on("data", () => resolve(true))
          .on("close", () => resolve(false));
        socket.write("GET /none HTTP/1.1\r\nhost: a\r\n\r\n");
      });
    let open = 4096;
    while (open <= 10_000) {
      const served = (await Promise.all(Array.from({ length: 200 }, isServed))).filter(Boolean).length;
      open += served;
      if (served < 200) break;
    }
    assert.equal(open, 10_000);
    assertPeakUnder(t, pid, 512);
  });
});
