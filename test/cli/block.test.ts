import assert from "node:assert/strict";
import { existsSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { parse } from "yaml";
import { IDLE_VALUES, ODD_VALUES } from "../support/idle-blocks.ts";
import { packageProgram } from "../support/programs.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { until } from "../support/wait.ts";
import {
  call,
  folderOf,
  hangar,
  hangarAsync,
  manifestYaml,
  serverYaml,
  startRun,
  stdioServerYaml,
} from "../support/cli/hangar.ts";

const NOT_FOUND = { code: -32601 };
const TRUST = ["--trust-network", "127.0.0.0/8"];
const against = (run: { admin: string; token: string }, ...args: string[]) =>
  hangarAsync(args, { HANGAR_API: run.admin, HANGAR_TOKEN: run.token });

test("hangar block stops calls at once and after a restart, until hangar unblock", async (t) => {
  const workspace = folderOf({});
  const folder = folderOf({ "m.yaml": stdioServerYaml("files", [packageProgram("server-filesystem"), workspace]) });
  const path = join(workspace, "new.txt");
  let run = await startRun(t, ["-f", folder]);
  const write = () => call(`${run.origin}/servers/files/mcp`, "write_file", { path, content: "x" });
  const made = await against(
    run,
    "block",
    "--server",
    "files",
    "--server",
    "fles",
    "--tool",
    "write_*",
    "--for",
    "1h",
    "--name",
    "no",
  );
  assert.equal(made.status, 1);
  assert.match(made.stderr, /no server fles.default; did you mean "files.default"/);
  await assert.rejects(write(), NOT_FOUND);
  const [, file] = await run.said(/is kept in (.+)\n/);
  assert.ok(file.startsWith(process.env.XDG_STATE_HOME!));
  assert.match((await against(run, "block", "--all", "--name", "no")).stderr, /HTTP 409/);
  assert.match((await against({ ...run, token: "wrong" }, "unblock", "no")).stderr, /HTTP 401/);
  await run.stop();

  run = await startRun(t, ["-f", folder]);
  await assert.rejects(write(), NOT_FOUND);
  assert.ok(!existsSync(path));
  assert.match(
    (await against(run, "block", "--list")).stdout,
    /^no.hangar-system: servers .* and tools 'write_\*'; until \d/,
  );
  assert.equal((await against(run, "unblock", "no.hangar-system")).status, 0);
  await write();
  assert.deepEqual([existsSync(path), existsSync(file)], [true, false]);
});

test("a quarantine survives a restart of hangar run, and damaged state does not lift it", async (t) => {
  const upstream = await startRecordingServer({ tools: ["echo", "extra"] });
  t.after(() => upstream.close());
  const capabilities = { enforcementMode: "quarantine", tools: { expectedTools: ["echo"] } };
  const folder = folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url, capabilities }) });
  const args = ["-f", folder, "--state-dir", folderOf({}), ...TRUST];
  let run = await startRun(t, args);
  const echo = () => call(`${run.origin}/servers/db/mcp`, "echo");
  const [, file] = await run.said(/quarantine-db.default is kept in (.+)\n/);
  await run.stop();

  upstream.options.tools = ["echo"];
  run = await startRun(t, args);
  await assert.rejects(echo(), NOT_FOUND);
  writeFileSync(file, "");
  await run.said(/read before stay in force/);
  await assert.rejects(echo(), NOT_FOUND);
  const second = await hangarAsync(["run", ...args]);
  assert.equal(second.status, 1);
  assert.match(second.stderr, /quarantine-db.default.yaml: error[^]*not started/);
  assert.deepEqual(upstream.toolCalls, []);

  assert.equal((await against(run, "unblock", "quarantine-db", "-n", "default")).status, 0);
  await until(echo);
});

test("a block in a file holds beside another file's error, and a guardrail holds under hangar run", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const auth = { serviceAccounts: { namespaces: ["agents"] }, allowAnonymous: true };
  const folder = folderOf({
    "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url, auth }),
    "floor.yaml": manifestYaml("MCPClusterEgressPolicy", "floor", {
      mode: "Enforce",
      upstreams: [{ name: "a", tools: { deny: ["delete_*"] } }],
    }),
  });
  const run = await startRun(t, ["-f", folder, ...TRUST]);
  const url = `${run.origin}/servers/db/mcp`;
  await run.said(/warning: spec.auth.serviceAccounts: .*without a cluster/);
  assert.equal((await call(url, "delete_file")).isError, true);

  writeFileSync(join(folder, "broken.yaml"), "kind: MCPServer\n");
  writeFileSync(join(folder, "stop.yaml"), hangar(["block", "--server", "db", "--name", "stop", "-o", "yaml"]).stdout);
  await run.said(/MCPBlock\/hangar-system\/stop is in force[^]*Not reloaded/);
  await assert.rejects(call(url, "echo"), NOT_FOUND);
  assert.match((await against(run, "unblock", "stop")).stderr, /written at .*stop.yaml:\d+; remove it there/);
  assert.deepEqual(upstream.toolCalls, []);

  for (const name of ["broken.yaml", "stop.yaml"]) rmSync(join(folder, name));
  await until(() => call(url, "echo"), { intervalMs: 200 });
});

