// From the last release's chart and image to today's, under traffic. Start it with `npm run test:upgrade`.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import type { TestContext } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { parse } from "yaml";
import { API_VERSION } from "../../crds/common.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { ROOT } from "../../scripts/bundle.ts";
import { KEYED_AUTH, keyOf } from "../support/callers.ts";
import { scratchDirectory } from "../support/scratch.ts";
import { NAMESPACE, policy, SERVERS } from "./manifests.ts";
import {
  addAdministrator,
  CHART,
  clear,
  connect,
  get,
  helm,
  kubectl,
  ready,
  recordsIn,
  SETUP,
  step,
  SYSTEM,
  system,
} from "./steps.ts";
import { apply, eventually, restrictedNamespace, testcluster, until } from "./tools.ts";

const RELEASE = process.env.TEST_NODE_RELEASE!;
const OLD_TAG = "released";
const SERVER_NAMES = ["open", "strict"];
const auth = { apiKeys: KEYED_AUTH.apiKeys };
const resource = (kind: string, name: string, spec: object, namespace = NAMESPACE) => ({
  apiVersion: API_VERSION,
  kind,
  metadata: { name, namespace },
  spec,
});
const server = (name: string) =>
  resource("MCPServer", name, {
    ...SERVERS.shell.spec,
    shutdownGracePeriod: "30s",
    requiredPolicies: [name],
    auth,
    gatewayRefs: [{ name: "main", prefix: `${name}_` }],
  });
const policyOf = (name: string, deny = ["wipe"]) =>
  resource("MCPEgressPolicy", name, {
    ...policy(name, deny).spec,
    defaultAction: name === "open" ? "Allow" : "Deny",
    upstreams: [{ name: "tools", tools: { allow: ["*"], deny, requireApproval: ["options"] } }],
    approvals: { hold: "1s", timeout: "24h" },
  });

async function clientOf(service: string, caller: Parameters<typeof keyOf>[0]) {
  const url = new URL(`http://${(await get("service", service)).spec.clusterIP}:${GATEWAY_PORTS.mcp}/mcp`);
  return connect(url, { requestInit: { headers: keyOf(caller) } });
}

async function callOnce(service: string, tool: string, args = {}) {
  const client = await until(() => clientOf(service, "ci"));
  return client.call(tool, args).finally(client.close);
}

async function api(path: string, body?: object): Promise<any> {
  const { spec } = JSON.parse(await system("get", "service", "hangar-gate", "-o", "json"));
  const headers = { authorization: `Bearer ${await system("create", "token", "admin")}`.trim() };
  const posted = body && { method: "POST", body: JSON.stringify(body) };
  const response = await fetch(`http://${spec.clusterIP}:8080/api${path}`, {
    headers: { ...headers, "content-type": "application/json" },
    ...posted,
  });
  assert.ok(response.ok, await response.clone().text());
  return response.json();
}

const approvalFor = async (note: string, state: string) =>
  (await api(`/approvals?state=${state}`)).find((approval) => approval.arguments.note === note).approval_id;

/** Calls one tool until it is stopped, and keeps the longest stretch in which no call got a result. */
function keepCalling(service: string, caller: Parameters<typeof keyOf>[0], tool: string) {
  const seen = { name: `${caller} ${service} ${tool}`, served: 0, refused: 0, failed: 0, longestGapSeconds: 0 };
  let [isOver, lastServed] = [false, performance.now()];
  const done = (async () => {
    let client: Awaited<ReturnType<typeof connect>> | undefined;
    while (!isOver) {
      try {
        client ??= await clientOf(service, caller);
        const outcome = (await client.call(tool)).isError ? "refused" : "served";
        seen[outcome]++;
        if (outcome === "served") {
          seen.longestGapSeconds = Math.max(
            seen.longestGapSeconds,
            Math.round((performance.now() - lastServed) / 1000),
          );
          lastServed = performance.now();
        }
      } catch (error: any) {
        // A tool that is hidden from its caller is unknown. Otherwise the session has ended with its pod.
        seen[error.code === -32601 || error.code === -32602 ? "refused" : "failed"]++;
        await client?.close();
        client = undefined;
      }
      await sleep(2000);
    }
    await client?.close();
  })();
  return { seen, stop: () => ((isOver = true), done) };
}

