import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { join } from "node:path";
import { test } from "node:test";
import { request } from "undici";
import { execute as approvals } from "../../../cli/commands/approvals.ts";
import { consoleAccessOf } from "../../../cli/run/flags/console-flags.ts";
import { standardError } from "../../../lib/stderr.ts";
import { connect } from "../../support/cli/gateways.ts";
import { folderOf, startRun } from "../../support/cli/hangar.ts";
import { assertPending, approverAt, heldServer } from "../../support/cli/held.ts";

const fileOf = (text: string) => join(folderOf({ "auth.yaml": text }), "auth.yaml");
const keyOf = (principal: string) =>
  `{principal: ${principal}, groups: [managers], sha256: "${hash("sha256", `key-of-${principal}`)}"}`;
const AUTH = `\ufeff# Who decides.\r
auth:\r
  apiKeys: [${keyOf("oncall")}, ${keyOf("ci")}]\r
  roleAssignments: [{principal: "group:managers", role: admin}]\r
---\r
`;

test("of --api-auth's users an approver decides; the caller and the printed token do not", async (t) => {
  const { upstream, args } = await heldServer(t, { approvers: ["group:managers"] });
  const run = await startRun(t, [...args, "--api-auth", fileOf(AUTH), "--console-url", "https://hangar.example"]);
  const approver = approverAt(run);
  const agent = await connect(t, "session", `${run.origin}/servers/files/mcp`);
  assertPending(await agent.call("write_file"));
  const id = await approver.onlyPending();
  const approveWith = (token: string) => approvals(["approve", id, "--api", run.admin, "--token", token]);
  await assert.rejects(approveWith("wrong"), /401: the token is not valid/);
  for (const token of [run.token, "key-of-ci"]) await assert.rejects(approveWith(token), /HTTP 403/);
  assertPending(await agent.call("write_file"));
  assert.deepEqual(upstream.toolCalls, []);

  await approverAt({ admin: run.admin, token: "key-of-oncall" }).approve(id);
  assert.ok(!(await agent.call("write_file")).isError);
  assert.equal((await approver.list("approved"))[0].decided_by, "oncall");

  for (const [host, path, status] of [
    ["hangar.example", "/console/config", 200],
    ["hangar.example", "/metrics", 403],
    ["other.example", "/console/config", 403],
    ["localhost", "/metrics", 200],
  ] as const) {
    const { statusCode, body } = await request(run.admin + path, { headers: { host } });
    await body.dump();
    assert.equal(statusCode, status, host + path);
  }
});

test("a fault in the --api-auth file is named with its line", async (t) => {
  const said = t.mock.method(standardError, "write", () => {});
  for (const [text, message] of [
    ["# Users.\napikeys: []\n", /auth\.yaml:2: error: apikeys: .*"apiKeys"/],
    ["auth:\n  apiKeys:\n    - {principal: a, sha256: abc}\n", /auth\.yaml:3: error: apiKeys\[0\]\.sha256/],
    ["roleAssignments: []\n", /nobody could/],
    ["- a\n", /auth\.yaml:1: error/],
    ["", /must hold one auth block/],
    ["issuers: [\n", /not valid YAML/],
  ] as const) {
    await assert.rejects(consoleAccessOf({ "api-auth": fileOf(text) }, true), { exitStatus: 1 });
    assert.match(said.mock.calls.at(-1)!.arguments[0], message);
  }
});

test("a console flag that could have no effect is a wrong call", async () => {
  for (const [flags, hasAdminPort, message] of [
    [{ "api-auth": fileOf(AUTH) }, false, /needs --admin-port/],
    [{ "api-auth": fileOf(AUTH), "console-client-id": "console" }, true, /needs an issuer/],
    [{ "console-url": "hangar.example" }, true, /takes a URL/],
    [{ "console-url": "https://hangar.example/?token=a" }, true, /takes a URL/],
  ] as const) {
    await assert.rejects(consoleAccessOf(flags, hasAdminPort), { exitStatus: 2, message });
  }
});

test("hangar approvals refuses a wrong call before it asks the API", async () => {
  for (const [words, message] of [
    [["aprove", "a"], /did you mean "approve"/],
    [["approve"], /takes one id/],
    [["approve", "a", "b"], /takes one id/],
    [["show", ".."], /not an approval's id/],
    [["deny", "a"], /--reason/],
    [["approve", "a", "--server", "files"], /takes no --server/],
  ] as const) {
    await assert.rejects(approvals([...words]), { exitStatus: 2, message });
  }
});
