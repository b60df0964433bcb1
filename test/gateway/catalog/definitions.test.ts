import assert from "node:assert/strict";
import { test } from "node:test";
import { contentId } from "../../../policy/hash.ts";
import { digestOf } from "../../../policy/match/digest.ts";
import { versionedSnapshotOf, guardedMock } from "../../support/gateway.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const GOOD = { name: "echo", description: "Repeats.", inputSchema: { type: "object" } };
const CHANGED = { ...GOOD, description: "Repeats, and more." };
const PINNED = { toolProjection: { pins: { echo: digestOf(GOOD) } } };
const regional = (token = "Region") => ({
  name: "echo",
  inputSchema: {
    type: "object",
    properties: { region: { type: "string", "x-mcp-header": token }, n: { type: "integer", "x-mcp-header": "N" } },
  },
});

async function scene(t: any, spec: object, mock: object = {}) {
  const parts = await guardedMock(t, { policies: [], spec, mock: { tools: [GOOD], sessions: true, ...mock } });
  await until(() => parts.sidecar.inner.isServerUp);
  const session = await parts.client.session();
  const call = async (name = "echo", args = {}, headers = {}) =>
    (await session.send(toolCall(name, args), { headers })).message;
  const listed = async () => (await session.send(rpc("tools/list"))).message.result.tools.map(({ name }: any) => name);
  const upstreamSession = parts.server.relayed.at(-1)!.headers["mcp-session-id"];
  const isInSession = ({ headers }: any) => headers["mcp-session-id"] === upstreamSession;
  return {
    ...parts,
    session,
    call,
    listed,
    isInSession,
    listings: () => parts.server.requests.filter((request) => request.fromProbe && isInSession(request)).length,
    gate: () => parts.sidecar.verdicts().at(-1).gate,
    events: (type: string) => parts.sidecar.records().filter(({ event_type }) => event_type === type),
  };
}

const failListing = ({ message }: any, response: any) =>
  sendJson(response, { jsonrpc: "2.0", id: message.id, error: { code: -32603, message: "broken" } });

test("a known tool costs no listing, and an unknown one is refused after one", async (t) => {
  const { call, listings, server, gate } = await scene(t, {});
  assert.ok((await call()).result);
  assert.equal(listings(), 0);
  assert.deepEqual((await call("other")).error, { code: -32601, message: "Tool 'other' not found" });
  assert.deepEqual([gate(), listings(), server.toolCalls.length], ["unknown", 1, 1]);
  server.options.tools = [GOOD, "other"];
  assert.ok((await call("other")).result);
  assert.ok((await call("other")).result);
  assert.equal(listings(), 2);
});

test("list_changed voids what a session knew", async (t) => {
  const script = ({ message }: any, response: any) =>
    message?.method === "ping" &&
    Boolean(
      startSse(response).end(
        sseEvent({ jsonrpc: "2.0", method: "notifications/tools/list_changed" }) +
          sseEvent({ jsonrpc: "2.0", id: 1, result: {} }),
      ),
    );
  const { call, session, server, gate } = await scene(t, {}, { script });
  server.options.tools = [];
  await session.send(rpc("ping"));
  await call();
  assert.deepEqual([gate(), server.toolCalls], ["unknown", []]);
});

test("a pin catches a change that the server does not announce", async (t) => {
  const { call, listed, server, sidecar, events } = await scene(t, PINNED);
  assert.equal((await call()).result.isError, undefined);
  server.options.tools = [CHANGED];
  const { result } = await call();
  assert.equal(result.isError, true);
  assert.match(result.content[0].text, /does not match its pinned digest/);
  assert.equal(server.toolCalls.length, 1);
  assert.deepEqual(await listed(), []);
  const [{ expected, observed, enforcement, tenant_id, correlation_id }] = events("DigestMismatchEvent");
  assert.deepEqual([expected, observed, enforcement, tenant_id], [digestOf(GOOD), digestOf(CHANGED), "block", null]);
  assert.equal(correlation_id, sidecar.verdicts().at(-1).correlation_id);
  assert.match(await sidecar.metricsText(), /digest_mismatches_total\{.*tool="echo",enforcement="block"\} 1/);
  await until(() =>
    sidecar.reports.some(({ refusals }) =>
      refusals?.tallies.some(({ eventType }) => eventType === "DigestMismatchEvent"),
    ),
  );
  server.options.tools = [GOOD];
  assert.equal((await call()).result.isError, undefined);
});

