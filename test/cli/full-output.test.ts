import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { closeSync, constants, openSync, readFileSync, readSync, statSync, writeSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { RawClient, toolCall } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { freePort, until } from "../support/wait.ts";
import { TRUST } from "../support/cli/gateways.ts";
import { folderOf, HANGAR, policyYaml, ROOT, serverYaml } from "../support/cli/hangar.ts";

const LOG = join(ROOT, "test/formats/v1/run/log.jsonl");
const EXAMPLE = join(ROOT, "examples/quickstart");
const LIMIT = { timeout: 180_000 };

function opened(t: TestContext, path: string, flags: string | number) {
  const fd = openSync(path, flags);
  t.after(() => closeSync(fd));
  return fd;
}

/** A pipe that is full, and whose writing end blocks, as a shell would give it. */
function fullPipe(t: TestContext) {
  const path = join(folderOf({}), "pipe");
  execFileSync("mkfifo", [path]);
  const own = opened(t, path, constants.O_RDWR | constants.O_NONBLOCK);
  assert.throws(() => {
    for (;;) writeSync(own, "\n".repeat(512));
  }, /EAGAIN/);
  const chunks: Buffer[] = [];
  const read = () => {
    const chunk = Buffer.alloc(65_536);
    assert.throws(() => {
      for (;;) chunks.push(Buffer.from(chunk.subarray(0, readSync(own, chunk))));
    }, /EAGAIN/);
    return Buffer.concat(chunks).toString();
  };
  return { fd: opened(t, path, "w"), read };
}

async function runWith(t: TestContext, stdout: number | "ignore", stderr: number | "ignore", more = "") {
  const upstream = await startRecordingServer();
  t.after(upstream.close);
  const server = serverYaml("files", { mode: "remote", endpoint: upstream.url });
  const folder = folderOf({ "s.yaml": server, "p.yaml": policyYaml("files", "delete_*"), "more.yaml": more });
  const [port, admin] = [await freePort(), await freePort()];
  const args = [HANGAR, "run", "-f", folder, ...TRUST, "--port", `${port}`, "--admin-port", `${admin}`];
  const child = spawn(process.execPath, args, { stdio: ["ignore", stdout, stderr] });
  t.after(() => child.kill("SIGKILL"));
  const get = (path: string) => fetch(`http://127.0.0.1:${admin}${path}`, { signal: AbortSignal.timeout(10_000) });
  const client = new RawClient(`http://127.0.0.1:${port}/servers/files/mcp`);
  const stop = async () => {
    child.kill();
    await until(() => child.exitCode !== null);
    return child.exitCode;
  };
  await until(async () => !(await (await get("/health/ready")).text()).includes("manifests"), {
    timeoutMs: 60_000,
  });
  return { upstream, client, get, stop };
}

for (const [name, open] of [
  ["a full disk", (t) => opened(t, "/dev/full", "w")],
  ["a full pipe", (t) => fullPipe(t).fd],
] as const) {
  test(`with standard error on ${name}, calls and health are served and SIGTERM is obeyed`, LIMIT, async (t) => {
    const { upstream, client, get, stop } = await runWith(t, "ignore", open(t));
    for (let round = 0; round < 5; round++) {
      assert.equal((await client.send(toolCall("delete_file"))).message.result.isError, true);
      assert.equal((await get("/health/live")).status, 200);
      assert.equal((await client.send(toolCall("echo"))).status, 200);
    }
    assert.equal(upstream.toolCalls.length, 5);
    assert.equal(await stop(), 0);
  });

  test(`with the verdict log on ${name}, SIGTERM is obeyed and the command fails`, LIMIT, async (t) => {
    const { upstream, client, stop } = await runWith(t, open(t), "ignore");
    assert.equal((await client.send(toolCall("echo"))).status, 503);
    assert.deepEqual(upstream.toolCalls, []);
    assert.equal(await stop(), 1);
  });
}

test("lines that standard error has no room for are dropped whole, and counted", LIMIT, async (t) => {
  const script = `for (let n = 0; n < 8000; n++) console.log("noise ".repeat(200));
    require("http").createServer((_, response) => response.end()).listen(process.argv[1], "127.0.0.1")`;
  const port = await freePort();
  const command = [process.execPath, "-e", script, `${port}`];
  const noisy = serverYaml("noisy", { mode: "container", image: "any:1", command, transport: { port } });
  const pipe = fullPipe(t);
  const { get, stop } = await runWith(t, "ignore", pipe.fd, noisy);
  await until(async () => /^mcp_hangar_stderr_lines_dropped_total [1-9]/m.test(await (await get("/metrics")).text()));
  await until(() => /^\{"level":"warn".*"dropped":[1-9].*\}$/m.test(pipe.read()), { timeoutMs: 120_000 });
  const glued = pipe.read().match(/^.*(noise ?noisy\.default|noise ?\{"level|\}noisy\.default).*$/m);
  assert.equal(glued, null);
  assert.equal(await stop(), 0);
});

const COMMANDS = [
  ["--version"],
  ["check", "-f", EXAMPLE],
  ["test", "-f", EXAMPLE, "-o", "json"],
  ["learn", LOG],
  ["audit", "verify", LOG],
  ["audit", "export", "--format", "cef", LOG],
];

test("a command whose output cannot be written says so and exits 1", (t) => {
  const full = opened(t, "/dev/full", "w");
  for (const args of COMMANDS) {
    const { status, stderr } = spawnSync(process.execPath, [HANGAR, ...args], { stdio: ["ignore", full, "pipe"] });
    assert.equal(status, 1, args.join(" "));
    assert.match(stderr.toString(), /hangar: cannot write to standard output: ENOSPC[^\n]*\n$/);
  }
});

test("so does one whose output fits only in part", (t) => {
  const file = join(folderOf({}), "out");
  const args = ["--fsize=100", process.execPath, HANGAR, "--help"];
  const { status } = spawnSync("prlimit", args, { stdio: ["ignore", opened(t, file, "w"), "ignore"] });
  assert.deepEqual([status, statSync(file).size], [1, 100]);
});

test("a reader that has had enough is no failure", async (t) => {
  const file = join(folderOf({}), "errors");
  for (const args of [COMMANDS[0], COMMANDS.at(-1)]) {
    const child = spawn(process.execPath, [HANGAR, ...args], { stdio: ["ignore", "pipe", opened(t, file, "a")] });
    child.stdout.destroy();
    assert.deepEqual(await once(child, "exit"), [0, null]);
  }
  assert.equal(readFileSync(file, "utf8"), "");
});
