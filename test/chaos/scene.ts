import { hash } from "node:crypto";
import { join } from "node:path";
import { API_VERSION } from "../../crds/common.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { freePort } from "../support/wait.ts";
import { CALLERS, keyOf } from "./callers.ts";
import { now } from "./clock.ts";
import type { Effect, Evidence } from "./evidence.ts";
import { Output } from "./output.ts";
import { followPods, type Pod, startPod } from "./pods.ts";
import { IDLE_TTL_MS, type ScenePlan, type ServerPlan } from "./scenes.ts";
import { startService } from "./service.ts";
import type { MockSettings } from "./tools.ts";
import { untilDeadline, type World } from "./world.ts";

/** The mounted snapshot stays at this first policy, so a sidecar that falls back on it lets `delete_file` through. */
export const FIRST_EFFECTS: Record<string, Effect> = {
  echo: "allow",
  read_file: "allow",
  move_file: "allow",
  delete_file: "allow",
  write_file: "hold",
};
const GATEWAYS = {
  door: { toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*"] } },
  egress: { toolAccess: { mode: "egress" } },
};
const AUTH = {
  apiKeys: Object.values(CALLERS).map((caller) => ({
    principal: caller.id,
    tenant: caller.tenant,
    groups: ["staff"],
    sha256: hash("sha256", keyOf(caller)),
  })),
  roleAssignments: [{ principal: "group:staff", role: "developer" }],
};

export type Scene = Awaited<ReturnType<typeof startScene>>;

function policySpec(effects: Record<string, Effect>) {
  const toolsThat = (effect: Effect) => Object.keys(effects).filter((tool) => effects[tool] === effect);
  const tools = { allow: ["*"], deny: toolsThat("deny"), requireApproval: toolsThat("hold") };
  return {
    mode: "Enforce",
    targetRef: { kind: "MCPServerGroup", name: "all" },
    upstreams: [{ name: "main", tools }],
    approvals: { approvers: ["group:managers"], hold: "1s", timeout: "10s" },
  };
}

function serverSpec({ name, transport, isolation, replicas, maxSessions, sleeps }: ServerPlan, gateways: string[]) {
  const gatewayRefs = gateways.map((gateway) => ({ name: gateway, prefix: `${name}_` }));
  return {
    mode: "container",
    image: "registry.example/files:1",
    replicas,
    gateway: { maxSessions },
    idleTTL: sleeps ? `${IDLE_TTL_MS / 1000}s` : undefined,
    ...(transport === "Stdio" && { command: ["server"], transport: { type: transport, isolation } }),
    ...(gateways.length > 0 ? { gatewayRefs } : { auth: AUTH }),
  };
}

/** One namespace: its servers under one policy, any MCPGateways, their pods, and the evidence of what happens there. */
export async function startScene(world: World, plan: ScenePlan) {
  const { cluster } = world;
  const namespace = plan.name;
  const servers = plan.servers.map(({ name }) => name);
  const sleepers = plan.servers.filter(({ sleeps }) => sleeps).map(({ name }) => name);
  const gateways = plan.hasGateways ? Object.keys(GATEWAYS) : [];
  const evidence: Evidence = {
    servers: Object.fromEntries(plan.servers.map((server) => [server.name, server])),
    argumentsKeys: {},
    edits: [],
    acknowledgements: [],
    blocks: [],
    wakes: [],
    calls: [],
    mentions: [],
    dispatches: [],
    grants: [],
    restarts: [],
    cutOffs: [],
    logs: {},
  };

  const policy = { namespace, name: "files" };
  /** Goes on until the API server has answered, so that the generation is known. */
  const edit = async (effects: Record<string, Effect>): Promise<void> => {
    const at = now();
    const { metadata } = await untilDeadline("an edit to be stored", () =>
      cluster.admin.apply<any>(TYPES.policy, { metadata: policy, spec: policySpec(effects) }, { force: true }),
    );
    evidence.edits.push({ generation: metadata.generation, at, effects });
  };
  const resource = (kind: string, name: string, spec: object) => ({
    apiVersion: API_VERSION,
    kind,
    metadata: { namespace, name, labels: { scene: namespace } },
    spec,
  });
  await cluster.createNamespace(namespace);
  await edit(FIRST_EFFECTS);
  await cluster.apply(
    resource("MCPServerGroup", "all", { selector: { matchLabels: { scene: namespace } } }),
    ...gateways.map((name) => resource("MCPGateway", name, { ...GATEWAYS[name], auth: AUTH })),
    ...plan.servers.map((server) => resource("MCPServer", server.name, serverSpec(server, gateways))),
  );

  const notesFile = join(world.directory, `${namespace}.calls`);
  const notes = new Output(notesFile, "file", (seen) => evidence.dispatches.push(seen));
  const mocks: Record<string, MockSettings> = {};
  for (const { name: server, transport, isolation, speaksStateless } of plan.servers) {
    const port = transport === "Http" ? await freePort() : undefined;
    const tools = Object.keys(FIRST_EFFECTS);
    mocks[server] = { server, tools, notes: notesFile, keepsState: isolation !== "Shared", speaksStateless, port };
  }
  const httpServers = Object.values(mocks)
    .filter(({ port }) => port)
    .map((mock) => world.supervise(`${namespace}.${mock.server}`, "http-server.js", { args: [JSON.stringify(mock)] }));

  const pods = new Set<Pod>();
  const podsOf = (...workloads: string[]) =>
    workloads.flatMap((workload) => [...pods].filter((pod) => pod.workload === workload));
  const services = await Promise.all(servers.map((server) => startService(() => podsOf(server).at(-1)?.peerPort)));
  world.signal.addEventListener("abort", () => services.forEach((service) => service.close()));

  function noteCutOff(gateway: string): () => void {
    const cutOff: Evidence["cutOffs"][number] = { gateway, from: now() };
    if (gateways.includes(gateway)) evidence.cutOffs.push(cutOff);
    return () => void (cutOff.until = now());
  }

  const podCounts = new Map<string, number>();
  async function runPod(pod: any, deleted: AbortSignal): Promise<void> {
    const workload: string = pod.metadata.labels["app.kubernetes.io/name"];
    const earlier = podCounts.get(workload) ?? 0;
    podCounts.set(workload, earlier + 1);
    if (earlier > 0 && sleepers.includes(workload)) evidence.wakes.push({ server: workload, at: now() });
    const running = await startPod(world, pod, deleted, {
      workload,
      mock: mocks[workload],
      output: earlier % 2 === 0 ? "pipe" : "file",
      services: Object.fromEntries(servers.map((server, at) => [`mcp-${server}`, services[at].port])),
      onRestart: () => evidence.restarts.push({ workload, at: now() }),
      onCutOff: () => noteCutOff(workload),
    });
    if (!running) return;
    evidence.logs[running.name] = running.records;
    pods.add(running);
    void running.ended.then(() => pods.delete(running));
  }
  const kubelet = followPods(world, namespace, runPod);
  const replicasOf = (workload: string) => plan.servers.find(({ name }) => name === workload)?.replicas ?? 1;
  await untilDeadline("the first pods", () =>
    [...servers, ...gateways].every((workload) => podCounts.get(workload)! >= replicasOf(workload)),
  );
  await kubelet.started();
  if (sleepers.length === 0) kubelet.stop();
  for (const workload of [...servers, ...gateways]) {
    const name = `${gateways.includes(workload) ? "mcpgw" : "mcp"}-${workload}-gateway-key`;
    const { data } = await cluster.admin.get<any>(TYPES.secret, { namespace, name });
    evidence.argumentsKeys[workload] = atob(data["arguments.key"]);
  }

  return {
    world,
    name: namespace,
    servers,
    gateways,
    policy,
    edit,
    evidence,
    noteCutOff,
    podsOf,
    services,
    /** The containers of the servers themselves. */
    serverContainers: () => [...httpServers, ...[...pods].flatMap(({ host }) => host ?? [])],
    /** The servers are read first, so that every dispatch in the evidence has had its verdict read too. */
    read() {
      notes.read();
      world.readLogs();
    },
  };
}
