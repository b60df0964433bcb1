import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { POD_IP_VARIABLE, POD_NAME_VARIABLE, SIDECAR_CONFIG_VARIABLE } from "../../../lib/channel/sidecar-config.ts";
import { TYPES } from "../../../operator/kube/objects.ts";
import { entryOf } from "../entries.ts";
import { freePort, until } from "../wait.ts";
import type { Cluster, Program } from "./cluster.ts";

export function untilOk(program: Program, url: string, body = "") {
  const isOk = async (response: Response) => (await response.text()).includes(body) && response.ok;
  return until(() => fetch(url).then(isOk), { timeoutMs: 90_000, intervalMs: 100 }).catch((cause) => {
    throw new Error(`${url} never answered:\n${program.stderr}`, { cause });
  });
}

/** The arguments and environment that run the operator under its ServiceAccount. */
export async function operatorCommand(
  cluster: Cluster,
  channelPort: number,
  options: {
    apiUrl?: string;
    leaseSeconds?: number;
    flags?: Record<string, string | number | string[]>;
    podName?: string;
    nodeArgs?: string[];
  } = {},
) {
  const { server, caData } = cluster.config.getCurrentCluster()!;
  const token = await cluster.kubectl(["create", "token", "hangar-gate", "-n", "hangar-system"]);
  const kubeconfig = join(mkdtempSync(join(cluster.directory, "operator-")), "kubeconfig");
  writeFileSync(
    kubeconfig,
    JSON.stringify({
      "current-context": "test",
      contexts: [{ name: "test", context: { cluster: "test", user: "operator" } }],
      clusters: [{ name: "test", cluster: { server: options.apiUrl ?? server, "certificate-authority-data": caData } }],
      users: [{ name: "operator", user: { token: token.trim() } }],
    }),
  );
  const adminPort = await freePort();
  const flags = {
    namespace: "hangar-system",
    "gateway-image": "localhost/hangar-gate:dev",
    "channel-url": `https://127.0.0.1:${channelPort}`,
    "channel-port": channelPort,
    "admin-port": adminPort,
    "bind-address": "127.0.0.1",
    "trust-network": "127.0.0.2/32",
    "lease-seconds": options.leaseSeconds ?? 30,
    ...options.flags,
  };
  return {
    args: [
      ...(options.nodeArgs ?? [entryOf("operator", "operator/main.ts")]),
      ...Object.entries(flags).flatMap(([flag, values]) => [values].flat().map((value) => `--${flag}=${value}`)),
    ],
    env: { KUBECONFIG: kubeconfig, POD_NAME: options.podName },
    adminUrl: `http://127.0.0.1:${adminPort}`,
  };
}

/** `ready` waits until it leads. */
export async function startOperator(...settings: Parameters<typeof operatorCommand>) {
  const { args, env, adminUrl } = await operatorCommand(...settings);
  const program = settings[0].run(args, env);
  return Object.assign(program, { adminUrl, ready: () => untilOk(program, `${adminUrl}/health/ready`, "leader") });
}

export function podsOf(cluster: Cluster, namespace: string, server: string, count = 1): Promise<any[]> {
  return until(
    async () => {
      const { items } = await cluster.admin.list(TYPES.pod, {
        namespace,
        labelSelector: `mcp-hangar.io/provider=${server}`,
      });
      return items.length === count && items;
    },
    { intervalMs: 100, timeoutMs: 90_000 },
  );
}

export async function podToken(cluster: Cluster, { metadata, spec }: any, audience: string): Promise<string> {
  const binding = [
    "--bound-object-kind=Pod",
    `--bound-object-name=${metadata.name}`,
    `--bound-object-uid=${metadata.uid}`,
  ];
  return (
    await cluster.kubectl([
      "create",
      "token",
      spec?.serviceAccountName ?? "default",
      "-n",
      metadata.namespace,
      `--audience=${audience}`,
      ...binding,
    ])
  ).trim();
}

/** The files that the kubelet would put in a volume. */
async function filesOf(cluster: Cluster, pod: any, source: any): Promise<[string, string | Buffer][]> {
  const { configMap, secret, projected, serviceAccountToken: token } = source;
  if (projected) return (await Promise.all(projected.sources.map((part) => filesOf(cluster, pod, part)))).flat() as any;
  if (token) return [[token.path, await podToken(cluster, pod, token.audience)]];
  if (!configMap && !secret) return [];
  const { name, secretName, items } = configMap ?? secret;
  const address = { namespace: pod.metadata.namespace, name: name ?? secretName };
  const { data } = await cluster.admin.get<any>(secret ? TYPES.secret : TYPES.configMap, address);
  return (items ?? Object.keys(data).map((key) => ({ key, path: key }))).map(({ key, path }) => [
    path,
    Buffer.from(data[key], secret ? "base64" : "utf8"),
  ]);
}

