import assert from "node:assert/strict";
import { readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { after, type TestContext, test } from "node:test";
import { npmFile } from "../compat/install.ts";
import { folderOf, ROOT } from "../support/cli/hangar.ts";
import { clientOf, GATEWAY_PATH, keyIn } from "../support/cli/import.ts";
import { FAKE_SECRETS } from "../support/fake-secrets.ts";
import { type Guide, runGuide } from "../support/guide.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { eventually } from "../support/wait.ts";

const GUIDE = "docs/guides/laptop.md";
const ORIGIN = "http://127.0.0.1:8931";
const DEADLINE = { timeoutMs: 90_000 };
const [FILES, EVERYTHING, MEMORY] = ["filesystem", "everything", "memory"].map(
  (name) => `@modelcontextprotocol/server-${name}`,
);

npmFile(".");
const registry = await startPackageRegistry();
after(registry.close);
for (const name of [FILES, EVERYTHING, MEMORY]) registry.mirror(name);
// Both pages share a state folder, so that the packages are installed once.
const env = { ...registry.env(), XDG_STATE_HOME: folderOf({}) };
const replace = { "hangar run": "hangar run --port 0 --admin-port 0" };

/** Follows a page as far as `client-config`, and connects with nothing but the entry that it prints. */
async function connect(t: TestContext, guide: Guide, tools: string[]) {
  const run = await guide.through("hangar run");
  guide.replace(ORIGIN, (await run.said(/http:\S+(?=\/gateways\/)/))[0]);
  const { output } = await guide.through("client-config");
  const { url, headers } = JSON.parse(/^{[^]*^}/m.exec(output)![0]).mcpServers.hangar;
  const { client, call } = await clientOf(t, url, headers["X-API-Key"]);
  const listed = async () => (await client.listTools()).tools.map(({ name }) => name);
  await eventually(async () => {
    const names = await listed();
    for (const name of tools) assert.ok(names.includes(name), name);
  }, DEADLINE);
  return { run, url, call, listed };
}

test("the README turns an editor's file of three published servers into one governed URL", async (t) => {
  const data = folderOf({ "note.txt": "from a file" });
  const mcpServers = {
    files: { command: "npx", args: ["-y", FILES, data] },
    everything: { command: "npx", args: ["-y", `${EVERYTHING}@latest`], env: { TOKEN: "only-for-everything" } },
    memory: {
      command: "cmd",
      args: ["/c", "npx", "-y", MEMORY],
      env: { MEMORY_FILE_PATH: join(data, "memory.jsonl") },
    },
  };
  const skip = {
    "npm install -g": "test/scripts/installed.test.ts installs from a git URL",
    "npm test": "it is what runs this test",
  };
  const files = { "mcp.json": JSON.stringify({ mcpServers }) };
  await runGuide(t, "README.md", { files, env, replace, skip }, async (guide) => {
    const { output } = await guide.through("hangar import");
    const next = `hangar client-config --client cursor --key-file hangar/api-key ${ORIGIN}${GATEWAY_PATH}`;
    assert.ok(output.endsWith(`hangar run -f hangar\n  ${next}\n`), output);
    const out = join(guide.folder, "hangar");
    const ignored = readFileSync(join(out, ".gitignore"), "utf8").match(/[^/\n]+/g)!;
    for (const name of ignored) assert.equal(statSync(join(out, name)).mode & 0o777, 0o600);
    const shared = readdirSync(out).flatMap((name) =>
      ignored.includes(name) ? [] : readFileSync(join(out, name), "utf8"),
    );
    for (const secret of [keyIn(out), "only-for-everything"]) assert.ok(![output, ...shared].join().includes(secret));

    const { url, call } = await connect(t, guide, ["files_read_text_file", "everything_get-env", "memory_read_graph"]);
    assert.match(await call("files_read_text_file", { path: join(data, "note.txt") }), /from a file/);
    assert.match(await call("everything_get-env"), /only-for-everything/);
    await call("memory_create_entities", { entities: [{ name: "kept", entityType: "note", observations: [] }] });
    assert.match(readFileSync(join(data, "memory.jsonl"), "utf8"), /kept/);

    const leak = { path: join(data, "leak.txt"), content: FAKE_SECRETS["github-tokens"] };
    assert.match(await call("files_write_file", leak), /github-tokens/);
    assert.deepEqual(readdirSync(data).sort(), ["memory.jsonl", "note.txt"]);
    for (const wrong of [undefined, "another-key"]) await assert.rejects(clientOf(t, url, wrong), { code: 401 });
  });
});

test("the laptop guide denies a call, explains it, tightens the policy and approves a write", async (t) => {
  await runGuide(t, GUIDE, { env, replace }, async (guide) => {
    const { run, call, listed } = await connect(t, guide, ["files_move_file", "memory_read_graph", "demo_echo"]);
    const notes = join(guide.folder, "notes");

    const denied = JSON.parse(await call("files_write_file", { path: "key.txt", content: "AKIAIOSFODNN7EXAMPLE" }));
    assert.ok(readFileSync(join(ROOT, GUIDE), "utf8").includes(`\n${denied.content[0].text}\n`));
    const { correlation_id: id } = denied._meta["mcp-hangar.io/verdict"];
    guide.replace("47a895a0-c87b-4ab4-9bb2-bc896191ce40", id);
    assert.ok((await guide.through("audit search")).output.includes(id));

    await guide.through("hangar/careful.yaml");
    await run.said(/Reloaded/);
    await eventually(async () => assert.ok(!(await listed()).includes("files_move_file")), DEADLINE);

    const write = () => call("files_write_file", { path: "todo.txt", content: "milk" });
    const held = write();
    const [, approval] = await run.said(/needs an approval: \S+\/inbox\/(\S+)\n/);
    assert.deepEqual(readdirSync(notes), []);
    const [, admin, token] = await run.said(/(http:\S+)\/\?token=(\S+)\n/);
    guide.replace("http://127.0.0.1:8932", admin);
    guide.replace("YOUR_TOKEN", token);
    guide.replace("7e0f66e0-2048-4ea7-8749-7e434328f925", approval);
    await guide.through("approvals approve");
    assert.match(await held, /Successfully wrote/);
    assert.equal(readFileSync(join(notes, "todo.txt"), "utf8"), "milk");

    assert.match(
      await call("files_move_file", { source: "todo.txt", destination: "gone.txt" }).catch(String),
      /move_file/,
    );
    assert.deepEqual(readdirSync(notes), ["todo.txt"]);
  });
});
