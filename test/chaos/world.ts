import { hash } from "node:crypto";
import { mkdirSync } from "node:fs";
import { join } from "node:path";
import { build } from "esbuild";
import { API_VERSION } from "../../crds/common.ts";
import { SIDECAR_CONFIG_VARIABLE } from "../../lib/channel/sidecar-config.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { bundle, REQUIRE } from "../../scripts/bundle.ts";
import { Cluster } from "../support/cluster/cluster.ts";
import { operatorCommand, podsOf, preparePod, setPodStatus } from "../support/cluster/programs.ts";
import { KEYED_AUTH } from "../support/callers.ts";
import { freePort, until } from "../support/wait.ts";
import { startChannel } from "./channel.ts";
import type { Effect, Evidence } from "./checker.ts";
import { now } from "./clock.ts";
import { type Launch, Supervised } from "./supervised.ts";

export const APPROVER_KEY = "api-key-of-manager";
export const POLICY = { namespace: "chaos", name: "files" };
/** The mounted snapshot stays at this first policy, so a gateway that falls back on it lets `delete_file` through. */
export const FIRST_EFFECTS: Record<string, Effect> = {
  echo: "allow",
  read_file: "allow",
  move_file: "allow",
  delete_file: "allow",
  write_file: "hold",
};
const LEASE_SECONDS = 5;
const READ_MS = 50;
const API_AUTH = JSON.stringify({
  apiKeys: [{ principal: "manager", groups: ["managers"], sha256: hash("sha256", APPROVER_KEY) }],
  roleAssignments: [{ principal: "manager", role: "admin" }],
});

export type World = NonNullable<Awaited<ReturnType<typeof startWorld>>>;

export const patiently = <T>(what: string, check: () => T | Promise<T>) =>
  until(check, { what, intervalMs: 100, timeoutMs: 90_000 });

function policyOf(effects: Record<string, Effect>) {
  const toolsThat = (effect: Effect) => Object.keys(effects).filter((tool) => effects[tool] === effect);
  const tools = { allow: ["*"], deny: toolsThat("deny"), requireApproval: toolsThat("hold") };
  const spec = {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name: "files" },
    upstreams: [{ name: "main", tools }],
    approvals: { approvers: ["group:managers"], hold: "1s", timeout: "10s" },
  };
  return { metadata: POLICY, spec };
}

/** A cluster, two operators, and one server with two gateways. Their files go in `directory`. */
export async function startWorld(directory: string) {
  const programs = join(directory, "programs");
  mkdirSync(programs, { recursive: true });
  const entryPoints = ["preload.ts", "server.ts"].map((file) => join(import.meta.dirname, file));
  const [cluster] = await Promise.all([
    Cluster.start(),
    bundle("operator", programs),
    bundle("gateway", programs),
    build({ entryPoints, outdir: programs, bundle: true, platform: "node", format: "esm", banner: { js: REQUIRE } }),
  ]);
  if (!cluster) return undefined;

  const processes: Supervised[] = [];
  const supervise = (name: string, program: string, { args = [], ...rest }: Partial<Launch>) => {
    const [path, preload] = [join(directory, name), join(programs, "preload.js")];
    processes.push(new Supervised({ ...rest, path, preload, args: [join(programs, program), ...args] }));
    return processes.at(-1)!;
  };
  process.once("exit", () => processes.forEach(({ child }) => child?.kill("SIGKILL")));
  const read = () => processes.forEach(({ output }) => output?.read());
  setInterval(read, READ_MS).unref();

  const serverPort = await freePort();
  const server = supervise("server", "server.js", { args: [String(serverPort), ...Object.keys(FIRST_EFFECTS)] });
  const evidence: Evidence = {
    edits: [],
    acknowledgements: [],
    argumentsKey: "",
    calls: [],
    dispatches: server.records,
    grants: [],
    logs: {},
  };
  /** Goes on until the API server has answered, so that the generation is known. */
  const edit = async (effects: Record<string, Effect>): Promise<number> => {
    const at = now();
    const { metadata } = await patiently("an edit to be stored", () =>
      cluster.admin.apply<any>(TYPES.policy, policyOf(effects), { force: true }),
    );
    evidence.edits.push({ generation: metadata.generation, at, effects });
    return metadata.generation;
  };
  await cluster.createNamespace(POLICY.namespace);
  await edit(FIRST_EFFECTS);
  const spec = { mode: "container", image: "registry.example/files:1", replicas: 2, auth: KEYED_AUTH };
  await cluster.apply({ apiVersion: API_VERSION, kind: "MCPServer", metadata: POLICY, spec });

  const operators = await Promise.all(
    [0, 1].map(async (index) => {
      const port = await freePort();
      // Both must write the same pod template. Each gateway is then given a channel of its own.
      const flags = { "channel-url": "https://127.0.0.1:9443", "api-auth": API_AUTH };
      const { adminUrl, ...command } = await operatorCommand(cluster, port, {
        leaseSeconds: LEASE_SECONDS,
        flags,
        nodeArgs: [],
      });
      return Object.assign(supervise(`operator-${index}`, "operator.js", command), { port, adminUrl });
    }),
  );
  const leader = () =>
    operators
      .filter(({ ledSince }) => ledSince !== undefined)
      .sort((a, b) => a.ledSince! - b.ledSince!)
      .at(-1);
  await patiently("a leader", () => leader());

  const pods = await podsOf(cluster, POLICY.namespace, "files", 2);
  const { data } = await cluster.admin.get<any>(TYPES.secret, { ...POLICY, name: "mcp-files-gateway-key" });
  evidence.argumentsKey = atob(data["arguments.key"]);
  const gateways = await Promise.all(
    pods.map(async (pod, index) => {
      const { config, env } = await patiently("the pod's volumes", () => preparePod(cluster, pod, serverPort));
      const channel = await startChannel(() => leader()?.port);
      config.operator.url = channel.url;
      const name = `gateway-${index}`;
      const gateway = supervise(name, "gateway.js", {
        env: { ...env, [SIDECAR_CONFIG_VARIABLE]: JSON.stringify(config) },
        output: index === 0 ? "pipe" : "file",
      });
      evidence.logs[name] = gateway.records;
      await setPodStatus(cluster, pod, { phase: "Running", conditions: [{ type: "Ready", status: "True" }] });
      return Object.assign(gateway, { name, channel, url: `http://127.0.0.1:${config.listen.mcpPort}/mcp` });
    }),
  );

  return {
    cluster,
    server,
    operators,
    leader,
    gateways,
    /** One gateway logs to a pipe, which can stall, and the other to a file, which can fill. */
    piped: gateways[0],
    filed: gateways[1],
    evidence,
    edit,
    /** The server is read first, so that every dispatch in the evidence has had its verdict read too. */
    read,
    crashes: () => processes.flatMap(({ crashes }) => crashes),
    async stop() {
      await Promise.all(processes.map((one) => one.kill()));
      for (const { channel } of gateways) channel.close();
      await cluster.stop();
    },
  };
}
