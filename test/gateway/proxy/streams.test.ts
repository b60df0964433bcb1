import assert from "node:assert/strict";
import { once } from "node:events";
import { Readable } from "node:stream";
import { test } from "node:test";
import { startConformanceServer } from "../../support/conformance-server.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { guardedMock, holdingCalls, startGateway } from "../../support/gateway.ts";
import { OFFICIAL_CLIENTS } from "../../support/official-clients.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { timerOf } from "../../support/timer.ts";
import { eventually, until } from "../../support/wait.ts";

const done = (id, text = "done") => ({ jsonrpc: "2.0", id, result: { content: [{ type: "text", text }] } });
const notice = (method, params) => ({ jsonrpc: "2.0", method: `notifications/${method}`, params });
const cancellations = (server) =>
  server.relayed
    .filter(({ message }) => message?.method === "notifications/cancelled")
    .map(({ message }) => message.params.requestId);

test("progress reaches the client while the call is still open", async (t) => {
  const { client, nextCall } = await holdingCalls(t);
  const opening = client.open(rpc("tools/call", { name: "echo", _meta: { progressToken: "mine" } }));
  const { message, response } = await nextCall();
  startSse(response).write(sseEvent(notice("progress", { ...message.params._meta, progress: 1 })));
  const reply = await opening;
  await until(() => reply.messages.length > 0);
  response.end(sseEvent(done(message.id)));

  await reply.ended;
  assert.deepEqual(reply.messages, [notice("progress", { progressToken: "mine", progress: 1 }), done(1)]);
  assert.equal(reply.headers["x-accel-buffering"], "no");
});

test("a server's request reaches the client, and the answer is judged on its way back", async (t) => {
  const { server, client, nextCall } = await holdingCalls(t, { mock: { sessions: true } });
  const session = await client.session();
  const opening = session.open(toolCall("echo"));
  const { response } = await nextCall();
  const elicitations = [1, 2].map((id) => rpc("elicitation/create", { message: "Key?" }, id));
  startSse(response).write(elicitations.map((elicitation) => sseEvent(elicitation)).join(""));
  const reply = await opening;
  await until(() => reply.messages.length === 2);
  assert.deepEqual(reply.messages, elicitations);

  const answer = (id, key) => ({ jsonrpc: "2.0", id, result: { action: "accept", content: { key } } });
  assert.equal((await session.send(answer(1, "harmless"))).status, 202);
  await session.send(answer(2, FAKE_SECRETS["aws-keys"]));
  const answers = () => server.relayed.map(({ message }) => message).filter((message) => message && !message.method);
  await until(() => answers().length === 2);
  assert.deepEqual(answers()[0], answer(1, "harmless"));
  assert.deepEqual(
    [answers()[1].id, "error" in answers()[1]],
    [2, true],
    "the server is told, so that it does not hang",
  );
  assert.ok(server.relayed.every(({ body }) => !body.includes(FAKE_SECRETS["aws-keys"])));
});

for (const sessions of [true, false]) {
  test(`twelve calls with one id each get their own result, ${sessions ? "in" : "with no"} session`, async (t) => {
    const { client, nextCall } = await holdingCalls(t, { mock: { sessions } });
    const session = await client.session();
    const markers = Array.from({ length: 12 }, (_, index) => `marker-${index}`);
    const replies = markers.map((marker) => session.send(toolCall("echo", { marker })));
    const calls = [];
    while (calls.length < 12) calls.push(await nextCall());
    if (sessions) assert.equal(new Set(calls.map(({ message }) => message.id)).size, 12);

    for (const { message, response } of calls.toReversed())
      sendJson(response, done(message.id, message.params.arguments.marker));
    assert.deepEqual(
      (await Promise.all(replies)).map(({ message }) => message),
      markers.map((marker) => done(1, marker)),
    );
  });
}

test("a cancellation names the request as the server knows it", async (t) => {
  const { server, client, nextCall } = await holdingCalls(t, { mock: { sessions: true } });
  const session = await client.session();
  session.start(toolCall("echo", {}, 5));
  await nextCall();
  session.start(toolCall("echo", {}, "5"));
  const { message } = await nextCall();
  assert.equal((await session.send(notice("cancelled", { requestId: "5" }))).status, 202);
  assert.deepEqual(cancellations(server), [message.id]);
});

