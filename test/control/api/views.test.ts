import assert from "node:assert/strict";
import { test, type TestContext } from "node:test";
import { createApi } from "../../../control/api/api.ts";
import { authUsers } from "../../../control/api/auth-users.ts";
import { RecentRefusals } from "../../../control/api/recent-refusals.ts";
import { serverUsers } from "../../../control/api/server-users.ts";
import { bearer, controlOver, logger, newApiKey } from "../../support/tokens.ts";
import { guardedMock, SERVER } from "../../support/gateway.ts";
import { mcpGateway, policy, server } from "../../support/manifests.ts";
import { toolCall } from "../../support/raw-client.ts";
import { until } from "../../support/wait.ts";
import { answerOf, mounted } from "../../support/api-scene.ts";

const keys = {
  admin: newApiKey({ principal: "admin", groups: ["sre"] }),
  viewer: newApiKey({ principal: "viewer" }),
  acme: newApiKey({ principal: "admin", tenant: "acme" }),
  owner: newApiKey({ principal: "owner" }),
};
const authOf = (roles: Record<string, string>, ...holders: any[]): any => ({
  apiKeys: holders.map(({ entry }) => entry),
  roleAssignments: Object.entries(roles).map(([principal, role]) => ({ principal, role })),
});
const verdictCount = (subject: string, count = 1) => ({
  eventType: "ToolCallRefused",
  subject,
  rule: { source: "default:test" },
  reason: "refused",
  count,
});

async function apiOver(t: TestContext, resources: object) {
  const { control } = controlOver(t, resources);
  await control.compiler.refresh();
  const auth = authOf({ admin: "admin", viewer: "viewer" }, keys.admin, keys.viewer, keys.acme);
  const own = authUsers(auth, { trustedNetworks: [], logger });
  const authenticate = async (token) => (await own.authenticate(token)) ?? serverUsers(control.compiler)(token);
  const origin = await mounted(t, "/api", createApi({ ...control, blocks: {} as any, authenticate, logger }));
  const get = (who: keyof typeof keys, path: string) => answerOf(`${origin}/api${path}`, bearer(keys[who].key));
  return { control, origin, get };
}

test("a user learns who they are, and a stranger nothing", async (t) => {
  const { get, origin } = await apiOver(t, { servers: [server()] });
  assert.deepEqual((await get("admin", "/me")).body, { id: "admin", groups: ["sre"], tenant: null });
  assert.equal((await get("acme", "/me")).body.tenant, "acme");
  for (const path of ["me", "refusals", "mcp_servers/files.team-a/detail", "mcp_servers/files.team-a/tools"]) {
    assert.equal((await answerOf(`${origin}/api/${path}`)).status, 401, path);
  }
});

test("a real gateway's tools, acknowledgement and refusals show in the API", async (t) => {
  const policies = [policy("files", { defaultAction: "Allow", tools: { deny: ["echo"] } })];
  const { control, get } = await apiOver(t, { servers: [server()], policies });
  const { sidecar, client, server: upstream } = await guardedMock(t, { bare: true });
  const identity = { serverUid: SERVER.uid, namespace: "team-a", replica: "pod" };
  const link = control.sidecars.attach(identity, (push) => sidecar.inner.receive(push));
  sidecar.inner.connect((report) => queueMicrotask(() => link.receive(report)));
  const detail = await until(async () => {
    const { body } = await get("admin", "/mcp_servers/files.team-a/detail");
    return body.state === "ready" && body;
  });
  assert.ok(detail.tools.includes("echo"));
  const [{ name, acknowledged, snapshot_id, upstream: health }] = detail.replicas_detail;
  assert.deepEqual([name, acknowledged, snapshot_id, health], ["pod", true, detail.snapshot_id, "up"]);
  const { tools } = (await get("viewer", "/mcp_servers/files.team-a/tools")).body;
  assert.deepEqual(
    tools,
    detail.tools.map((name) => ({ name })),
  );

  for (let i = 0; i < 3; i++) await client.send(toolCall("echo"));
  const [row] = await until(async () => {
    const { refusals } = (await get("admin", "/refusals")).body;
    return refusals.reduce((sum, { count }) => sum + count, 0) === 3 && refusals;
  });
  assert.deepEqual(upstream.toolCalls, []);
  const [{ source, policy_id }] = detail.policies;
  assert.deepEqual([row.server, row.subject, row.policy_id], ["files.team-a", "echo", policy_id]);
  assert.deepEqual(row.rule, { source, field: "tools.deny", pattern: "echo" });

  const since = (ms: number) => get("admin", `/refusals?since=${new Date(Date.parse(row.at) + ms).toISOString()}`);
  assert.equal((await since(9999)).body.refusals[0].at, row.at);
  assert.deepEqual((await since(10_000)).body.refusals, []);
  for (const bad of ["1", "", "2027-13-01T00:00:00Z", "a&since=b"]) {
    assert.equal((await get("admin", `/refusals?since=${bad}`)).status, 422, bad);
  }
});

