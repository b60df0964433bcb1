import assert from "node:assert/strict";
import { test } from "node:test";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { startConformanceServer } from "../../support/conformance-server.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { guardedMock } from "../../support/gateway.ts";
import { guardrail, policy } from "../../support/manifests.ts";
import { frontDoor } from "../../support/own-tools.ts";
import { type RawClient, rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { type RecordingServer, type Script, sendJson, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const URI = "file:///notes.txt";
const LISTED = {
  "prompts/list": { prompts: [{ name: "review" }] },
  "resources/list": { resources: [{ name: "notes", uri: URI }] },
  "resources/templates/list": { resourceTemplates: [{ name: "file", uriTemplate: "file:///{path}" }] },
};
const script: Script = ({ message }, response) =>
  message?.method in LISTED && sendJson(response, { jsonrpc: "2.0", id: message.id, result: LISTED[message.method] });
const mock = { script };

const argument = { name: "a", value: "" };
const PROMPTS = [
  rpc("prompts/get", { name: "review" }),
  rpc("completion/complete", { ref: { type: "ref/prompt", name: "review" }, argument }),
];
const RESOURCES = [
  rpc("resources/read", { uri: URI }),
  rpc("resources/subscribe", { uri: URI }),
  rpc("completion/complete", { ref: { type: "ref/resource", uri: URI }, argument }),
];
const ALL = [...PROMPTS, ...RESOURCES];
const closing = (mode = "Enforce") => [policy("guard", { mode, tools: { allow: ["echo"] } })];

/** How many prompts, resources and templates are listed. */
async function listed(client: RawClient) {
  const replies = await Promise.all(Object.keys(LISTED).map((method) => client.send(rpc(method))));
  return replies.map(({ message }) => Object.values(message.result).find(Array.isArray)!.length);
}

/** Those of all the requests that reach the server. */
async function reaching(client: RawClient, server: RecordingServer) {
  const before = server.relayed.length;
  for (const request of ALL) await client.send(request);
  return server.relayed.slice(before).map(({ message }) => rpc(message.method, message.params));
}

test("defaultAction Deny closes prompts and resources, under a rule that the snapshot holds", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { policies: closing(), mock });
  assert.deepEqual(await reaching(client, server), []);
  const listen = rpc("subscriptions/listen", { notifications: { resourceSubscriptions: [URI] } });
  assert.match((await client.send(...stateless(listen))).message.error.message, /resourceAccess/);
  assert.deepEqual(server.relayed, []);

  const { policy_id } = sidecar.records().find(({ event_type }) => event_type === "EgressPolicySet");
  const rule = { source: "MCPEgressPolicy/team-a/guard", field: "defaultDenyContent" };
  assert.deepEqual(
    sidecar.verdicts().map((verdict) => [verdict.event_type, verdict.rule, verdict.policy_id]),
    [...ALL, listen].map(() => ["EgressPolicyEnforced", rule, policy_id]),
  );
  assert.equal(sidecar.records().find(({ snapshot }) => snapshot).snapshot[rule.field], true);
  assert.deepEqual(await listed(client), [0, 0, 0]);

  await client.send(toolCall("echo"));
  await client.send(...stateless(rpc("subscriptions/listen", { notifications: { toolsListChanged: true } })));
  assert.deepEqual(sidecar.outcomes().slice(-2), ["allow echo", "allow subscriptions/listen"]);
});

test("only an allow list opens them, and only for its own kind", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { mock });
  for (const [spec, open, lists] of [
    [{ promptAccess: {}, resourceAccess: { deny: ["file:///etc/*"] } }, [], [0, 0, 0]],
    [{ promptAccess: { allow: ["review"] } }, PROMPTS, [1, 0, 0]],
    [{ resourceAccess: { allow: ["file:///*"] } }, RESOURCES, [0, 1, 1]],
    [{ promptAccess: { allow: ["other"] }, resourceAccess: { allow: [URI] } }, RESOURCES, [0, 1, 0]],
  ] as const) {
    sidecar.apply({ policies: closing(), spec });
    assert.deepEqual([await reaching(client, server), await listed(client)], [open, lists], JSON.stringify(spec));
  }
});

test("a tenant's allow list or a grant opens them to its own callers alone", async (t) => {
  const spec = {
    auth: KEYED_AUTH,
    promptAccess: { tenants: { acme: { allow: ["*"] } } },
    resourceAccess: { grants: [{ subjects: ["user:guest"], allow: ["*"] }] },
  };
  const { sidecar, server } = await guardedMock(t, { policies: closing(), spec, mock });
  assert.deepEqual(await reaching(clientAs(sidecar.url, "dba"), server), PROMPTS);
  assert.deepEqual(await reaching(clientAs(sidecar.url, "guest"), server), RESOURCES);
  assert.deepEqual(await reaching(clientAs(sidecar.url), server), []);
});

test("in Audit they are served and observed, and Enforce tells a live client that its lists changed", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, {
    policies: closing("Audit"),
    mock: {
      script: (request, response) => (request.verb === "GET" ? !!startSse(response) : script(request, response)),
      sessions: true,
    },
  });
  const session = await client.session();
  assert.deepEqual([await reaching(session, server), await listed(session)], [ALL, [1, 1, 1]]);
  assert.deepEqual(
    sidecar
      .records()
      .flatMap(({ would_be_action, rule }) => (would_be_action ? `${would_be_action} ${rule.field}` : [])),
    ALL.map(() => "deny defaultDenyContent"),
  );
  const stream = await session.open(undefined, { verb: "GET" });
  sidecar.apply({ policies: closing() });
  await until(() =>
    ["prompts", "resources"].every((list) => stream.text.includes(`notifications/${list}/list_changed`)),
  );
  stream.hangUp();
});

test("a guardrail closes them behind a front door, whatever the team's own policy allows", async (t) => {
  const real = await startConformanceServer();
  t.after(() => real.close());
  const docs = {
    upstream: { type: "local", url: real.url } as const,
    spec: { promptAccess: { allow: ["test_simple_prompt"] } },
  };
  const aggregator = await startAggregator(t, {
    spec: frontDoor(),
    members: { files: {}, docs },
    policies: [policy("open", { defaultAction: "Allow" })],
    clusterPolicies: [guardrail("floor", { defaultAction: "Deny" })],
  });
  const client = await clientAs(aggregator.url, "dba").session();
  assert.deepEqual(await listed(client), [1, 0, 0]);
  const get = async (name: string) => (await client.send(rpc("prompts/get", { name }))).message;
  assert.equal((await get("docs.team-a/test_simple_prompt")).result.messages[0].content.text, "A simple prompt.");
  assert.match((await get("files.team-a/review")).error.message, /promptAccess/);
  const { files } = aggregator.members;
  assert.equal(files.verdicts().at(-1).rule.source, "MCPClusterEgressPolicy/floor");
  assert.ok(files.server.relayed.every(({ message }) => message?.method !== "prompts/get"));
});
