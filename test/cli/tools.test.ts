import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { documents, TRUST } from "../support/cli/gateways.ts";
import { call, folderOf, hangar, hangarAsync, serverYaml, startRun, stdioServerYaml } from "../support/cli/hangar.ts";
import { policyOf } from "../support/cli/replay-traffic.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { packageProgram } from "../support/programs.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { npmSample } from "../support/sample-packages.ts";

const TABLE = `apiVersion: mcp-hangar.io/v1alpha2
kind: PolicyTest
server: files
tests:
  - {name: reads, call: {tool: read_text_file}, expect: allow}
  - {name: writes, call: {tool: write_file}, expect: deny}
`;

test("what hangar tools prints of published servers is read by every command that takes --tools", async (t) => {
  const workspace = folderOf({});
  const folder = folderOf({
    "servers.yaml": documents(
      stdioServerYaml("files", [packageProgram("server-filesystem"), workspace]),
      stdioServerYaml("all", [packageProgram("server-everything")]),
    ),
    "rules/policy.yaml": policyOf("files", {
      upstreams: [{ name: "main", tools: { deny: ["move_fiel"] } }],
      rules: [{ name: "read-only", when: "tool.annotations.readOnlyHint == false", action: "Deny" }],
    }),
    "rules/files.test.yaml": TABLE,
  });
  assert.match(hangar(["tools", "-f", "servers.yaml"], folder).stderr, /name one server of files.default, all.default/);
  const [, all] = ["files", "all"].map((server) => {
    const { status, stdout, stderr } = hangar(["tools", "-f", "servers.yaml", server], folder);
    assert.equal(status, 0, stderr);
    writeFileSync(join(folder, `${server}.json`), stdout);
    return JSON.parse(stdout);
  });
  assert.match(all.instructions, /Everything/);

  const run = await startRun(t, ["-f", join(folder, "servers.yaml"), "--audit-log", join(folder, "log")]);
  await call(`${run.origin}/servers/files/mcp`, "list_allowed_directories");
  await call(`${run.origin}/servers/files/mcp`, "write_file", { path: join(workspace, "a"), content: "a" });
  await run.stop();

  const flags = ["-f", "servers.yaml", "-f", "rules", "--tools", "files=files.json", "--tools", "all=all.json"];
  const printed = (...args: string[]) => {
    const { stdout, stderr } = hangar([...args, ...flags], folder);
    return stdout + stderr;
  };
  assert.match(printed("check"), /move_fiel.*move_file/);
  assert.match(printed("test"), /2 tests passed, 0 failed/);
  assert.match(printed("replay", "log"), /2 calls: 1 would change, 0 undetermined, 1 unchanged/);
  assert.match(printed("can", "--user", "ann"), /get-sum/);
  assert.match(printed("who-can", "files", "no_such_tool"), /lists no tool no_such_tool/);
});

test("hangar tools and hangar pin install a package, and list its tools", async (t) => {
  const registry = await startPackageRegistry();
  t.after(registry.close);
  npmSample.helper(registry, "1.0.0");
  npmSample.server(registry);
  const folder = folderOf({ "m.yaml": serverYaml("sample", { package: { npm: "sample@1.0.0" } }) });
  const printed = async (...args: string[]) => (await hangarAsync([...args, "-f", folder], registry.env())).stdout;
  assert.equal(JSON.parse(await printed("tools")).tools[0].name, "about");
  assert.match(await printed("pin", "--write"), /added +'about'/);
});

test("hangar tools leaves out a name that has two definitions, and escapes what is invisible", async (t) => {
  const same = { name: "same", description: "a\u202eb\x1b", inputSchema: { type: "object" } };
  const upstream = await startRecordingServer({ tools: [same, same, { name: "two" }, { name: "two", title: "T" }] });
  t.after(() => upstream.close());
  const { status, stdout, stderr } = await hangarAsync(["tools", "--url", upstream.url, ...TRUST]);
  assert.deepEqual([status, JSON.parse(stdout)], [1, { tools: [same] }]);
  assert.match(stdout, /^[ -~\n]+$/);
  assert.match(stderr, /"two" is left out/);
});
