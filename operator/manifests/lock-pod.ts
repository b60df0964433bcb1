import type { V1Pod } from "@kubernetes/client-node";
import type { PackageRef } from "../../crds/package-ref.ts";
import type { Wire } from "../kube/objects.ts";
import type { PackageSettings } from "../packages/flags.ts";
import { requirements, RESTRICTED, volumeOf } from "./container-parts.ts";
import { MESH_LABELS } from "./deployment.ts";
import { SERVICE_LABEL } from "./egress-rules.ts";
import type { Installation } from "./installation.ts";
import { MANAGED_LABELS } from "./metadata.ts";
import { companyProxyVariables } from "./outbound-proxy.ts";
import { installerContainer, scratchVolume } from "./package-containers.ts";
import { hostInstaller } from "./sidecar-container.ts";
import { HOST_VOLUME } from "./stdio.ts";

export const LOCK_CONTAINER = "lock";
/** The value of `SERVICE_LABEL`, which keeps the pod out of a default deny on the operator's namespace. */
export const LOCK_POD_SERVICE = "package-lock";
/** @limit One attempt to lock a package in a cluster. A failed one is tried again. */
export const LOCK_MINUTES = 10;

/** It has no token, and runs no code of the package. Its only Secret is a company proxy's credential. */
export function lockPodFor(
  address: { namespace: string; name: string },
  { ecosystem, requirement }: PackageRef,
  installation: Omit<Installation, "publicKey">,
  { registries, ca, lockPod: { resources, ...scheduling } }: PackageSettings,
): Wire<V1Pod> {
  const spec = { [ecosystem]: requirement };
  const args = ["lock", JSON.stringify(spec), JSON.stringify({ registries, ca })];
  return {
    metadata: {
      ...address,
      // A mesh's own container would keep the pod from ending.
      labels: {
        ...MANAGED_LABELS,
        ...MESH_LABELS,
        "sidecar.istio.io/inject": "false",
        [SERVICE_LABEL]: LOCK_POD_SERVICE,
      },
      annotations: { "linkerd.io/inject": "disabled" },
    },
    spec: {
      restartPolicy: "Never",
      activeDeadlineSeconds: LOCK_MINUTES * 60,
      automountServiceAccountToken: false,
      enableServiceLinks: false,
      securityContext: { runAsNonRoot: RESTRICTED.runAsNonRoot, seccompProfile: RESTRICTED.seccompProfile },
      imagePullSecrets: installation.imagePullSecrets.map((name) => ({ name })),
      ...scheduling,
      initContainers: [hostInstaller(resources, installation, true)],
      containers: [
        {
          ...installerContainer(LOCK_CONTAINER, spec, installation, args),
          env: companyProxyVariables(installation),
          resources: requirements(resources),
        },
      ],
      volumes: [HOST_VOLUME, scratchVolume(LOCK_CONTAINER)].map(volumeOf),
    },
  };
}