test("a replica's rejection and drift are shown as reported", async (t) => {
  const { control, get } = await apiOver(t, { servers: [server()] });
  control.sidecars
    .attach({ serverUid: SERVER.uid, namespace: "team-a", replica: "pod" }, () => {})
    .receive({
      type: "report",
      bootId: "boot",
      rejected: { revision: 1, reason: "not understood" },
      upstream: { state: "down", detail: "no answer" },
      drift: { violationType: "count", detail: "too many tools", action: "alert" },
    });
  const { body } = await get("viewer", "/mcp_servers/files.team-a/detail");
  const [{ acknowledged, rejected, upstream_detail }] = body.replicas_detail;
  assert.deepEqual([acknowledged, rejected, upstream_detail], [false, "not understood", "no answer"]);
  assert.deepEqual(body.drift, { violation_type: "count", detail: "too many tools", action: "alert" });
});

test("a server's rules need policy:read, and a tenant's user sees no other tenant's", async (t) => {
  const [digest, tenants] = ["a".repeat(64), { acme: { deny: ["a"] }, globex: { deny: ["b"] } }];
  const pins = { echo: digest };
  const files = server("files", {
    toolAccess: { tenants },
    promptAccess: { tenants },
    resourceAccess: { tenants },
    toolProjection: { pins, tenantOverrides: { acme: { pins }, globex: { pins } } },
  });
  const { get } = await apiOver(t, { servers: [files], policies: [policy("files")] });
  const seenBy = async (who) => (await get(who, "/mcp_servers/files.team-a/detail")).body;
  const [acme, viewer, admin] = [await seenBy("acme"), await seenBy("viewer"), await seenBy("admin")];
  assert.doesNotMatch(JSON.stringify(acme), /globex/);
  assert.deepEqual(acme.guards.toolAccess.tenants, { acme: tenants.acme });
  assert.deepEqual(
    acme.pins,
    [null, "acme"].map((tenant) => ({ tool: "echo", digest, tenant })),
  );
  assert.deepEqual([viewer.policies, viewer.guards], [null, null]);
  assert.deepEqual([admin.policies.length, admin.pins.length, admin.guards.toolAccess.tenants], [1, 3, tenants]);
});

test("refusals need audit:read on their own server, and are closed to a tenant's user", async (t) => {
  const [files, other] = [server("files", { auth: authOf({ owner: "auditor" }, keys.owner) }), server("other")];
  const { control, get } = await apiOver(t, { servers: [files, other] });
  const subjects = async (who) => (await get(who, "/refusals")).body.refusals.map(({ subject }) => subject).sort();
  control.sidecars.emit("refusals", other, [verdictCount("of-other")]);
  control.sidecars.emit("gatewayRefusals", mcpGateway("files"), [verdictCount("of-gateway")]);
  assert.deepEqual(await subjects("owner"), []);
  control.sidecars.emit("refusals", files, [verdictCount("of-files")]);
  assert.deepEqual(await subjects("owner"), ["of-files"]);
  assert.deepEqual(await subjects("admin"), ["of-files", "of-gateway", "of-other"]);
  for (const who of ["viewer", "acme"] as const) assert.equal((await get(who, "/refusals")).status, 403);
});

test("like refusals share a row, and one server's flood drops only its own oldest", () => {
  const recent = new RecentRefusals(4);
  const [quiet, noisy] = [server("quiet"), server("noisy")];
  for (const now of [0, 9999, 10_000]) recent.add(quiet, [verdictCount("echo", 2)], now);
  for (let i = 0; i < 50; i++) recent.add(noisy, [verdictCount(`tool-${i}`)], 20_000);
  const kept = recent
    .histories()
    .map(({ rows, hasDropped }) => [[...rows.values()].map(({ subject, count }) => `${subject} ${count}`), hasDropped]);
  assert.deepEqual(kept, [
    [["echo 4", "echo 2"], false],
    [["tool-48 1", "tool-49 1"], true],
  ]);
});
