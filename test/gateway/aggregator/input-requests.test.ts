import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { createServer } from "node:http";
import { test } from "node:test";
import { McpServer } from "@modelcontextprotocol/sdk/server/mcp.js";
import { StreamableHTTPServerTransport } from "@modelcontextprotocol/sdk/server/streamableHttp.js";
import { HttpResponder } from "../../../gateway/transport/http-responder.ts";
import { AUTH, connect, PROTOCOLS, KEYED } from "../../support/cli/gateways.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { listenOnLoopback } from "../../support/listen.ts";
import { entry } from "../../support/own-tools.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

/** As in the SDK's own examples, it does not tie its input request to the call, so that goes on the session's stream. */
async function startAskingServer(t) {
  const transports = new Map<unknown, StreamableHTTPServerTransport>();
  const open = async () => {
    const transport: StreamableHTTPServerTransport = new StreamableHTTPServerTransport({
      sessionIdGenerator: randomUUID,
      onsessioninitialized: (id) => void transports.set(id, transport),
    });
    const server = new McpServer({ name: "asking", version: "1" });
    server.registerTool("ask", {}, async () => {
      const elicitation = { message: "Who?", requestedSchema: { type: "object", properties: {} } } as const;
      const { content } = await server.server.elicitInput(elicitation, { timeout: 20_000 });
      return { content: [{ type: "text", text: String(content?.username) }] };
    });
    await server.connect(transport);
    return transport;
  };
  const serve = async (request, response) =>
    (transports.get(request.headers["mcp-session-id"]) ?? (await open())).handleRequest(request, response);
  const listening = await listenOnLoopback(createServer((request, response) => void serve(request, response)));
  t.after(() => listening.close());
  return listening.url;
}

const MODES = { egress: {}, front_door: { toolAccess: { mode: "front_door" }, toolProjection: { flat: [] } } };

for (const [mode, spec] of Object.entries(MODES))
  for (const protocol of PROTOCOLS)
    test(`an input request on the session's stream reaches the calling ${protocol} client in ${mode} mode`, async (t) => {
      const upstream = { type: "local", url: await startAskingServer(t) } as const;
      const aggregator = await startAggregator(t, { spec: { ...spec, auth: AUTH }, members: { lab: { upstream } } });
      const { invoke } = await connect(t, protocol, aggregator.url);
      assert.equal((await invoke("lab", "ask")).result.content[0].text, "typed here");
    });

/** A server with sessions that finishes calls, and asks on the session's stream, when told to. */
async function untiedElicitations(t, spec = {}) {
  const finishers: (() => void)[] = [];
  let stream;
  const script = ({ verb, message }, response) => {
    if (verb === "GET") (stream = response.writeHead(200, { "content-type": "text/event-stream" })).flushHeaders();
    else if (message?.method !== "tools/call") return false;
    else finishers.push(() => sendJson(response, { jsonrpc: "2.0", id: message.id, result: { content: [] } }));
    return true;
  };
  const aggregator = await startAggregator(t, {
    spec,
    members: { lab: { mock: { protocol: "session", sessions: true, script } } },
  });
  const session = await ("auth" in spec ? new RawClient(aggregator.url, KEYED) : aggregator.client).session();
  return {
    session,
    finishers,
    batch: (id: number) => toolCall("hangar_call", { calls: [entry("lab", "echo")] }, id),
    running: (count: number) => until(() => finishers.length === count && stream !== undefined),
    say: (message: object) => stream.write(sseEvent({ jsonrpc: "2.0", ...message })),
    ask: () =>
      stream.write(sseEvent({ jsonrpc: "2.0", id: "q", method: "elicitation/create", params: { message: "Who?" } })),
    answered: () =>
      until(() => aggregator.members.lab.server.relayed.find(({ message }) => message?.id === "q")?.message),
  };
}

/** The reply to the only call, which has brought an input request. */
async function askedDuringCall({ session, batch, running, ask }) {
  const opening = session.open(batch(1));
  await running(1);
  ask();
  return opening;
}

