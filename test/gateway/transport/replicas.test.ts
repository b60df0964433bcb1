import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { once } from "node:events";
import { connect, createServer } from "node:net";
import { text } from "node:stream/consumers";
import { test } from "node:test";
import { DRAIN_SIGNAL, DRAINED_PATH } from "../../../lib/channel/sidecar-config.ts";
import { INITIALIZE, RawClient, rpc, toolCall } from "../../support/raw-client.ts";
import { sendJson, startRecordingServer } from "../../support/recording-server.ts";
import { startSidecar } from "../../support/sidecar.ts";
import { until } from "../../support/wait.ts";

async function pod(t, { mock = {}, ...options }: any = {}) {
  const server = await startRecordingServer({ sessions: true, ...mock });
  t.after(() => server.close());
  return { server, ...(await startSidecar(t, { upstream: { type: "local", url: server.url }, ...options })) };
}

async function sessionOn(owner): Promise<Record<string, string>> {
  return { "mcp-session-id": (await owner.client.send(INITIALIZE)).headers["mcp-session-id"] };
}

test("a session that one replica opened is served through another, and judged once, by its owner", async (t) => {
  const [owner, other] = await Promise.all([pod(t, { mock: { replies: "sse" } }), pod(t)]);
  const session = new RawClient(other.url, await sessionOn(owner));
  assert.equal((await session.send(rpc("tools/list"))).message.result.tools.length, 3);
  assert.equal((await session.send(toolCall("echo", { a: 1 }))).message.result.content[0].text, '{"a":1}');
  assert.equal((await session.send(toolCall("delete_file"))).message.result.isError, true);
  assert.equal((await session.send([toolCall("echo")])).status, 400);
  const stream = await session.open("", { verb: "GET" });
  assert.equal(stream.status, 200);
  stream.hangUp();
  assert.equal((await session.send("", { verb: "DELETE" })).status, 200);
  assert.equal((await session.send(rpc("ping"))).status, 404);

  assert.deepEqual(
    owner.server.toolCalls.map(({ name }) => name),
    ["echo"],
  );
  assert.deepEqual(other.server.relayed, []);
  await until(() => owner.verdicts().length === 3);
  assert.deepEqual(other.verdicts(), []);
});

test("a dead owner's session gets 404, and whoever has its address now is sent nothing of the call", async (t) => {
  const [owner, other] = await Promise.all([pod(t), pod(t)]);
  const session = new RawClient(other.url, await sessionOn(owner));
  await owner.kill();
  assert.equal((await session.send(toolCall("echo"))).status, 404);

  let overheard = "";
  const stranger = createServer((socket) => socket.on("data", (chunk) => ((overheard += chunk), socket.end())));
  await once(stranger.listen(owner.peerPort, "127.0.0.1"), "listening");
  assert.equal((await session.send(toolCall("echo", { text: "confidential" }))).status, 404);
  assert.ok(overheard.length > 0 && !overheard.includes("confidential"));
  await once(stranger.close(), "close");

  const successor = await pod(t, { peerPort: owner.peerPort });
  assert.equal((await session.send(toolCall("echo"))).status, 404);
  assert.deepEqual([successor.server.relayed, other.server.relayed], [[], []]);
});

test("an id that was altered, or sealed for another server, gets 404", async (t) => {
  const [owner, foreign] = await Promise.all([pod(t), pod(t, { sharedKey: randomBytes(32) })]);
  const { "mcp-session-id": id } = await sessionOn(owner);
  const call = (url, sessionId) => new RawClient(url, { "mcp-session-id": sessionId }).send(toolCall("echo"));
  assert.equal((await call(foreign.url, id)).status, 404);
  assert.equal((await call(owner.url, (id[0] === "A" ? "B" : "A") + id.slice(1))).status, 404);
  assert.deepEqual([owner.server.toolCalls, foreign.server.toolCalls], [[], []]);
});

test("only a signal drains: the server's hook waits for the call in flight, and no new one starts", async (t) => {
  let answer;
  const script = ({ message }, response) => {
    if (message?.params?.name !== "write_file") return false;
    answer = () => sendJson(response, { jsonrpc: "2.0", id: message.id, result: { content: [] } });
    return true;
  };
  const { client, admin, adminPort, server, pid } = await pod(t, { mock: { script } });
  let isDrained = false;
  const hook = admin(DRAINED_PATH).then(() => (isDrained = true));
  const pipelined = connect(adminPort, "127.0.0.1");
  const request = (last: string) => `GET ${DRAINED_PATH} HTTP/1.1\r\nhost: pod\r\nconnection: ${last}\r\n\r\n`;
  pipelined.write(request("keep-alive") + request("close"));

  const session = await client.session();
  const slow = session.send(toolCall("write_file"));
  await until(() => answer !== undefined);
  assert.equal((await admin("/health/ready")).status, 200);
  process.kill(pid, `SIG${DRAIN_SIGNAL}`);
  await until(async () => (await session.send(rpc("ping", {}, 2))).status === 404, { intervalMs: 300 });
  assert.equal((await session.send(toolCall("echo", {}, 3))).status, 404);
  assert.equal((await client.send(INITIALIZE)).status, 503);
  assert.equal((await admin("/health/ready")).status, 503);
  assert.equal(isDrained, false);

  answer();
  assert.deepEqual((await slow).message.result, { content: [] });
  await hook;
  assert.equal((await admin(DRAINED_PATH)).status, 200);
  assert.deepEqual((await text(pipelined)).match(/(?<=HTTP\/1.1 )\d+/g), ["200", "429"]);
  assert.deepEqual(
    server.toolCalls.map(({ name }) => name),
    ["write_file"],
  );
});
