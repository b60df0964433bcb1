import assert from "node:assert/strict";
import { existsSync, readFileSync, renameSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { losses } from "../../../cli/run/reload/half-written.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { finishedJsonLinesIn } from "../../support/json-lines.ts";
import { packageProgram } from "../../support/programs.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { freePort, until } from "../../support/wait.ts";
import { call, folderOf, hangar, policyYaml, ROOT, serverYaml, start, startRun } from "../../support/cli/hangar.ts";

const POLICY = policyYaml("files", "delete_*");

async function remote(t: TestContext) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const server = serverYaml("files", { mode: "remote", endpoint: upstream.url });
  return { upstream, folder: folderOf({ "server.yaml": server, "policy.yaml": POLICY }) };
}

test("a half-written or invalid policy changes nothing, and a whole one is taken", async (t) => {
  const { upstream, folder } = await remote(t);
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8"]);
  const url = `${run.origin}/servers/files/mcp`;
  const file = join(folder, "policy.yaml");
  for (const [text, why] of [
    ["", /has become empty.*\nNot reloaded/],
    [POLICY.slice(0, -4), /middle of a line.*\nNot reloaded/],
    [POLICY.replace("deny", "denny"), /did you mean "deny".*\nNot reloaded/],
  ] as const) {
    writeFileSync(file, text);
    await run.said(why);
    assert.equal((await call(url, "delete_file")).isError, true);
  }
  assert.deepEqual(upstream.toolCalls, []);

  writeFileSync(`${file}.tmp`, policyYaml("files", "write_*"));
  renameSync(`${file}.tmp`, file);
  await run.said(/Reloaded 2 resources/);
  assert.equal((await call(url, "write_file")).isError, true);
  await call(url, "delete_file");
  assert.deepEqual(upstream.toolCalls, [{ name: "delete_file", arguments: {} }]);

  rmSync(join(folder, "server.yaml"));
  await run.said(/governs nothing here[^]*Reloaded 1 resource/);
  assert.equal((await fetch(url)).status, 404);
  assert.equal(await run.stop(), 0);
  const records = finishedJsonLinesIn(run.output.stdout);
  assert.deepEqual(
    records.flatMap(({ outcome }) => outcome ?? []),
    ["deny", "deny", "deny", "deny", "allow"],
  );
});

test("every valid first part of a policy counts as a loss, and an addition does not", () => {
  const load = (text: string) => loadManifests({ texts: new Map([["p.yaml", text]]), findings: [] }).set;
  for (let length = 0; length < POLICY.length - 1; length++) {
    assert.ok(losses(load(POLICY), load(POLICY.slice(0, length))).length > 0, `cut at ${length}`);
  }
  assert.deepEqual(losses(load(POLICY), load(`${POLICY}          - write_*\n`)), []);
});

test("the link opens the console, and its token opens the API", async (t) => {
  const { folder } = await remote(t);
  const log = join(folderOf({ log: "earlier\n" }), "log");
  const run = await startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8", "--audit-log", log]);
  const get = (token: string) =>
    fetch(`${run.admin}/api/mcp_servers/files/l7_policy`, { headers: { authorization: `Bearer ${token}` } });
  const { policyId }: any = await (await get(run.token)).json();
  assert.equal((await get("wrong")).status, 401);
  assert.equal((await fetch(`${run.admin}/api/approvals`)).status, 401);
  assert.match(await (await fetch(run.link)).text(), /console\/app\.js/);
  await run.stop();
  assert.match(readFileSync(log, "utf8"), new RegExp(`^earlier\n.*${policyId}`, "s"));
  assert.equal(run.output.stdout, "");
});

test("an HTTP server gets only its own environment, is restarted, and ends with the command", async (t) => {
  const port = await freePort();
  const folder = folderOf({ "pid.cjs": "require('fs').writeFileSync('pid', String(process.pid))" });
  const preload = ["--require", "./pid.cjs", "--import", import.meta.resolve("../../support/loopback-only.ts")];
  const spec = {
    mode: "container",
    image: "everything:1",
    command: [process.execPath, ...preload, packageProgram("server-everything"), "streamableHttp"],
    workingDir: folder,
    transport: { port },
    env: [
      { name: "PORT", value: String(port) },
      { name: "WORD", valueFrom: { secretKeyRef: { name: "words", key: "one" } } },
      { name: "BOTH", value: "$(WORD) $$(WORD)" },
    ],
  };
  const secret = `{apiVersion: v1, kind: Secret, metadata: {name: words}, data: {one: ${btoa("hello")}}}`;
  const manifests = [serverYaml("all", spec), serverYaml("cold", { ...spec, replicas: 0 }), secret];
  writeFileSync(join(folder, "m.yaml"), manifests.join("---\n"));
  const run = await startRun(t, ["-f", folder], { PRIVATE: "mine" });
  const url = `${run.origin}/servers/all.default/mcp`;
  const env = JSON.parse((await call(url, "get-env")).content[0].text);
  assert.deepEqual([env.BOTH, env.PRIVATE], ["hello $(WORD)", undefined]);
  assert.equal((await fetch(`${run.origin}/servers/cold/mcp`)).status, 404);

  const pid = () => Number(readFileSync(join(folder, "pid"), "utf8"));
  process.kill(pid(), "SIGKILL");
  await run.said(/all.default ended with SIGKILL; starting it again/);
  await until(() => call(url, "echo", { message: "again" }), { intervalMs: 200 });
  assert.equal(await run.stop(), 0);
  assert.throws(() => process.kill(pid(), 0), { code: "ESRCH" });
});

test("run does not start on a port in use or on invalid manifests", async (t) => {
  const { upstream, folder } = await remote(t);
  const taken = serverYaml("a", { mode: "container", image: "a", command: ["a"], transport: { port: upstream.port } });
  for (const [path, port, expected] of [
    [folder, upstream.port, /already in use; choose another with --port/],
    [folderOf({ "a.yaml": taken }), 0, /spec.transport.port: port \d+ is in use/],
    [folderOf({ "a.yaml": "kind: MCPServer\n" }), 0, /not started: 1 error/],
  ] as const) {
    const { status, stderr } = hangar(["run", "-f", path, "--port", String(port), "--admin-port", "0"]);
    assert.equal(status, 1);
    assert.match(stderr, expected);
  }
});

test("npm start's script shows three verdicts, keeps serving, and cleans up", async (t) => {
  const { output, stop } = start(t, [join(ROOT, "scripts/quickstart.ts")], { FORCE_COLOR: "0" });
  const [, url, workspace] = await until(() => /MCP URL +(\S+)\n +workspace +(.+)\n/.exec(output.stdout), {
    timeoutMs: 120_000,
  });
  assert.match(output.stdout, /allow \(ToolCallAllowed\)[^]*Hello from[^]*matched a deny rule[^]*matching 'aws-keys'/);
  assert.equal((await call(url, "list_directory", { path: "." })).content[0].text, "[FILE] notes.txt");
  assert.equal(await stop(), 0);
  assert.ok(!existsSync(workspace));
});
