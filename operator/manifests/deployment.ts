import type { V1Deployment, V1PodSpec, V1Volume } from "@kubernetes/client-node";
import { packageRefOf } from "../../crds/package-ref.ts";
import { isStdio } from "../../crds/transport.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { durationMs } from "../../policy/compile/duration.ts";
import type { Wire } from "../kube/objects.ts";
import { AWAIT_DRAIN, volumeOf } from "./container-parts.ts";
import { sidecarContainer, hostInstaller } from "./sidecar-container.ts";
import { sidecarVolumes } from "./sidecar-volumes.ts";
import type { Installation } from "./installation.ts";
import { childLabels, childMetadata, selectorLabels, workloadName } from "./metadata.ts";
import { ECOSYSTEM_ANNOTATION, LOCK_ANNOTATION } from "./package.ts";
import { packageInstall } from "./package-containers.ts";
import { CONTAINED_ANNOTATION, type PodEgress } from "./pod-egress.ts";
import { podSpecOf } from "./pod-spec.ts";
import { securityContextsOf } from "./security-context.ts";
import { serverContainer, serverVolumes } from "./server-container.ts";
import { HOST_VOLUME } from "./stdio.ts";

export type { Installation };

export interface PodInputs {
  /** Of what the pod reads from Secrets and ConfigMaps. A new one makes a rollout. */
  referencesDigest: string;
  egress?: PodEgress;
  /** Present for a package. */
  lockId?: string;
}

/** Rises when pods come to need something of the sidecar that earlier images lack. */
export const TEMPLATE_VERSION = 3;
/** An MCPGateway and a server can reach each other only if both are from this version on. */
export const FIRST_WITH_MUTUAL_TLS = 3;

const REFERENCES_ANNOTATION = "mcp-hangar.io/references-digest";

/**
 * Istio's ambient mode carries every port inside port 15008. Closed, that port cuts off all callers, and open, it lets
 * them go round the sidecar. Outside that mode the NetworkPolicies see the real ports.
 */
export const MESH_LABELS = { "istio.io/dataplane-mode": "none" };
/** Istio sends our startup probe through its proxy, which as an ordinary container would wait for that probe. */
const MESH_ANNOTATIONS = { "sidecar.istio.io/nativeSidecar": "true" };

/** What the containers get to exit in, after a drain that took all its time. */
const EXIT_SECONDS = 10;

function seconds(duration: string): number {
  return Math.ceil(durationMs(duration) / 1000);
}

function contents(workload: Workload, installation: Installation, { egress, lockId }: PodInputs): V1PodSpec {
  const { volumes = [], shutdownGracePeriod = "30s" } = podSpecOf(workload);
  const graceSeconds = seconds(shutdownGracePeriod);
  const terminationGracePeriodSeconds = graceSeconds + EXIT_SECONDS;
  const gateway = sidecarContainer(workload, installation, graceSeconds, egress);
  const ownVolumes = sidecarVolumes(workload).map(volumeOf);
  if (workload.kind === "MCPGateway" || workload.spec.mode === "remote") {
    return { containers: [gateway], volumes: ownVolumes, terminationGracePeriodSeconds };
  }
  const { spec } = workload;
  const install = packageInstall(workload, installation, lockId);
  const hasPackage = spec.package !== undefined;
  // Over HTTP the server does not mount the host, but its installer does.
  const installVolumes = [...(hasPackage && !isStdio(spec) ? [volumeOf(HOST_VOLUME)] : []), ...install.volumes];
  return {
    initContainers: [
      ...(isStdio(spec) || hasPackage ? [hostInstaller(spec.gateway.resources, installation, hasPackage)] : []),
      ...install.containers,
      { ...gateway, restartPolicy: "Always" },
    ],
    containers: [{ ...serverContainer(workload, installation, egress?.proxy), lifecycle: AWAIT_DRAIN }],
    volumes: [...ownVolumes, ...installVolumes, ...serverVolumes(workload).map(volumeOf), ...(volumes as V1Volume[])],
    terminationGracePeriodSeconds,
  };
}

export function podLabelsOf(workload: Workload): Record<string, string> {
  return {
    ...MESH_LABELS,
    ...childLabels(workload),
    ...podSpecOf(workload).podMetadata?.labels,
    ...selectorLabels(workload),
  };
}

export function deploymentFor(workload: Workload, installation: Installation, inputs: PodInputs): Wire<V1Deployment> {
  const spec = podSpecOf(workload);
  const { podMetadata, serviceAccountName, nodeSelector, tolerations, affinity, priorityClassName } = spec;
  const pullSecrets = new Set([
    ...installation.imagePullSecrets,
    ...(spec.imagePullSecrets ?? []).map(({ name }) => name),
  ]);
  return {
    metadata: childMetadata(workload, workloadName(workload)),
    spec: {
      replicas: spec.replicas,
      revisionHistoryLimit: 2,
      progressDeadlineSeconds: seconds(spec.startupTimeout ?? "10m"),
      strategy: { type: "RollingUpdate", rollingUpdate: { maxUnavailable: 0, maxSurge: "25%" } },
      selector: { matchLabels: selectorLabels(workload) },
      template: {
        metadata: {
          labels: podLabelsOf(workload),
          annotations: {
            ...MESH_ANNOTATIONS,
            ...podMetadata?.annotations,
            [REFERENCES_ANNOTATION]: inputs.referencesDigest,
            ...(inputs.egress?.flavor && { [CONTAINED_ANNOTATION]: "true" }),
            ...(inputs.lockId && { [LOCK_ANNOTATION]: inputs.lockId }),
            ...(spec.package && { [ECOSYSTEM_ANNOTATION]: packageRefOf(spec.package).ecosystem }),
          },
        },
        spec: Object.assign(contents(workload, installation, inputs), {
          automountServiceAccountToken: false,
          enableServiceLinks: false,
          securityContext: securityContextsOf(spec).pod,
          imagePullSecrets: pullSecrets.size > 0 ? [...pullSecrets].map((name) => ({ name })) : undefined,
          hostAliases: inputs.egress?.hostAliases?.concat(
            (installation.callIndexUrl && inputs.egress.callIndexAliases) || [],
          ),
          serviceAccountName,
          nodeSelector,
          tolerations,
          affinity,
          priorityClassName,
        }),
      },
    },
  };
}
