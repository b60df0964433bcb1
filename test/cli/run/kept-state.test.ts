import assert from "node:assert/strict";
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { startRecordingServer } from "../../support/recording-server.ts";
import { eventually } from "../../support/wait.ts";
import { call, folderOf, serverYaml, startRun } from "../../support/cli/hangar.ts";

test("a quarantine outlasts its server's manifest, and a public key outlasts its private half", async (t) => {
  const upstream = await startRecordingServer({ tools: ["echo", "extra"] });
  t.after(() => upstream.close());
  const remote = { mode: "remote", endpoint: upstream.url };
  const capabilities = { enforcementMode: "quarantine", tools: { expectedTools: ["echo"] } };
  const db = serverYaml("db", { ...remote, capabilities });
  const [folder, state] = [folderOf({ "db.yaml": db, "other.yaml": serverYaml("other", remote) }), folderOf({})];
  const args = ["-f", folder, "--state-dir", state, "--trust-network", "127.0.0.0/8"];
  const first = await startRun(t, args);
  await first.said(/quarantine-db.default is kept in/);
  await first.stop();
  const publicKey = readFileSync(join(state, "audit.pub"), "utf8");

  upstream.options.tools = ["echo"];
  rmSync(join(folder, "db.yaml"));
  rmSync(join(state, "audit.key"));
  const second = await startRun(t, args);
  writeFileSync(join(folder, "db.yaml"), db);
  await eventually(() => assert.rejects(call(`${second.origin}/servers/db/mcp`, "echo"), { code: -32601 }));
  assert.deepEqual(upstream.toolCalls, []);

  const kept = readdirSync(state).filter((name) => name.startsWith("audit.pub.replaced-"));
  assert.deepEqual(
    kept.map((name) => readFileSync(join(state, name), "utf8")),
    [publicKey],
  );
});
