import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { pipeline } from "node:stream";
import { type TestContext, test } from "node:test";
import { gzipSync } from "node:zlib";
import { folderOf, HANGAR, ROOT, serverYaml, startRun } from "../support/cli/hangar.ts";
import { rpc } from "../support/raw-client.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { until } from "../support/wait.ts";
import { assertPeakUnder, forEver, heapOf, IS_LONG, MIB, padded } from "../support/capped.ts";

const TIME = { timeout: 300_000 };

function capped(t: TestContext, args: string[], input: Iterable<string | Buffer>, { end = true, heap = 128 } = {}) {
  const child = spawn(process.execPath, [heapOf(heap), HANGAR, ...args]);
  t.after(() => child.kill("SIGKILL"));
  const output = { stdout: "", stderr: "" };
  for (const name of ["stdout", "stderr"] as const) child[name].on("data", (chunk) => (output[name] += chunk));
  if (end) pipeline(input, child.stdin, () => {});
  else for (const chunk of input) child.stdin.write(chunk);
  const ended = once(child, "close").then(([status]) => ({ status, said: output.stdout + output.stderr }));
  return { pid: child.pid!, output, ended };
}

const longLine = () => Array<Buffer>(160).fill(Buffer.alloc(MIB, "x"));

async function remote(t: TestContext) {
  const server = await startRecordingServer();
  t.after(() => server.close());
  const folder = folderOf({ "a.yaml": serverYaml("files", { mode: "remote", endpoint: server.url }) });
  return { server, folder, args: ["-f", folder, "--trust-network", "127.0.0.1/32"] };
}

test("manifests are read up to 8 MiB and 256 levels", TIME, async (t) => {
  const check = (input: Iterable<string | Buffer>) => capped(t, ["check", "-f", "-"], input).ended;
  const manifest = serverYaml("files", { mode: "container", image: "any:1" });
  if (IS_LONG) assert.equal((await check([padded(`${manifest}#@`, 8 * MIB)])).status, 0);
  for (const [input, cause] of [
    [forEver("#"), /limit of 8388608 bytes/],
    [["[".repeat(8 * MIB)], /limit of 256 levels/],
    [["- ".repeat(4 * MIB)], /limit of 256 levels/],
  ] as const) {
    const { status, said } = await check(input);
    assert.equal(status, 1);
    assert.match(said, cause);
  }
});

if (IS_LONG)
  test("8 MiB of the shortest YAML items is refused", TIME, async (t) => {
    const { said } = await capped(t, ["check", "-f", "-"], ["- 0\n".repeat(2 * MIB)], { heap: 768 }).ended;
    assert.match(said, /limit of 3000000 YAML tokens/);
  });

if (IS_LONG)
  test("a log's line that is larger than the heap is listed, and the records after it are read", TIME, async (t) => {
    const [log, key] = ["jsonl", "pub"].map((end) => join(ROOT, `test/formats/v1/records.${end}`));
    const { said } = await capped(t, ["audit", "verify", "--key", key, "-"], [...longLine(), "\n", readFileSync(log)])
      .ended;
    assert.match(said, /longer than 16 MiB[^]*16 records in 1 chain/);
  });

if (IS_LONG)
  test("over --stdio a line of 4 MiB passes, longer ones are refused, and the next is served", TIME, async (t) => {
    const { server, folder, args } = await remote(t);
    const ping = (id: number, size: number) => `${padded(JSON.stringify(rpc("ping", { pad: "@" }, id)), size)}\n`;
    const input = [ping(1, 4 * MIB + 1), ...longLine(), "\n", ping(2, 4 * MIB)];
    const flags = ["--stdio", "files", "--audit-log", join(folder, "log")];
    const { pid, output } = capped(t, ["run", ...args, ...flags], input, { end: false });
    await until(() => output.stdout.includes('"result"'), { timeoutMs: 200_000 });
    assert.equal(output.stdout.match(/limit of 4194304/g)?.length, 2);
    assert.deepEqual(
      server.relayed.map(({ message }) => message.id),
      [2],
    );
    assertPeakUnder(t, pid, 320);
  });

if (IS_LONG)
  test("the API reads a body of 512 KiB, however deep, and no more, however compressed", TIME, async (t) => {
    const { admin, token } = await startRun(t, (await remote(t)).args, { NODE_OPTIONS: heapOf(128) });
    const authorization = `Bearer ${token}`;
    const post = async (body: string | Buffer, headers = {}) =>
      (await fetch(`${admin}/api/blocks`, { method: "POST", body, headers: { authorization, ...headers } })).status;
    const deep = "[".repeat(200_000) + "]".repeat(200_000);
    assert.equal(await post(padded('{"name":"@"}', 512 * 1024)), 422);
    assert.equal(await post(padded('{"name":"@"}', 512 * 1024 + 1)), 413);
    assert.equal(await post(gzipSync(Buffer.alloc(16 * MIB, " ")), { "content-encoding": "gzip" }), 413);
    for (const body of [`{"spec":${deep}}`, `{"spec":{"reason":${deep}}}`, `{"spec":{"a":${deep}}}`])
      assert.equal(await post(body), 422);
    assert.deepEqual(await (await fetch(`${admin}/api/blocks`, { headers: { authorization } })).json(), { blocks: [] });
  });
