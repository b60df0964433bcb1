import assert from "node:assert/strict";
import { once } from "node:events";
import type { ServerResponse } from "node:http";
import { pipeline } from "node:stream";
import { test } from "node:test";
import { ERROR } from "../../lib/mcp/protocol.ts";
import { type Reply, toolCall } from "../support/raw-client.ts";
import { startSse } from "../support/recording-server.ts";
import { startSidecar } from "../support/sidecar.ts";
import {
  assertPeakUnder,
  cappedSidecar,
  forEver,
  heapOf,
  IS_LONG,
  inTinyChunks,
  listOf,
  MIB,
  padded,
} from "../support/capped.ts";

const CALL = toolCall("read_file");
const replyWith = (value: string) => `{"jsonrpc":"2.0","id":ID,"result":{"a":${value}}}`;
const asJson = (response: ServerResponse) => response.setHeader("content-type", "application/json");
const FAILED = ERROR.upstreamFailed;

test("replies, to a sidecar with a heap of 160 MiB", { timeout: 300_000 }, async (t) => {
  const { client, pid, nextCall, assertServes } = await cappedSidecar(t, 160);
  const outcomeOf = async (serve: (response: ServerResponse, answer: (text: string) => string) => unknown) => {
    const reply = client.send(CALL);
    const { response, answer } = await nextCall();
    serve(response, answer);
    return (await reply).message.error?.code ?? "relayed";
  };

  if (IS_LONG)
    await t.test("a reply at a limit is relayed, and one past it fails its call", async () => {
      for (const [over, expected] of [
        [0, "relayed"],
        [1, FAILED],
      ] as const) {
        const large = (answer: (text: string) => string) => padded(answer(replyWith('"@"')), 32 * MIB + over);
        assert.equal(await outcomeOf((response, answer) => asJson(response).end(large(answer))), expected);
        assert.equal(
          await outcomeOf((response, answer) => startSse(response).end(`data: ${large(answer)}\n\n`)),
          expected,
        );
        for (const value of ["[".repeat(254 + over) + "]".repeat(254 + over), listOf("0", 2_000_000 - 4 + over)])
          assert.equal(await outcomeOf((response, answer) => asJson(response).end(answer(replyWith(value)))), expected);
      }
    });

  await t.test("a reply of millions of empty objects is refused unbuilt", async () => {
    const reply = replyWith(listOf("{}", 5_000_000));
    assert.equal(await outcomeOf((response, answer) => asJson(response).end(answer(reply))), FAILED);
  });

  await t.test("a body, a line and an event that never end each fail their call", async () => {
    assert.equal(await outcomeOf((response) => pipeline(forEver(" "), asJson(response), () => {})), FAILED);
    for (const piece of ["data:", "data:\n"])
      assert.equal(await outcomeOf((response) => pipeline(forEver(piece), startSse(response), () => {})), FAILED);
  });

  if (IS_LONG)
    await t.test("a reply that comes a byte at a time costs no more than its size", async () => {
      const head =
        "HTTP/1.1 200 OK\r\ncontent-type: application/json\r\nconnection: close\r\ntransfer-encoding: chunked\r\n\r\n";
      const reply = replyWith(`"${"x".repeat(1.5 * MIB)}"`);
      assert.equal(await outcomeOf(({ socket }, answer) => socket!.end(head + inTinyChunks(answer(reply)))), "relayed");
    });
  await assertServes();
  assertPeakUnder(t, pid, 640);
});

test("many large replies at once", { timeout: 300_000 }, async (t) => {
  const { client, pid, nextCall, assertServes } = await cappedSidecar(t, 400);
  const padding = Buffer.alloc(30 * MIB, " ");

  await t.test("of nine that stall at 30 MiB one fails, and their ends make room", async () => {
    const [replies, calls] = [[] as Promise<Reply>[], []];
    while (calls.length < 9) {
      const reply = client.send(CALL);
      replies.push(reply);
      calls.push(await Promise.race([nextCall(), reply.then(({ text }) => assert.fail(`answered early: ${text}`))]));
    }
    for (const { response } of calls) asJson(response).write(padding);
    assert.match((await Promise.race(replies)).message.error.message, /limit of 268435456/);
    for (const { response } of calls) response.destroy();
    await Promise.all(replies);
  });

  await t.test("clients that do not read lose their connections, the earliest first", async () => {
    const unread = [];
    for (let count = 0; count < 9; count++) {
      const request = client.start(CALL);
      const { response, answer } = await nextCall();
      asJson(response).write(answer(replyWith("1")));
      response.end(padding);
      unread.push((await once(request, "response"))[0]);
    }
    await assert.rejects(unread[0].toArray(), /aborted/);
    assert.ok(Buffer.concat(await unread[8].toArray()).length > padding.length);
  });
  await assertServes();
  assertPeakUnder(t, pid, 1024);
});

const ENDLESS_SERVER = `
  const block = "x".repeat(65536);
  const flood = (stream) => stream.write(block, (error) => error || flood(stream));
  require("node:readline").createInterface({ input: process.stdin }).on("line", (line) => {
    const { id, method } = JSON.parse(line);
    if (method === "tools/call") return flood(process.stdout);
    const result = { protocolVersion: "2025-11-25", capabilities: {}, tools: [{ name: "read_file" }] };
    if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }));
  });`;

if (IS_LONG)
  test("a stdio server whose line never ends fails its call, and no other session", { timeout: 300_000 }, async (t) => {
    const upstream = { type: "process" as const, command: [process.execPath, "-e", ENDLESS_SERVER], env: {} };
    const { client, pid } = await startSidecar(t, { upstream, nodeFlags: [heapOf(96)] });
    const [flooded, other] = await Promise.all([client.session(), client.session()]);
    assert.match((await flooded.send(CALL)).message.error.message, /limit of 33554432/);
    assert.ok((await other.send({ jsonrpc: "2.0", id: 2, method: "ping" })).message.result);
    assertPeakUnder(t, pid, 320);
  });