export function setPodStatus(cluster: Cluster, { metadata: { name, namespace } }: any, status: object) {
  return cluster.admin.apply(TYPES.pod, { metadata: { name, namespace }, status }, { force: true, status: true });
}

/** Fills a container's volumes below `root`, and gives `text` with their paths rewritten. */
export async function mountVolumes(cluster: Cluster, pod: any, container: any, root: string, text: string) {
  for (const { name, mountPath } of container.volumeMounts) {
    mkdirSync(join(root, mountPath), { recursive: true });
    const volume = pod.spec.volumes.find((found) => found.name === name);
    for (const [file, content] of await filesOf(cluster, pod, volume))
      writeFileSync(join(root, mountPath, file), content);
    for (const before of ['"', "="]) text = text.replaceAll(before + mountPath, before + join(root, mountPath));
  }
  return text;
}

/** Runs a pod of the broker or the call index as a local process. Its volume outlasts it. */
export async function startService(cluster: Cluster, pod: any, channelPort: number, port: number) {
  const [container] = pod.spec.containers;
  const root = join(cluster.directory, container.name);
  const args = JSON.parse(await mountVolumes(cluster, pod, container, root, JSON.stringify(container.args)));
  const adminPort = await freePort();
  const local = [`--channel-url=https://127.0.0.1:${channelPort}`, `--port=${port}`, `--admin-port=${adminPort}`];
  const program = cluster.run(
    [
      entryOf(container.name, `control/${container.name}/main.ts`),
      ...args,
      ...local,
      "--bind-address=127.0.0.1",
      "--drain-seconds=4",
    ],
    {},
  );
  const adminUrl = `http://127.0.0.1:${adminPort}`;
  await untilOk(program, `${adminUrl}/health/live`);
  return Object.assign(program, { adminUrl });
}

/** Fills the volumes of a pod's sidecar, and gives its settings with only ports and paths rewritten. */
export async function preparePod(cluster: Cluster, pod: any, serverPort: number, mcpPort?: number) {
  const container = [...(pod.spec.initContainers ?? []), ...pod.spec.containers].find(
    (found) => found.name === "gateway",
  );
  const root = mkdtempSync(join(cluster.directory, "pod-"));
  const { value } = container.env.find(({ name }) => name === SIDECAR_CONFIG_VARIABLE);
  const configText = await mountVolumes(cluster, pod, container, root, value);

  const env = { [POD_NAME_VARIABLE]: pod.metadata.name, [POD_IP_VARIABLE]: "127.0.0.1" };
  const config = JSON.parse(configText);
  Object.assign(config.listen, {
    host: "127.0.0.1",
    mcpPort: mcpPort ?? (await freePort()),
    adminPort: await freePort(),
  });
  // Replicas share one address here, so they cannot forward to each other.
  config.peers.port = await freePort();
  if (config.upstream.url) config.upstream.url = Object.assign(new URL(config.upstream.url), { port: serverPort }).href;
  return { container, config, env };
}

/**
 * Does the kubelet's part for a pod's gateway: runs it as a local process, and marks the pod ready. Starting it again
 * gives fresh volumes, as a new pod would have.
 */
export async function startGateway(
  cluster: Cluster,
  pod: any,
  serverPort: number,
  mcpPort?: number,
  { isReady = true } = {},
) {
  const { container, config, env } = await preparePod(cluster, pod, serverPort, mcpPort);
  const program = cluster.run([entryOf("gateway", "gateway/sidecar/main.ts")], {
    ...env,
    [SIDECAR_CONFIG_VARIABLE]: JSON.stringify(config),
  });
  const adminUrl = `http://127.0.0.1:${config.listen.adminPort}`;
  await untilOk(program, adminUrl + container.readinessProbe.httpGet.path);

  await setPodStatus(cluster, pod, {
    phase: "Running",
    conditions: [{ type: "Ready", status: isReady ? "True" : "False" }],
  });
  const port: number = config.listen.mcpPort;
  return Object.assign(program, {
    port,
    peerPort: config.peers.port as number,
    adminUrl,
    url: `http://127.0.0.1:${port}/mcp`,
  });
}
