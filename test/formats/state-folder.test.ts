import assert from "node:assert/strict";
import { cpSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { TRUST } from "../support/cli/gateways.ts";
import { auditLogPath, folderOf, hangar, startRun } from "../support/cli/hangar.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { assertStateHolds, readV1, v1 } from "../support/stored-state.ts";

test("hangar run goes on from a state folder and a log of format 1", async (t) => {
  const mock = await startRecordingServer();
  t.after(mock.close);
  const folder = folderOf({ "m.yaml": readV1("manifests.yaml").replaceAll("http://127.0.0.2:18080/mcp", mock.url) });
  const [manifests, state, log] = [join(folder, "m.yaml"), join(folder, "state"), auditLogPath()];
  cpSync(v1("run/state"), state, { recursive: true });
  cpSync(v1("run/log.jsonl"), log);
  const run = await startRun(t, ["-f", manifests, "--state-dir", state, "--audit-log", log, ...TRUST]);
  const [files, notes] = ["files", "notes"].map((name) => `${run.origin}/servers/${name}.team-a/mcp`);
  const [oldLog, oldKey] = [readV1("run/log.jsonl"), readV1("run/state/audit.pub")];
  await assertStateHolds({ ...run, mock, files, notes, oldLog, oldKey });
  await run.stop();

  const verified = hangar(["audit", "verify", "--key", v1("run/state/audit.pub"), log]);
  assert.match(verified.stdout, /No damage found: \d+ records in 2 chains, \d+ vouched for, 2 not/);
});

test("a log of format 1 replays to the same answers", () => {
  const { stdout } = hangar(["replay", "-f", v1("manifests.yaml"), "-o", "json", v1("run/log.jsonl")]);
  const { calls, unchanged, changed, groups } = JSON.parse(stdout);
  assert.deepEqual([calls, unchanged, changed], [14, 13, 0]);
  assert.deepEqual([groups[0].wouldBe, groups[0].rule.source], ["undetermined", "MCPBlock/hangar-system/no-guest"]);
});
