import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { call, folderOf, HANGAR, ROOT, startRun } from "../support/cli/hangar.ts";

const GUIDE = readFileSync(join(ROOT, "docs/workbench.md"), "utf8");
const blocks = (language: string) =>
  [...GUIDE.matchAll(new RegExp(`^\`\`\`${language}\n([^]*?)^\`\`\``, "gm"))].map(([, text]) => text);

const read = ["read_text_file", { path: "notes.txt" }] as const;
const write = ["write_file", { path: "draft.txt", content: "draft" }] as const;
/** What the guide says that the client does during each `hangar run`. */
const SESSIONS: (readonly [string, object])[][] = [
  [["list_directory", { path: "." }], read, read],
  [read, write],
  [read, write, ["move_file", { source: "notes.txt", destination: "gone.txt" }]],
];

test("the guide's commands lead from no policy to Enforce, and print what it shows", async (t) => {
  const folder = folderOf({ "manifests/server.yaml": blocks("yaml")[0], "notes.txt": "notes" });
  process.chdir(folder);
  t.after(() => process.chdir(ROOT));
  const env = { ...process.env, PATH: `${join(ROOT, "node_modules/.bin")}:${process.env.PATH}` };
  const steps = blocks("console").flatMap((block) => block.split(/^\$ /m).slice(1));
  let status = 0;
  for (const [at, step] of steps.entries()) {
    const [command, ...shown] = step.split("\n");
    if (command.startsWith("hangar run ")) {
      const run = await startRun(t, command.split(" ").slice(2), env);
      for (const [tool, args] of SESSIONS.shift()!) {
        const { isError = false } = await call(`${run.origin}/servers/files/mcp`, tool, args);
        assert.equal(isError, tool === "move_file", tool);
      }
      assert.equal(await run.stop(), 0);
      continue;
    }
    const script = `hangar() { "${process.execPath}" "${HANGAR}" "$@"; }; (exit ${status}); ${command}`;
    const output = await new Promise<string>((resolve) =>
      execFile("sh", ["-c", script], (error, stdout, stderr) => {
        status = Number(error?.code ?? 0);
        resolve(stdout + stderr);
      }),
    );
    const pattern = shown.join("\n").split("…").map(RegExp.escape).join("\\S+");
    assert.match(output, new RegExp(`^${pattern}$`), command);
    if (!steps[at + 1]?.startsWith("echo $?")) assert.equal(status, 0, command);
  }
  assert.deepEqual(SESSIONS, []);
  assert.deepEqual([existsSync("draft.txt"), existsSync("gone.txt")], [true, false]);
});
