import { randomBytes } from "node:crypto";
import { setTimeout as delay } from "node:timers/promises";
import type { V1ContainerStatus } from "@kubernetes/client-node";
import type { PackageRef } from "../../crds/package-ref.ts";
import { LOCK_LINE_PREFIX, MAX_PACKED_LOCK_BYTES } from "../../lib/channel/package-installer.ts";
import { quote } from "../../policy/quote.ts";
import { isLive, type Pod } from "../caches/caches.ts";
import { failureOf } from "../controllers/workload/install-problems.ts";
import { podProblem } from "../controllers/workload/pod-problems.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Informer } from "../kube/informer.ts";
import { TYPES } from "../kube/objects.ts";
import { SERVICE_LABEL } from "../manifests/egress-rules.ts";
import { LOCK_CONTAINER, LOCK_MINUTES, LOCK_POD_SERVICE, lockPodFor } from "../manifests/lock-pod.ts";
import type { Options } from "../options.ts";

const POLL_MS = 250;
const LOCK_LINE = new RegExp(`^${LOCK_LINE_PREFIX}([A-Za-z0-9+/=]+)$`, "m");

export type LockOptions = Pick<Options, "namespace" | "installation" | "packages">;

function containersOf({ status }: Pod): V1ContainerStatus[] {
  return [...(status?.initContainerStatuses ?? []), ...(status?.containerStatuses ?? [])];
}

function whyFailed(pod: Pod): string {
  const { status } = pod;
  const ends = containersOf(pod).flatMap(({ state }) => (state?.terminated?.exitCode ? state.terminated : []));
  if (status?.message || !ends[0]) return `its pod ended: ${quote(status?.message ?? "with no reason")}`;
  return failureOf(ends[0], "the chart's packages.resources");
}

/** The kubelet's own words, since the pod will be gone when anyone looks. */
function startFailure(pod: Pod): string | undefined {
  const stuck = containersOf(pod).find(({ state }) => state?.waiting?.message);
  const said = quote(stuck?.state?.waiting?.message ?? "");
  return stuck && `image ${quote(stuck.image)} does not start: ${said}; check the chart's value packages`;
}

/** Resolves packages in pods of their own, so that the operator's image needs no package manager. */
export class LockPods {
  readonly #client: KubeClient;
  readonly #pods: Informer<Pod>;
  readonly #options: LockOptions;

  constructor(client: KubeClient, pods: Informer<Pod>, options: LockOptions) {
    this.#client = client;
    this.#pods = pods;
    this.#options = options;
  }

  /** Those that an earlier leader left. Call it before `lock`. */
  async deleteLeftovers(): Promise<void> {
    for (const pod of this.#pods.all()) {
      const { namespace, labels } = pod.metadata;
      if (namespace === this.#options.namespace && labels?.[SERVICE_LABEL] === LOCK_POD_SERVICE)
        await this.#client.delete(TYPES.pod, pod);
    }
  }

  /** Gives the packed lock, unchecked. */
  async lock(ref: PackageRef, signal: AbortSignal): Promise<string> {
    const { namespace, installation, packages } = this.#options;
    const address = { namespace, name: `hangar-gate-lock-${randomBytes(5).toString("hex")}` };
    const made = await this.#client.save(TYPES.pod, lockPodFor(address, ref, installation, packages));
    try {
      await this.#succeeded(made, signal);
      const log = await this.#client.log(address, LOCK_CONTAINER, 2 * MAX_PACKED_LOCK_BYTES);
      const packed = LOCK_LINE.exec(log)?.[1];
      if (!packed) throw new Error("its pod printed no lock");
      return packed;
    } finally {
      await this.#client.delete(TYPES.pod, made);
    }
  }

  async #succeeded({ metadata }: Pod, signal: AbortSignal): Promise<void> {
    const deadline = Date.now() + LOCK_MINUTES * 60_000;
    for (let wasSeen = false; ; await delay(POLL_MS, undefined, { signal })) {
      const pod = this.#pods.get(metadata);
      if (pod?.status?.phase === "Succeeded") return;
      if (pod && !isLive(pod)) throw new Error(whyFailed(pod));
      if (!pod && wasSeen) throw new Error("its pod was deleted");
      wasSeen = pod !== undefined;
      const problem = pod && podProblem([pod], Date.now());
      // An autoscaler may be adding a node. A pod that cannot start must not keep other packages waiting.
      if (problem && problem.reason !== "Unschedulable") throw new Error(startFailure(pod) ?? problem.message);
      if (Date.now() > deadline) throw new Error(problem?.message ?? `its pod did not end in ${LOCK_MINUTES} minutes`);
    }
  }
}
