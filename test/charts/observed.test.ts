import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { pino } from "pino";
import { parse } from "yaml";
import { brokerProgram } from "../../control/broker/program.ts";
import { openCallIndex } from "../../control/call-index/call-index.ts";
import { retentionOf } from "../../control/call-index/retention-flags.ts";
import { DRIFT_LABEL } from "../../control/drift.ts";
import { ServiceReplica } from "../../control/services/replica.ts";
import { issueServerCertificate, rotated } from "../../operator/identity/authority.ts";
import { listenOnLoopback } from "../support/listen.ts";
import { seriesAt } from "../support/series.ts";
import { ROOT } from "../support/cluster/cluster.ts";
import { call, eventually, scene, startStage, until } from "../support/operator/scene.ts";
import { sendJson } from "../support/recording-server.ts";
import { freePort } from "../support/wait.ts";
import { CHART, helm, render } from "../support/chart/chart.ts";
import { findTool, run } from "../support/chart/tools.ts";

const lua = await findTool("lua5.1");
const prometheus = await findTool("prometheus");
// The call index is on and never runs. The broker is off.
const stage = (await startStage({ "call-index-url": `https://127.0.0.1:${await freePort()}` }))!;
const ARGO = join(ROOT, "examples/gitops/argocd");

const luaString = (text: string) => `"${[...Buffer.from(text)].map((byte) => `\\${byte}`).join("")}"`;

function toLua(value: unknown): string {
  if (value === null) return "nil";
  if (typeof value === "string") return luaString(value);
  if (typeof value !== "object") return JSON.stringify(value);
  if (Array.isArray(value)) return `{${value.map(toLua).join(",")}}`;
  const fields = Object.entries(value).map(([key, item]) => `[${luaString(key)}]=${toLua(item)}`);
  return `{${fields.join(",")}}`;
}

/** The script sees `obj` and `ipairs` and nothing else, not even the methods of strings. */
function healthOf(script: string, object: object): Promise<string> {
  const program = `
    getmetatable("").__index = nil
    local health = setfenv(assert(loadstring(${luaString(script)})), {obj = ${toLua(object)}, ipairs = ipairs})()
    io.write(health.status, " ", health.message)`;
  return run(lua!, ["-"], program);
}

test("Argo CD's health script is right at each stage of each kind", { skip: !stage || !lua }, async (t) => {
  const { cluster } = stage;
  const { kubectl, get, mock, resource, server, policy, sidecars } = await scene(t, cluster);
  await kubectl("create", "configmap", "argocd-cm");
  await kubectl("patch", "configmap", "argocd-cm", "--type=merge", `--patch-file=${ARGO}/argocd-cm.patch`);
  const { data } = await get("configMap", "argocd-cm");
  assert.deepEqual([...new Set(Object.values(data))], [readFileSync(join(ARGO, "health.lua"), "utf8")]);
  const health = (object: any) => healthOf(data[`resource.customizations.health.mcp-hangar.io_${object.kind}`], object);
  const becomes = (type: "server" | "policy" | "group", wanted: RegExp) =>
    eventually(async () => assert.match(await health(await get(type)), wanted));
  // The API server's answer to a write is the object before the operator has seen it.
  const write = async (object: object) => {
    const written = await cluster.kubectl(["apply", "-f", "-", "-o", "json"], JSON.stringify(object));
    assert.match(await health(JSON.parse(written)), /^Progressing Waiting for the operator/);
  };

  await write(policy());
  await becomes("policy", /^Progressing TargetNotFound/);
  await write(server());
  await write(resource("MCPServerGroup", { selector: {} }));
  await becomes("server", /^Progressing \w+: /);
  await becomes("group", /^Progressing HealthyThresholdNotMet/);
  await sidecars();
  for (const type of ["server", "policy", "group"] as const) await becomes(type, /^Healthy/);

  await write(policy(["[z-a]"]));
  await becomes("policy", /^Degraded InvalidRule/);
  await write(server({ replicas: 0 }));
  await becomes("server", /^Healthy Cold/);
  await kubectl("delete", "mcpserver", "files");
  await write(resource("MCPServer", { mode: "remote", endpoint: `http://127.0.0.1:${mock.port}/mcp` }));
  await becomes("server", /^Degraded EndpointRefused/);
});