/** An input request that is still open when the call that brought it has ended, as an older call goes on. */
async function outlivingItsCarrier({ session, finishers, batch, running, ask }) {
  const older = session.open(batch(1));
  await running(1);
  const newer = session.open(batch(2));
  await running(2);
  ask();
  const carrier = await newer;
  finishers[1]();
  const [elicitation] = (await carrier.ended).messages;
  return { elicitation, older };
}

const cancellationOn = ({ messages }) =>
  until(() => messages.find(({ method }) => method === "notifications/cancelled"));

function assertWithdraws(cancellation, elicitation) {
  assert.deepEqual(
    [cancellation?.method, cancellation?.params],
    ["notifications/cancelled", { requestId: elicitation.id }],
  );
}

test("an answer reaches the server after the call that carried its input request has ended", async (t) => {
  const scene = await untiedElicitations(t);
  const { session, finishers, answered } = scene;
  const { elicitation, older } = await outlivingItsCarrier(scene);

  await session.send({ jsonrpc: "2.0", id: elicitation.id, result: { action: "accept" } });
  assert.deepEqual((await answered()).result, { action: "accept" });
  finishers[0]();
  await older;
});

test("an input request that its server takes back is withdrawn from the client", async (t) => {
  const scene = await untiedElicitations(t);
  const { finishers, say } = scene;
  const { messages, ended } = await askedDuringCall(scene);
  say({ method: "notifications/cancelled", params: { requestId: "q" } });
  assertWithdraws(await until(() => messages[1]), messages[0]);
  finishers[0]();
  await ended;
});

test("an input request that is open when the last call ends is withdrawn before that call's answer", async (t) => {
  const scene = await untiedElicitations(t);
  const { finishers, answered } = scene;
  const { messages, ended } = await askedDuringCall(scene);
  finishers[0]();
  await ended;
  assertWithdraws(messages[1], messages[0]);
  assert.ok((await answered()).error);
});

test("a front door withdraws an input request on the session's stream once its carrier has ended", async (t) => {
  const scene = await untiedElicitations(t, { ...MODES.front_door, auth: AUTH });
  const { session, finishers, say } = scene;
  const standalone = await session.open(undefined, { verb: "GET" });
  const { elicitation, older } = await outlivingItsCarrier(scene);
  say({ method: "notifications/cancelled", params: { requestId: "q" } });
  assertWithdraws(await cancellationOn(standalone), elicitation);
  finishers[0]();
  await older;
});

/** A server whose `echo` asks for input, and whose calls never end. */
function askingForever(protocol) {
  const script = ({ message }, response) => {
    if (message?.method !== "tools/call") return false;
    if (message.params.name !== "echo") return true;
    if (protocol === "stateless") sendJson(response, needsInput(message));
    else startSse(response).write(sseEvent({ jsonrpc: "2.0", id: "q", method: "elicitation/create", params: {} }));
    return true;
  };
  return { lab: { mock: { protocol, sessions: protocol === "session", script } } };
}

for (const protocol of PROTOCOLS) {
  test(`its own timeout withdraws the input request of a ${protocol} server's call while another goes on`, async (t) => {
    const aggregator = await startAggregator(t, { members: askingForever(protocol) });
    const session = await aggregator.client.session();
    const { messages, ended } = await session.open(
      toolCall("hangar_call", { calls: [{ ...entry("lab", "echo"), timeout: 3 }] }, 1),
    );
    const other = session.send(toolCall("hangar_call", { calls: [entry("lab", "read_file")], timeout: 4 }, 2));
    await ended;
    assertWithdraws(messages[1], messages[0]);
    await other;
  });

  test(`after callTimeout a front door withdraws a ${protocol} server's input request on the session's stream`, async (t) => {
    const spec = { ...MODES.front_door, auth: AUTH, gateway: { callTimeout: "3s" } };
    const aggregator = await startAggregator(t, { spec, members: askingForever(protocol) });
    const session = await new RawClient(aggregator.url, KEYED).session();
    const standalone = await session.open(undefined, { verb: "GET" });
    const { messages, ended } = await session.open(toolCall("hangar_call", { calls: [entry("lab", "echo")] }, 1));
    await ended;
    assertWithdraws(await cancellationOn(standalone), messages[0]);
  });
}

