import assert from "node:assert/strict";
import { test } from "node:test";
import { clientAs } from "../../support/callers.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { versionedSnapshotOf, guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { frontDoor } from "../../support/own-tools.ts";
import { rpc, stateless, toolCall } from "../../support/raw-client.ts";
import { type Script, sendJson, sseEvent, startSse } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

/** `String` and `Number` throw on it. */
const ODD = { toString: 1 };
const PROMPT_ACCESS = { promptAccess: { allow: ["*"] } };
const errorsOf = ({ diagnostics }) => diagnostics.filter(({ level }) => level >= 50);

function answering(bodies: Record<string, object>): Script {
  return ({ message }, response) =>
    message?.method in bodies && sendJson(response, { jsonrpc: "2.0", id: message.id, ...bodies[message.method] });
}

/** Makes reading this field of the policy in force throw. */
async function withBrokenRules(t, field: string) {
  const scene = await guardedMock(t, { bare: true });
  const versioned = versionedSnapshotOf({ policies: [policy("all", { tools: { allow: ["*"] } })] }, 1);
  scene.sidecar.push(versioned);
  Object.defineProperty(versioned.snapshot.policies[0].ruleSet, field, { get: () => assert.fail("broken") });
  return scene;
}

test("an error whose message is no string, and a list whose lifetime is no number, reach the client", async (t) => {
  const error = { code: -32000, message: ODD };
  const script = answering({ "prompts/get": { error }, "prompts/list": { result: { prompts: [], ttlMs: ODD } } });
  const { sidecar, client } = await guardedMock(t, { policies: [], spec: PROMPT_ACCESS, mock: { script } });
  assert.deepEqual((await client.send(rpc("prompts/get", { name: "greet" }))).message.error, error);
  assert.deepEqual((await client.send(rpc("prompts/list"))).message.result, { prompts: [], ttlMs: 5000 });
  assert.deepEqual(errorsOf(sidecar), []);
});

test("values of the wrong type, from a server or a client, fail no call at an MCPGateway", async (t) => {
  const error = { code: -31003, message: ODD };
  const script: Script = (request, response) => {
    const { id, method, params } = request.message ?? {};
    if (method !== "tools/call") return answering({ "prompts/get": { error } })(request, response);
    const progress = { jsonrpc: "2.0", method: "notifications/progress", params: { ...params._meta, progress: ODD } };
    return Boolean(
      startSse(response).end(sseEvent(progress) + sseEvent({ jsonrpc: "2.0", id, result: { content: [] } })),
    );
  };
  const aggregator = await startAggregator(t, {
    spec: frontDoor(["*"]),
    members: { files: { spec: PROMPT_ACCESS, mock: { script } } },
  });
  const client = clientAs(aggregator.url, "ci");
  const call = rpc("tools/call", { name: "echo", _meta: { progressToken: 1 } });
  assert.deepEqual((await client.send(...stateless(call))).message.result?.content, []);
  assert.deepEqual((await client.send(rpc("prompts/get", { name: "files/greet" }))).message.error, error);
  assert.deepEqual((await client.send(rpc("resources/unsubscribe", { uri: ODD }))).message.result, {});
  assert.deepEqual([aggregator, aggregator.members.files].flatMap(errorsOf), []);
});

test("an exception in the judge is logged, with its stack", async (t) => {
  const { sidecar, server, client } = await withBrokenRules(t, "tools");
  assert.equal((await client.send(toolCall("echo"))).message.result.isError, true);
  assert.match(errorsOf(sidecar)[0]?.err.stack ?? "", /broken/);
  assert.deepEqual(server.relayed, []);
});

test("an exception in the result filter withholds the result, ends the call and is logged", async (t) => {
  const { sidecar, client } = await withBrokenRules(t, "results");
  const { message, text } = await client.send(toolCall("echo", { note: "private" }, "mine"));
  assert.deepEqual([message.id, message.error?.code], ["mine", -32603]);
  assert.doesNotMatch(text, /private/);
  const [{ err, correlation_id }] = errorsOf(sidecar);
  assert.deepEqual([err.message, correlation_id], ["broken", sidecar.verdicts()[0].correlation_id]);
  await until(() => sidecar.inner.unanswered === 0);
});
