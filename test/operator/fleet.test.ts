import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { describe, type TestContext, test } from "node:test";
import { podsOf } from "../support/cluster/programs.ts";
import { API_VERSION } from "../../crds/common.ts";
import { RawClient, stateless } from "../support/raw-client.ts";
import { call, eventually, reconnected, scene, startStage, until } from "../support/operator/scene.ts";

const stage = (await startStage())!;
const FLEET = "hangar-system";

const manifest = (kind: string, name: string, spec: object, namespace?: string) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, namespace },
  spec,
});
const kubectl = (command: string) => stage.cluster.kubectl(command.split(" "));
const describes = (what: string, ...patterns: RegExp[]) =>
  eventually(async () => {
    const text = await kubectl(`describe ${what}`);
    for (const pattern of patterns) assert.match(text, pattern);
  });

async function passes(url: string, tool: string, headers = {}) {
  const { message } = await call(url, tool, headers);
  return message.result !== undefined && !message.result.isError;
}

async function api(token: string, method: string, path: string, body?: object) {
  const response = await fetch(`${stage.operator.adminUrl}/api${path}`, {
    method,
    headers: { authorization: `Bearer ${token.trim()}` },
    body: JSON.stringify(body),
  });
  return { status: response.status, body: (await response.json()) as any };
}

async function running(t: TestContext, spec = {}, replicas = 1) {
  const s = await scene(t, stage.cluster);
  await stage.cluster.apply(s.server({ ...spec, replicas }));
  const sidecars = await s.sidecars(replicas);
  await s.reaches("server", "Ready=True/ProviderReady");
  return { ...s, all: sidecars, url: sidecars[0].url };
}

