import type { ControlState } from "../../control/control-plane.ts";
import type { ReplicaIdentity } from "../../control/fleet.ts";
import { CANARY_PORT } from "../../lib/channel/probes.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { tryConnect } from "../../lib/net/try-connect.ts";
import { type Caches, isLive } from "../caches/caches.ts";
import type { Backstops } from "../containment/backstops.ts";
import type { Options } from "../options.ts";
import { Canary } from "./canary.ts";
import { Prober, type PodFacts } from "./prober.ts";
import { hasServerPort } from "./status.ts";

export interface Probes {
  prober: Prober;
  leadingSince: number;
  stop(): void;
}

interface Dependencies {
  caches: Caches;
  control: ControlState;
  backstops: Backstops;
}

function factsOf({ caches, control, backstops }: Dependencies, identity: ReplicaIdentity): PodFacts | undefined {
  const { namespace, name, replica, serverUid } = identity;
  const pod = caches.pods.get({ namespace, name });
  if (pod?.metadata.uid !== replica || !isLive(pod)) return undefined;
  const view = control.compiler.server(namespace, serverUid);
  const report = control.sidecars.replicas(serverUid).find((found) => found.replica === replica)?.report;
  return {
    pod,
    isContained: view !== undefined && backstops.of(view.resource).state === "contained",
    hasServerPort: view !== undefined && hasServerPort(view.resource),
    isServerUp: report?.upstream.state === "up",
  };
}

export async function startProbes(dependencies: Dependencies, options: Options, logger: Logger): Promise<Probes> {
  const canary = new Canary();
  // No pod can come to an operator on loopback.
  if (!/^(127\.|::1$|localhost$)/.test(options.bindAddress ?? ""))
    await canary
      .listen(CANARY_PORT, options.bindAddress)
      .catch((error: unknown) =>
        logger.error({ error: messageOf(error) }, "no canary, so no backstop can be verified"),
      );
  const prober = new Prober({
    periodMs: options.containmentProbeSeconds * 1000,
    canary,
    tryConnect,
    factsOf: (identity) => factsOf(dependencies, identity),
    now: Date.now,
    logger,
  });
  return {
    prober,
    leadingSince: Date.now(),
    stop: () => {
      prober.stop();
      canary.close();
    },
  };
}
