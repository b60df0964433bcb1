import assert from "node:assert/strict";
import { existsSync, readdirSync, readFileSync, statSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { folderOf, hangarAsync, startRun } from "../support/cli/hangar.ts";
import { clientOf, GATEWAY_PATH, keyIn } from "../support/cli/import.ts";
import { FAKE_SECRETS } from "../support/fake-secrets.ts";
import { startPackageRegistry } from "../support/package-registry.ts";
import { eventually } from "../support/wait.ts";
import { npmFile } from "./install.ts";

test("an editor's file of three published servers becomes one governed URL", async (t) => {
  npmFile(".");
  const registry = await startPackageRegistry();
  t.after(registry.close);
  const [files, everything, memory] = ["filesystem", "everything", "memory"].map(
    (name) => `@modelcontextprotocol/server-${name}`,
  );
  for (const name of [files, everything, memory]) registry.mirror(name!);
  const data = folderOf({ "note.txt": "from a file" });
  const mcpServers = {
    files: { command: "npx", args: ["-y", files, data] },
    everything: { command: "npx", args: ["-y", `${everything}@latest`], env: { TOKEN: "only-for-everything" } },
    memory: {
      command: "cmd",
      args: ["/c", "npx", "-y", memory],
      env: { MEMORY_FILE_PATH: join(data, "memory.jsonl") },
    },
  };
  const folder = folderOf({ "mcp.json": JSON.stringify({ mcpServers }) });
  const [out, env] = [join(folder, "hangar"), registry.env()];

  const { status, stdout, stderr } = await hangarAsync(["import", join(folder, "mcp.json"), "--out", out], env);
  assert.equal(status, 0, stderr);
  assert.ok(
    stdout.endsWith(
      `hangar run -f ${out}\n  hangar client-config --client cursor --key-file ${out}/api-key http://127.0.0.1:8931${GATEWAY_PATH}\n`,
    ),
    stdout,
  );
  const key = keyIn(out);
  const ignored = readFileSync(join(out, ".gitignore"), "utf8").match(/[^/\n]+/g)!;
  for (const name of ignored) assert.equal(statSync(join(out, name)).mode & 0o777, 0o600);
  const shared = readdirSync(out).flatMap((name) =>
    ignored.includes(name) ? [] : readFileSync(join(out, name), "utf8"),
  );
  for (const secret of [key, "only-for-everything"]) assert.ok(![stdout, stderr, ...shared].join().includes(secret));

  const url = (await startRun(t, ["-f", out], env)).origin + GATEWAY_PATH;
  const { client, call } = await clientOf(t, url, key);
  await eventually(
    async () => {
      const names = (await client.listTools()).tools.map(({ name }) => name);
      for (const name of ["files_read_text_file", "everything_get-env", "memory_read_graph"])
        assert.ok(names.includes(name), name);
    },
    { timeoutMs: 90_000 },
  );
  assert.match(await call("files_read_text_file", { path: join(data, "note.txt") }), /from a file/);
  assert.match(await call("everything_get-env"), /only-for-everything/);
  await call("memory_create_entities", { entities: [{ name: "kept", entityType: "note", observations: [] }] });
  assert.match(readFileSync(join(data, "memory.jsonl"), "utf8"), /kept/);

  const leak = { path: join(data, "leak.txt"), content: FAKE_SECRETS["github-tokens"] };
  assert.match(await call("files_write_file", leak).catch(String), /github-tokens/);
  assert.ok(!existsSync(leak.path));
  for (const wrong of [undefined, "another-key"]) await assert.rejects(clientOf(t, url, wrong), { code: 401 });
});