/** Resolves once the MCPGateway has noticed. */
async function hangUp(t, request) {
  const noticed = t.mock.method(HttpResponder.prototype, "takeOver");
  request.destroy();
  await until(() => noticed.mock.calls.some(({ result }) => result));
}

test("an input request passes over a newer call whose client has hung up", async (t) => {
  const { session, finishers, batch, running, ask, answered } = await untiedElicitations(t);
  const older = session.open(batch(1));
  await running(1);
  const newer = session.start(batch(2));
  await running(2);
  await hangUp(t, newer);
  ask();
  const carrier = await older;
  const { id } = await until(() => carrier.messages[0]);
  await session.send({ jsonrpc: "2.0", id, result: { action: "accept" } });
  assert.deepEqual((await answered()).result, { action: "accept" });
  for (const finish of finishers) finish();
});

test("an input request that is tied to a call whose client has hung up is declined", async (t) => {
  let callStream;
  const script = ({ message }, response) =>
    message?.method === "tools/call" && Boolean((callStream = startSse(response)));
  const aggregator = await startAggregator(t, {
    members: { lab: { mock: { protocol: "session", sessions: true, script } } },
  });
  const request = (await aggregator.client.session()).start(toolCall("hangar_call", { calls: [entry("lab", "echo")] }));
  await until(() => callStream !== undefined);
  await hangUp(t, request);
  callStream.write(sseEvent({ jsonrpc: "2.0", id: "q", method: "elicitation/create", params: { message: "Who?" } }));
  await until(() => aggregator.members.lab.server.relayed.some(({ message }) => message?.id === "q" && message.error));
});

function needsInput({ id, params }) {
  const inputRequests = { sure: { method: "elicitation/create", params: { message: params.name } } };
  return { jsonrpc: "2.0", id, result: { resultType: "input_required", inputRequests } };
}

/** Makes a batch of one call, whose server asks for input. Resolves once the client has the input request. */
async function askedInBatch(t, options: object) {
  const script = ({ message }, response) => message?.method === "tools/call" && sendJson(response, needsInput(message));
  const aggregator = await startAggregator(t, { members: { lab: { mock: { script } } } });
  const session = await aggregator.client.session();
  const reply = await session.open(toolCall("hangar_call", { calls: [entry("lab", "echo")], ...options }));
  const { id } = await until(() => reply.messages[0]);
  return {
    aggregator,
    session,
    messages: reply.messages,
    lab: aggregator.members.lab,
    answer: () => session.send({ jsonrpc: "2.0", id, result: { action: "accept" } }),
    ending: () => until(() => reply.message.result?.structuredContent.results[0]),
  };
}

test("a batch's timeout ends a call whose input request is not answered", async (t) => {
  const { aggregator, lab, messages, ending } = await askedInBatch(t, { timeout: 3 });
  assert.equal((await ending()).error, "Timed out; the call may have run");
  assertWithdraws(messages[1], messages[0]);
  assert.deepEqual([aggregator.outcomes(), lab.outcomes(), lab.server.toolCalls.length], [[], ["allow echo"], 1]);
});

test("a call whose second round cannot be sent may have run, and is not tried again", async (t) => {
  const { aggregator, lab, answer, ending } = await askedInBatch(t, { max_attempts: 3 });
  await lab.stopListening();
  await answer();
  const { error, retry_metadata } = await ending();
  assert.match(error, /may have run/);
  assert.equal(retry_metadata, undefined);
  assert.deepEqual([lab.outcomes(), lab.server.toolCalls.length], [["allow echo"], 1]);
  assert.ok(aggregator.verdicts().every(({ correlation_id }) => correlation_id !== lab.verdicts()[0].correlation_id));
});

