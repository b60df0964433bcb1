import assert from "node:assert/strict";
import { test } from "node:test";
import { folderOf, hangar, serverYaml } from "../../support/cli/hangar.ts";
import { brief, logOf, policyOf, replayOf } from "../../support/cli/replay-traffic.ts";
import { startRecordingServer } from "../../support/recording-server.ts";

const denying = (deny: object, mode = "Enforce") =>
  policyOf("files", { mode, upstreams: [{ name: "main", arguments: { deny } }] });
const staff = (regex: string) => ({ patterns: [{ name: "staff-id", regex }] });

test("replay settles a pattern by an exact copy, or by what the same pattern found", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const server = serverYaml("files", { mode: "remote", endpoint: upstream.url, audit: { arguments: "Redacted" } });
  const lines = await logOf(
    t,
    [server, denying(staff("EMP-1"), "Audit")],
    [
      ["files", "echo", { text: "hello" }],
      ["files", "echo", { text: "EMP-2" }],
      ["files", "read_file", { path: "EMP-1" }],
      ["files", "write_file", { n: 4111111111111111 }],
    ],
  );
  const under = async (deny: object) => brief(await replayOf([server, denying(deny)], lines)).sort();
  const unknown = "read_file allow undetermined 1 a concealed part of the arguments";
  assert.deepEqual(await under({ ...staff("EMP-1"), maxPayloadBytes: 999 }), ["read_file allow deny 1"]);
  assert.deepEqual(await under(staff("EMP-2")), ["echo allow deny 1", unknown]);
  assert.deepEqual(await under({ secretPatterns: ["card-numbers"] }), [unknown, "write_file allow deny 1"]);
});

test("check gives the place of a bad pattern, and a table test judges by patterns and names those not reached", () => {
  const server = serverYaml("files", { mode: "remote", endpoint: "https://files.example/mcp" });
  const tests = [
    { name: "id", call: { tool: "echo", arguments: { text: "EMP-1" } }, expect: "deny" },
    { name: "plain", call: { tool: "echo", arguments: { text: "EMP" } }, expect: "allow" },
  ];
  const table = JSON.stringify({ apiVersion: "mcp-hangar.io/v1alpha2", kind: "PolicyTest", server: "files", tests });
  const run = (command: string[], ...policies: string[]) =>
    hangar([...command, "-f", "."], folderOf({ "m.yaml": [server, ...policies].join("---\n"), "t.yaml.test": table }));

  const checked = run(["check"], denying(staff("E*")), policyOf("files", { results: { action: "Deny" } }, "empty"));
  assert.match(checked.stdout + checked.stderr, /spec\.results: set secretPatterns, patterns or both/);
  assert.equal(checked.status, 1);
  assert.match(checked.stdout + checked.stderr, /m\.yaml:\d+.*patterns\[0\]\.regex.*'staff-id': it matches the empty/);
  const patterns = [...staff(String.raw`EMP-\d`).patterns, { name: "other", regex: "zzz" }];
  const { passed, unreached } = JSON.parse(run(["test", "-o", "json"], denying({ patterns })).stdout);
  assert.deepEqual([passed, unreached.map(({ pattern }) => pattern)], [true, ["other"]]);
});
