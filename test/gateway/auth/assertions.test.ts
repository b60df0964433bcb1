import assert from "node:assert/strict";
import { randomBytes } from "node:crypto";
import { test, type TestContext } from "node:test";
import { type Assertion, assertionHeader, assertionKeyFrom } from "../../../lib/auth/assertion.ts";
import type { Caller } from "../../../policy/call.ts";
import { judge } from "../../../policy/judge.ts";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { MCP_GATEWAY, type AggregatorOptions, startAggregator } from "../../support/aggregator.ts";
import { guardrail, server, snapshotOf } from "../../support/manifests.ts";
import { RawClient, type Reply, toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";

const CALLER: Caller = { id: "ana", issuer: "https://login.example", type: "user", groups: ["dba"], tenant: "acme" };
const AUTH = { ...KEYED_AUTH, allowAnonymous: false };
const gatewayOnly = (mode = "Enforce") =>
  guardrail("through-the-door", { mode, defaultAction: "Allow", require: { gatewayOnly: true } });

async function scene(t: TestContext, spec: object = {}, options: Partial<AggregatorOptions> = {}) {
  const aggregator = await startAggregator(t, { ...options, members: { files: { spec, mock: { sessions: true } } } });
  const { files } = aggregator.members;
  const header = (claims: Partial<Assertion> = {}, key = aggregator.key) =>
    assertionHeader(
      { gatewayUid: MCP_GATEWAY.uid, serverUid: server().metadata.uid, caller: CALLER, ...claims },
      assertionKeyFrom(key),
    );
  const sending = (authorization: string) => new RawClient(files.url, { authorization });
  const isServed = async (client: RawClient) => {
    const { message } = await (await client.session()).send(toolCall("echo", { n: 1 }));
    assert.deepEqual(message.result.content, [{ type: "text", text: '{"n":1}' }]);
  };
  const isRefused = async (client: RawClient, status: number, why: RegExp) => {
    const before = files.server.toolCalls.length;
    const reply = await client.send(toolCall("echo"));
    assert.equal(reply.status, status);
    assert.match(reply.text, why);
    assert.equal(files.server.toolCalls.length, before);
    return reply;
  };
  return { aggregator, files, header, sending, isServed, isRefused };
}

/** Runs `act` with the clock moved. */
async function shifted<T>(t: TestContext, seconds: number, act: () => T): Promise<Awaited<T>> {
  const { now } = Date;
  const clock = t.mock.method(Date, "now", () => now() + seconds * 1000);
  try {
    return await act();
  } finally {
    clock.mock.restore();
  }
}

function isEnded(stream: Reply) {
  let hasEnded = false;
  void stream.ended.then(() => (hasEnded = true));
  return () => hasEnded;
}

test("an assertion brings its caller, MCPGateway and correlation id to the server's verdict", async (t) => {
  const toolAccess = { grants: [{ subjects: ["group:dba"], allow: ["echo"] }] };
  const { files, header, sending, isServed } = await scene(t, { toolAccess });
  const correlationId = crypto.randomUUID();
  await isServed(sending(header({ correlationId })));
  const record = await until(() => files.verdicts().find(({ tool }) => tool === "echo"));
  assert.equal(record.correlation_id, correlationId);
  for (const part of [MCP_GATEWAY.id, "ana", "acme"]) assert.ok(JSON.stringify(record).includes(`"${part}"`), part);

  await (await sending(header({ caller: { ...CALLER, groups: [] } })).session()).send(toolCall("echo"));
  assert.equal(files.server.toolCalls.length, 1);
});

test("an assertion for another server, from another MCPGateway, expired or altered gets 401", async (t) => {
  const { files, header, sending, isRefused } = await scene(t, { auth: KEYED_AUTH });
  const signature = header().split(".")[1];
  const promoted = header({ caller: { ...CALLER, id: "root" } }).split(".")[0];
  for (const [authorization, why] of [
    [header({ serverUid: "another" }), /for another server/],
    [header({ gatewayUid: "another" }), /not signed by/],
    [header({}, randomBytes(32)), /not signed by/],
    [`${promoted}.${signature}`, /not signed by/],
    [`${promoted}.`, /not signed by/],
    [header({ caller: { ...CALLER, groups: "dba" as any } }), /not signed by/],
    ["hangar-assertion", /not signed by/],
    [await shifted(t, -125, header), /expired/],
    [await shifted(t, 600, header), /clocks/],
    [header().replace(/^\S+/, "Bearer"), /not a JWT/],
  ] as const) {
    await isRefused(sending(authorization), 401, why);
  }
  assert.deepEqual(files.server.relayed, []);
});

test("the MCPGateway's and the sidecar's clocks may be a little apart", async (t) => {
  const { header, sending, isServed } = await scene(t);
  for (const seconds of [-70, 30]) await isServed(sending(await shifted(t, seconds, header)));
});

test("a stream outlasts its assertion, and ends when the MCPGateway leaves", async (t) => {
  const { aggregator, header, sending, isServed, isRefused } = await scene(t);
  const stream = await (await sending(header()).session()).open(undefined, { verb: "GET" });
  assert.equal(stream.status, 200);
  const hasEnded = isEnded(stream);
  await shifted(t, 3600, async () => {
    await aggregator.change({ clusterPolicies: [gatewayOnly()] });
    await isServed(sending(header()));
  });
  assert.equal(hasEnded(), false);

  await aggregator.respecify({ allowedServers: { namespaceSelector: { matchLabels: { shared: "yes" } } } });
  await until(hasEnded);
  await isRefused(sending(header()), 401, /not signed by/);
});

test("a server with gatewayRefs and no auth serves only its MCPGateways, even when it has none", async (t) => {
  const { aggregator, files, isRefused } = await scene(t);
  const reply = await isRefused(files.client, 403, /only through an MCPGateway.*gatewayRefs and no spec.auth/);
  assert.equal(reply.headers["www-authenticate"], undefined);
  await isRefused(clientAs(files.url, "ci"), 403, /only through an MCPGateway/);
  await aggregator.change({ gateways: [] });
  await isRefused(files.client, 403, /only through an MCPGateway/);
  assert.deepEqual(files.server.relayed, []);
});

test("a server with gatewayRefs and auth takes either route, one at a time", async (t) => {
  const { files, header, sending, isServed, isRefused } = await scene(t, { auth: AUTH });
  await isRefused(files.client, 401, /Bearer token/);
  const both = new RawClient(files.url, { ...clientAs(files.url, "ci").headers, authorization: header() });
  await isRefused(both, 400, /one credential/);
  await isServed(clientAs(files.url, "ci"));
  await isServed(sending(header()));
});

test("neither an MCPGateway nor a server that joined none accepts an assertion", async (t) => {
  const { aggregator, files, header, sending, isRefused } = await scene(t, { gatewayRefs: [] });
  await isRefused(sending(header()), 401, /not signed by/);
  await isRefused(
    new RawClient(aggregator.url, { authorization: header({ serverUid: MCP_GATEWAY.uid }) }),
    401,
    /not signed by/,
  );
  assert.deepEqual(files.server.relayed, []);
});

test("gatewayOnly in Enforce closes the direct route, open streams included", async (t) => {
  const { aggregator, files, header, sending, isServed, isRefused } = await scene(t, { auth: AUTH });
  const direct = await clientAs(files.url, "ci").session();
  const stream = await direct.open(undefined, { verb: "GET" });
  assert.equal(stream.status, 200);
  await aggregator.change({ clusterPolicies: [gatewayOnly()] });
  await until(isEnded(stream));
  await isRefused(direct, 403, /through-the-door' sets require.gatewayOnly/);
  await isServed(sending(header()));
});

test("gatewayOnly in Audit records the direct call alone, and no header or _meta passes for an MCPGateway", async (t) => {
  const { files, header, sending, isServed } = await scene(
    t,
    { auth: AUTH },
    { clusterPolicies: [gatewayOnly("Audit")] },
  );
  const findings = () => files.records().filter((record) => JSON.stringify(record).includes("require.gatewayOnly"));
  await isServed(sending(header()));
  assert.deepEqual(findings(), []);

  const call: any = toolCall("echo");
  call.params._meta = { via: { gateway: MCP_GATEWAY.id }, "mcp-hangar.io/gateway": MCP_GATEWAY.id };
  await (await clientAs(files.url, "ci").session()).send(call, { headers: { via: MCP_GATEWAY.id } });
  assert.equal(files.server.toolCalls.length, 2);
  await until(() => findings().length === 1);
});

test("gatewayOnly denies any call with no MCPGateway, as one over stdio is", () => {
  const snapshot = snapshotOf({ clusterPolicies: [gatewayOnly()] });
  const payload = { text: "{}", bytes: 2, rest: "" };
  for (const call of [
    { method: "tools/call", tool: "echo", payload },
    { method: "resources/read", uris: ["file:///a"], payload },
  ]) {
    const { effect, rule } = judge(snapshot, call, { now: 0 }).verdict;
    assert.deepEqual([effect, rule.field], ["deny", "require.gatewayOnly"]);
    assert.equal(judge(snapshot, { ...call, gateway: MCP_GATEWAY.id }, { now: 0 }).verdict.effect, "allow");
  }
});
