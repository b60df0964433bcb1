import assert from "node:assert/strict";
import { execFileSync, spawn } from "node:child_process";
import { closeSync, copyFileSync, openSync, readFileSync, renameSync, rmSync, statSync, truncateSync } from "node:fs";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { gunzipSync, gzipSync } from "node:zlib";
import { finishedJsonLinesIn, jsonLinesIn } from "../../support/json-lines.ts";
import { RawClient, toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { freePort, until } from "../../support/wait.ts";
import { TRUST } from "../../support/cli/gateways.ts";
import { folderOf, HANGAR, hangar, policyYaml, serverYaml, startRun } from "../../support/cli/hangar.ts";

const textOf = (file: string) =>
  (file.endsWith(".gz") ? gunzipSync(readFileSync(file)) : readFileSync(file)).toString();
const verdictsIn = (file: string) => jsonLinesIn(textOf(file)).filter(({ outcome }) => outcome);

async function served(t: TestContext) {
  const upstream = await startRecordingServer();
  t.after(upstream.close);
  const server = serverYaml("files", { mode: "remote", endpoint: upstream.url });
  return {
    upstream,
    args: ["-f", folderOf({ "s.yaml": server, "p.yaml": policyYaml("files", "delete_*") }), ...TRUST],
  };
}

async function logging(t: TestContext, flag = "--audit-log", ...more: string[]) {
  const { upstream, args } = await served(t);
  const [log, state] = [join(folderOf({}), "log"), folderOf({})];
  const run = await startRun(t, [...args, flag, log, "--state-dir", state, ...more]);
  const client = new RawClient(`${run.origin}/servers/files/mcp`);
  const verify = (...files: string[]) => hangar(["audit", "verify", "--key", join(state, "audit.pub"), ...files]);
  return { upstream, log, run, client, verify };
}

/** As logrotate does with `compress`. */
function renameAndCompress(log: string, number: number) {
  const renamed = `${log}.${number}`;
  renameSync(log, renamed);
  writeFileSync(`${renamed}.gz`, gzipSync(readFileSync(renamed)));
  rmSync(renamed);
  return `${renamed}.gz`;
}

test("a log that is renamed and compressed under traffic loses no record, and a missing file shows", async (t) => {
  const { upstream, log, run, client, verify } = await logging(t);
  let isCalling = true;
  t.after(() => (isCalling = false));
  const callers = Array.from({ length: 4 }, async () => {
    while (isCalling) assert.equal((await client.send(toolCall("echo"))).status, 200);
  });
  const files = [];
  for (let number = 0; number < 12; number++) {
    await until(() => verdictsIn(log).length >= 10);
    files.push(renameAndCompress(log, number));
  }
  isCalling = false;
  await Promise.all(callers);
  assert.equal(await run.stop(), 0);
  files.push(log);

  const recorded = new Set(files.flatMap(verdictsIn).map(({ correlation_id }) => correlation_id));
  assert.equal(recorded.size, upstream.toolCalls.length);
  const whole = verify(...files);
  assert.equal(whole.status, 0, whole.stdout);
  assert.match(whole.stdout, /records 1 to \d+, \d+ vouched for, closed/);
  const holed = verify(...files.toSpliced(5, 1));
  assert.deepEqual([holed.status, /: missing: /.test(holed.stdout)], [1, true]);
});

test("after a rename, a deletion or a truncation, the new file explains its calls alone", async (t) => {
  const { log, client } = await logging(t);
  const rotations = [
    () => renameAndCompress(log, 1),
    () => (renameAndCompress(log, 2), writeFileSync(log, "")),
    () => rmSync(log),
    () => (copyFileSync(log, `${log}.3`), truncateSync(log)),
  ];
  for (const rotate of rotations) {
    rotate();
    await client.send(toolCall("delete_file"));
    const [verdict, ...others] = verdictsIn(log);
    assert.deepEqual([verdict.tool, others], ["delete_file", []]);
    await until(() => textOf(log).includes("SnapshotApplied"));
    const { status, stdout } = hangar(["audit", "explain", verdict.correlation_id, log]);
    assert.equal(status, 0, stdout);
  }
});

test("a log that is redirected to a file refuses calls once that file is deleted", async (t) => {
  const { upstream, args } = await served(t);
  const [log, port] = [join(folderOf({}), "log"), await freePort()];
  const fd = openSync(log, "w");
  const flags = [HANGAR, "run", ...args, "--port", `${port}`, "--admin-port", "0"];
  const child = spawn(process.execPath, flags, { stdio: ["ignore", fd, "ignore"] });
  closeSync(fd);
  t.after(() => child.kill("SIGKILL"));
  const client = new RawClient(`http://127.0.0.1:${port}/servers/files/mcp`);
  await until(async () => (await client.send(toolCall("echo"))).status === 200, { timeoutMs: 90_000 });
  renameAndCompress(log, 1);
  assert.equal((await client.send(toolCall("echo"))).status, 503);
  assert.equal(upstream.toolCalls.length, 1);
});

/** A limit on the size of files cuts a write short as a full disk does. */
function leaveRoom(pid: number, bytes: number | "unlimited") {
  execFileSync("prlimit", ["--pid", `${pid}`, `--fsize=${bytes}:`]);
}

test("an event that a full disk has torn is finished, not glued to its retry", async (t) => {
  const { log, run, client } = await logging(t, "--siem-file", "--siem-format", "cef");
  await until(() => textOf(log).includes("SnapshotApplied"));
  leaveRoom(run.pid, statSync(log).size + 50);
  await client.send(toolCall("echo"));
  await run.said(/cannot export; trying again/);
  leaveRoom(run.pid, "unlimited");
  await run.said(/the sink is in reach again/);
  await run.stop();
  const lines = textOf(log).trimEnd().split("\n");
  assert.deepEqual(
    lines.map((line) => [line.lastIndexOf("CEF:0|"), Number(/ cn2=(\d+)/.exec(line)?.[1])]),
    finishedJsonLinesIn(run.output.stdout).map(({ seq }) => [0, seq]),
  );
});

for (const [what, meddle] of [
  ["the file is rotated", (log) => [renameAndCompress(log, 1)]],
  ["another command appends", (log) => (writeFileSync(log, "\nanother line\n", { flag: "a" }), [])],
] as const) {
  test(`a record that a full disk has torn is written again whole if ${what} meanwhile`, async (t) => {
    const { log, run, client, verify } = await logging(t);
    const limit = statSync(log).size + 50;
    leaveRoom(run.pid, limit);
    assert.equal((await client.send(toolCall("echo"))).status, 503);
    const older = meddle(log);
    leaveRoom(run.pid, "unlimited");
    await until(async () => (await client.send(toolCall("echo"))).status === 200);
    assert.equal(await run.stop(), 0);
    const { status, stdout } = verify(...older, log);
    assert.equal(status, 0, stdout);
  });
}
