import type {
  V1Container,
  V1Lifecycle,
  V1Probe,
  V1ResourceRequirements,
  V1SecurityContext,
  V1Volume,
  V1VolumeMount,
} from "@kubernetes/client-node";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { DRAIN_SIGNAL, DRAINED_PATH } from "../../lib/channel/sidecar-config.ts";
import type { Installation } from "./installation.ts";

/** The client's model as plain data, which can be spread. */
export type Container = Pick<V1Container, keyof V1Container>;

/** A volume of the operator's, and where a container sees it. */
export interface Mounted {
  name: string;
  mountPath: string;
  source: Omit<V1Volume, "name">;
  isWritable?: boolean;
}

export function volumeOf({ name, source }: Mounted): V1Volume {
  return { name, ...source };
}

export function mountOf({ name, mountPath, isWritable }: Mounted): V1VolumeMount {
  return { name, mountPath, ...(!isWritable && { readOnly: true }) };
}

/** No runAsUser: some clusters assign it. */
export const RESTRICTED = {
  runAsNonRoot: true,
  seccompProfile: { type: "RuntimeDefault" },
  allowPrivilegeEscalation: false,
  readOnlyRootFilesystem: true,
  capabilities: { drop: ["ALL"] },
} satisfies V1SecurityContext;

/** The API takes a quantity as a number too, which the client's types do not know. */
export function requirements(resources: ResourceRequirements | undefined): V1ResourceRequirements | undefined {
  return resources as V1ResourceRequirements | undefined;
}

export function adminProbe(
  { probes }: Installation,
  path: string,
  periodSeconds: number,
  failureThreshold: number,
): V1Probe {
  return {
    httpGet: { path, port: GATEWAY_PORTS.admin },
    periodSeconds,
    failureThreshold,
    timeoutSeconds: probes.timeoutSeconds,
  };
}

/** For the sidecar's container, in which it is process 1. The kubelet runs a sidecar's hook as soon as the pod stops. */
export const START_DRAIN: V1Lifecycle = {
  preStop: { exec: { command: ["/bin/dash", "-c", `kill -${DRAIN_SIGNAL} 1`] } },
};

/** Holds back the server's SIGTERM until the sidecar's calls in flight have ended. Its image may have no shell. */
export const AWAIT_DRAIN: V1Lifecycle = { preStop: { httpGet: { path: DRAINED_PATH, port: GATEWAY_PORTS.admin } } };
