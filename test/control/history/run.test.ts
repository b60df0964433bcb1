import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { contentId } from "../../../policy/hash.ts";
import { answerOf } from "../../support/api-scene.ts";
import { call, folderOf, policyYaml, serverYaml, startRun } from "../../support/cli/hangar.ts";
import { startRecordingServer } from "../../support/recording-server.ts";
import { eventually, until } from "../../support/wait.ts";

test("under hangar run a verdict's policy id resolves after an edit, a deletion and a restart", async (t) => {
  const upstream = await startRecordingServer();
  t.after(upstream.close);
  const server = (name: string) =>
    serverYaml(name, {
      mode: "remote",
      endpoint: upstream.url,
      auth: {
        allowAnonymous: true,
        apiKeys: [{ principal: name, sha256: hash("sha256", `key-of-${name}`) }],
        roleAssignments: [{ principal: `user:${name}`, role: "provider-admin" }],
      },
    });
  const manifests = (...policies: string[]) => [server("files"), server("other"), ...policies].join("---\n");
  const folder = folderOf({ "m.yaml": manifests(policyYaml("files", "delete_*")) });
  const state = folderOf({});
  const start = () => startRun(t, ["-f", folder, "--trust-network", "127.0.0.0/8", "--state-dir", state]);
  let run = await start();
  const get = (path: string, token = run.token) =>
    answerOf(`${run.admin}/api${path}`, { headers: { authorization: `Bearer ${token}` } });

  const refusal = await call(`${run.origin}/servers/files/mcp`, "delete_file");
  assert.deepEqual(upstream.toolCalls, []);
  const first = refusal._meta["mcp-hangar.io/verdict"].policy_id;
  assert.equal((await get(`/policies/${first}`)).body.in_force, true);
  writeFileSync(join(folder, "m.yaml"), manifests(policyYaml("files", "write_*")));
  const replaced = await until(async () => {
    const { body } = await get(`/policies/${first}`);
    return body.in_force === false && body;
  });
  assert.equal(contentId(replaced.rule_set), first);
  assert.deepEqual(
    replaced.uses.map(({ server, source }) => [server, source]),
    [["files.default", "MCPEgressPolicy/default/files"]],
  );
  const second = (await get("/mcp_servers/files/l7_policy")).body.policyId;
  const file = join(state, ".policies/default.json");
  await until(() => readFileSync(file, "utf8").includes(second));
  await run.stop();
  assert.equal(statSync(file).mode & 0o777, 0o600);
  writeFileSync(join(folder, "m.yaml"), manifests());
  run = await start();
  await eventually(async () => assert.deepEqual((await get(`/policies/${first}`)).body, replaced));
  const { body } = await get(`/policies/${second}`, "key-of-files");
  assert.deepEqual([body.rule_set.tools.deny, body.in_force], [["write_*"], false]);
  assert.equal((await get(`/policies/${second}`, "key-of-other")).status, 404);
  assert.equal((await get(`/policies/${second}`, "wrong")).status, 401);

  await run.stop();
  writeFileSync(file, readFileSync(file, "utf8").replace("delete_*", "nothing"));
  run = await start();
  await run.said(/does not hash to its id/);
  assert.equal((await get(`/policies/${first}`)).body.error.code, "PolicyNotFoundError");
  assert.equal((await get(`/policies/${second}`)).status, 200);
});