test("in 2026 a client that hangs up cancels its call", async (t) => {
  const { server, client, nextCall } = await holdingCalls(t);
  const request = client.start(...stateless(toolCall("echo")));
  await nextCall();
  request.destroy();
  await until(() => server.relayed[0].abandoned);
});

test("a call past callTimeout fails under its id, and the server is told to cancel", async (t) => {
  const { sidecar, server, client, nextCall } = await holdingCalls(t, { mock: { sessions: true } });
  const session = await client.session();
  sidecar.apply({ spec: { gateway: { callTimeout: "77s" } } });
  const timeOut = timerOf(t, 77_000);
  const sending = session.send(toolCall("echo", {}, "slow"));
  const { message } = await nextCall();
  timeOut();
  const reply = await sending;
  assert.equal(reply.message.id, "slow");
  assert.match(reply.message.error.message, /within 77 s/);
  await eventually(() => assert.deepEqual(cancellations(server), [message.id]));
  assert.equal(server.toolCalls.length, 1);
});

test("no hidden timeout cuts a call short of callTimeout", async (t) => {
  const { sidecar, client, nextCall } = await holdingCalls(t);
  await until(() => sidecar.inner.isServerUp);
  t.mock.timers.enable({ apis: ["setTimeout"] });
  const reply = client.send(toolCall("echo"));
  const { message, response } = await nextCall();
  for (let second = 0; second < 590; second++) t.mock.timers.tick(1000);
  t.mock.timers.reset();
  sendJson(response, done(message.id));
  assert.deepEqual((await reply).message, done(1));
});

test("the longest callTimeout, which no timer holds, does not fire at once", async (t) => {
  const { client, nextCall } = await holdingCalls(t, { spec: { gateway: { callTimeout: "8760h" } } });
  const reply = client.send(toolCall("echo"));
  const { message, response } = await nextCall();
  setTimeout(() => sendJson(response, done(message.id)), 20);
  assert.deepEqual((await reply).message, done(1));
});

test("the standalone stream carries notifications and comments, and closes upstream with the client", async (t) => {
  const changed = notice("resources/list_changed", {});
  const script = ({ verb }, response) =>
    verb === "GET" && Boolean(startSse(response).write(`: alive\n\n${sseEvent(changed, "e1")}`));
  const { server, client } = await guardedMock(t, { mock: { sessions: true, script } });
  const stream = await (await client.session()).open("", { verb: "GET" });
  await until(() => stream.messages.length > 0);
  assert.deepEqual(stream.messages, [changed]);
  assert.match(stream.text, /^: alive$[^]*^id: e1$/m);
  stream.hangUp();
  await until(() => server.relayed.at(-1).abandoned);
});

test("an official client resumes a stream that the server dropped", async (t) => {
  const server = await startConformanceServer();
  const sidecar = await startGateway(t, { upstream: { type: "local", url: server.url }, policies: [] });
  t.after(() => server.close());
  const client = await OFFICIAL_CLIENTS.v1(t, sidecar.url);
  assert.equal((await client.call("test_reconnection")).content[0].text, "Resumed.");
  assert.deepEqual(sidecar.outcomes(), ["allow test_reconnection"]);
});

test("a client that reads slowly slows the server down, and loses nothing", async (t) => {
  const { client, nextCall } = await holdingCalls(t);
  const replying = once(client.start(toolCall("echo")), "response");
  const { message, response } = await nextCall();
  // More than the sidecar would ever hold for one client.
  const events = [
    ...Array(1600).fill(sseEvent(notice("message", { data: "x".repeat(50_000) }))),
    sseEvent(done(message.id)),
  ];
  let sent = 0;
  Readable.from(events)
    .on("data", () => sent++)
    .pipe(startSse(response));
  const [incoming] = await replying;

  let sentBefore = -1;
  await until(() => sentBefore === (sentBefore = sent), { intervalMs: 200 });
  assert.ok(sent < events.length);
  let bytes = 0;
  for await (const chunk of incoming) bytes += chunk.length;
  assert.equal(bytes, events.join("").length);
});
