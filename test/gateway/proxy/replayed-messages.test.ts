import assert from "node:assert/strict";
import { test } from "node:test";
import { fromJsonSchema } from "@modelcontextprotocol/server";
import { startConformanceServer } from "../../support/conformance-server.ts";
import { FAKE_SECRETS } from "../../support/fake-secrets.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { guardedMock, holdingCalls, startGateway } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { entry, ownAnswer } from "../../support/own-tools.ts";
import { type RawClient, rpc, toolCall } from "../../support/raw-client.ts";
import { type Script, sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const BLOCKING = { policies: [], spec: { schemaValidation: { results: "Block" } } };
const COUNTER = { name: "count", outputSchema: { type: "object", properties: { n: { type: "integer" } } } };
const tools = [COUNTER, "echo"];
const OFF_SCHEMA = { content: [], structuredContent: { n: "private" } };
const response = (id, result) => ({ jsonrpc: "2.0", id, result });
const replay = (session: RawClient, id = "first") =>
  session.send("", { verb: "GET", headers: { "last-event-id": id } });
const findings = (sidecar, type) => sidecar.records().filter(({ event_type }) => event_type === type);

/** Answers on resumable streams, and replays every response so far to any GET, as careless event stores do. */
function replayingAll(resultOf: (message: any) => object | undefined, stored: string[] = []): Script {
  return ({ verb, message }, reply) => {
    if (verb === "GET") return Boolean(startSse(reply).end(stored.join("")));
    const result = message && resultOf(message);
    if (!result) return false;
    stored.push(sseEvent(response(message.id, result), `event-${stored.length}`));
    return Boolean(startSse(reply).end(`id: first\ndata:\n\n${stored.at(-1)}`));
  };
}

test("a result that its schema withheld is withheld, with a record, when the official server replays it", async (t) => {
  // The SDK would refuse the result itself, were it given the schema that it lists.
  const { "~standard": standard } = fromJsonSchema(COUNTER.outputSchema);
  const outputSchema: any = { "~standard": { ...standard, validate: (value) => ({ value }) } };
  const server = await startConformanceServer({
    extend: (mcp) => void mcp.registerTool("count", { outputSchema }, () => OFF_SCHEMA),
  });
  const sidecar = await startGateway(t, { ...BLOCKING, upstream: { type: "local", url: server.url } });
  t.after(() => server.close());
  const session = await sidecar.client.session();
  const first = await session.send(toolCall("count"));
  assert.match(first.text, /Result withheld: .*outputSchema/);

  const again = await session.open("", {
    verb: "GET",
    headers: { "last-event-id": /^id: (.*)$/m.exec(first.text)[1] },
  });
  await until(() => again.messages.length > 0);
  assert.deepEqual(again.messages, [first.message]);
  await until(() => findings(sidecar, "SchemaViolationObserved").length === 2);
  for (const { correlation_id, tool } of findings(sidecar, "SchemaViolationObserved"))
    assert.deepEqual([correlation_id, tool], [sidecar.verdicts()[0].correlation_id, "count"]);
});

for (const id of [1, "same"]) {
  test(`a replayed result keeps its own tool's rules when a later call takes the id ${id}`, async (t) => {
    const secret = FAKE_SECRETS["aws-keys"];
    const results = { secretPatterns: ["aws-keys"], exceptTools: ["echo"] };
    const script = replayingAll(({ params }) => params?.arguments);
    const { client } = await guardedMock(t, {
      ...BLOCKING,
      policies: [policy("results", { defaultAction: "Allow", results })],
      mock: { sessions: true, tools: [...tools, "read"], script },
    });
    const session = await client.session();
    const leaky = { content: [{ type: "text", text: secret }] };
    const answers = [];
    for (const [tool, result] of Object.entries({ count: OFF_SCHEMA, read: leaky, echo: leaky }))
      answers.push((await session.send(toolCall(tool, result, id))).message);
    assert.deepEqual(
      answers.map(({ result }) => result.content[0].text.slice(0, 15)),
      ["Result withheld", "[REDACTED:aws-k", secret.slice(0, 15)],
    );
    assert.deepEqual((await replay(session)).messages, answers);
  });
}

test("a response to no known request is withheld, with a record", async (t) => {
  const stored = [sseEvent(response(77, OFF_SCHEMA), "old")];
  const { sidecar, client } = await guardedMock(t, {
    mock: { sessions: true, script: replayingAll(() => undefined, stored) },
  });
  const { messages, text } = await replay(await client.session());
  assert.doesNotMatch(text, /private/);
  assert.deepEqual(
    messages.map(({ id, error }) => [id, error.code]),
    [[77, -31001]],
  );
  const { rule, result_action } = await until(() => findings(sidecar, "ToolResultFiltered")[0]);
  assert.deepEqual([rule.source, result_action], ["default:unknown-request", "withheld"]);
});

test("a session is not replayed the responses of another", async (t) => {
  const script = replayingAll(({ params }) => params?.arguments);
  const { client } = await guardedMock(t, { mock: { sessions: true, script } });
  const [first, second] = [await client.session(), await client.session()];
  await first.send(toolCall("echo", OFF_SCHEMA));
  assert.match((await replay(first)).text, /private/);
  assert.doesNotMatch((await replay(second)).text, /private/);
});

test("the late result of a cancelled call is not taken for that of the next call with its id", async (t) => {
  const { client, nextCall } = await holdingCalls(t, { ...BLOCKING, mock: { sessions: true, tools } });
  const session = await client.session();
  session.start(toolCall("count", {}, 5));
  const cancelled = await nextCall();
  await session.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 5 } });
  const reply = session.send(toolCall("echo", {}, 5));
  const next = await nextCall();
  const results = [response(cancelled.message.id, OFF_SCHEMA), response(next.message.id, { content: [] })];
  startSse(next.response).end(results.map((result) => sseEvent(result)).join(""));
  assert.deepEqual((await reply).messages, [response(5, { content: [] })]);
});

