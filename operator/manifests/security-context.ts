import type { V1PodSecurityContext, V1SecurityContext } from "@kubernetes/client-node";
import { RESTRICTED } from "./container-parts.ts";
import type { PodSpec } from "./pod-spec.ts";

/**
 * Every container inherits a pod's user and profiles, so those of `podSecurityContext` go on the server's alone.
 * The SELinux level stays with the pod, whose containers could not share a volume otherwise.
 */
export function securityContextsOf(
  spec: PodSpec,
  defaultUser: Pick<V1SecurityContext, "runAsUser" | "runAsGroup"> = {},
): { pod: V1PodSecurityContext; server: V1SecurityContext } {
  const { runAsUser, runAsGroup, runAsNonRoot, seccompProfile, appArmorProfile, seLinuxOptions, ...shared } =
    spec.podSecurityContext ?? {};
  const { capabilities, ...own } = spec.containerSecurityContext ?? {};
  const level = seLinuxOptions?.level;
  return {
    pod: {
      ...shared,
      runAsNonRoot: RESTRICTED.runAsNonRoot,
      seccompProfile: RESTRICTED.seccompProfile,
      ...(level && { seLinuxOptions: { level } }),
    },
    server: {
      ...RESTRICTED,
      runAsUser: runAsUser ?? defaultUser.runAsUser,
      runAsGroup: runAsGroup ?? defaultUser.runAsGroup,
      runAsNonRoot: runAsNonRoot ?? RESTRICTED.runAsNonRoot,
      seccompProfile: seccompProfile ?? RESTRICTED.seccompProfile,
      appArmorProfile,
      seLinuxOptions,
      ...own,
      capabilities: { ...capabilities, ...RESTRICTED.capabilities },
    },
  };
}
