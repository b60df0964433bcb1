import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, symlinkSync, writeFileSync } from "node:fs";
import { delimiter, join, relative } from "node:path";
import { test } from "node:test";
import { promisify } from "node:util";
import { call, ROOT, start } from "../support/cli/hangar.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { eventually, until } from "../support/wait.ts";

const run = promisify(execFile);
const NOT_SOURCE = new Set([".git", "node_modules", "dist"]);

test("the packed package, installed outside the checkout", async (t) => {
  // Packing builds, so it works on a copy: other tests are running from the checkout's dist/.
  const [source, home] = [scratchDirectory(t), scratchDirectory(t)];
  cpSync(ROOT, source, { recursive: true, filter: (path) => !NOT_SOURCE.has(relative(ROOT, path)) });
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const { stdout } = await run("npm", ["pack", "--silent", "--pack-destination", home], { cwd: source });
  writeFileSync(join(home, "package.json"), "{}");
  await run("npm", ["install", "--prefer-offline", "--no-audit", "--no-fund", `./${stdout.trim()}`], { cwd: home });
  const hangar = join(home, "node_modules/.bin/hangar");

  await t.test("serves the example", async (t) => {
    const example = join(home, "node_modules/hangar-gate/examples/quickstart");
    const PATH = [join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter);
    process.chdir(home);
    t.after(() => process.chdir(ROOT));
    const { output } = start(t, [hangar, "run", "-f", example, "--port", "0", "--admin-port", "0"], { PATH });
    const [url] = await until(() => /http:\S+\/servers\/\S+\/mcp/.exec(output.stderr), { timeoutMs: 90_000 });
    const read = () => call(url, "read_text_file", { path: "notes.txt" });

    writeFileSync(join(home, "notes.txt"), "hello");
    await eventually(async () => assert.equal((await read()).content[0].text, "hello"), { timeoutMs: 90_000 });
    assert.equal((await call(url, "move_file", { source: "notes.txt", destination: "gone.txt" })).isError, true);
    assert.equal((await read()).content[0].text, "hello");
  });

  await t.test("names the Node that it needs", async () => {
    const older = 'data:text/javascript,Object.defineProperty(process.versions, "node", { value: "20.20.2" })';
    await assert.rejects(run(process.execPath, ["--import", older, hangar, "run"]), {
      code: 2,
      stderr: /^hangar needs Node 24 or later, and this is Node 20.20.2.\n.*npx --yes --package=node@24 -- hangar/,
    });
  });
});
