import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { finishedJsonLinesIn } from "../../support/json-lines.ts";
import { INITIALIZE, RawClient, toolCall } from "../../support/raw-client.ts";
import { freePort, until } from "../../support/wait.ts";
import { AUTH, documents, gatewayYaml, JOINS, KEYED } from "../../support/cli/gateways.ts";
import { auditLogPath, folderOf, HANGAR, ROOT, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { assertPending, approverAt, heldServer } from "../../support/cli/held.ts";

const SERVER = join(ROOT, "test/support/gated-server.ts");
const batch = (...targets: string[]) => {
  const calls = targets.map((target) => ({
    mcp_server: target.split("/")[0],
    tool: target.split("/")[1],
    arguments: {},
  }));
  return toolCall("hangar_call", { calls, max_concurrency: 1 });
};

/** Runs the servers `web` and `piped`, and the gateway `main`, in a process group of their own as a shell would. */
async function scene(t: TestContext, shutdownGracePeriod: string, ...flags: string[]) {
  const [work, log, port, webPort] = [folderOf({ calls: "" }), auditLogPath(), await freePort(), await freePort()];
  const spec = { mode: "container", image: "any:1", workingDir: work, shutdownGracePeriod, auth: AUTH, ...JOINS };
  const manifests = documents(
    serverYaml("web", { ...spec, command: [process.execPath, SERVER, `${webPort}`], transport: { port: webPort } }),
    serverYaml("piped", { ...spec, command: [process.execPath, SERVER], transport: { type: "Stdio" } }),
    gatewayYaml("main", { auth: AUTH }),
  );
  const args = ["-f", folderOf({ "m.yaml": manifests }), "--audit-log", log, "--port", `${port}`, "--admin-port", "0"];
  const child = spawn(process.execPath, [HANGAR, "run", ...args, ...flags], { detached: true });
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => (output[name] += chunk));
  const open = () => writeFileSync(join(work, "open"), "");
  const exitCode = () => until(() => child.exitCode, { timeoutMs: 60_000 });
  t.after(() => (open(), child.kill(), exitCode()));
  const [, admin] = await until(() => /(http:\S+)\/\?token=/.exec(output.stderr), { timeoutMs: 90_000 });
  await until(async () => (await fetch(`${admin}/health/ready`)).ok);

  const calls = () => readFileSync(join(work, "calls"), "utf8").split("\n").slice(0, -1);
  const signal = (name: string) => child.exitCode === null && process.kill(-child.pid!, name);
  return {
    child,
    output,
    open,
    calls,
    signal,
    exitCode,
    session: (path: string) => new RawClient(`http://127.0.0.1:${port}/${path}/mcp`, KEYED).session(),
    /** Signals once the servers have this many calls, and waits until the command has taken the signal. */
    async stopAt(count: number, name = "SIGTERM") {
      await until(() => calls().length === count);
      signal(name);
      await until(async () => !(await fetch(`${admin}/health/ready`).catch(() => undefined))?.ok);
    },
    endings: () =>
      finishedJsonLinesIn(readFileSync(log, "utf8"))
        .filter(({ event_type }) => event_type.startsWith("ToolInvocation"))
        .map(({ error_type = "completed" }) => error_type),
  };
}

for (const name of ["SIGTERM", "SIGINT"]) {
  test(`after ${name} to the process group, calls in flight finish and no new one starts`, async (t) => {
    const { session, stopAt, open, calls, exitCode, endings } = await scene(t, "10m");
    const [web, piped, main] = await Promise.all(["servers/web", "servers/piped", "gateways/main"].map(session));
    const direct = [web, piped].map((client) => client.send(toolCall("wait")));
    const batched = main.send(batch("web/wait", "piped/wait"));
    await stopAt(3, name);
    for (const late of [web.send(toolCall("now", {}, 2)), main.send({ ...batch("web/now"), id: 2 })])
      assert.match((await late).message.error.message, /is stopping/);

    open();
    for (const reply of direct) assert.equal((await reply).message.result.content[0].text, "finished");
    const { results } = JSON.parse((await batched).message.result.content[0].text);
    assert.deepEqual([results[0].success, results[1].success], [true, true]);
    assert.equal(await exitCode(), 0);
    assert.deepEqual([calls(), endings()], [Array(4).fill("wait"), Array(4).fill("completed")]);
  });
}

test("a call that outlasts the grace period is recorded as cut by the stop", async (t) => {
  const { session, stopAt, exitCode, endings } = await scene(t, "3s");
  const [web, piped, main] = await Promise.all(["servers/web", "servers/piped", "gateways/main"].map(session));
  const replies = [web.send(toolCall("wait")), piped.send(toolCall("wait")), main.send(batch("web/wait"))];
  await stopAt(3);
  for (const reply of replies) assert.ok((await reply).message.error);
  assert.equal(await exitCode(), 0);
  assert.deepEqual(endings(), Array(3).fill("GatewayStopped"));
});

test("another Ctrl-C ends the wait", async (t) => {
  const { child, session, stopAt, signal, endings } = await scene(t, "10m");
  const reply = (await session("servers/web")).send(toolCall("wait"));
  await stopAt(1, "SIGINT");
  await until(() => (signal("SIGINT"), endings().length > 0), { intervalMs: 300 });
  assert.ok((await reply).message.error);
  await until(() => child.exitCode === 0);
  assert.deepEqual(endings(), ["GatewayStopped"]);
});

for (const [id, request] of [
  ["piped", toolCall("wait")],
  ["main", batch("piped/wait")],
] as const) {
  test(`a client on standard input gets its answer from ${id} after SIGTERM`, async (t) => {
    const role = id === "main" ? ["--role", "developer"] : [];
    const { child, output, stopAt, open, exitCode, endings } = await scene(
      t,
      "10m",
      "--stdio",
      id,
      "--principal",
      "me",
      ...role,
    );
    for (const message of [INITIALIZE, { jsonrpc: "2.0", method: "notifications/initialized" }, { ...request, id: 2 }])
      child.stdin.write(`${JSON.stringify(message)}\n`);
    await stopAt(1);
    open();
    assert.equal(await exitCode(), 0);
    await until(() => output.stdout.includes("finished"));
    assert.deepEqual(endings(), ["completed"]);
  });
}

test("a call that waits for an approval is told to come again, and does not hold up the stop", async (t) => {
  const { upstream, args } = await heldServer(t);
  const run = await startRun(t, args);
  const main = await new RawClient(`${run.origin}/gateways/main/mcp`, KEYED).session();
  const reply = main.send(toolCall("delete_file"));
  await approverAt(run).onlyPending();
  assert.equal(await run.stop(), 0);
  assertPending((await reply).message.result);
  assert.deepEqual(upstream.toolCalls, []);
});