test("the program of `helm test` passes on a leader, and fails with no channel", {
  skip: !stage || !helm,
}, async () => {
  const [{ command }] = (await render()).find(({ kind }) => kind === "Pod").spec.containers;
  const adminPort = new URL(stage.operator.adminUrl).port;
  const check = (channelPort: number) =>
    run(process.execPath, [...command.slice(1), "127.0.0.1", adminPort, String(channelPort), "0"]);
  assert.match(await check(stage.channelPort), /the leader is ready/);
  await assert.rejects(check(await freePort()), /ECONNREFUSED/);
});

async function startPrometheus(t: TestContext, targets: Record<string, string>) {
  const { directory } = stage.cluster;
  const scrape_configs = Object.entries(targets).map(([job_name, url]) => ({
    job_name,
    scrape_interval: "500ms",
    static_configs: [{ targets: [new URL(url).host], labels: { namespace: "scraped" } }],
    honor_labels: job_name.endsWith("operator"),
  }));
  writeFileSync(join(directory, "prometheus.yml"), JSON.stringify({ scrape_configs }));
  const address = `127.0.0.1:${await freePort()}`;
  const flags = ["--config.file=prometheus.yml", "--storage.tsdb.path=tsdb", `--web.listen-address=${address}`];
  const child = spawn(prometheus!, flags, { cwd: directory, stdio: "ignore" });
  const closed = once(child, "close");
  t.after(() => child.kill("SIGKILL") && closed);
  return async (query: string): Promise<any[]> => {
    const reply: any = await (await fetch(`http://${address}/api/v1/query?${new URLSearchParams({ query })}`)).json();
    assert.equal(reply.status, "success", `${query}: ${reply.error}`);
    return reply.data.result;
  };
}

/** The metrics of a broker and a call index, which need no operator to have their names. */
async function serveServiceMetrics(t: TestContext) {
  const logger = pino({ level: "silent" });
  const database = { file: join(stage.cluster.directory, "index.db") };
  const { registry } = new ServiceReplica(brokerProgram({ database, trustedNetworks: [] } as any, logger), logger);
  const index = await openCallIndex(database, { retention: retentionOf({}), logger, registry });
  const listening = await listenOnLoopback(
    createServer((_, response) => void registry.metrics().then((text) => response.end(text))),
  );
  t.after(() => Promise.all([index.close(), listening.close()]));
  return `http://127.0.0.1:${listening.port}`;
}

const inDays = (days: number) => new Date(Date.now() + days * 86_400_000).toISOString().replace(/\.\d+Z$/, "Z");

/** A TLS Secret whose certificate, like its authority, ends in that many days. */
async function tlsSecret(namespace: string, days: number) {
  const [authority] = await rotated([], Date.parse(inDays(days - 365)));
  const { cert, key } = await issueServerCertificate(authority, "tools.example");
  const stringData = { "tls.crt": cert, "tls.key": key };
  return { apiVersion: "v1", kind: "Secret", metadata: { namespace, name: "tls" }, stringData };
}

test("a webhook's missing Secret or key shows in status, until it comes", { skip: !stage }, async (t) => {
  const s = await scene(t, stage.cluster);
  const name = s.namespace;
  const approvals = { notify: [{ webhook: { secretRef: { name } } }] };
  const namespaceSelector = { matchLabels: { "kubernetes.io/metadata.name": name } };
  const guardrail = s.resource("MCPClusterEgressPolicy", { mode: "Enforce", namespaceSelector, approvals });
  await stage.cluster.apply(s.server({ replicas: 0, toolAccess: { approvals } }), s.policy([], { approvals }), {
    ...guardrail,
    metadata: { name: "files" },
  });
  const says = (types: ("server" | "policy" | "guardrail")[], wanted: RegExp) =>
    eventually(async () => {
      for (const type of types) {
        const found = (await s.get(type)).status.conditions.find((each) => each.type === "WebhookSecretsFound");
        assert.match(`${found.status} ${found.message}`, wanted);
      }
    });
  const put = (namespace: string, key: string) =>
    stage.cluster.apply({
      apiVersion: "v1",
      kind: "Secret",
      metadata: { namespace, name },
      stringData: { [key]: "x" },
    });

  await says(["server", "policy", "guardrail"], /^False .*notify\[0\].*there is no Secret/);
  await s.reaches("policy", "Ready=True/Cold");
  await put(name, "address");
  await says(["server", "policy"], /^False .*has no key .url./);
  await put(name, "url");
  await says(["server", "policy"], /^True/);
  await says(["guardrail"], /^False .*hangar-system/);
  await put("hangar-system", "url");
  await says(["guardrail"], /^True/);
  await s.kubectl("delete", "secret", name);
  await says(["server", "policy"], /^False/);
  await s.kubectl("delete", "mcpclusteregresspolicy", "files");
});

