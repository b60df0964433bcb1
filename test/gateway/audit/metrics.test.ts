import assert from "node:assert/strict";
import { test } from "node:test";
import { isReport } from "../../../lib/channel/messages.ts";
import { versionedSnapshotOf, GUARD, guardedMock } from "../../support/gateway.ts";
import { policy } from "../../support/manifests.ts";
import { rpc, toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";

const seriesIn = (text: string) => text.match(/^mcp_hangar_\S+/gm);

test("calls are counted under MCP Hangar's names, and refusals under their policy_id", async (t) => {
  const policies = [policy("draft", { mode: "Audit", tools: { allow: ["echo"] } }), GUARD];
  const { sidecar, client } = await guardedMock(t, { policies });
  await until(() => sidecar.report().upstream.state === "up");
  for (const body of [toolCall("echo"), toolCall("echo"), toolCall("delete_file"), "[]"]) await client.send(body);

  const [draft, guard] = versionedSnapshotOf({ policies }, 1).snapshot.policies.map(({ policyId }) => policyId);
  const lines = (await sidecar.metricsText()).replaceAll(/^mcp_hangar_|mcp_server="files.team-a",?/gm, "").split("\n");
  for (const expected of [
    'tool_calls_total{tool="echo",status="success"} 2',
    'tool_call_duration_seconds_count{tool="echo"} 2',
    `egress_policy_enforced_total{action="deny",rule_kind="tool",policy_id="${guard}"} 1`,
    `egress_policy_violations_observed_total{would_be_action="deny",policy_id="${draft}"} 1`,
    'tool_calls_refused_total{gate="framing"} 1',
    "mcp_server_up{} 1",
  ]) {
    assert.ok(lines.includes(expected), `${expected} is not in\n${lines.join("\n")}`);
  }
});

test("a caller cannot create series by inventing names", async (t) => {
  // With no listing to show that a tool is absent, its call is dispatched.
  const onOwnListing = (_request, response) => Boolean(response.writeHead(500).end());
  const { sidecar, client } = await guardedMock(t, { mock: { onOwnListing } });
  const invent = (word) =>
    Promise.all([toolCall(`read_${word}`), toolCall(`delete_${word}`), rpc(word)].map((body) => client.send(body)));
  await invent("first");
  const series = seriesIn(await sidecar.metricsText());
  for (let n = 0; n < 30; n++) await invent(`invented${n}`);
  assert.deepEqual(seriesIn(await sidecar.metricsText()), series);
  assert.match(await sidecar.metricsText(), /tool_calls_total\{.*tool="\(other\)",status="error"\} 31/);
});

test("refusals are reported in a few valid batches that lose no count, each until it is received", async (t) => {
  const { sidecar, client } = await guardedMock(t);
  await Promise.all(
    Array.from({ length: 300 }, (_, n) => client.send(toolCall(`delete_${n % 200}`.padEnd(512, "\0")))),
  );
  await until(() => sidecar.report().refusals !== undefined);
  const counts = new Map();
  await until(() => {
    let report;
    sidecar.inner.connect((sent) => (report = sent));
    assert.ok(isReport(report));
    const { batch, tallies } = report.refusals;
    counts.set(
      batch,
      tallies.reduce((sum, { count }) => sum + count, 0),
    );
    sidecar.inner.receive({ type: "received", batch });
    return counts.values().reduce((sum, count) => sum + count) === 300;
  });
  assert.ok(counts.size <= 2, `${counts.size} batches`);
});
