import assert from "node:assert/strict";
import { globSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, hangar } from "../support/cli/hangar.ts";
import { runGuide } from "../support/guide.ts";

type Call = [tool: string, args: object, refusal?: RegExp];

const read: Call = ["read_text_file", { path: "plan.txt" }];
const draft: Call = ["write_file", { path: "drafts/a.txt", content: "draft" }];
/** What the guide says that the client does during each `hangar run`. */
const SESSIONS: Call[][] = [
  [["list_directory", { path: "." }], read, read],
  [read, draft],
  [
    read,
    draft,
    ["write_file", { path: "plan.txt", content: "x" }, /Write under drafts/],
    ["move_file", { source: "plan.txt", destination: "gone.txt" }, /denied by egress policy/],
    ["get_file_info", { path: "plan.txt" }, /get_file_info/],
  ],
];

const replace = {
  "hangar run": "hangar run --port 0 --admin-port 0",
  // The same package is in node_modules, which spares a registry.
  'package: {npm: "@modelcontextprotocol/server-filesystem@2026.8.31"}':
    "command: [mcp-server-filesystem]\n  transport: {type: Stdio}",
};

test("the guide's commands lead from no policy to Enforce, and print what it shows", async (t) => {
  await runGuide(t, "docs/guides/policy.md", { replace }, async (guide) => {
    for (const session of SESSIONS) {
      const run = await guide.through("hangar run");
      const [url] = await run.said(/http:\S+\/servers\/\S+\/mcp/);
      for (const [tool, args, refusal] of session) {
        const { isError = false, content } = await call(url, tool, args);
        assert.equal(isError, refusal !== undefined, tool);
        if (refusal) assert.match(content[0].text, refusal);
      }
      assert.equal(await run.stop(), 0);
    }
    const notes = join(guide.folder, "notes");
    assert.deepEqual(globSync("**/*.txt", { cwd: notes }).sort(), ["drafts/a.txt", "plan.txt"]);
    assert.equal(readFileSync(join(notes, "plan.txt"), "utf8"), "Ship on Friday.\n");
    assert.match(readFileSync(join(guide.folder, "manifests/server.yaml"), "utf8"), /write_file"?: "?full:/);
    const withoutTools = hangar(["replay", "-f", "manifests", "first.log"], guide.folder);
    assert.match(withoutTools.stdout, /3 undetermined/);
  });
});
