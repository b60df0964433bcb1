import assert from "node:assert/strict";
import { test } from "node:test";
import { folderOf, hangar, manifestYaml, serverYaml } from "../../support/cli/hangar.ts";

const remote = { mode: "remote", endpoint: "http://127.0.0.1:1/mcp" };
const upstreams = [{ name: "main", tools: { deny: ["delete_*"] } }];
const targetRef = { kind: "MCPServer", name: "files" };
const NO_MODE = /m\.yaml:5: error: spec\.mode: is required; write one of Audit, Enforce\n/;

for (const [what, manifest, expected] of [
  ["a policy with no mode", manifestYaml("MCPEgressPolicy", "files", { targetRef, upstreams }), NO_MODE],
  ["a guardrail with no mode", manifestYaml("MCPClusterEgressPolicy", "floor", { upstreams }), NO_MODE],
  ["a null mode", manifestYaml("MCPEgressPolicy", "files", { mode: null, targetRef, upstreams }), /error: spec\.mode/],
  [
    "denyAnnotated with no onViolation",
    serverYaml("other", { ...remote, headers: { exposure: { denyAnnotated: ["*token*"] } } }),
    /error: spec\.headers\.exposure\.onViolation: is required; write one of Warn, Withdraw, Refuse\n/,
  ],
] as const) {
  test(`check refuses ${what}, and says what to write`, () => {
    const { status, stdout } = hangar(
      ["check", "-f", "."],
      folderOf({ "files.yaml": serverYaml("files", remote), "m.yaml": manifest }),
    );
    assert.match(stdout, expected);
    assert.equal(status, 1);
  });
}