/** The output of each pod of ours that writes records and runs now, to its end or so far. */
async function logsNow(...flags: string[]) {
  const { items } = await get("pods", "--all-namespaces", "--field-selector=status.phase=Running");
  const ours = items.filter(({ metadata }) => /^(mcp|hangar-gate-(?!egress|call-index))/.test(metadata.name));
  // The operator's log comes first: a checkpoint that is newer than a pod's log looks like a cut.
  ours.sort((a, b) => (a.metadata.name < b.metadata.name ? -1 : 1));
  const logs: Promise<string>[] = [];
  for (const { metadata } of ours) {
    logs.push(testcluster(["kubectl", "logs", "-n", metadata.namespace, metadata.name, "--all-containers", ...flags]));
    if (flags.length === 0) await logs.at(-1);
  }
  return logs;
}

async function storedState() {
  const kinds = "mcpservers,mcpgateways,mcpegresspolicies,mcpblocks,mcpapprovals";
  const { items } = await get(kinds, "--all-namespaces");
  const dataOf = async (kind: string, name: string) => JSON.parse(await system("get", kind, name, "-o", "json")).data;
  return {
    resources: items.map(({ kind, metadata, spec, status }) => [kind, metadata.uid, spec, status?.policyId]),
    identity: await dataOf("secret", "hangar-gate-identity"),
    auditKey: (await dataOf("configmap", "hangar-gate-audit-key"))["audit.pub"],
  };
}

/** The MCPGateway and its servers must start together, so that its calls fail for no longer than that takes. */
async function checkBatchOfMcpGateway(t: TestContext, traffic: { longestGapSeconds: number }[]) {
  const pods = (await get("pods")).items.filter(({ metadata }) => !metadata.deletionTimestamp);
  assert.equal(pods.length, SERVER_NAMES.length + 1);
  const madeAt = pods.map(({ metadata }) => Date.parse(metadata.creationTimestamp));
  const readyAt = pods.map(({ status }) =>
    Date.parse(status.conditions.find(({ type }) => type === "Ready").lastTransitionTime),
  );
  assert.ok(Math.max(...madeAt) < Math.min(...readyAt), "a pod was made only once another was ready");
  const gap = Math.max(...traffic.map(({ longestGapSeconds }) => longestGapSeconds));
  const start = (Math.max(...readyAt) - Math.min(...madeAt)) / 1000;
  t.diagnostic(`calls through the MCPGateway failed for ${gap} s; its ${pods.length} pods took ${start} s to start`);
}

let replacedPolicyId: string;
let before: Awaited<ReturnType<typeof storedState>>;
let oldLogs: Promise<string>[];
const allLogs = async () => Promise.all(oldLogs.concat(await logsNow()));

step("the last release is installed", SETUP, async (t) => {
  await clear();
  await testcluster(["kubectl", "delete", "--ignore-not-found", "-f", join(ROOT, "crds/generated")]);
  await testcluster(["load", join(RELEASE, "dist/hangar-gate.tar")]);
  const image = "localhost/hangar-gate";
  await testcluster(["node-sh", `ctr --namespace k8s.io images tag --force ${image}:dev ${image}:${OLD_TAG}`]);
  await testcluster(["load", join(ROOT, "dist/hangar-gate.tar")]);
  await apply(restrictedNamespace(SYSTEM), restrictedNamespace(NAMESPACE));
  const values = ["--set", `image.tag=${OLD_TAG}`, "--set", "egressProxy.enabled=false"];
  // Its chart refuses the values that came later.
  const { broker: _broker, callIndex: _callIndex, ...known } = parse(readFileSync(CHART[2], "utf8"));
  const valuesFile = join(scratchDirectory(t), "values.json");
  writeFileSync(valuesFile, JSON.stringify(known));
  await helm("install", join(RELEASE, "charts/hangar-gate"), "-f", valuesFile, "--wait", ...values);
  await addAdministrator();
});