test("a replayed list does not bring back an old definition", async (t) => {
  let listed: object[] = [{ name: "echo", inputSchema: { type: "object" } }];
  const script = replayingAll(({ method }) => (method === "tools/list" ? { tools: listed } : undefined));
  const stopsAtFirst: Script = (request, reply) =>
    request.verb === "GET" ? Boolean(startSse(reply).end(sseEvent(old, "old"))) : script(request, reply);
  const spec = { schemaValidation: { arguments: "Block" } };
  const { server, client } = await guardedMock(t, { spec, mock: { sessions: true, script: stopsAtFirst } });
  const session = await client.session();
  const old = (await session.send(rpc("tools/list", {}, 2))).message;
  server.options.tools = listed = [{ name: "echo", inputSchema: { type: "object", required: ["text"] } }];
  await session.send(rpc("tools/list", {}, 3));
  assert.deepEqual((await replay(session)).messages, [old]);
  assert.equal((await session.send(toolCall("echo", {}, 4))).message.result.isError, true);
  assert.deepEqual(server.toolCalls, []);
});

test("a task's result meets its schema on the session's stream too, and that of an unknown task is withheld", async (t) => {
  const news = (taskId, result) => ({
    jsonrpc: "2.0",
    method: "notifications/tasks/status",
    params: { taskId, result },
  });
  const valid = news("job", { content: [], structuredContent: { n: 1 } });
  const events = [news("job", OFF_SCHEMA), news("unknown", OFF_SCHEMA), valid];
  const script: Script = ({ verb, message }, reply) => {
    if (verb === "GET") return Boolean(startSse(reply).end(events.map((event) => sseEvent(event)).join("")));
    const result = { "tools/call": { task: { taskId: "job" } }, "tasks/result": OFF_SCHEMA }[message?.method];
    return result && sendJson(reply, response(message.id, result));
  };
  const { sidecar, client } = await guardedMock(t, { ...BLOCKING, mock: { sessions: true, tools, script } });
  await until(() => sidecar.inner.isServerUp);
  const session = await client.session();
  await session.send(rpc("tools/call", { name: "count", task: {} }));
  assert.deepEqual((await replay(session)).messages, [valid]);
  assert.match((await session.send(rpc("tasks/result", { taskId: "unknown" }))).text, /withheld: .*an unknown task/);
});

test("an MCPGateway that resumes a call takes its response, and not another that is replayed", async (t) => {
  const stored: string[] = [];
  const script: Script = ({ verb, message }, reply) => {
    if (verb === "GET") return Boolean(startSse(reply).end(stored.join("")));
    if (message?.method !== "tools/call") return false;
    stored.push(sseEvent(response(message.id, { content: [], ...message.params.arguments }), `event-${stored.length}`));
    return Boolean(startSse(reply).end("id: first\nretry: 10\ndata:\n\n"));
  };
  const aggregator = await startAggregator(t, {
    members: { files: { mock: { protocol: "session", sessions: true, script } } },
  });
  for (const turn of [1, 2]) {
    const { results } = await ownAnswer(aggregator.client, "hangar_call", {
      calls: [entry("files", "echo", { turn })],
    });
    assert.equal(results[0].result.turn, turn);
  }
});