test("in a real Prometheus every panel and alert has data, and faults fire and clear", {
  skip: !stage || !prometheus || !helm,
}, async (t) => {
  const { cluster, operator } = stage;
  const { namespace, kubectl, server, policy, resource, events, sidecars, reaches, mock } = await scene(t, cluster);
  mock.options.script = ({ message }, response) =>
    message?.params?.name === "write_file" &&
    sendJson(response, { jsonrpc: "2.0", id: message.id, error: { code: -32603, message: "the disk is full" } });
  await cluster.apply(server({ requiredPolicies: ["files"] }));
  const [{ url, adminUrl, pod }] = await sidecars();
  await call(url, "read_file"); // Refused, since a required policy is missing.
  const draft = { ...policy(["read_*"], { mode: "Audit" }), metadata: { namespace, name: "draft" } };
  await cluster.apply(policy(), draft);
  await reaches("policy", "Ready=True/Enforcing");
  const named = (name: string, object: object, labels = {}) => ({ ...object, metadata: { namespace, name, labels } });
  const auth = (days: number) => ({
    apiKeys: [{ name: "laptop", principal: "ann", sha256: "a".repeat(64), expiresAt: inDays(days) }],
  });
  const gateway = (spec: object) =>
    named("main", resource("MCPGateway", { listener: { tls: { secretName: "tls" } }, ...spec }));
  const typo = (deny: string) => named("typo", policy([deny], { targetRef: { kind: "MCPServer", name: "held" } }));
  const guardrail = (deny: string) => ({
    ...resource("MCPClusterEgressPolicy", {
      mode: "Audit",
      namespaceSelector: { matchLabels: { team: "none" } },
      upstreams: [{ name: "main", tools: { deny: [deny] } }],
    }),
    metadata: { name: "typo" },
  });
  // No node runs the pods of `held` and `main`, so they neither become ready nor acknowledge.
  await cluster.apply(
    await tlsSecret(namespace, 3),
    gateway({ auth: auth(3) }),
    named("held", server()),
    typo("[z-a]"),
    guardrail("[z-a]"),
    named("stop", resource("MCPBlock", { servers: ["held"] }), { [DRIFT_LABEL]: "quarantine" }),
  );
  for (const name of ["held", "main"]) await until(async () => (await kubectl("get", "services")).includes(name));
  // A quota makes the reconciles of a second server fail.
  await kubectl("create", "quota", "none", "--hard=services=0");
  await until(() => kubectl("get", "quota", "none", "-o=jsonpath={.status.hard}").then(Boolean));
  await cluster.apply({ ...server(), metadata: { namespace, name: "second" } });

  const monitors = await render({ monitoring: { podMonitors: { enabled: true } } });
  const monitor = (name: string) =>
    monitors.find(({ kind, metadata }) => kind === "PodMonitor" && metadata.name.endsWith(name)).spec;
  const jobOf = (name: string) => monitor(name).podMetricsEndpoints[0].relabelings.at(-1).replacement;
  const { selector, podMetricsEndpoints } = monitor("gateways");
  const [{ port, relabelings }] = podMetricsEndpoints;
  assert.partialDeepStrictEqual(pod.metadata.labels, selector.matchLabels);
  const container = pod.spec.initContainers.find(({ name }) => name === relabelings[0].regex);
  assert.partialDeepStrictEqual(container.ports, [{ name: port }]);
  const query = await startPrometheus(t, {
    [jobOf("operator")]: operator.adminUrl,
    [jobOf("gateways")]: adminUrl,
    services: await serveServiceMetrics(t),
  });

  const { panels, templating } = JSON.parse(readFileSync(join(CHART, "files/dashboard.json"), "utf8"));
  const servers = templating.list.find(({ name }) => name === "server");
  const { rules } = parse(readFileSync(join(CHART, "files/alerts.yaml"), "utf8")).groups[0];
  const queries: string[] = [
    servers.query.replace(/label_values\((\w+), (\w+)\)/, '$1{$2!=""}'),
    ...panels.flatMap(({ targets }) =>
      targets.map(({ expr }) => expr.replaceAll("$server", servers.allValue).replaceAll("$__rate_interval", "1m")),
    ),
    // With `bool`, an alert's expression has a value whether or not it fires.
    ...rules.map(({ expr }) => expr.replace(/ (\S+) ([\d.]+)$/, " $1 bool $2")),
  ];
  await eventually(
    async () => {
      for (const tool of ["read_file", "delete_file", "write_file", "no_such_tool"]) await call(url, tool);
      const empty: string[] = [];
      for (const text of queries)
        if (!(await query(text)).some(({ value }) => Number.isFinite(Number(value[1])))) empty.push(text);
      assert.deepEqual(empty, []);
    },
    { intervalMs: 500, timeoutMs: 120_000, what: "data for every query" },
  );
  // The latest scrape may have run out of its half second.
  await eventually(async () =>
    assert.deepEqual(await query(rules.find(({ alert }) => alert === "HangarOperatorDown").expr), []),
  );

  const { tests } = parse(readFileSync(join(import.meta.dirname, "alerts-test.yaml"), "utf8"));
  const inputs = tests.flatMap(({ input_series = [] }) => input_series);
  for (const { series } of inputs.filter(({ series }) => series.startsWith("mcp_"))) {
    const withTheseLabels = series.replace(/="[^"]*"/g, '!=""');
    await eventually(async () => assert.notDeepEqual(await query(withTheseLabels), [], `no program has ${series}`));
  }

  const firing = async (name: string) =>
    (await query(rules.find(({ alert }) => alert === name).expr))
      .filter(({ metric }) => [namespace, "hangar-system"].includes(metric.namespace))
      .map(({ metric }) => `${metric.namespace}/${metric.name ?? metric.controller}`)
      .sort();
  const fire = (wanted: Record<string, string[]>) =>
    eventually(async () => {
      for (const [name, subjects] of Object.entries(wanted)) assert.deepEqual(await firing(name), subjects, name);
    });
  const faults = {
    HangarGatewayDown: [`${namespace}/main`],
    HangarPolicyInvalid: ["hangar-system/typo", `${namespace}/typo`],
    HangarBlockNotAcknowledged: [`${namespace}/stop`],
    HangarServerQuarantined: [`${namespace}/held`],
    HangarCertificateExpiring: [`${namespace}/main`],
    HangarApiKeyExpiring: [`${namespace}/main`],
    HangarReconcileFailing: [`${namespace}/mcpserver`],
  };
  await fire({ ...faults, HangarServiceDown: ["hangar-system/hangar-gate-call-index"] });
  for (const certificate of ["ca", "peer"])
    await eventually(async () => {
      const ends = `mcp_operator_certificate_expiry_timestamp_seconds{certificate="${certificate}"}`;
      assert.notDeepEqual(await query(`${ends} - time() > 300 * 86400`), []);
    });
  await eventually(async () =>
    assert.partialDeepStrictEqual(await events("MCPEgressPolicy", "CompileFailed"), [
      { type: "Warning", regarding: { name: "typo" } },
    ]),
  );
  await until(async () =>
    /typo/.test(
      await kubectl(
        "get",
        "events",
        "-A",
        "--field-selector=reason=CompileFailed,involvedObject.kind=MCPClusterEgressPolicy",
      ),
    ),
  );

  await kubectl("delete", "quota/none", "mcpblock/stop", "mcpserver/second");
  await cluster.apply(
    await tlsSecret(namespace, 90),
    gateway({ auth: auth(90), replicas: 0 }),
    typo("a"),
    guardrail("a"),
  );
  await fire(Object.fromEntries(Object.keys(faults).map((name) => [name, []])));

  await kubectl("delete", "mcpservers,mcpgateways,mcpegresspolicies,mcpclusteregresspolicies", "--all");
  await eventually(async () =>
    assert.deepEqual(
      (await seriesAt(operator.adminUrl)).filter((one) => one.includes(namespace) || one.includes("typo")),
      [],
    ),
  );
});
