import assert from "node:assert/strict";
import { test } from "node:test";
import { manifestYaml, serverYaml } from "../../support/cli/hangar.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { AUTH, brief, logOf, replayOf } from "../../support/cli/replay-traffic.ts";

test("replay of a block on a group does not guess the groups that the log lacks", async (t) => {
  const upstream = await startRecordingServer();
  t.after(() => upstream.close());
  const server = serverYaml("db", { mode: "remote", endpoint: upstream.url, auth: AUTH });
  const blockOn = (...principals: string[]) => manifestYaml("MCPBlock", "stop", { principals });
  const log = await logOf(
    t,
    [server, blockOn("group:dba")],
    [
      ["db", "echo", {}, "dba"],
      ["db", "echo", {}, "bot"],
    ],
  );
  assert.equal((await replayOf([server, blockOn("group:dba")], log)).unchanged, 2);
  const wider = brief(await replayOf([server, blockOn("group:dba", "group:bots")], log));
  assert.ok(wider.includes("echo bot allow undetermined 1 the caller's groups"), wider.join("\n"));
});