test("an open input request is declined when its session ends", async (t) => {
  const { session, lab, ending } = await askedInBatch(t, { timeout: 300 });
  await session.send(undefined, { verb: "DELETE" });
  assert.match((await ending()).error, /input that the client did not give/);
  assert.equal(lab.server.toolCalls.length, 1);
});

/** A server that asks for input once `release` has been called with the tool's name. */
async function askingWhenReleased(t) {
  const waiting = new Map<string, () => void>();
  const script = ({ message }, response) =>
    message?.method === "tools/call" &&
    !message.params.inputResponses &&
    Boolean(waiting.set(message.params.name, () => sendJson(response, needsInput(message))));
  const aggregator = await startAggregator(t, { members: { lab: { mock: { script } } } });
  const reached = (tool: string) => until(() => waiting.get(tool));
  return { aggregator, reached, release: async (tool: string) => (await reached(tool))() };
}

test("no input request is put to a session that has ended, and the rest of its batch is not started", async (t) => {
  const { aggregator, reached, release } = await askingWhenReleased(t);
  const session = await aggregator.client.session();
  const calls = [entry("lab", "echo"), entry("lab", "read_file")];
  const reply = session.send(toolCall("hangar_call", { calls, max_concurrency: 1, max_attempts: 3, timeout: 20 }));
  await reached("echo");
  await session.send(undefined, { verb: "DELETE" });
  await release("echo");
  const { messages } = await reply;
  assert.equal(messages.length, 1);
  assert.equal(messages[0].result.structuredContent.results[1].error, "The session ended; the call was not started");
  assert.deepEqual(
    aggregator.verdicts().map(({ tool, rule }) => [tool, rule.source]),
    [["read_file", "default:not-started"]],
  );
  assert.equal(aggregator.members.lab.server.toolCalls.length, 1);
});

test("the input request of a call that has timed out is not put to a 2026-07-28 client", async (t) => {
  const { aggregator, release } = await askingWhenReleased(t);
  const calls = [entry("lab", "echo"), { ...entry("lab", "delete_file"), timeout: 3 }];
  const batch = toolCall("hangar_call", { calls });
  const _meta = { "io.modelcontextprotocol/clientCapabilities": { elicitation: {} } };
  const send = async (more = {}) =>
    (await aggregator.client.send(...stateless({ ...batch, params: { ...batch.params, _meta, ...more } }))).message
      .result;
  const [{ requestState, inputRequests }] = await Promise.all([send(), release("echo")]);
  await release("delete_file");
  await until(() => aggregator.diagnostics.some(({ msg }) => msg === "a call got no result"));
  const inputResponses = { [Object.keys(inputRequests)[0]]: { action: "accept" } };
  const { structuredContent } = await send({ requestState, inputResponses });
  assert.deepEqual(
    structuredContent?.results.map(({ error }) => error),
    [null, "Timed out; the call may have run"],
  );
});

test("a server that never stops asking for input has one verdict for each round, and the MCPGateway adds none", async (t) => {
  const result = { resultType: "input_required", requestState: "again" };
  const script = ({ message }, response) =>
    message?.method === "tools/call" && sendJson(response, { jsonrpc: "2.0", id: message.id, result });
  const aggregator = await startAggregator(t, { members: { lab: { mock: { script } } } });
  const session = await aggregator.client.session();
  const { message } = await session.send(toolCall("hangar_call", { calls: [entry("lab", "echo")] }));
  const [{ call_id, error }] = message.result.structuredContent.results;
  const { lab } = aggregator.members;
  assert.match(error, /more than 16 times/);
  assert.deepEqual([aggregator.outcomes(), lab.outcomes().length, lab.server.toolCalls.length], [[], 16, 16]);
  assert.equal(lab.verdicts().at(-1).correlation_id, call_id);
});
