import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { jsonLinesIn } from "../../support/json-lines.ts";
import { RawClient, toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";
import { KEYED } from "../../support/cli/gateways.ts";
import { folderOf, startRun } from "../../support/cli/hangar.ts";
import { assertPending, approverAt, heldServer } from "../../support/cli/held.ts";

/** The log starts long, so that a limit on the size of files stops it and spares the state folder. */
async function scene(t: TestContext, terms = {}) {
  const { upstream, args } = await heldServer(t, terms);
  const log = join(folderOf({ log: "\n".repeat(100_000) }), "log");
  const run = await startRun(t, [...args, "--audit-log", log]);
  const limit = (bytes: unknown) => execFileSync("prlimit", ["--pid", `${run.pid}`, `--fsize=${bytes}:`]);
  return {
    upstream,
    run,
    approver: approverAt(run),
    client: new RawClient(`${run.origin}/servers/files/mcp`, KEYED),
    records: (type: string) =>
      jsonLinesIn(readFileSync(log, "utf8").trimStart()).filter(({ event_type }) => event_type === type),
    fill: (room = 0) => limit(statSync(log).size + room),
    async makeRoom() {
      limit("unlimited");
      await until(async () => (await fetch(`${run.admin}/health/ready`)).ok);
    },
  };
}

test("an approval that is given while the log is full is kept for the repeat", async (t) => {
  const { upstream, approver, client, fill, makeRoom, records } = await scene(t);
  const waiting = client.send(toolCall("delete_file"));
  const id = await approver.onlyPending();
  await until(() => records("ToolApprovalRequested").length > 0);
  fill();
  await approver.approve(id);
  await waiting;
  assert.deepEqual(upstream.toolCalls, []);

  await makeRoom();
  await client.send(toolCall("delete_file"));
  assert.equal(upstream.toolCalls.length, 1);
  assert.equal(records("ToolApprovalGranted").length, 1);
});

// The last block of a file on a full disk can have room for a short record, and none for a verdict.
for (const room of [0, 500]) {
  test(`an approval outlasts a repeat that finds ${room} bytes of room in the log, and serves one call`, async (t) => {
    const { upstream, approver, client, fill, makeRoom, records } = await scene(t);
    assertPending((await client.send(toolCall("write_file"))).message.result);
    await approver.approve(await approver.onlyPending());
    await until(() => records("ToolApprovalGranted").length > 0);
    fill(room);
    await client.send(toolCall("write_file"));
    assert.deepEqual(upstream.toolCalls, []);

    await makeRoom();
    await Promise.all([1, 2, 3].map((id) => client.send(toolCall("write_file", {}, id))));
    await client.send(toolCall("write_file"));
    assert.equal(upstream.toolCalls.length, 1);
  });
}

test("approvals that expire while the log is full get one record each", async (t) => {
  const { run, client, fill, makeRoom, records } = await scene(t, { timeout: "10s" });
  await Promise.all([1, 2, 3].map((n) => client.send(toolCall("write_file", { n }))));
  fill();
  await until(() => run.output.stderr.split("an approval is not settled yet").length > 6, { timeoutMs: 90_000 });
  await makeRoom();
  await run.stop();
  const ids = (type: string) => records(type).map(({ approval_id }) => approval_id as string);
  assert.equal(ids("ToolApprovalRequested").length, 3);
  assert.deepEqual(ids("ToolApprovalExpired").sort(), ids("ToolApprovalRequested").sort());
});