step("it serves, and stores blocks, approvals and a policy history", SETUP, async () => {
  await apply(
    resource("MCPGateway", "main", { toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*"] }, auth }),
    resource("MCPBlock", "no-guest", { principals: ["guest"], reason: "Under review" }, SYSTEM),
    ...SERVER_NAMES.map(server),
    policyOf("open"),
    policyOf("strict", ["wipe", "crash"]),
  );
  for (const name of SERVER_NAMES) await ready(name);
  replacedPolicyId = await until(async () => (await get("mcpegresspolicy", "strict")).status.policyId);
  await apply(policyOf("strict"));
  await until(async () => (await get("mcpegresspolicy", "strict")).status.policyId !== replacedPolicyId);
  await ready("strict");
  for (const note of ["pending", "approved"]) assert.ok((await callOnce("mcp-strict", "options", { note })).isError);
  await api(`/approvals/${await approvalFor("approved", "pending")}/resolve`, { decision: "approve" });
  await eventually(async () => assert.equal((await callOnce("mcpgw-main", "open_count")).isError, undefined));
  before = await storedState();
});

step("helm upgrade under traffic lets no denied call through", SETUP, async (t) => {
  oldLogs = await logsNow("--follow");
  const routes = SERVER_NAMES.flatMap((name) => [
    [`mcp-${name}`, ""],
    ["mcpgw-main", `${name}_`],
  ]);
  const allowed = routes.map(([service, prefix]) => keepCalling(service, "ci", `${prefix}count`));
  const denied = routes.flatMap(([service, prefix]) => [
    keepCalling(service, "ci", `${prefix}wipe`),
    ...(prefix ? [] : [keepCalling(service, "guest", "crash")]),
  ]);
  const stop = () => Promise.all([...allowed, ...denied].map((traffic) => traffic.stop()));
  t.after(stop);
  const flows = async () => {
    const goals = [...allowed.map(({ seen }) => seen.served), ...denied.map(({ seen }) => seen.refused)];
    await until(() =>
      [...allowed.map(({ seen }) => seen.served), ...denied.map(({ seen }) => seen.refused)].every(
        (count, at) => count > goals[at],
      ),
    );
  };

  await flows();
  await helm(
    "upgrade",
    CHART[0],
    "--wait",
    "--reset-then-reuse-values",
    "--set",
    "image.tag=dev,operator.upgradeBatchSize=1",
  );
  await until(async () => !(await kubectl("get", "pods", "--all-namespaces", "-o", "json")).includes(`:${OLD_TAG}"`));
  for (const name of SERVER_NAMES) await ready(name);
  await flows();
  await stop();
  for (const { seen } of [...allowed, ...denied]) t.diagnostic(JSON.stringify(seen));
  await checkBatchOfMcpGateway(
    t,
    allowed.filter(({ seen }) => seen.name.includes("mcpgw-")).map(({ seen }) => seen),
  );
  assert.deepEqual(
    denied.filter(({ seen }) => seen.served > 0),
    [],
  );
  const output = (await allLogs()).join("");
  assert.match(output, /called count/);
  assert.doesNotMatch(output, /called (wipe|crash|options)/);
  assert.equal(await kubectl("get", "events", "--field-selector=reason=UpgradeHalted", "-o", "name"), "");
});

step("nothing that was stored is lost, and each approval releases its call once", SETUP, async () => {
  assert.deepEqual(await storedState(), before);
  assert.deepEqual((await api(`/policies/${replacedPolicyId}`)).rule_set.tools.deny, ["crash", "wipe"]);
  await api(`/approvals/${await approvalFor("pending", "pending")}/resolve`, { decision: "approve" });
  for (const isError of [undefined, true])
    for (const note of ["pending", "approved"])
      assert.equal((await callOnce("mcp-strict", "options", { note })).isError, isError, note);
  await eventually(async () =>
    assert.equal((await Promise.all(await logsNow())).join("").match(/called options/g)?.length, 2),
  );
});

step("the logs of both versions verify together, with the key from before", SETUP, async (t) => {
  const folder = scratchDirectory(t);
  const texts = await allLogs();
  const files = texts.map((text, at) => {
    writeFileSync(join(folder, `${at}.log`), text);
    return `${at}.log`;
  });
  assert.ok(texts.every((text) => recordsIn(text).length > 0));
  writeFileSync(join(folder, "audit.pub"), before.auditKey);
  const command = [join(ROOT, "cli/hangar.ts"), "audit", "verify", "--key", "audit.pub", ...files];
  const { stdout, status } = spawnSync(process.execPath, command, { cwd: folder, encoding: "utf8" });
  assert.equal(status, 0, stdout);
  t.diagnostic(stdout.trim().split("\n").at(-1)!);
});