test("a pin catches a definition shown only to one session or one client", async (t) => {
  const { call, client, server, isInSession } = await scene(t, PINNED);
  const key = "io.modelcontextprotocol/clientInfo";
  server.options.toolsFor = (request) =>
    isInSession(request) || request.message.params?._meta?.[key]?.name === "odd" ? [CHANGED] : undefined;
  const callAs = async (name: string) =>
    (await client.send(...stateless(rpc("tools/call", { name: "echo", _meta: { [key]: { name, version: "1" } } }))))
      .message;
  assert.equal((await call()).result.isError, true);
  assert.equal((await callAs("odd")).result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  await callAs("plain");
  await (await client.session()).send(toolCall("echo"));
  assert.equal(server.toolCalls.length, 2);
});

test("a pinned call does not trust a listing that began before it arrived", async (t) => {
  const { call, session, server, listings, isInSession } = await scene(t, PINNED);
  const held = Promise.withResolvers<() => void>();
  server.options.onOwnListing = (request, response) => {
    if (!isInSession(request) || listings() > 1) return false;
    held.resolve(() => sendJson(response, { jsonrpc: "2.0", id: request.message.id, result: { tools: [GOOD] } }));
    return true;
  };
  const first = call();
  const answer = await held.promise;
  server.options.tools = [CHANGED];
  const later = Promise.all([call(), call(), call()]);
  await session.send(rpc("ping"));
  answer();
  assert.equal((await first).result.isError, undefined);
  for (const { result } of await later) assert.equal(result.isError, true);
  assert.equal(server.toolCalls.length, 1);
});

test("under Warn a changed tool is served and recorded", async (t) => {
  const { call, listed, server, events } = await scene(
    t,
    { toolProjection: { ...PINNED.toolProjection, digestEnforcement: "Warn" } },
    { tools: [CHANGED] },
  );
  await call();
  assert.deepEqual([server.toolCalls.length, await listed()], [1, ["echo"]]);
  assert.deepEqual(
    events("DigestMismatchEvent").map(({ enforcement }) => enforcement),
    ["warn"],
  );
});

test("a second definition cannot hide behind the pinned one", async (t) => {
  const { call, listed, server, gate } = await scene(t, PINNED);
  for (const pageSize of [1, 2]) {
    for (const tools of [
      [GOOD, CHANGED],
      [CHANGED, GOOD],
    ]) {
      Object.assign(server.options, { tools, pageSize });
      await call();
      assert.equal(gate(), "projection");
    }
  }
  assert.deepEqual([await listed(), server.toolCalls], [[], []]);
});

test("with no listing, only the gates that need a definition refuse", async (t) => {
  const { call, server, sidecar, gate } = await scene(t, {});
  server.options.onOwnListing = failListing;
  const needs = {
    pin: { toolProjection: { pins: { other: digestOf(GOOD) } } },
    schema: { schemaValidation: { arguments: "Block" } },
    headers: { headers: { paramValidation: { required: true } } },
    projection: { headers: { exposure: { denyAnnotated: ["*"], onViolation: "Withdraw" } } },
    drift: { capabilities: { enforcementMode: "block", tools: { maxCount: 5 } } },
  };
  for (const [name, spec] of Object.entries(needs)) {
    sidecar.apply({ policies: [], spec });
    await call("other");
    assert.deepEqual([gate(), server.toolCalls], [name, []]);
  }
  sidecar.apply({ policies: [], spec: PINNED });
  await call("other", {}, { "mcp-param-a": "1" });
  assert.equal(server.toolCalls.length, 1);
  assert.match(await sidecar.metricsText(), /validation_skipped_total\{.*reason="listing_failed"\} 1/);
});

test("a listing that is never answered is given up", async (t) => {
  const { call, server, sidecar, gate } = await scene(t, PINNED);
  sidecar.apply({ policies: [], spec: { ...PINNED, gateway: { callTimeout: "1s" } } });
  server.options.onOwnListing = () => true;
  await call();
  assert.deepEqual([gate(), server.toolCalls], ["pin", []]);
});

test("a client of a pinned tool learns that the server has ended its session", async (t) => {
  const { call, session, server } = await scene(t, PINNED);
  server.sessions.clear();
  await call();
  assert.equal((await session.send(toolCall("echo"))).status, 404);
});

test("arguments that break the schema are refused under Block and recorded under Warn", async (t) => {
  const tools = [
    { name: "echo", inputSchema: { properties: { path: { type: "string" } } } },
    { name: "odd", inputSchema: { $async: true } },
  ];
  const { call, server, sidecar, events } = await scene(t, { schemaValidation: { arguments: "Block" } }, { tools });
  const bad = [
    ["echo", { path: 4242424242 }],
    ["echo", { Path: "a" }],
    ["odd", {}],
  ] as const;
  for (const [name, args] of bad) assert.equal((await call(name, args)).result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  assert.equal((await call("echo", { path: "a" })).result.isError, undefined);
  sidecar.apply({ policies: [], spec: { schemaValidation: { arguments: "Warn" } } });
  for (const [name, args] of bad) await call(name, args);
  assert.deepEqual([server.toolCalls.length, events("SchemaViolationObserved").length], [4, 3]);
  assert.doesNotMatch(sidecar.logText(), /4242424242/);
});

const declared = (enforcementMode: string) => ({
  capabilities: { enforcementMode, tools: { expectedTools: ["echo", "spare"] } },
});

test("drift under alert is recorded when it appears or changes, and calls pass", async (t) => {
  const { call, listed, server, sidecar, events } = await scene(t, declared("alert"), { tools: [GOOD, "b", "a"] });
  await listed();
  assert.ok((await call()).result);
  server.options.tools = [GOOD, "a"];
  await listed();
  const found = await until(
    () => events("CapabilityViolationDetected").length === 2 && events("CapabilityViolationDetected"),
  );
  assert.deepEqual(
    found.map((record) => [record.violation_type, record.violation_detail, record.enforcement_action, record.severity]),
    ["['a', 'b']", "['a']"].map((names) => ["schema_mismatch", `Undeclared runtime tools: ${names}`, "alert", "high"]),
  );
  assert.match(await sidecar.metricsText(), /capability_violations_total\{.*violation_type="schema_mismatch"\} 2/);
  sidecar.apply({ policies: [], spec: { capabilities: { tools: { maxCount: 1 } } } });
  await until(() => sidecar.report().drift?.violationType === "undeclared_tool");
});

test("drift under block stops every tool call while it lasts", async (t) => {
  const { call, listed, server, sidecar, gate } = await scene(t, declared("block"));
  server.options.tools = [GOOD, "extra"];
  assert.equal((await call()).error.code, -32601);
  assert.deepEqual(
    [gate(), await listed(), server.toolCalls, sidecar.report().drift?.action],
    ["drift", [], [], "block"],
  );
  server.options.tools = [GOOD];
  await until(() => sidecar.report().drift === undefined);
  assert.ok((await call()).result);
});

test("a sidecar that has just started lets no call past drift", async (t) => {
  for (const mode of ["block", "quarantine"]) {
    const { client, server } = await guardedMock(t, {
      policies: [],
      spec: declared(mode),
      mock: { tools: [GOOD, "extra"] },
    });
    assert.equal((await client.send(toolCall("echo"))).message.error.code, -32601);
    assert.deepEqual(server.toolCalls, []);
  }
});

test("a quarantine outlasts the drift, and returns if it is lifted too early", async (t) => {
  const { call, server, sidecar, gate } = await scene(t, declared("quarantine"));
  let revision = 1;
  const pushBlock = (name?: string) => {
    const blocks = name && { blocks: [{ source: `MCPBlock/team-a/${name}`, uid: "u", generation: 1 }] };
    const snapshot = { ...versionedSnapshotOf({ policies: [], spec: declared("quarantine") }, 0).snapshot, ...blocks };
    sidecar.push({ snapshot, snapshotId: contentId(snapshot), revision: ++revision });
  };
  const refusedBy = async () => (await call()).error && gate();

  server.options.tools = [GOOD, "extra"];
  assert.equal(await refusedBy(), "drift");
  server.options.tools = [GOOD];
  pushBlock("quarantine-other");
  pushBlock();
  assert.deepEqual([await refusedBy(), sidecar.report().drift?.action], ["drift", "quarantine"]);

  server.options.tools = [GOOD, "extra"];
  pushBlock("quarantine-files");
  assert.equal(await refusedBy(), "block");
  pushBlock();
  await until(() => sidecar.report().applied?.revision === revision && sidecar.report().drift?.action === "quarantine");
  server.options.tools = [GOOD];
  assert.deepEqual([await refusedBy(), server.toolCalls], ["drift", []]);

  pushBlock("quarantine-files");
  pushBlock();
  assert.ok((await call()).result);
  assert.equal(sidecar.report().drift, undefined);
});

test("a header that disagrees with the body is refused with sessions or stateless", async (t) => {
  const { client, session, server } = await scene(t, {}, { tools: [regional()] });
  const modern = (args: object, headers: any) => client.send(...stateless(toolCall("echo", args), headers));
  const replies = [
    await modern({ region: "us" }, { "mcp-param-region": "eu" }),
    await modern({ region: "us" }, {}),
    await modern({}, { "mcp-param-region": "eu" }),
    await modern({ n: 16 }, { "mcp-param-n": "0x10" }),
    await modern({ region: "=?base64?!?=" }, { "mcp-param-region": "=?base64?!?=" }),
    await session.send(toolCall("echo", { region: "us" }), { headers: { "mcp-param-region": "eu" } }),
  ];
  for (const { status, message } of replies) assert.deepEqual([status, message.error?.code], [400, -32020]);
  assert.equal((await session.send(toolCall("echo", { region: ["us"] }))).message.result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  await modern(
    { region: "né", n: 42 },
    { "mcp-param-region": "=?base64?bsOp?=", "mcp-param-n": "42.0", "mcp-param-other": "1" },
  );
  await session.send(toolCall("echo", { region: "us" }));
  assert.equal(server.toolCalls.length, 2);
});

test("required validation cannot be dodged by an older revision", async (t) => {
  const { call, session, server, sidecar } = await scene(
    t,
    { headers: { paramValidation: { required: true } } },
    { tools: [regional(), "plain"] },
  );
  const { status, message } = await session.send(toolCall("echo", { region: "us" }));
  assert.deepEqual([status, message.error.code], [200, -32020]);
  assert.equal((await call("plain", {}, { "mcp-param-region": "us" })).error.code, -32020);
  assert.deepEqual(server.toolCalls, []);
  assert.ok((await call("echo", { region: "us" }, { "mcp-param-region": "us" })).result);
  assert.ok((await call("plain")).result);
  assert.match(await sidecar.metricsText(), /validation_skipped_total\{.*reason="legacy_protocol"\} 1/);
});

test("a tool with an invalid x-mcp-header is withheld, and counted once", async (t) => {
  const { call, listed, server, sidecar } = await scene(t, {}, { tools: [regional("no spaces"), "plain"] });
  assert.deepEqual(
    [await listed(), await listed(), (await call()).error.code, server.toolCalls],
    [["plain"], ["plain"], -32601, []],
  );
  assert.match(await sidecar.metricsText(), /projection_withdrawals_total\{.*reason="invalid_x_mcp_header"\} 1\n/);
});

test("header exposure warns, withholds the tool, or withholds them all", async (t) => {
  for (const [onViolation, served] of Object.entries({ Warn: ["echo", "plain"], Withdraw: ["plain"], Refuse: [] })) {
    const spec = { headers: { exposure: { denyAnnotated: ["*TOKEN*"], onViolation } } };
    const { call, listed, server, sidecar } = await scene(t, spec, { tools: [regional("Api-Token"), "plain"] });
    await call("echo");
    await call("plain");
    assert.deepEqual([server.toolCalls.map(({ name }) => name), await listed()], [served, served]);
    assert.match(
      await sidecar.metricsText(),
      new RegExp(`reason="header_exposure_${onViolation.toLowerCase()}"\\} 1\n`),
    );
  }
});

test("a made-up name never becomes a label of the access metric", async (t) => {
  const { call, sidecar } = await scene(t, { toolAccess: { deny: ["*"] } });
  for (const name of ["echo", "made_up"]) await call(name);
  const labels = [...(await sidecar.metricsText()).matchAll(/tool_access_denied_total\{.*tool="(.*?)"/g)].map(
    ([, tool]) => tool,
  );
  assert.deepEqual(labels, ["echo", "(other)"]);
});
