import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call } from "../support/cli/hangar.ts";
import { runGuide } from "../support/guide.ts";

const read = ["read_text_file", { path: "notes.txt" }] as const;
const write = ["write_file", { path: "draft.txt", content: "draft" }] as const;
/** What the guide says that the client does during each `hangar run`. */
const SESSIONS: (readonly [string, object])[][] = [
  [["list_directory", { path: "." }], read, read],
  [read, write],
  [read, write, ["move_file", { source: "notes.txt", destination: "gone.txt" }]],
];

test("the guide's commands lead from no policy to Enforce, and print what it shows", async (t) => {
  const options = { files: { "notes.txt": "notes" }, replace: { "hangar run": "hangar run --port 0 --admin-port 0" } };
  await runGuide(t, "docs/workbench.md", options, async (guide) => {
    for (const session of SESSIONS) {
      const run = await guide.through("hangar run");
      const [url] = await run.said(/http:\S+\/servers\/\S+\/mcp/);
      for (const [tool, args] of session) {
        const { isError = false } = await call(url, tool, args);
        assert.equal(isError, tool === "move_file", tool);
      }
      assert.equal(await run.stop(), 0);
    }
    const made = ["draft.txt", "gone.txt"].filter((name) => existsSync(join(guide.folder, name)));
    assert.deepEqual(made, ["draft.txt"]);
  });
});
