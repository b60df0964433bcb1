import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { folderOf, hangar, serverYaml } from "../../support/cli/hangar.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { brief, fileOf, logOf, policyOf, type Request, replayOf } from "../../support/cli/replay-traffic.ts";

const upstreams = [{ name: "main", tools: { allow: ["echo"] }, arguments: { deny: { secretPatterns: ["aws-keys"] } } }];
const closing = (mode: string) => policyOf("files", { mode, defaultAction: "Deny", upstreams });
const REQUESTS: Request[] = [
  ["files", "echo"],
  ["files", { prompt: "review" }, { style: "short" }],
  ["files", { uri: "file:///notes.txt" }],
];

async function served(t, mode: string) {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const server = (spec = {}) => serverYaml("files", { mode: "remote", endpoint: upstream.url, ...spec });
  return { server, lines: await logOf(t, [server(), closing(mode)], REQUESTS) };
}

test("replay shows what Enforce would close, and learn says what keeps it open", async (t) => {
  const { server, lines } = await served(t, "Audit");
  assert.deepEqual(brief(await replayOf([server(), closing("Audit")], lines)), []);
  const closed = ["resources/read allow deny 1", "review allow deny 1"];
  assert.deepEqual(brief(await replayOf([server(), closing("Audit")], lines, true)).sort(), closed);
  assert.deepEqual(brief(await replayOf([server(), closing("Enforce")], lines)).sort(), closed);

  const { stdout, stderr } = hangar(["learn", "--mode", "Enforce", fileOf(lines)]);
  assert.match(stderr, /files.default serves prompts or resources/);
  const access = parse(stdout.match(/(?<=^# {3}).*/gm)!.join("\n"));
  assert.deepEqual(access, { promptAccess: { allow: ["review"] }, resourceAccess: { allow: [] } });
  const opened = server({ promptAccess: access.promptAccess });
  assert.deepEqual(brief(await replayOf([opened, stdout], lines)), [closed[0]]);
});

test("replay shows what an allow list would open under the same rule set", async (t) => {
  const { server, lines } = await served(t, "Enforce");
  assert.deepEqual(brief(await replayOf([server(), closing("Enforce")], lines)), []);
  const opened = server({ promptAccess: { allow: ["review"] } });
  assert.deepEqual(brief(await replayOf([opened, closing("Enforce")], lines)), ["review deny allow 1"]);
});

test("a table test gets the judge's answer, and names the rule", () => {
  const tests = [
    { name: "prompt", call: { prompt: "review" }, expect: "allow" },
    { name: "resource", call: { resource: "file:///a" }, expect: "deny", rule: { field: "defaultDenyContent" } },
  ];
  const server = { mode: "remote", endpoint: "https://mcp.example/mcp", promptAccess: { allow: ["review"] } };
  const folder = folderOf({
    "all.yaml": `${serverYaml("files", server)}---\n${closing("Enforce")}`,
    "all.yaml.test": JSON.stringify({
      apiVersion: "mcp-hangar.io/v1alpha2",
      kind: "PolicyTest",
      server: "files",
      tests,
    }),
  });
  assert.match(hangar(["test", "-f", folder]).stdout, /2 tests passed, 0 failed/);
});
