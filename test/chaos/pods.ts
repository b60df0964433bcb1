import { once } from "node:events";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { SIDECAR_CONFIG_VARIABLE } from "../../lib/channel/sidecar-config.ts";
import { TYPES } from "../../operator/kube/objects.ts";
import { preparePod, setPodStatus } from "../support/cluster/programs.ts";
import { startService } from "./service.ts";
import type { MockSettings } from "./tools.ts";
import { untilDeadline, type World } from "./world.ts";

const POLL_MS = 200;

export interface PodSettings {
  /** The name of its server or MCPGateway. */
  workload: string;
  mock?: MockSettings;
  /** A pipe can stall, and a file can fill. */
  output: "pipe" | "file";
  /** The loopback port of each Service, by its name. */
  services: Record<string, number>;
  onRestart(): void;
  /** Called when it loses its channel. What it gives is called once it has one again. */
  onCutOff(): () => void;
}

export type Pod = NonNullable<Awaited<ReturnType<typeof startPod>>>;

/**
 * Does the kubelet's part for a pod: runs its sidecar or MCPGateway and any stdio host, marks it ready, and ends them
 * once it is deleted. Gives nothing if that comes before they run.
 */
export async function startPod(world: World, pod: any, deleted: AbortSignal, settings: PodSettings) {
  const { cluster } = world;
  const { workload, mock, output, services, onRestart, onCutOff } = settings;
  const name: string = pod.metadata.name;
  const files = `${pod.metadata.namespace}.${name}`;
  const prepared = await untilDeadline(
    "a pod's volumes",
    () => deleted.aborted || preparePod(cluster, pod, mock?.port ?? 0),
  );
  if (prepared === true) return undefined;
  const { config, env } = prepared;
  const channel = await startService(() => world.leader()?.port);
  config.operator.url = `https://127.0.0.1:${channel.port}`;

  const command = [process.execPath, join(world.programs, "stdio-server.js"), JSON.stringify(mock)];
  const host =
    config.upstream.type === "socket"
      ? world.supervise(`${files}.host`, "stdio-host.js", { args: ["serve", config.upstream.path, ...command] })
      : undefined;
  let onRejoin: (() => void) | undefined = onCutOff();
  const onLine = (line: string) => {
    if (line.includes("no channel to the operator")) onRejoin ??= onCutOff();
    else if (line.includes("connected to the operator")) {
      onRejoin?.();
      onRejoin = undefined;
    }
  };
  const program = world.supervise(files, "gateway.js", {
    env: { ...env, [SIDECAR_CONFIG_VARIABLE]: JSON.stringify(config), CHAOS_SERVICES: JSON.stringify(services) },
    output,
    onRestart: () => ((onRejoin ??= onCutOff()), onRestart()),
    onLine,
  });
  // Its Service still leads to it until `ended`, as a real one does for a moment.
  const ended = (deleted.aborted ? Promise.resolve() : once(deleted, "abort")).then(async () => {
    await host?.stop();
    await program.stop();
    channel.close();
  });
  const status = { phase: "Running", conditions: [{ type: "Ready", status: "True" }] };
  await untilDeadline("a pod to be marked ready", () => deleted.aborted || setPodStatus(cluster, pod, status));
  const [port, peerPort]: number[] = [config.listen.mcpPort, config.peers.port];
  return Object.assign(program, { name, workload, logsTo: output, channel, host, port, peerPort, ended });
}

/** Calls `start` for each pod that the namespace gets, with a signal of its deletion, or of the end of the world. */
export function followPods(world: World, namespace: string, start: (pod: any, deleted: AbortSignal) => Promise<void>) {
  const known = new Map<string, AbortController>();
  const starts: Promise<void>[] = [];
  let isFollowing = true;
  world.signal.addEventListener("abort", () => known.forEach((deletion) => deletion.abort()));
  void (async () => {
    for (; isFollowing; await sleep(POLL_MS)) {
      const { items } = (await world.cluster.admin.list<any>(TYPES.pod, { namespace }).catch(() => undefined)) ?? {};
      if (world.signal.aborted) return;
      if (!items) continue;
      for (const [uid, deletion] of known) if (!items.some(({ metadata }) => metadata.uid === uid)) deletion.abort();
      for (const pod of items.filter(({ metadata }) => !known.has(metadata.uid))) {
        const deletion = new AbortController();
        known.set(pod.metadata.uid, deletion);
        starts.push(start(pod, deletion.signal));
      }
    }
  })();
  return { started: () => Promise.all(starts), stop: () => void (isFollowing = false) };
}
