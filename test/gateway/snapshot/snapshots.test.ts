import assert from "node:assert/strict";
import { once } from "node:events";
import { request } from "node:http";
import { test } from "node:test";
import { contentId } from "../../../policy/hash.ts";
import { versionedSnapshotOf, guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { INITIALIZE, rpc, toolCall } from "../../support/raw-client.ts";
import { eventually } from "../../support/wait.ts";

/** A snapshot that allows everything, changed and then given the id of what it has become. */
function altered(change: (snapshot: any) => void) {
  const { snapshot } = versionedSnapshotOf({ policies: [policy("open", { defaultAction: "Allow" })] }, 2);
  change(snapshot);
  return { revision: 2, snapshot, snapshotId: contentId(snapshot) };
}

test("with no snapshot the sidecar is unready and forwards nothing", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { bare: true });
  for (const request of [INITIALIZE, rpc("tools/list"), toolCall("echo")]) {
    assert.equal((await client.send(request)).status, 503);
  }
  assert.deepEqual(server.relayed, []);
  assert.deepEqual(sidecar.outcomes(), ["deny echo"]);
  assert.match(sidecar.inner.unready(), /not been given its policy/);
  assert.equal(sidecar.report().applied, undefined);

  sidecar.apply({});
  assert.equal(sidecar.inner.unready(), undefined);
  assert.ok((await client.send(toolCall("echo"))).message.result);
});

test("a snapshot is acknowledged with its ids, and rules sessions that are already open", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { policies: [], mock: { sessions: true } });
  const session = await client.session();
  const { snapshotId, snapshot } = versionedSnapshotOf({}, 2);
  sidecar.apply({});
  assert.equal((await session.send(toolCall("delete_file"))).message.result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  assert.deepEqual(sidecar.report().applied, { revision: 2, snapshotId, policyIds: [snapshot.policies[0].policyId] });
});

test("a snapshot that is not newer, and a message that is not understood, change nothing", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { bare: true });
  sidecar.push(versionedSnapshotOf({}, 5));
  for (const revision of [4, 5]) sidecar.push(versionedSnapshotOf({ policies: [] }, revision));
  for (const message of [null, { type: "from-a-later-version" }]) sidecar.inner.receive(message);
  assert.equal((await client.send(toolCall("delete_file"))).message.result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  assert.equal(sidecar.report().applied.revision, 5);
});

const UNACCEPTABLE: [string, object, RegExp][] = [
  ["is for another server", altered(({ server }) => (server.uid = "made-again")), /another server/],
  ["has a later format", altered((snapshot) => (snapshot.format = 2)), /not understood/],
  ["has an unknown field", altered((snapshot) => (snapshot.curfew = true)), /not understood.*curfew/],
  ["has an unknown rule", altered(({ policies }) => (policies[0].ruleSet.tools.later = [])), /not understood.*later/],
  [
    "has an unknown secret group",
    altered(({ policies }) => policies[0].ruleSet.arguments.secretPatterns.push("new-keys")),
    /not understood/,
  ],
  ["does not match its id", { ...altered(() => {}), snapshotId: contentId("other") }, /does not match its id/],
];

for (const [fault, versioned, reason] of UNACCEPTABLE) {
  test(`a snapshot that ${fault} closes the sidecar until a newer one comes`, async (t) => {
    const { sidecar, server, client } = await guardedMock(t);
    sidecar.push(versioned);
    sidecar.push(versionedSnapshotOf({}, 1));
    assert.equal((await client.send(toolCall("echo"))).status, 503);
    assert.deepEqual(server.relayed, []);
    assert.match(sidecar.inner.unready(), reason);
    await eventually(() => assert.match(sidecar.report().rejected.reason, reason));
    assert.equal(sidecar.report().applied, undefined);

    sidecar.push(versionedSnapshotOf({}, 3));
    assert.ok((await client.send(toolCall("echo"))).message.result);
    assert.deepEqual([sidecar.report().applied.revision, sidecar.report().rejected], [3, undefined]);
  });
}

test("a missing required policy refuses every call with that reason, and empties the list", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { spec: { requiredPolicies: ["other"] } });
  assert.match((await client.send(toolCall("echo"))).message.result.content[0].text, /required policy 'other'/);
  assert.match((await client.send(rpc("resources/read", { uri: "test://a" }))).message.error.message, /'other'/);
  assert.deepEqual(server.relayed, []);
  assert.equal(sidecar.verdicts()[0].event_type, "ToolCallRefused");
  assert.deepEqual((await client.send(rpc("tools/list"))).message.result.tools, []);
});

test("a snapshot that lands while a body is arriving judges that body", async (t) => {
  const { sidecar, server } = await guardedMock(t, { policies: [] });
  const upload = request(sidecar.url, {
    method: "POST",
    headers: { "content-type": "application/json", expect: "100-continue" },
  });
  await once(upload, "continue");
  sidecar.apply({});
  const [response] = await once(upload.end(JSON.stringify(toolCall("delete_file"))), "response");
  response.resume();
  assert.deepEqual([sidecar.outcomes(), server.toolCalls], [["deny delete_file"], []]);
});

test("a judge that throws has denied", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { bare: true });
  const versioned = versionedSnapshotOf({}, 1);
  sidecar.push(versioned);
  Object.defineProperty(versioned.snapshot.policies[0].ruleSet, "tools", { get: () => assert.fail("broken") });
  assert.equal((await client.send(toolCall("echo"))).message.result.isError, true);
  assert.equal(sidecar.verdicts()[0].rule.source, "default:judge-failed");
  assert.deepEqual(server.relayed, []);
});
