import assert from "node:assert/strict";
import { after, type TestContext } from "node:test";
import { API_VERSION } from "../../../crds/common.ts";
import { TYPES } from "../../../operator/kube/objects.ts";
import { startApiProxy } from "../cluster/api-proxy.ts";
import { Cluster } from "../cluster/cluster.ts";
import { podsOf, startGateway, startOperator } from "../cluster/programs.ts";
import { RawClient, stateless, toolCall } from "../raw-client.ts";
import { startRecordingServer } from "../recording-server.ts";
import { freePort, waiting } from "../wait.ts";
import { kstatus } from "./kstatus.ts";

/** One cluster for a test file, with an operator that reaches it through the proxy. */
export async function startStage(always = {}) {
  const cluster = await Cluster.start();
  if (!cluster) return undefined;
  const proxy = await startApiProxy(cluster);
  after(() => cluster.stop().then(proxy.close));
  const channelPort = await freePort();
  const launch = async (flags = {}) => {
    const operator = await startOperator(cluster, channelPort, { apiUrl: proxy.url, flags: { ...always, ...flags } });
    await operator.ready();
    return operator;
  };
  /** An operator exits when its CRDs go back, so it is stopped meanwhile, as in an upgrade. */
  const applyAsReleased = async (...items: object[]) => {
    await stage.operator.stop("SIGTERM");
    await cluster.applyAsReleased(...items);
    stage.operator = await launch();
  };
  const stage = { cluster, proxy, channelPort, launch, applyAsReleased, operator: await launch() };
  return stage;
}

export const { eventually, until } = waiting({ intervalMs: 100, timeoutMs: 120_000 });
export const call = (url: string, tool: string, headers = {}) =>
  new RawClient(url).send(...stateless(toolCall(tool), headers));

/** Waits until a sidecar that was cut off has had a push. A status may still be the last leader's, so it cannot tell. */
export const reconnected = ({ adminUrl }: { adminUrl: string }) =>
  eventually(async () => assert.match(await (await fetch(`${adminUrl}/metrics`)).text(), /snapshot_stale\{.*\} 0$/m));

const SERVICE_ACCOUNT = { apiVersion: "v1", kind: "ServiceAccount", plural: "serviceaccounts" };
let scenes = 0;

/** A namespace for one test, with a server and a policy both named `files`, and a mock behind its sidecars. */
export async function scene(t: TestContext, cluster: Cluster) {
  const namespace = `scene-${++scenes}`;
  await cluster.createNamespace(namespace);
  // A controller makes it. Until then a token is refused, and so is a pod, whose ReplicaSet keeps that first reason.
  await until(async () => cluster.admin.get(SERVICE_ACCOUNT, { namespace, name: "default" }));
  const mock = await startRecordingServer();
  t.after(mock.close);
  const resource = (kind: string, spec: object) => ({
    apiVersion: API_VERSION,
    kind,
    metadata: { name: "files", namespace },
    spec,
  });
  const get = (type: keyof typeof TYPES, name = "files") =>
    cluster.admin.get<any>(TYPES[type], { namespace: type === "guardrail" ? undefined : namespace, name });
  return {
    namespace,
    mock,
    resource,
    get,
    kubectl: (...args: string[]) => cluster.kubectl(["-n", namespace, ...args]),
    server: (spec = {}) => resource("MCPServer", { mode: "container", image: "registry.example/files:1", ...spec }),
    policy: (deny = ["delete_*"], spec = {}) =>
      resource("MCPEgressPolicy", {
        mode: "Enforce",
        targetRef: { kind: "MCPServer", name: "files" },
        upstreams: [{ name: "main", tools: { allow: ["*"], deny } }],
        ...spec,
      }),
    /** Waits for `Type=Status/Reason` on the current generation, and gives the status. */
    reaches: (type: "server" | "gateway" | "policy" | "group" | "block" | "guardrail", wanted: string, name?: string) =>
      until(async () => {
        const { metadata, status } = await get(type, name);
        assert.equal(status.observedGeneration, metadata.generation);
        const found = status.conditions.map((condition) => `${condition.type}=${condition.status}/${condition.reason}`);
        assert.ok(found.includes(wanted), `${wanted} is not in ${JSON.stringify(status.conditions)}`);
        return status;
      }),
    /** Waits until Flux would give this answer, with this reason on Ready, and gives Ready's message. */
    looks: (type: "server" | "policy" | "group", answer: ReturnType<typeof kstatus>, reason: string) =>
      until(async () => {
        const resource = await get(type);
        const ready = resource.status.conditions.find((condition) => condition.type === "Ready");
        assert.equal(resource.status.observedGeneration, resource.metadata.generation);
        assert.deepEqual([kstatus(resource), ready.reason], [answer, reason], JSON.stringify(ready));
        return ready.message as string;
      }),
    /** Waits for the pod that is not among these. */
    nextPod: (...known: any[]) =>
      until(async () => {
        const { items } = await cluster.admin.list<any>(TYPES.pod, { namespace });
        return items.find(({ metadata }) => known.every((pod) => pod.metadata.uid !== metadata.uid));
      }),
    async sidecarIn(pod: any) {
      const sidecar = await startGateway(cluster, pod, mock.port);
      t.after(() => sidecar.stop());
      return sidecar;
    },
    events: async (kind: string, reason: string) =>
      (await cluster.admin.list<any>(TYPES.event, { namespace })).items.filter(
        (event) => event.regarding.kind === kind && event.reason === reason,
      ),
    async sidecars(count = 1) {
      const pods = await podsOf(cluster, namespace, "files", count);
      const sidecars = await Promise.all(
        pods.map(async (pod) => Object.assign(await startGateway(cluster, pod, mock.port), { pod })),
      );
      t.after(() => Promise.all(sidecars.map((sidecar) => sidecar.stop())));
      return sidecars;
    },
    /** Calls the denied tool until the test ends. The function waits for more refusals, and checks the mock. */
    hammer(url: string) {
      let refused = 0;
      void (async () => {
        while (!t.signal.aborted) {
          const reply = await call(url, "delete_file").catch(() => undefined);
          if (reply?.message?.result?.isError || reply?.message?.error) refused++;
          await new Promise((resolve) => setTimeout(resolve, 10));
        }
      })();
      return async () => {
        const goal = refused + 10;
        const leaked = () => mock.toolCalls.filter(({ name }) => name === "delete_file");
        await until(() => refused >= goal || leaked().length > 0);
        assert.deepEqual(leaked(), []);
      };
    },
  };
}
