import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { closeSync, constants, openSync, readSync, writeSync } from "node:fs";
import { devNull } from "node:os";
import { join } from "node:path";
import { test } from "node:test";
import { guardedMock } from "../../support/gateway.ts";
import { rpc, toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { scratchDirectory } from "../../support/scratch.ts";
import { startSidecar } from "../../support/sidecar.ts";
import { eventually, until } from "../../support/wait.ts";

function untilItWouldBlock(step: () => void) {
  assert.throws(() => {
    for (;;) step();
  }, /EAGAIN/);
}

/** A sidecar whose log is a pipe that is full, as when a log collector stalls. */
async function withStalledLog(t) {
  const path = join(scratchDirectory(t), "pipe");
  execFileSync("mkfifo", [path]);
  const fd = openSync(path, constants.O_RDWR | constants.O_NONBLOCK);
  const parts = await guardedMock(t, { logFd: fd });
  t.after(() => closeSync(fd));
  await until(() => parts.sidecar.report().applied !== undefined);
  untilItWouldBlock(() => writeSync(fd, "\n".repeat(512)));

  let text = "";
  const chunk = Buffer.alloc(65_536);
  function drain() {
    untilItWouldBlock(() => (text += chunk.toString("utf8", 0, readSync(fd, chunk))));
    return (text.match(/.+\n/g) ?? []).map((line) => JSON.parse(line));
  }
  return { ...parts, drain };
}

test("a call waits until its verdict has been written", async (t) => {
  const { sidecar, server, client, drain } = await withStalledLog(t);
  const call = client.send(toolCall("echo"));
  const denied = client.send(toolCall("delete_file"));
  await until(() => sidecar.diagnostics.some(({ msg }) => msg === "egress_policy_enforced"));
  await client.send(rpc("ping"));
  assert.deepEqual(server.toolCalls, []);

  await until(() => drain().some(({ outcome }) => outcome === "allow"));
  await Promise.all([call, denied]);
});

test("a log that stalls refuses calls and goes unready, then recovers with no gap", { timeout: 60_000 }, async (t) => {
  const { sidecar, server, client, drain } = await withStalledLog(t);
  assert.equal((await client.send(toolCall("echo"))).status, 503);
  assert.equal((await client.send(toolCall("echo"))).status, 503);
  assert.match(sidecar.inner.unready(), /verdict log/);

  await until(() => drain() && sidecar.inner.unready() === undefined);
  assert.deepEqual(server.toolCalls, []);
  assert.equal((await client.send(toolCall("echo"))).status, 200);
  await eventually(() =>
    assert.deepEqual(
      drain().map(({ seq, event_type, error_type }) => `${seq} ${error_type ?? event_type}`),
      [
        "1 EgressPolicySet",
        "2 SnapshotApplied",
        "3 ToolCallAllowed",
        "4 VerdictLogUnavailable",
        "5 ToolCallAllowed",
        "6 ToolInvocationCompleted",
      ],
    ),
  );
});

test("a log that cannot be written refuses every call", async (t) => {
  const logFd = openSync(devNull, "r");
  const { sidecar, server, client } = await guardedMock(t, { logFd });
  t.after(() => closeSync(logFd));
  for (const request of [toolCall("echo"), rpc("resources/read", { uri: "test://a" })]) {
    const { status, message } = await client.send(request);
    assert.deepEqual([status, message.id], [503, 1]);
    assert.match(message.error.message, /verdict log cannot be written/);
  }
  assert.deepEqual(server.relayed, []);
  assert.match(sidecar.inner.unready(), /EBADF/);
  assert.match(await sidecar.metricsText(), /tool_calls_refused_total\{.*gate="log"\} 2/);
});

test("a sidecar whose log is not read goes on answering, and dispatches nothing unrecorded", async (t) => {
  const server = await startRecordingServer();
  t.after(server.close);
  const sidecar = await startSidecar(t, { upstream: { type: "local", url: server.url } });
  sidecar.stdout.pause();
  await until(async () => (await sidecar.client.send(toolCall("echo"))).status === 503, {
    timeoutMs: 120_000,
    intervalMs: 0,
  });
  assert.equal((await sidecar.admin("/health/ready")).status, 503);
  const dispatched = server.toolCalls.length;
  await sidecar.kill();
  await until(() => sidecar.stdout.resume().readableEnded);
  assert.ok(dispatched > 0 && sidecar.verdicts().length >= dispatched);
});