test("-o yaml prints a manifest whose values stay strings", () => {
  const until = "2099-01-31T18:00:00Z";
  const { stdout } = hangar([
    "block",
    "-n",
    "team",
    "--tenant",
    "no",
    "--reason",
    "a: b\n# c",
    "--until",
    until,
    "-o",
    "yaml",
  ]);
  const { metadata, spec } = parse(stdout, { version: "1.1" });
  assert.deepEqual([metadata.namespace, spec], ["team", { tenants: ["no"], reason: "a: b\n# c", expiresAt: until }]);
});

async function runningDb(t: TestContext, ...flags: string[]) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const folder = folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url }) });
  return { upstream, run: await startRun(t, ["-f", folder, ...flags, ...TRUST]) };
}

test("a value that would stop nothing is refused by hangar block, hangar check and the API", async (t) => {
  const { run } = await runningDb(t);
  const post = (path: string, body: object) =>
    fetch(`${run.admin}/api${path}`, {
      method: "POST",
      headers: { authorization: `Bearer ${run.token}` },
      body: JSON.stringify(body),
    });
  const files = IDLE_VALUES.map(([field, value], at) => [
    `${at}.yaml`,
    manifestYaml("MCPBlock", `b${at}`, { [field]: [value] }),
  ]);
  const checked = hangar(["check", "-f", "."], folderOf(Object.fromEntries(files)));
  assert.equal(checked.status, 1);
  for (const [at, [field, value, advice]] of IDLE_VALUES.entries()) {
    assert.match(checked.stdout, new RegExp(`\\b${at}.yaml:\\d+: error: spec.${field}\\[0\\]: .*${advice.source}`));
    const response = await post("/blocks", { spec: { [field]: [value] } });
    assert.equal(response.status, 422);
    assert.match(await response.text(), advice);
  }
  assert.equal((await post("/blocks", { spec: { tools: ["[z-a]"] } })).status, 422);
  const refused = await against(run, "block", "--principal", "user:");
  assert.deepEqual([refused.status, refused.stdout], [2, ""]);
  assert.match(refused.stderr, /--principal "user:" names nobody/);
  assert.equal((await against(run, "block", "--list")).stdout, "No blocks.\n");

  assert.equal((await post("/blocks", { spec: ODD_VALUES })).status, 201);
  assert.equal((await post("/admin/tools/db/a%2Fb%20c/withdraw", { tenant_id: "Acme, Inc." })).status, 200);
  assert.match((await against(run, "block", "--list")).stdout, /tools 'a\[\/\]b\[ \]c' and tenants 'Acme\[,\]/);
});

test("hangar block exits 1 for a server that does not exist, in any format", async (t) => {
  const { run } = await runningDb(t);
  for (const flags of [[], ["-o", "json"], ["-o", "yaml"], ["-n", "default"]]) {
    const made = await against(run, "block", "--server", "dv", ...flags);
    assert.equal(made.status, 1, flags.join(" "));
    assert.match(made.stderr, /there is no server dv.default/);
  }
  assert.equal((await against(run, "block", "--all", "-n", "defualt")).status, 1);
  for (const output of ["text", "yaml"])
    assert.equal((await against(run, "block", "--server", "db", "-o", output)).status, 0);
});

test("a stored block with a refused value still opens, and holds for the others", async (t) => {
  const state = folderOf({ "old.default.yaml": manifestYaml("MCPBlock", "old", { tools: ["a,b", "echo"] }) });
  const { run, upstream } = await runningDb(t, "--state-dir", state);
  await run.said(/old.default.yaml: warning: spec.tools\[0\]: is one item/);
  await assert.rejects(call(`${run.origin}/servers/db/mcp`, "echo"), NOT_FOUND);
  assert.deepEqual(upstream.toolCalls, []);
});

test("a generated name does not depend on the reason", () => {
  const nameFor = (reason: string) =>
    parse(hangar(["block", "--principal", "group:dba", "--reason", reason, "-o", "yaml"]).stdout).metadata.name;
  assert.equal(nameFor("HR case 4411"), nameFor("a drill"));
});
