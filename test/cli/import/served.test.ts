import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TRUST } from "../../support/cli/gateways.ts";
import { folderOf, hangar, startRun } from "../../support/cli/hangar.ts";
import { approverAt } from "../../support/cli/held.ts";
import { clientOf, documentsIn, GATEWAY_PATH, keyIn } from "../../support/cli/import.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { eventually } from "../../support/wait.ts";

test("Codex's approvals are given in the console, and a local program is kept out of kubectl's sight", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const folder = folderOf({
    "config.toml": `[mcp_servers.files]\nurl = "${upstream.url}"\ntools.write_file.approval_mode = "prompt"\n[mcp_servers.mine]\ncommand = "true"\n`,
  });
  assert.match(
    hangar(["import", "config.toml", "--out", "out"], folder).stdout,
    /--trust-network 127.*\n.*--client codex/,
  );
  const namesIn = (file: string) =>
    new Set(documentsIn(readFileSync(join(folder, "out", file), "utf8")).map(({ metadata }) => metadata.name));
  assert.deepEqual([namesIn("servers.yaml"), namesIn("local/servers.yaml")], [new Set(["files"]), new Set(["mine"])]);

  const run = await startRun(t, ["-f", join(folder, "out"), ...TRUST]);
  const { client, call } = await clientOf(t, run.origin + GATEWAY_PATH, keyIn(join(folder, "out")));
  await eventually(async () => assert.match(JSON.stringify(await client.listTools()), /files_write_file/));
  const held = call("files_write_file");
  const approver = approverAt(run);
  const id = await approver.onlyPending();
  assert.equal(upstream.toolCalls.length, 0);
  await approver.approve(id);
  await held;
  assert.equal(upstream.toolCalls.length, 1);
});

test("the printed manifests serve a caller who has no credential", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const { stdout } = hangar(["import", "-"], undefined, JSON.stringify({ files: { url: upstream.url } }));
  const { origin } = await startRun(t, ["-f", folderOf({ "m.yaml": stdout }), ...TRUST]);
  const { call } = await clientOf(t, origin + GATEWAY_PATH);
  await call("hangar_call", { calls: [{ mcp_server: "files", tool: "read_file", arguments: {} }] });
  assert.equal(upstream.toolCalls.length, 1);
});
