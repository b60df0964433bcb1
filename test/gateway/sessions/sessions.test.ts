import assert from "node:assert/strict";
import { test } from "node:test";
import { guardedMock, holdingCalls } from "../../support/gateway.ts";
import { INITIALIZE, rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const mock = () => ({ sessions: true });

test("only an id that the sidecar gave out opens a session, on any verb", async (t) => {
  const { server, client } = await guardedMock(t, { mock: mock() });
  await client.session();
  const serversOwn = server.relayed[1].headers["mcp-session-id"] as string;
  for (const id of [serversOwn, "guessed", ""]) {
    const headers = { "mcp-session-id": id };
    assert.equal((await client.send(toolCall("echo"), { headers })).status, 404);
    for (const verb of ["GET", "DELETE"]) assert.equal((await client.send("", { verb, headers })).status, 404);
  }
  assert.equal(server.relayed.length, 2);
});

test("a session that either side has ended gets 404", async (t) => {
  const { server, client } = await guardedMock(t, { mock: mock() });
  const [deleted, lost] = [await client.session(), await client.session()];
  assert.equal((await deleted.send("", { verb: "DELETE" })).status, 200);
  assert.equal((await deleted.send(rpc("ping"))).status, 404);
  assert.equal((await lost.send(rpc("ping"))).status, 200);
  server.sessions.clear();
  assert.equal((await lost.send(rpc("ping"))).status, 404);
});

test("a 2026 request neither joins a session nor is given one", async (t) => {
  const { server, client } = await guardedMock(t, { mock: mock() });
  const reply = await (await client.session()).send(...stateless(toolCall("echo")));
  assert.deepEqual([reply.status, reply.headers["mcp-session-id"]], [200, undefined]);
  assert.equal(server.relayed.at(-1).headers["mcp-session-id"], undefined);
});

test("at maxSessions an idle session makes room, and one in use does not", async (t) => {
  const { server, client } = await guardedMock(t, { mock: mock(), spec: { gateway: { maxSessions: 1 } } });
  const first = await client.session();
  const stream = await first.open("", { verb: "GET" });
  const refusal = await client.send(INITIALIZE);
  assert.equal(refusal.status, 503);
  assert.match(refusal.message.error.message, /limit of 1 sessions/);

  stream.hangUp();
  await until(async () => (await client.send(INITIALIZE)).status === 200, { intervalMs: 200 });
  assert.equal((await first.send(rpc("ping"))).status, 404);
  await until(() => server.relayed.some(({ verb }) => verb === "DELETE"));
});

test("in a session a call outlives a client that hangs up, and its end is recorded", async (t) => {
  const { sidecar, server, client, nextCall } = await holdingCalls(t, { mock: mock() });
  const session = await client.session();
  const request = session.start(toolCall("echo"));
  const { message, response } = await nextCall();
  request.destroy();
  await session.send(rpc("ping", {}, 2));
  sendJson(response, { jsonrpc: "2.0", id: message.id, result: { content: [] } });
  await until(() => sidecar.records().at(-1).event_type === "ToolInvocationCompleted");
  assert.ok(server.relayed.every(({ abandoned }) => !abandoned));
  assert.equal(sidecar.inner.unanswered, 0);
});