describe("the fleet", { skip: !stage && "no Kubernetes" }, () => {
  test("a ServiceAccount token is accepted, and one with another audience is not", async (t) => {
    const s = await running(t, { auth: { serviceAccounts: { namespaces: ["default"] } } });
    await s.reaches("server", "CallersAuthenticated=True/Authenticated");
    const bearer = async (flags: string) => ({
      authorization: `Bearer ${(await kubectl(`create token default ${flags}`)).trim()}`,
    });
    const own = `--audience=files.${s.namespace}`;
    for (const flags of ["-n default --audience=files.elsewhere", "-n default"])
      assert.equal((await call(s.url, "echo", await bearer(flags))).status, 401, flags);
    assert.equal(await passes(s.url, "echo", await bearer(`-n ${s.namespace} ${own}`)), false);
    assert.deepEqual(s.mock.toolCalls, []);
    assert.equal(await passes(s.url, "echo", await bearer(`-n default ${own}`)), true);
  });

  test("the NetworkPolicy opens only when every live sidecar has acknowledged auth", async (t) => {
    const s = await scene(t, stage.cluster);
    const isOpen = async () => !(await s.get("networkPolicy", "mcp-files-ingress")).spec.ingress[0].from;
    await stage.cluster.apply(s.server());
    await podsOf(stage.cluster, s.namespace, "files");
    await s.reaches("server", "L7Delivered=False/AwaitingAcknowledgement");
    const auth = { allowAnonymous: true };
    await stage.cluster.apply(s.server({ auth }));
    await s.reaches("server", "L7Delivered=False/AwaitingAcknowledgement");
    assert.equal(await isOpen(), false);
    await stage.cluster.apply(s.server({ auth, replicas: 0 }));
    await until(isOpen);
  });

  test("a guardrail and a block reach every matching sidecar and show in kubectl describe", async (t) => {
    const guardrail = (deny: string) =>
      manifest("MCPClusterEgressPolicy", "floor", {
        mode: "Enforce",
        namespaceSelector: { matchLabels: { floor: "yes" } },
        upstreams: [{ name: "all", tools: { deny: [deny] } }],
      });
    await stage.cluster.apply(guardrail("delete_*"));
    const [a, b] = await Promise.all([running(t), running(t)]);
    await a.reaches("guardrail", "Ready=True/NoServers", "floor");
    const reach = (count: number, wanted: string) =>
      until(async () => (await a.reaches("guardrail", wanted, "floor")).acknowledgedReplicas === count);

    await kubectl(`label namespace ${a.namespace} floor=yes`);
    await reach(1, "Ready=True/Enforcing");
    assert.equal(await passes(b.url, "delete_file"), true);
    b.mock.requests.length = 0;

    // A namespace that comes under the guardrail after a bad edit gets the last good rules.
    await stage.cluster.apply(guardrail("[z-a]"));
    await reach(1, "Stalled=True/InvalidRule");
    await kubectl(`label namespace ${b.namespace} floor=yes`);
    await reach(2, "Stalled=True/InvalidRule");
    assert.deepEqual(
      (await b.reaches("server", "Closed=False/Governed")).policies.map(({ kind }) => kind),
      ["MCPClusterEgressPolicy"],
    );

    const servers = [a, b].map(({ namespace }) => `files.${namespace}`);
    await stage.cluster.apply(manifest("MCPBlock", "stop", { servers, tools: ["write_*"], reason: "drill" }, FLEET));
    await kubectl(`wait -n ${FLEET} --for=condition=Blocking --timeout=60s mcpblock/stop`);
    for (const s of [a, b]) {
      assert.deepEqual(
        [await passes(s.url, "delete_file"), await passes(s.url, "write_file"), await passes(s.url, "echo")],
        [false, false, true],
      );
      assert.deepEqual(
        s.mock.toolCalls.map(({ name }) => name),
        ["echo"],
      );
    }
    const onBoth = (reason: string) => servers.map((id) => new RegExp(`${reason} .*${id}`));
    await describes("guardrail floor", ...onBoth("EgressPolicySet"), ...onBoth("EgressPolicyEnforced"));
    await describes(
      `-n ${FLEET} mcpblock stop`,
      /Acknowledged Replicas: +2/,
      ...onBoth("BlockSet"),
      ...onBoth("ToolCallRefused"),
    );
    await kubectl(`delete -n ${FLEET} mcpblock/stop guardrail/floor`);
    await describes(
      `-n ${b.namespace} mcpserver files`,
      /BlockSet .*stop/,
      /BlockLifted /,
      /EgressPolicyCleared .*Guardrail/,
    );
    await until(() => passes(b.url, "write_file"));
  });

  test("policies never overwrite each other, and namespaces never collide", async (t) => {
    const [a, b] = await Promise.all([running(t), running(t)]);
    const second = { ...a.policy(["write_*"]), metadata: { name: "second", namespace: a.namespace } };
    const block = (name: string, spec: object, namespace = a.namespace) => manifest("MCPBlock", name, spec, namespace);
    const expiresAt = new Date(Date.now() + 2000).toISOString();
    await stage.cluster.apply(
      a.policy(),
      second,
      block("abroad", { servers: [`files.${b.namespace}`] }),
      block("bare", { servers: ["files"] }, FLEET),
      block("brief", { expiresAt }),
    );
    await a.reaches("block", "Stalled=True/ServerOutOfReach", "abroad");
    await a.reaches("block", "Ready=True/Expired", "brief");
    await describes(`-n ${FLEET} mcpblock bare`, /ServerNotFound/, /files\.<namespace>/);
    await a.reaches("policy", "Ready=True/Enforcing", "second");
    await a.reaches("policy", "Ready=True/Enforcing");
    const outcomes = (url: string) =>
      Promise.all(["delete_file", "write_file", "echo"].map((tool) => passes(url, tool)));
    assert.deepEqual(await outcomes(a.url), [false, false, true]);
    assert.deepEqual(
      a.mock.toolCalls.map(({ name }) => name),
      ["echo"],
    );
    assert.deepEqual(await outcomes(b.url), [true, true, true]);
    await a.kubectl("delete", "mcpegresspolicy", "second");
    await eventually(async () => assert.deepEqual(await outcomes(a.url), [false, true, true]));
  });

  test("a right in one namespace, server or tenant opens no fleet-wide route", async (t) => {
    const apiKeys = [{ principal: "owner" }, { principal: "acme-admin", tenant: "acme" }].map((key) => ({
      ...key,
      sha256: createHash("sha256").update(`mcp_${key.principal}`).digest("hex"),
    }));
    const s = await running(t, {
      auth: { apiKeys, roleAssignments: apiKeys.map(({ principal }) => ({ principal, role: "admin" })) },
    });
    const [owner, acme] = ["mcp_owner", "mcp_acme-admin"];
    await s.kubectl("create", "role", "blocks", "--verb=create,list", "--resource=mcpblocks");
    await s.kubectl("create", "rolebinding", "blocks", "--role=blocks", `--serviceaccount=${s.namespace}:default`);
    const team = await s.kubectl("create", "token", "default");
    const status = async (...args: Parameters<typeof api>) => (await api(...args)).status;
    const own = { namespace: s.namespace, name: "own", spec: { tools: ["write_file"] } };
    await until(async () => (await status(team, "POST", "/blocks", own)) === 201);
    for (const token of [team, owner, acme]) {
      assert.equal(await status(token, "POST", "/blocks", { name: "everything", spec: {} }), 403);
      assert.equal(await status(token, "GET", `/blocks?namespace=${FLEET}`), 403);
      assert.equal(await status(token, "DELETE", "/blocks/everything"), 403);
      assert.equal(await status(token, "DELETE", `/blocks/own.${s.namespace}`), 403);
      assert.equal(await status(token, "POST", "/admin/tools/files.default/echo/withdraw"), 403);
    }
    assert.doesNotMatch(await kubectl("get mcpblocks -A"), /everything/);
    assert.equal(await status(team, "POST", "/blocks", own), 409);
    assert.equal(await status(team, "POST", "/blocks", { ...own, spec: { tool: ["echo"] } }), 422);
    assert.equal(await status(team, "POST", "/blocks", { ...own, spec: { servers: ["files.default"] } }), 422);
    await eventually(async () =>
      assert.deepEqual(
        (await api(team, "GET", "/blocks")).body.blocks.map(({ name }) => name),
        ["own"],
      ),
    );

    const tools = `/admin/tools/files.${s.namespace}`;
    for (const verb of ["withdraw", "restore"])
      for (const body of [undefined, { tenant_id: null }, { tenant_id: "other" }])
        assert.equal(await status(acme, "POST", `${tools}/echo/${verb}`, body), 403);
    const echoes = (expected: boolean[]) =>
      eventually(async () =>
        assert.deepEqual(
          await Promise.all([owner, acme].map((key) => passes(s.url, "echo", { "x-api-key": key }))),
          expected,
        ),
      );
    assert.equal(await status(owner, "POST", `${tools}/*/withdraw`), 200);
    for (const _ of ["once", "again"])
      assert.equal(await status(acme, "POST", `${tools}/echo/withdraw`, { tenant_id: "acme" }), 200);
    await echoes([true, false]);
    await api(owner, "POST", `${tools}/echo/withdraw`);
    assert.equal((await api(acme, "POST", `${tools}/echo/restore`, { tenant_id: "acme" })).body.restored, true);
    await echoes([false, false]);
    await api(owner, "POST", `${tools}/echo/restore`);
    await echoes([true, true]);
  });

  const declared = (enforcementMode: string) => ({
    capabilities: { enforcementMode, tools: { expectedTools: ["echo", "read_file", "write_file", "delete_file"] } },
  });
  const list = (url: string) => new RawClient(url).send(...stateless({ jsonrpc: "2.0", id: 1, method: "tools/list" }));

  test("a changed pin shows with no call, and a block until it expires, while GitOps sees Ready", async (t) => {
    const s = await running(t, { toolProjection: { pins: { echo: "0".repeat(64) }, instructionsPin: "0".repeat(64) } });
    await s.reaches("server", "ToolsChanged=True/DigestMismatch");
    await describes(
      `-n ${s.namespace} mcpserver files`,
      /Warning +DigestMismatchEvent .*echo/,
      /Warning +DigestMismatchEvent .*instructions/,
      /not as pinned: the server's instructions, 'echo'/,
    );
    assert.deepEqual(s.mock.relayed, []);
    const block = (spec = {}) =>
      stage.cluster.apply(manifest("MCPBlock", "stop", { servers: ["files"], ...spec }, s.namespace));
    await block();
    await s.reaches("server", "RefusingCalls=True/Blocked");
    await s.reaches("server", "Ready=True/ProviderReady");
    await block({ expiresAt: new Date(Date.now() + 2000).toISOString() });
    await s.reaches("server", "RefusingCalls=True/ToolChanged");
    assert.equal((await s.get("server", "files")).status.ready, "True");
  });

  test("a drift block goes once every replica lists only what is declared", async (t) => {
    const s = await running(t, declared("block"));
    s.mock.options.tools = ["echo", "shell"];
    await list(s.url);
    await s.reaches("block", "Ready=True/Blocking", "drift-files");
    await s.reaches("server", "ViolationDetected=True/Blocked");
    s.mock.options.tools = ["echo"];
    await until(async () => (await list(s.url)) && !(await s.get("block", "drift-files")));
    await until(() => passes(s.url, "echo"));
  });

  test("a quarantine holds on every replica and after a restart, whatever block has its name", async (t) => {
    const s = await running(t, declared("quarantine"), 2);
    await s.reaches("server", "ViolationDetected=False/NoViolations");
    const narrower = { servers: ["files"], tools: ["nothing"] };
    await stage.cluster.apply(manifest("MCPBlock", "quarantine-files", narrower, s.namespace));
    await s.reaches("block", "Ready=True/Blocking", "quarantine-files");
    s.mock.options.tools = ["echo", "shell"];
    await list(s.url);
    await s.reaches("block", "Ready=True/Blocking", "quarantine-files.2");
    assert.deepEqual((await s.get("block", "quarantine-files")).spec, narrower);
    await describes(`-n ${s.namespace} mcpserver files`, /Quarantined/, /CapabilityViolationDetected .*shell/);
    await s.reaches("server", "RefusingCalls=True/Quarantined");
    await eventually(async () =>
      assert.match(
        await s.kubectl("get", "mcpserver"),
        /Degraded .* False .* every call is refused: .*quarantine-files/,
      ),
    );

    await s.kubectl("delete", "mcpblock", "quarantine-files", "quarantine-files.2");
    await until(async () => (await list(s.url)) && (await s.get("block", "quarantine-files")) !== undefined);
    await s.reaches("block", "Ready=True/Blocking", "quarantine-files");
    assert.equal((await s.get("block", "quarantine-files")).metadata.ownerReferences, undefined);
    s.mock.options.tools = ["echo"];
    await Promise.all([stage.operator.stop("SIGTERM"), s.all[0].stop()]);
    const sidecars = [await s.sidecarIn(s.all[0].pod), s.all[1]];
    const urls = sidecars.map(({ url }) => url);
    for (const url of urls) assert.equal(await passes(url, "echo"), false);
    stage.operator = await stage.launch();
    await Promise.all(sidecars.map(reconnected));
    await s.reaches("server", "Ready=True/ProviderReady");
    for (const url of urls) assert.equal(await passes(url, "echo"), false);
    assert.deepEqual(s.mock.toolCalls, []);

    await s.kubectl("delete", "mcpblock", "quarantine-files");
    for (const url of urls) await until(() => passes(url, "echo"));
    await s.reaches("server", "ViolationDetected=False/NoViolations");
  });
});
