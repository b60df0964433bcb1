// What the steps on the real node share.
import assert from "node:assert/strict";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { Client } from "@modelcontextprotocol/sdk/client/index.js";
import { StreamableHTTPClientTransport } from "@modelcontextprotocol/sdk/client/streamableHttp.js";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { SERVER_NAME_LABEL } from "../../operator/manifests/metadata.ts";
import { ROOT } from "../../scripts/bundle.ts";
import { stopEnforcing } from "./enforcer.ts";
import { MCP_GATEWAY, NAMESPACE } from "./manifests.ts";
import { apply, eventually, kubectlIn, testcluster, until } from "./tools.ts";

export const SYSTEM = "hangar-system";
const RELEASE = "hangar-gate";
export const CHART = [join(ROOT, "charts/hangar-gate"), "-f", join(ROOT, "test/emulated-values.yaml"), "--wait"];
/** Runs whatever `--only` says. */
export const SETUP = {};
export const LONG = { skip: Boolean(process.env.TEST_NODE_SHORT) && "not in the short form" };

export const kubectl = kubectlIn(NAMESPACE);
export const system = kubectlIn(SYSTEM);
export const helm = (verb: string, ...args: string[]) =>
  testcluster(["helm", verb, RELEASE, "-n", SYSTEM, "--timeout=10m", ...args]);
export const get = async (...args: string[]) => JSON.parse(await kubectl("get", "-o", "json", ...args));
export const podsOf = async (server: string) => (await get("pods", "-l", `${SERVER_NAME_LABEL}=${server}`)).items;
export const serverOutput = (pod, ...flags: string[]) => kubectl("logs", pod.metadata.name, "-c", "server", ...flags);
export const inServer = (pod, ...command: string[]) =>
  kubectl("exec", pod.metadata.name, "-c", "server", "--", ...command);
export const podUrl = (pod) => `http://${pod.status.podIP}:${GATEWAY_PORTS.mcp}/mcp`;
export const containerRuns = async (server: string) =>
  (await podsOf(server)).flatMap(({ status }) =>
    [...status.initContainerStatuses, ...status.containerStatuses].map(({ containerID }) => containerID),
  );
export const recordsIn = (log: string) =>
  log
    .split("\n")
    .filter((line) => line.includes('"event_type"'))
    .map((line) => JSON.parse(line));
const RUNNING_OPERATORS = ["--selector=app.kubernetes.io/component=operator", "--field-selector=status.phase=Running"];
export const operatorGone = () =>
  until(async () => (await system("get", "pods", "-o", "name", ...RUNNING_OPERATORS)) === "");

/** Waits until the server is Ready as now specified, with just this many pods, and gives them. */
export const ready = (name: string, replicas = 1) =>
  until(async () => {
    const { metadata, status } = await get("mcpserver", name);
    const condition = status.conditions.find(({ type }) => type === "Ready");
    assert.equal(condition.status, "True", JSON.stringify(status.conditions));
    assert.deepEqual([status.observedGeneration, status.readyReplicas], [metadata.generation, replicas]);
    const pods = await podsOf(name);
    assert.equal(pods.length, replicas);
    return pods;
  });

/** Waits until every gateway holds the policy as now specified. */
export const acknowledged = (name: string) =>
  eventually(async () => {
    const { metadata, status } = await get("mcpegresspolicy", name);
    const isReady = status.conditions.some(({ type, status }) => type === "Ready" && status === "True");
    assert.ok(isReady && status.observedGeneration === metadata.generation, JSON.stringify(status));
  });

/** This process has no cluster DNS, so the endpoint's name gives way to its Service's address. */
async function serviceUrl(name: string) {
  const url = new URL((await get("mcpserver", name)).status.endpoint);
  url.hostname = (await get("service", url.hostname.split(".")[0]!)).spec.clusterIP;
  return url;
}

export async function connect(url: URL, options = {}) {
  const client = new Client({ name: "test", version: "1" });
  const transport = new StreamableHTTPClientTransport(url, options);
  await client.connect(transport, { timeout: 120_000 });
  const call = (name: string, args = {}): Promise<any> =>
    client.callTool({ name, arguments: args }, undefined, { timeout: 400_000 });
  return {
    call,
    toolNames: async () => (await client.listTools(undefined, { timeout: 120_000 })).tools.map(({ name }) => name),
    async text(name: string, args = {}) {
      const { isError, content } = await call(name, args);
      assert.ok(!isError, JSON.stringify(content));
      return content[0].text;
    },
    isDenied: async (name: string, args = {}) => {
      const { isError, _meta } = await call(name, args);
      return isError === true && _meta?.["mcp-hangar.io/verdict"] !== undefined;
    },
    close: () =>
      transport
        .terminateSession()
        .catch(() => {})
        .then(() => client.close()),
  };
}

export async function session(t: TestContext, name: string, options = {}) {
  const url = await serviceUrl(name);
  // kube-proxy learns of a ready pod a moment after the operator does.
  const client = await until(() => connect(url, options));
  t.after(client.close);
  return client;
}

/** The ServiceAccount `admin`, whose tokens may do anything in the API. */
export const addAdministrator = () =>
  apply(
    { apiVersion: "v1", kind: "ServiceAccount", metadata: { name: "admin", namespace: SYSTEM } },
    {
      apiVersion: "rbac.authorization.k8s.io/v1",
      kind: "ClusterRoleBinding",
      metadata: { name: "tester" },
      roleRef: { apiGroup: "rbac.authorization.k8s.io", kind: "ClusterRole", name: "cluster-admin" },
      subjects: [{ kind: "ServiceAccount", name: "admin", namespace: SYSTEM }],
    },
  );

export async function clear() {
  await stopEnforcing();
  await helm("uninstall", "--ignore-not-found");
  await kubectl("delete", "namespace", ...MCP_GATEWAY.teams, MCP_GATEWAY.platform, SYSTEM, "--ignore-not-found");
}

let hasFailed = false;
/** Each step builds on the last, so the first failure shows the cluster's state and ends the run. */
export function step(name: string, options: object, body: (t: TestContext) => Promise<unknown>) {
  if (options !== SETUP && !name.includes(process.env.TEST_NODE_ONLY ?? "")) return;
  test(name, options, async (t) => {
    if (hasFailed) return t.skip("an earlier step failed");
    await body(t).catch(async (error) => {
      hasFailed = true;
      console.error(await kubectl("get", "pods,events", "--all-namespaces"));
      throw error;
    });
  });
}
