import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { parse } from "yaml";
import { packageProgram } from "../support/programs.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { freePort } from "../support/wait.ts";
import { call, folderOf, hangar, hangarAsync, serverYaml, startRun, stdioServerYaml } from "../support/cli/hangar.ts";

const TRUST = ["--trust-network", "127.0.0.0/8"];
const tool = (name: string, fields = {}) => ({
  name,
  description: "Does it.",
  inputSchema: { type: "object" },
  ...fields,
});

test("the pins that hangar pin prints are the ones that the sidecar accepts", async (t) => {
  const workspace = folderOf({ "a.txt": "hello" });
  const server = (spec = {}) => stdioServerYaml("files", [packageProgram("server-filesystem"), workspace], spec);
  const folder = folderOf({ "m.yaml": server() });
  assert.match(hangar(["pin", "-f", folder, "--check"]).stderr, /nothing to check/);
  const { pins } = parse(hangar(["pin", "-f", folder, "files", "--full"]).stdout).spec.toolProjection;
  assert.match(pins.write_file, /^full:[0-9a-f]{64}$/);
  writeFileSync(join(folder, "m.yaml"), server({ toolProjection: { pins, unpinned: "Block" } }));
  const { status, stdout } = hangar(["pin", "-f", folder, "--check"]);
  assert.deepEqual([status, stdout], [0, `${Object.keys(pins).length} pins checked, 0 moved\n`]);
  const run = await startRun(t, ["-f", folder]);
  const result = await call(`${run.origin}/servers/files/mcp`, "read_text_file", { path: join(workspace, "a.txt") });
  assert.equal(result.content[0].text, "hello");
});

test("hangar pin --check exits 1 on drift and says what moved", async (t) => {
  const hinted = (readOnlyHint: boolean) => tool("hinted", { annotations: { readOnlyHint } });
  const upstream = await startRecordingServer({
    tools: [tool("same"), tool("reworded"), tool("gone"), tool("titled"), hinted(false)],
  });
  t.after(() => upstream.close());
  const pinsBy = async (...flags: string[]) =>
    JSON.parse((await hangarAsync(["pin", "--url", upstream.url, "-o", "json", ...TRUST, ...flags])).stdout)[
      upstream.url
    ];
  const [plain, full] = [await pinsBy(), await pinsBy("--full")];
  const toolProjection = {
    pins: full,
    unpinned: "Warn",
    tenantOverrides: { acme: { pins: { reworded: plain.reworded, titled: plain.titled } } },
  };
  const folder = folderOf({ "m.yaml": serverYaml("db", { mode: "remote", endpoint: upstream.url, toolProjection }) });
  upstream.options.tools = [
    tool("same"),
    tool("reworded", { description: "Does more." }),
    tool("titled", { title: "T" }),
    hinted(true),
    tool("new\n\x1b[2J"),
  ];

  const asJson = await hangarAsync(["pin", "-f", folder, "--check", "-o", "json", ...TRUST]);
  assert.deepEqual(
    JSON.parse(asJson.stdout).moves.map(({ tool, change, tenant, onlyIn }) => [tool, change, tenant ?? onlyIn]),
    [
      ["gone", "gone", undefined],
      ["hinted", "changed", ["annotations.readOnlyHint"]],
      ["reworded", "changed", undefined],
      ["titled", "changed", ["title"]],
      ["reworded", "changed", "acme"],
      ["new\n\x1b[2J", "new", undefined],
    ],
  );
  const { status, stdout } = await hangarAsync(["pin", "-f", folder, "--check", ...TRUST]);
  assert.deepEqual([status, asJson.status], [1, 1]);
  assert.ok(
    stdout.includes(
      `(the pin of tenant 'acme')\n  expected ${plain.reworded}\n  observed ${(await pinsBy()).reworded}\n`,
    ),
  );
  assert.ok(stdout.includes(String.raw`'new\n\x1b[2J' is new`));
});

test("any tool name stays a name in the printed YAML, and one with two definitions gets no pin", async (t) => {
  const names = ['a": "b"\nunpinned: Ignore', "no", "<<", "__proto__", "\u202e\u0085\x1b", "😀", "é".repeat(400), "\\"];
  const upstream = await startRecordingServer({
    tools: [...names.map((name) => tool(name)), tool("twice"), tool("twice", { description: "Other." })],
  });
  t.after(() => upstream.close());
  const { status, stdout, stderr } = await hangarAsync(["pin", "--url", upstream.url, ...TRUST]);
  assert.match(stdout, /^[ -~\n]+$/);
  assert.deepEqual(Object.keys(parse(stdout, { merge: true }).spec.toolProjection.pins).sort(), names.toSorted());
  assert.equal(status, 1);
  assert.match(stderr, /"twice" has no pin/);
});

test("hangar pin reaches a private address only in a trusted network", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const { status, stderr } = await hangarAsync(["pin", "--url", upstream.url]);
  assert.deepEqual([status, upstream.requests], [1, []]);
  assert.match(stderr, /--trust-network/);
});

test("hangar pin starts an HTTP server and ends it, and says which server it cannot start", async () => {
  const port = await freePort();
  const preload = ["--import", import.meta.resolve("../support/loopback-only.ts")];
  const command = [process.execPath, ...preload, packageProgram("server-everything"), "streamableHttp"];
  const spec = { mode: "container", image: "any:1", transport: { port }, env: [{ name: "PORT", value: String(port) }] };
  const folder = folderOf({ "a.yaml": serverYaml("all", { ...spec, command }), "b.yaml": serverYaml("image", spec) });
  const { status, stdout, stderr } = hangar(["pin", "-f", "a.yaml", "b.yaml", "-o", "json"], folder);
  assert.match(JSON.parse(stdout)["all.default"].echo, /^[0-9a-f]{64}$/);
  assert.equal(status, 1);
  assert.match(stderr, /image.default cannot be started here/);
  await assert.rejects(fetch(`http://127.0.0.1:${port}/mcp`));
});
