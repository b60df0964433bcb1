import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { CONFORMANCE_STDIO_COMMAND } from "../../support/conformance-server.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { startGateway } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { INITIALIZE, rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { eventually, until } from "../../support/wait.ts";

const UNRULY = [process.execPath, join(import.meta.dirname, "../../support/unruly-stdio-server.ts")];
const start = (t, ...command: string[]) =>
  startGateway(t, { upstream: { type: "process", command, env: {} }, policies: [] });
const resultOf = async (sending) => (await sending).message.result;

test("a body of several lines reaches the server as one message", async (t) => {
  const session = await (await start(t, ...UNRULY)).client.session();
  const inner = JSON.stringify(toolCall("exit"));
  const body = JSON.stringify(toolCall("report", { a: "INNER" })).replace('"INNER"', `\r\n${inner}\n`);
  const { heard } = await resultOf(session.send(body));
  assert.deepEqual(
    heard.slice(2).map((line) => JSON.parse(line)),
    [JSON.parse(body)],
  );
});

test("each session has a process of its own, which ends with it", async (t) => {
  const { client } = await start(t, ...UNRULY);
  const sessions = [await client.session(), await client.session()];
  const [first, second] = await Promise.all(sessions.map((session) => resultOf(session.send(toolCall("report")))));
  assert.notEqual(first.pid, second.pid);
  await sessions[0].send("", { verb: "DELETE" });
  await eventually(() => assert.throws(() => process.kill(first.pid, 0), /ESRCH/));
  assert.equal((await resultOf(sessions[1].send(toolCall("report")))).pid, second.pid);
});

for (const [tool, fault] of Object.entries({ exit: "exits mid-call", spoil: "spoils its answer" })) {
  test(`when the server ${fault} the call fails, the session ends, and a new one works`, async (t) => {
    const { client } = await start(t, ...UNRULY);
    const session = await client.session();
    const { status, message } = await session.send(toolCall(tool, {}, "mine"));
    assert.deepEqual([status, message.id], [502, "mine"]);
    assert.equal((await session.send(toolCall("report"))).status, 404);
    const { heard } = await resultOf((await client.session()).send(toolCall("report")));
    assert.equal(heard.length, 3, "the failed call is not sent again");
  });
}

test("banners, debug lines that quote a request and a flood on stderr do no harm", async (t) => {
  const sidecar = await start(t, ...UNRULY);
  const reply = await (await sidecar.client.session()).send(toolCall("chatter"));
  assert.deepEqual([reply.status, reply.messages.length], [200, 1], reply.text);
  assert.doesNotMatch(sidecar.logText(), /Listening|noise/);
});

for (const [fault, command] of Object.entries({
  "does not exist": ["/no/such/program"],
  "lies under a file": [join(import.meta.filename, "program")],
  "holds a NUL": [process.execPath, "a\0b"],
})) {
  test(`a command that ${fault} fails calls and is reported`, async (t) => {
    const sidecar = await start(t, ...command);
    assert.equal((await sidecar.client.send(INITIALIZE)).status, 502);
    await eventually(() => assert.match(sidecar.report().upstream.detail, /could not start/));
  });
}

test("a log message that comes on an excepted call's stream is screened, unlike that call's own output", async (t) => {
  const marker = FAKE_SECRETS["aws-keys"];
  const sidecar = await start(t, ...UNRULY);
  const results = { secretPatterns: ["aws-keys"], exceptTools: ["release"] };
  sidecar.apply({ policies: [policy("results", { defaultAction: "Allow", results })] });
  const session = await sidecar.client.session();
  const logging = session.send(toolCall("log", { marker }, "first"));
  await until(async () => (await session.send(toolCall("report"))).text.includes("first"));
  const release = rpc("tools/call", { name: "release", arguments: { marker }, _meta: { progressToken: 0 } });
  const { messages, message } = await session.send(release);
  const paramsOf = (name) => messages.find(({ method }) => method === `notifications/${name}`).params;
  assert.deepEqual(
    [paramsOf("message").data, paramsOf("progress").message, message.result.marker],
    ["[REDACTED:aws-keys]", marker, marker],
  );
  assert.ok(!(await logging).text.includes(marker));
});

test("clients that share a 2026 process, an id and a progress token each get their own messages", async (t) => {
  const { client } = await start(t, ...UNRULY, "--stateless");
  const markers = ["a", "b", "c"];
  const replies = markers.map((marker) =>
    client.send(...stateless(rpc("tools/call", { name: "hold", arguments: { marker }, _meta: { progressToken: 0 } }))),
  );
  await until(async () => {
    const { heard } = await resultOf(client.send(...stateless(toolCall("report"))));
    return heard.filter((line) => line.includes('"hold"')).length === markers.length;
  });
  await client.send(...stateless(toolCall("release")));
  for (const [index, { messages }] of (await Promise.all(replies)).entries()) {
    assert.deepEqual(messages[0].params, { progressToken: 0, progress: 1, message: markers[index] });
    assert.deepEqual([messages.length, messages[1].id, messages[1].result.marker], [2, 1, markers[index]]);
  }
});

test("a 2026 client that hangs up has its call cancelled, and a process that exits is started again", async (t) => {
  const { client } = await start(t, ...UNRULY, "--stateless");
  const heardOf = (word) =>
    until(async () => {
      const { heard } = await resultOf(client.send(...stateless(toolCall("report"))));
      return JSON.parse(heard.find((line) => line.includes(word)));
    });
  const request = client.start(...stateless(toolCall("hold")));
  const { id } = await heardOf('"hold"');
  request.destroy();
  assert.equal((await heardOf("notifications/cancelled")).params.requestId, id);

  assert.equal((await client.send(...stateless(toolCall("exit")))).status, 502);
  assert.equal((await client.send(...stateless(toolCall("report")))).status, 200);
});

test("a subscription to a 2026 process carries its changes under the client's id", async (t) => {
  const { client } = await start(t, ...CONFORMANCE_STDIO_COMMAND, "--stateless-only");
  const stream = await client.open(
    ...stateless(rpc("subscriptions/listen", { notifications: { toolsListChanged: true } }, 9)),
  );
  await until(() => stream.messages.length > 0);
  await client.send(...stateless(toolCall("test_trigger_tool_change")));
  await eventually(() =>
    assert.deepEqual(
      stream.messages.map(({ method, params }) => [method, params._meta["io.modelcontextprotocol/subscriptionId"]]),
      [
        ["notifications/subscriptions/acknowledged", 9],
        ["notifications/tools/list_changed", 9],
      ],
    ),
  );
});
