import { execFile } from "node:child_process";
import { mkdtempSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { promisify } from "node:util";
import { TYPES } from "../../../operator/kube/objects.ts";
import { SERVICE_LABEL } from "../../../operator/manifests/egress-rules.ts";
import { LOCK_POD_SERVICE } from "../../../operator/manifests/lock-pod.ts";
import { entryOf } from "../entries.ts";
import type { startApiProxy } from "./api-proxy.ts";
import type { Cluster } from "./cluster.ts";
import { mountVolumes, setPodStatus } from "./programs.ts";

/**
 * Does the kubelet's part for the containers of the package installer, as local processes. `PATH` stands in for the
 * base image. Lock pods run by themselves, and the proxy answers for their logs.
 */
export function runPackageKubelet(cluster: Cluster, proxy: Awaited<ReturnType<typeof startApiProxy>>, PATH: string) {
  const logs = new Map<string, string>();
  proxy.intercept = ({ pathname }, response) => {
    const pod = /pods\/([^/]+)\/log$/.exec(pathname)?.[1];
    return pod !== undefined && Boolean(response.end(logs.get(pod)));
  };

  async function run(pod: any, container: any, root: string) {
    const { name, image, args, env = [] } = container;
    const local = JSON.parse(await mountVolumes(cluster, pod, container, root, JSON.stringify(args)));
    const own = Object.fromEntries(env.map((variable) => [variable.name, variable.value]));
    const program = entryOf("package-installer", "control/package-installer/main.ts");
    const options = { env: { PATH, TMPDIR: join(root, "tmp"), ...own } };
    const running = promisify(execFile)(process.execPath, [program, ...local], options);
    const { code: exitCode = 0, stdout, stderr } = (await running.catch((error) => error)) as any;
    logs.set(pod.metadata.name, stdout + stderr);
    const terminated = { exitCode, message: exitCode ? stderr : undefined };
    return { name, image, imageID: "", ready: exitCode === 0, restartCount: 0, state: { terminated } };
  }

  const newRoot = () => mkdtempSync(join(cluster.directory, "pod-"));
  const lockPods = async () =>
    (await cluster.admin.list<any>(TYPES.pod, { labelSelector: `${SERVICE_LABEL}=${LOCK_POD_SERVICE}` })).items;
  const kubelet = {
    /** While it is set, lock pods stay Pending. */
    isPaused: false,
    lockPods,
    /** The lock pods that have run. */
    ran: [] as any[],

    /** Runs the installer's init containers. Gives the folder that the server would mount, and the first failure. */
    async install(pod: any, root = newRoot()) {
      const initContainerStatuses: any[] = [];
      let failure: string | undefined;
      for (const container of pod.spec.initContainers.filter(({ args }) => args)) {
        if (failure) break;
        initContainerStatuses.push(await run(pod, container, root));
        failure = initContainerStatuses.at(-1).state.terminated.message;
      }
      // The API server lets no container that has ended change its state, and a test may install again.
      if (failure) await setPodStatus(cluster, pod, { phase: "Pending", initContainerStatuses });
      return { root, folder: join(root, "hangar/package"), failure };
    },

    async stop() {
      isStopped = true;
      await loop;
    },
  };

  let isStopped = false;
  const loop = (async () => {
    for (; !isStopped; await sleep(200)) {
      for (const pod of kubelet.isPaused ? [] : await lockPods()) {
        if (pod.status.phase !== "Pending") continue;
        kubelet.ran.push(pod);
        const status = await run(pod, pod.spec.containers[0], newRoot());
        const phase = status.ready ? "Succeeded" : "Failed";
        // An operator that stops deletes its pods.
        await setPodStatus(cluster, pod, { phase, containerStatuses: [status] }).catch(() => {});
      }
    }
  })();
  return kubelet;
}
