import assert from "node:assert/strict";
import { execFile } from "node:child_process";
import { cpSync, existsSync, readdirSync, realpathSync, symlinkSync, writeFileSync } from "node:fs";
import { basename, delimiter, join } from "node:path";
import { type TestContext, test } from "node:test";
import { promisify } from "node:util";
import project from "../../package.json" with { type: "json" };
import { npmFile } from "../compat/install.ts";
import { call, ROOT, start } from "../support/cli/hangar.ts";
import { clientOf, GATEWAY_PATH } from "../support/cli/import.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { waiting } from "../support/wait.ts";

const run = promisify(execFile);
const { eventually, until } = waiting({ intervalMs: 100, timeoutMs: 90_000 });
const NOT_SOURCE = new Set([".git", "node_modules", "dist"]);
const skip = !process.env.RELEASE && "npm run test:release runs it";

/** As in a user's shell: the machine's own Node, and nothing of the npm that runs the tests. */
const USER_ENV = {
  ...Object.fromEntries(Object.entries(process.env).filter(([name]) => !/^(npm_|NODE_TEST)/.test(name))),
  PATH: process.env
    .PATH!.split(delimiter)
    .filter((folder) => !folder.includes("node_modules"))
    .join(delimiter),
};

/** Packing builds, so it works on a copy: other tests are running from the checkout's dist/. */
function copyOfSource(t: TestContext): string {
  const source = scratchDirectory(t);
  cpSync(ROOT, source, { recursive: true, verbatimSymlinks: true, filter: (path) => !NOT_SOURCE.has(basename(path)) });
  return source;
}

async function installAndUse(t: TestContext, spec: string) {
  const [prefix, home] = [scratchDirectory(t), scratchDirectory(t)];
  const flags = ["--global", "--prefix", prefix, "--prefer-offline", "--no-audit", "--no-fund"];
  await run("npm", ["install", ...flags, spec], { cwd: home, env: USER_ENV });
  const [program, installed] = [join(prefix, "bin/hangar"), join(prefix, "lib/node_modules/hangar-gate")];
  const example = join(installed, "examples/quickstart");
  const hangar = async (args: string[], env = {}) =>
    (await run(process.execPath, [program, ...args], { cwd: home, env: { ...process.env, ...env } })).stdout;
  const serve = async (t: TestContext, folder: string, env: object) => {
    const { output } = start(t, [program, "run", "-f", folder, "--port", "0", "--admin-port", "0"], env);
    const [, admin, token] = await until(() => /(http:\S+)\/\?token=(\S+)\n/.exec(output.stderr));
    const [origin] = await until(() => /http:\S+(?=\/(servers|gateways)\/)/.exec(output.stderr));
    return { origin, get: (path: string) => fetch(admin + path, { headers: { authorization: `Bearer ${token}` } }) };
  };
  process.chdir(home);
  t.after(() => process.chdir(ROOT));
  writeFileSync(join(home, "notes.txt"), "hello");

  await t.test("holds the whole chart, and pulls in no other package", () => {
    assert.equal(realpathSync(installed), join(realpathSync(prefix), "lib/node_modules/hangar-gate"));
    assert.ok(!existsSync(join(installed, "node_modules")));
    const filesIn = (folder: string) => readdirSync(folder, { recursive: true, encoding: "utf8" });
    const crds = filesIn(join(ROOT, "crds/generated")).map((name) => `files/crds/${name}`);
    const chart = new Set([...filesIn(join(ROOT, "charts/hangar-gate")), ...crds]);
    assert.deepEqual(new Set(filesIn(join(installed, "dist/chart"))), chart);
  });

  await t.test("gives its version, and checks manifests", async () => {
    assert.equal(await hangar(["--version"]), `${project.version}\n`);
    await hangar(["check", "-f", example]);
    writeFileSync(join(home, "bad.yaml"), "apiVersion: mcp-hangar.io/v1alpha2\nkind: MCPServer\n");
    await assert.rejects(hangar(["check", "-f", "bad.yaml"]), { code: 1 });
  });

  await t.test("serves the example, with the console and the call index", async (t) => {
    const PATH = [join(ROOT, "node_modules/.bin"), process.env.PATH].join(delimiter);
    const { origin, get } = await serve(t, example, { PATH });
    const url = `${origin}/servers/files.default/mcp`;
    const read = () => call(url, "read_text_file", { path: "notes.txt" });
    await eventually(async () => assert.equal((await read()).content[0].text, "hello"));
    assert.equal((await call(url, "move_file", { source: "notes.txt", destination: "gone.txt" })).isError, true);
    assert.equal((await read()).content[0].text, "hello");
    assert.match(await (await get("/")).text(), /console\/app\.js/);
    assert.match((await get("/console/app.js")).headers.get("content-type")!, /javascript/);
    await eventually(async () => assert.match(await (await get("/api/calls?outcome=deny")).text(), /move_file/));
  });

  await t.test("turns an editor's three published servers into one URL", { skip }, async (t) => {
    npmFile(".");
    const registry = await startPackageRegistry();
    t.after(registry.close);
    const entry = (server: string, ...args: string[]) => {
      registry.mirror(`@modelcontextprotocol/server-${server}`);
      return { command: "npx", args: ["-y", `@modelcontextprotocol/server-${server}`, ...args] };
    };
    const mcpServers = { files: entry("filesystem", home), everything: entry("everything"), memory: entry("memory") };
    writeFileSync(join(home, "mcp.json"), JSON.stringify({ mcpServers }));
    const env = registry.env();
    await hangar(["import", "mcp.json", "--out", "hangar"], env);
    const { origin } = await serve(t, "hangar", env);
    const config = await hangar([
      "client-config",
      "--client",
      "cursor",
      "--key-file",
      "hangar/api-key",
      origin + GATEWAY_PATH,
    ]);
    const { url, headers } = JSON.parse(config).mcpServers.hangar;
    const client = await clientOf(t, url, Object.values<string>(headers)[0]!.replace("Bearer ", ""));
    await eventually(async () => {
      assert.match(await client.call("files_read_text_file", { path: join(home, "notes.txt") }), /hello/);
      assert.match(await client.call("everything_echo", { message: "there" }), /there/);
      assert.match(await client.call("memory_read_graph"), /entities/);
    });
  });

  await t.test("names the Node that it needs, and a command that fetches it", async () => {
    const older = 'data:text/javascript,Object.defineProperty(process.versions, "node", { value: "20.20.2" })';
    await assert.rejects(run(process.execPath, ["--import", older, program, "run"]), {
      code: 2,
      stderr: /^hangar needs Node 24 or later, and this is Node 20.20.2.\n.*npx --yes --package=node@24 -- hangar/,
    });
  });
}

test("the packed package, installed outside the checkout", async (t) => {
  const source = copyOfSource(t);
  symlinkSync(join(ROOT, "node_modules"), join(source, "node_modules"));
  const { stdout } = await run("npm", ["pack", "--silent"], { cwd: source });
  await installAndUse(t, join(source, stdout.trim()));
});

test("the package, installed from a git URL", { skip }, async (t) => {
  const source = copyOfSource(t);
  const git = (...args: string[]) => run("git", args, { cwd: source });
  await git("init");
  await git("add", "--all");
  await git("-c", "user.name=test", "-c", "user.email=test@example.com", "commit", "--quiet", "--message=test");
  await installAndUse(t, `git+file://${source}`);
});
