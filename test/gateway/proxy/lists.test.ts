import assert from "node:assert/strict";
import { test } from "node:test";
import { setImmediate as nextTurn } from "node:timers/promises";
import { guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const LIST = rpc("tools/list");
const namesIn = ({ result }) => result.tools.map(({ name }) => name);
const listing = (id, ...names: unknown[]) => ({
  jsonrpc: "2.0",
  id,
  result: { tools: names.map((name) => ({ name })) },
});

for (const replies of ["json", "sse"] as const) {
  test(`a list sent as ${replies} shows only what could be called, and a hidden tool is still judged`, async (t) => {
    const { server, client } = await guardedMock(t, { mock: { replies } });
    assert.deepEqual(namesIn((await client.send(LIST)).message), ["echo", "read_file", "write_file"]);
    assert.equal((await client.send(toolCall("delete_file"))).message.result.isError, true);
    assert.deepEqual(server.toolCalls, []);
  });
}

test("a policy in Audit hides nothing, and a change of policy shows in the next list", async (t) => {
  const { sidecar, client } = await guardedMock(t, { policies: [policy("draft", { mode: "Audit" })] });
  assert.equal(namesIn((await client.send(LIST)).message).length, 4);
  sidecar.apply({ policies: [policy("guard", { tools: { allow: ["echo"] } })] });
  assert.deepEqual(namesIn((await client.send(LIST)).message), ["echo"]);
});

test("each page is filtered, and one that ends up empty keeps its cursor", async (t) => {
  const tools = ["echo", "delete_a", "delete_b", "delete_c", "read_file"];
  const { client } = await guardedMock(t, { mock: { tools, pageSize: 2 } });
  const pages = [];
  let cursor;
  do {
    const { message } = await client.send(rpc("tools/list", { cursor }));
    pages.push(namesIn(message));
    cursor = message.result.nextCursor;
  } while (cursor !== undefined);
  assert.deepEqual(pages, [["echo"], [], ["read_file"]]);
});

test("a 2026 list is private and short-lived, so that a change of policy shows", async (t) => {
  const { client } = await guardedMock(t);
  const { result } = (await client.send(...stateless(LIST))).message;
  assert.deepEqual([result.cacheScope, result.resultType], ["private", "complete"]);
  assert.ok(result.ttlMs <= 60_000, result.ttlMs);
});

test("a definition that is kept is kept as it was written, and one with no usable name is dropped", async (t) => {
  const kept = '{"name":"echo", "inputSchema":{"maximum":9007199254740993,"properties":{"a":{},"A":{}}}}';
  const script = ({ message }, response) => {
    const tools = `[{"name":"delete_file"},{"name":["echo"]},null,${kept}]`;
    response.setHeader("content-type", "application/json");
    return Boolean(response.end(`{"jsonrpc":"2.0","id":${JSON.stringify(message.id)},"result":{"tools":${tools}}}`));
  };
  const { client } = await guardedMock(t, { mock: { script } });
  const { text } = await client.send(LIST);
  assert.ok(text.includes(`"tools":[${kept}]`), text);
});

test("an 80 kB list that arrives in 1 kB pieces, with CRLF, is filtered", async (t) => {
  const names = Array.from({ length: 4000 }, (_, index) => `${index % 2 ? "delete" : "read"}_${index}é`);
  const script = async ({ message }, response) => {
    const bytes = Buffer.from(sseEvent(listing(message.id, ...names)).replaceAll("\n", "\r\n"));
    startSse(response);
    for (let at = 0; at < bytes.length; at += 1000) await nextTurn(response.write(bytes.subarray(at, at + 1000)));
    return Boolean(response.end());
  };
  const { client } = await guardedMock(t, { mock: { script } });
  const readers = names.filter((name) => name.startsWith("read_"));
  assert.deepEqual(namesIn((await client.send(LIST)).message), readers);
});

test("reusing a live id does not pass a list off as a ping's reply", async (t) => {
  const held = [];
  const script = ({ message }, response) =>
    ["ping", "tools/list"].includes(message?.method) && held.push({ message, response }) > 0;
  const { client } = await guardedMock(t, { mock: { sessions: true, script } });
  const session = await client.session();
  const list = session.send(rpc("tools/list", {}, 7));
  await until(() => held.length === 1);
  const ping = session.send(rpc("ping", {}, 7));
  await until(() => held.length === 2);
  assert.notEqual(held[0].message.id, held[1].message.id);

  sendJson(held[1].response, { jsonrpc: "2.0", id: held[1].message.id, result: {} });
  assert.deepEqual((await ping).message, { jsonrpc: "2.0", id: 7, result: {} });
  sendJson(held[0].response, listing(held[0].message.id, "echo", "delete_file"));
  assert.deepEqual((await list).message, listing(7, "echo"));
});

test("a list that arrives on a resumed stream is filtered, however often it is replayed", async (t) => {
  let listId;
  const script = ({ verb, message, headers }, response) => {
    if (message?.method === "tools/list") {
      listId = message.id;
      return Boolean(startSse(response).end("id: e1\nretry: 10\ndata:\n\n"));
    }
    if (verb !== "GET" || headers["last-event-id"] !== "e1") return false;
    return Boolean(startSse(response).end(sseEvent(listing(listId, "echo", "delete_file"), "e2")));
  };
  const { client } = await guardedMock(t, { mock: { sessions: true, script } });
  const session = await client.session();
  const broken = await session.send(rpc("tools/list", {}, "mine"));
  assert.deepEqual(broken.messages, []);
  assert.match(broken.text, /^retry: 10$/m);

  const resume = () =>
    session.send("", { verb: "GET", headers: { "last-event-id": /^id: (.*)$/m.exec(broken.text)[1] } });
  assert.deepEqual((await resume()).messages, [listing("mine", "echo")]);
  assert.doesNotMatch((await resume()).text, /delete_file/);
});
