import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";
import { CALL_INDEX_NAME } from "../../lib/export/call-index.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { CHART, documentsOf } from "../support/chart/chart.ts";
import { startService, untilOk } from "../support/cluster/programs.ts";
import { needsBrowser, openPage } from "../support/console/browser.ts";
import { API_AUTH } from "../support/operator/approval-scene.ts";
import { call, scene, startStage } from "../support/operator/scene.ts";
import { freePort, waiting } from "../support/wait.ts";

const SYSTEM = "hangar-system";
const { eventually, until } = waiting({ intervalMs: 200, timeoutMs: 60_000 });
const port = await freePort();
const stage = (await startStage({ "call-index-url": `https://127.0.0.1:${port}`, "api-auth": API_AUTH }))!;
const KEYS = { laptop: "ann", ci: "ann", desk: "bob" };
const grants = [
  { subjects: ["user:ann"], allow: ["*"] },
  { subjects: ["user:bob"], allow: ["read_*", "write_*"] },
];
const apiKeys = Object.entries(KEYS).map(([name, principal]) => ({ name, principal, sha256: hash("sha256", name) }));

test("an incident's four questions are each answered by one request", { skip: !stage }, async (t) => {
  const { cluster, channelPort } = stage;
  const chart = documentsOf(await cluster.command("helm", "template", "gate", CHART, "-n", SYSTEM));
  const names = [CALL_INDEX_NAME, "hangar-gate-calls", "hangar-gate-view"];
  await cluster.apply(...chart.filter(({ metadata }) => names.includes(metadata.name)));
  const [s, other] = [await scene(t, cluster), await scene(t, cluster)];
  const upstreams = [{ name: "main", tools: { allow: ["*"], deny: ["ech*"], requireApproval: ["write_file"] } }];
  await cluster.apply(
    other.server(),
    s.server({ replicas: 2, auth: { apiKeys }, toolAccess: { grants } }),
    s.policy([], { upstreams, approvals: { approvers: ["group:managers"], hold: "1s" } }),
  );
  const id = `files.${s.namespace}`;
  const userOf = async ({ kubectl, namespace }: typeof s, name: string, ...roles: string[]) => {
    await kubectl("create", "serviceaccount", name);
    for (const role of roles) {
      const subject = `--serviceaccount=${namespace}:${name}`;
      await kubectl("create", "rolebinding", `${name}-${role}`, `--clusterrole=${role}`, subject);
    }
    return (await kubectl("create", "token", name)).trim();
  };
  const [onCall, viewer, neighbour] = await Promise.all([
    userOf(s, "on-call", "hangar-gate-view", "hangar-gate-calls"),
    userOf(s, "viewer", "view", "hangar-gate-view"),
    userOf(other, "on-call", "hangar-gate-view", "hangar-gate-calls"),
  ]);
  const ask = async (token: string, path: string, init = {}) => {
    const headers = { authorization: `Bearer ${token}`, "content-type": "application/json" };
    const response = await fetch(`${stage.operator.adminUrl}/api/${path}`, { headers, ...init });
    return { status: response.status, body: (await response.json()) as any };
  };
  const callsOf = async (query: string): Promise<any[]> => {
    const { status, body } = await ask(onCall, `calls?${query}`);
    assert.equal(status, 200, JSON.stringify(body));
    return body.calls;
  };

  const [one, two] = await s.sidecars(2);
  await s.reaches("policy", "Ready=True/Enforcing");
  // The index is not running yet, so these wait in the sidecars.
  const since = new Date().toISOString();
  await call(one.url, "read_file", { "x-api-key": "laptop" });
  await call(two.url, "echo", { "x-api-key": "ci" });
  await call(two.url, "read_file", { "x-api-key": "desk" });
  assert.deepEqual(
    s.mock.toolCalls.map(({ name }) => name),
    ["read_file", "read_file"],
  );
  await eventually(async () => assert.equal((await ask(onCall, "calls")).status, 503));
  const pod = await until(async () => (await cluster.admin.list<any>(TYPES.pod, { namespace: SYSTEM })).items[0]);
  let index = await startService(cluster, pod, channelPort, port);

  const isAnswered = async () => {
    const anns = await callsOf(`user=ann&since=${since}`);
    assert.deepEqual(
      anns.map(({ tool, outcome }) => `${tool} ${outcome}`),
      ["echo deny", "read_file allow"],
    );
    assert.notEqual(anns[0].produced_by, anns[1].produced_by);
    const [refused] = await callsOf(`user=ann&outcome=deny&since=${since}`);
    assert.equal(refused.rule.pattern, "ech*", JSON.stringify(refused));
    assert.deepEqual([refused.identity_context.credential, refused.source_address], ["ci", "127.0.0.1"]);
    assert.deepEqual(
      (await callsOf("credential=laptop")).map(({ tool }) => tool),
      ["read_file"],
    );
    const explanation = `calls/${refused.correlation_id}`;
    assert.match(JSON.stringify((await ask(onCall, explanation)).body.summary), /ech\*/);
    const whoCan = `mcp_servers/${id}/tools/delete_file/who_can`;
    const { status, body } = await ask(onCall, whoCan);
    assert.equal(status, 200, JSON.stringify(body));
    const named = body.callers.map(({ name }) => name).join();
    assert.ok(/ann|laptop/.test(named) && !/bob|desk/.test(named), named);
    assert.deepEqual([(await ask(viewer, "calls")).status, (await ask(viewer, explanation)).status], [403, 403]);
    assert.deepEqual((await ask(neighbour, "calls")).body.calls, []);
    assert.equal((await ask(neighbour, explanation)).status, 404);
    assert.ok([403, 404].includes((await ask(neighbour, whoCan)).status));
  };
  await eventually(isAnswered);

  await t.test("and again after a restart of the operator and of the index", async () => {
    await Promise.all([stage.operator.stop("SIGTERM"), index.stop("SIGTERM")]);
    assert.equal(index.child.exitCode, 0, index.stderr);
    [stage.operator, index] = await Promise.all([stage.launch(), startService(cluster, pod, channelPort, port)]);
    await untilOk(index, `${index.adminUrl}/health/ready`);
    await eventually(isAnswered);
  });

  await t.test("and in the console, each within three clicks", needsBrowser, async (t) => {
    const page = await openPage(t);
    await page.goto(`${stage.operator.adminUrl}/?token=${onCall}`);
    const follow = async (...names: (string | RegExp)[]) => {
      for (const name of names) await page.getByRole("link", { name, exact: true }).first().click();
    };
    await follow("Calls", "echo");
    await page.getByRole("link", { name: /tools.deny: ech\*/ }).waitFor();
    await follow("Calls", "ann", "Any time");
    await eventually(async () => {
      assert.deepEqual(await page.locator(".calls a.tool").allInnerTexts(), ["echo", "read_file"]);
      assert.deepEqual((await page.locator(".credentials a.tool").allInnerTexts()).sort(), ["ci", "laptop"]);
    });
    await follow("Servers");
    await page.getByLabel("Search").fill("delete_file");
    await follow(/Who can call delete_file/);
    const named = await page.getByRole("region", { name: "Who can call delete_file?" }).locator("tbody").innerText();
    assert.ok(/ann/.test(named) && !/bob/.test(named), named);
  });

  await t.test("a call's explanation says who decided on it", async () => {
    await call(one.url, "write_file", { "x-api-key": "desk" });
    const approval = await until(async () => (await ask("api-key-of-manager", "approvals")).body[0]?.approval_id);
    const body = JSON.stringify({ decision: "deny" });
    assert.equal(
      (await ask("api-key-of-manager", `approvals/${approval}/resolve`, { method: "POST", body })).status,
      200,
    );
    await eventually(async () => {
      const held = (await callsOf("tool=write_file")).at(-1);
      const { records } = (await ask(onCall, `calls/${held.correlation_id}`)).body;
      const decision = records.find(({ record }) => record.event_type === "ToolApprovalDenied");
      assert.match(decision.record.decided_by, /manager/);
    });
  });

  await t.test("the last records of a deleted server arrive", async () => {
    await call(two.url, "read_file", { "x-api-key": "ci" });
    await s.kubectl("delete", "mcpserver", "files", "--wait=false");
    await until(async () => (await ask(onCall, `mcp_servers/${id}`)).status === 404);
    await call(two.url, "list_directory", { "x-api-key": "ci" });
    await two.stop("SIGTERM");
    await eventually(async () => assert.equal((await callsOf("tool=list_directory")).length, 1));
  });
  await index.stop();
});
