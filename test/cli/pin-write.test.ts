import assert from "node:assert/strict";
import { chmodSync, linkSync, lstatSync, readdirSync, readFileSync, statSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { rewriteFile } from "../../cli/manifests/rewrite-file.ts";
import { digestOf, fullDigestOf } from "../../policy/match/digest.ts";
import { TRUST } from "../support/cli/gateways.ts";
import { folderOf, hangar, hangarAsync, serverYaml } from "../support/cli/hangar.ts";
import { startRecordingServer } from "../support/recording-server.ts";

const tool = (name: string, description = "Does it.") => ({ name, description, inputSchema: { type: "object" } });
const [READ, WRITE] = [tool("read"), tool("write")];
const TYPE = { apiVersion: "mcp-hangar.io/v1alpha2", kind: "MCPServer" };

async function setUp(t: TestContext, filesFor: (remote: { mode: string; endpoint: string }) => Record<string, string>) {
  const upstream = await startRecordingServer({ tools: [READ, WRITE] });
  t.after(() => upstream.close());
  const files = filesFor({ mode: "remote", endpoint: upstream.url });
  const folder = folderOf(files);
  const pin = (...flags: string[]) => hangarAsync(["pin", "-f", join(folder, "m"), ...TRUST, ...flags]);
  return { upstream, files, folder, pin, read: (name: string) => readFileSync(join(folder, name), "utf8") };
}

test("hangar pin --write adds pins, and keeps comments, line ends, a BOM, a link and the mode", async (t) => {
  const { files, folder, pin, read } = await setUp(t, (spec) => ({
    "real.yaml": [
      "\uFEFF# Ours.",
      `{apiVersion: other.example/v1, kind: MCPServer, metadata: {name: db}, spec: {}}`,
      "---",
      `apiVersion: ${TYPE.apiVersion}`,
      "kind: MCPServer",
      "metadata: {name: 'db'}",
      "spec:",
      "    mode:   remote",
      `    endpoint: ${spec.endpoint} # Staging.`,
      "",
    ].join("\r\n"),
    "m/list.json": JSON.stringify({
      apiVersion: "v1",
      kind: "List",
      items: ["a", "b"].map((namespace) => ({ ...TYPE, metadata: { name: "db", namespace }, spec })),
    }),
  }));
  symlinkSync("../real.yaml", join(folder, "m/link.yaml"));
  chmodSync(join(folder, "real.yaml"), 0o664);
  const { ino } = statSync(join(folder, "real.yaml"));

  const { status, stdout, stderr } = await pin("--write");
  assert.equal(status, 0, stderr);
  assert.ok(stdout.includes(`link.yaml: db.default\n  added    'read'  ${digestOf(READ)}\n`), stdout);
  assert.match(stdout, /\n9 pins written\n$/);
  const added = [
    "    toolProjection:",
    "        pins:",
    `            "read": "${digestOf(READ)}"`,
    `            "write": "${digestOf(WRITE)}"`,
    '        instructionsPin: "none"',
    "",
  ];
  assert.equal(read("real.yaml"), files["real.yaml"] + added.join("\r\n"));
  assert.equal(JSON.parse(read("m/list.json")).items[1].spec.toolProjection.pins.read, digestOf(READ));
  const after = statSync(join(folder, "real.yaml"));
  assert.deepEqual([after.mode & 0o777, after.ino === ino], [0o664, false]);
  assert.ok(lstatSync(join(folder, "m/link.yaml")).isSymbolicLink());
  assert.deepEqual(readdirSync(folder).sort(), ["m", "real.yaml"]);
  assert.equal((await pin("--check")).stdout, "9 pins checked, 0 moved\n");
  assert.equal((await pin("--write")).stdout, "0 pins written\n");
});

test("a changed tool is pinned again only on request, and no pin is removed or narrowed", async (t) => {
  const pins = { read: digestOf(READ), write: fullDigestOf(WRITE), gone: "a".repeat(64) };
  const tenantOverrides = { acme: { pins: { write: digestOf(WRITE) } } };
  const { upstream, files, pin, read } = await setUp(t, (spec) => ({
    "m/s.yaml": serverYaml("db", { ...spec, toolProjection: { pins, tenantOverrides, withdrawn: ["drop"] } }),
  }));
  const [changed, added] = [tool("write", "Does more."), tool("added")];
  upstream.options.tools = [READ, changed, added, tool("drop")];
  const refused = await pin("--write");
  assert.deepEqual([refused.status, read("m/s.yaml")], [1, files["m/s.yaml"]]);
  assert.match(refused.stdout, /'write' has changed\n/);
  assert.match(refused.stderr, /nothing was written for db.default: .* --accept-changes/);

  const { stdout, status } = await pin("--write", "--accept-changes", "--no-instructions", "-o", "json");
  const { written, moves } = JSON.parse(stdout);
  assert.deepEqual(
    [...written, ...moves].map((one) => `${one.tool} ${one.change} ${one.tenant}`),
    ["added added undefined", "write replaced undefined", "gone gone undefined", "write changed acme"],
  );
  assert.equal(status, 1);
  assert.deepEqual(JSON.parse(read("m/s.yaml").split("spec:")[1]).toolProjection, {
    pins: { ...pins, write: fullDigestOf(changed), added: fullDigestOf(added) },
    tenantOverrides,
    withdrawn: ["drop"],
  });
  assert.match((await pin("--write", "--full")).stdout, /widened {2}'read' {2}\w{64} -> full:/);
});

test("hangar pin --write refuses, and changes nothing, where it cannot write safely", async (t) => {
  const { upstream, files, folder, pin, read } = await setUp(t, (spec) => {
    const item = (name: string, text: string) =>
      `- {apiVersion: ${TYPE.apiVersion}, kind: MCPServer, metadata: {name: ${name}}, spec: ${text}}\n`;
    return {
      "m/alias.yaml": `apiVersion: v1\nkind: List\nitems:\n${item("a", `&all ${JSON.stringify(spec)}`)}${item("b", "*all")}`,
      "m/sops.yaml": `${serverYaml("sealed", spec)}sops: {mac: "ENC[AES256_GCM,data:x]"}\n`,
      "m/linked.yaml": serverYaml("linked", spec),
    };
  });
  linkSync(join(folder, "m/linked.yaml"), join(folder, "twin"));
  const { status, stderr } = await pin("--write");
  assert.equal(status, 1);
  for (const reason of [/a.default: .* an anchor/, /b.default: .* alias \*all/, /sealed.default: SOPS/, /hard link/])
    assert.match(stderr, reason);
  await assert.rejects(rewriteFile(join(folder, "m/sops.yaml"), "as it was read", ""), /changed since it was read/);
  for (const [name, text] of Object.entries(files)) assert.equal(read(name), text);

  upstream.requests.length = 0;
  const piped = hangar(["pin", "--write", "-f", "-", ...TRUST], folder, files["m/linked.yaml"]);
  assert.deepEqual([piped.status, upstream.requests], [2, []]);
  assert.match(piped.stderr, /cannot change standard input/);
});
