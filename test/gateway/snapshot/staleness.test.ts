import assert from "node:assert/strict";
import { test } from "node:test";
import { versionedSnapshotOf, guardedMock } from "../../support/gateway.ts";
import { toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { startSidecar } from "../../support/sidecar.ts";
import { until } from "../../support/wait.ts";

const HOUR_MS = 3_600_000;
const spec = { gateway: { maxStaleness: "1h" } };
const summary = ({ outcome, stale, rule }) => [outcome, stale, rule.field];

test("cut off, a sidecar marks its records stale and goes on judging", async (t) => {
  const { sidecar, client } = await guardedMock(t, { spec });
  await client.send(toolCall("echo"));
  sidecar.inner.cutOff(Date.now() - HOUR_MS / 2);
  await client.send(toolCall("echo"));
  assert.deepEqual(sidecar.verdicts().map(summary), [
    ["allow", undefined, "tools.allow"],
    ["allow", true, "tools.allow"],
  ]);
  assert.match(await sidecar.metricsText(), /snapshot_stale\{.*\} 1/);
});

test("past maxStaleness it denies, until the operator pushes again", async (t) => {
  const { sidecar, server, client } = await guardedMock(t, { spec });
  sidecar.inner.cutOff(Date.now() - 2 * HOUR_MS);
  sidecar.inner.cutOff(Date.now());
  assert.equal((await client.send(toolCall("echo"))).message.result.isError, true);
  assert.deepEqual(server.toolCalls, []);
  sidecar.push(versionedSnapshotOf({ spec }, 1));
  await client.send(toolCall("echo"));
  assert.deepEqual(sidecar.verdicts().map(summary), [
    ["deny", true, "gateway.maxStaleness"],
    ["allow", undefined, "tools.allow"],
  ]);
});

for (const [limit, manifests, expected] of [
  ["no maxStaleness serves", {}, ["allow", true, "tools.allow"]],
  ["maxStaleness denies", { spec }, ["deny", true, "gateway.maxStaleness"]],
] as const) {
  test(`a new pod that has never reached the operator, with ${limit}`, async (t) => {
    const server = await startRecordingServer();
    t.after(() => server.close());
    const sidecar = await startSidecar(t, { ...manifests, upstream: { type: "local", url: server.url } });
    await sidecar.client.send(toolCall("echo"));
    assert.deepEqual(summary(await until(() => sidecar.verdicts()[0])), expected);
    assert.equal(server.toolCalls.length, expected[0] === "allow" ? 1 : 0);
  });
}
