import type { V1Volume } from "@kubernetes/client-node";
import type { PackageSpec } from "../../crds/package.ts";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import type { MCPServer } from "../../crds/server.ts";
import { packageInstallerCommand } from "../../lib/channel/stdio-host.ts";
import { baseImageOf } from "../../policy/compile/requirements.ts";
import { type Container, type Mounted, mountOf, requirements, RESTRICTED, volumeOf } from "./container-parts.ts";
import type { Installation } from "./installation.ts";
import { companyProxyVariables } from "./outbound-proxy.ts";
import { baseImageUser, installerSecretName, lockCopyName, PACKAGE_VOLUME } from "./package.ts";
import { withDefaultRequests } from "./server-container.ts";
import { HOST_VOLUME } from "./stdio.ts";

export const INSTALL_CONTAINER = "install-package";
export const SCRIPTS_CONTAINER = "run-install-scripts";

/** Each container has its own, so that nothing of the installer's reaches a script or the server. */
export function scratchVolume(container: string): Mounted {
  return { ...PACKAGE_VOLUME, name: `hangar-${container}-tmp`, mountPath: "/tmp", isWritable: true };
}

/** Runs the package installer on the base image, with nothing of a server's. */
export function installerContainer(
  name: string,
  spec: PackageSpec,
  installation: Pick<Installation, "packages">,
  args: string[],
  volumes: Mounted[] = [],
): Container {
  return {
    name,
    image: baseImageOf(spec, installation.packages?.baseImages),
    command: packageInstallerCommand(HOST_VOLUME.mountPath),
    args,
    volumeMounts: [HOST_VOLUME, scratchVolume(name), ...volumes].map(mountOf),
    terminationMessagePolicy: "FallbackToLogsOnError",
    securityContext: { ...RESTRICTED, ...baseImageUser(installation) },
  };
}

/** The server's own amounts, so that a quota or a LimitRange that admits the server admits these at no further cost. */
function installResources({ spec }: MCPServer, installation: Installation): ResourceRequirements {
  const parts = Object.entries(withDefaultRequests(spec.resources, installation) ?? {});
  const isPlain = ([name]: [string, unknown]): boolean => ["cpu", "memory", "ephemeral-storage"].includes(name);
  return Object.fromEntries(
    parts.map(([part, amounts]) => [part, Object.fromEntries(Object.entries(amounts).filter(isPlain))]),
  );
}

/** The init containers that fill `PACKAGE_VOLUME`, and the volumes that only they mount. */
export function packageInstall(
  server: MCPServer,
  installation: Installation,
  lockId: string | undefined,
): { containers: Container[]; volumes: V1Volume[] } {
  const spec = server.spec.package;
  if (!spec || !lockId) return { containers: [], volumes: [] };
  const sources = [lockCopyName(server, lockId), installerSecretName(server)].map((name) => ({ secret: { name } }));
  const inputs = { name: "hangar-installer", mountPath: "/hangar/installer", source: { projected: { sources } } };
  const target = { ...PACKAGE_VOLUME, isWritable: true };
  const installArgs = ["install", JSON.stringify(spec), lockId, inputs.mountPath, target.mountPath];
  const steps = [
    {
      ...installerContainer(INSTALL_CONTAINER, spec, installation, installArgs, [inputs, target]),
      // A contained pod installs through the egress proxy, and so needs no copy of the company proxy's Secret.
      env: companyProxyVariables(installation, { optional: true }),
    },
    ...(spec.allowScripts
      ? [installerContainer(SCRIPTS_CONTAINER, spec, installation, ["scripts", target.mountPath], [target])]
      : []),
  ];
  const resources = requirements(installResources(server, installation));
  return {
    containers: steps.map((container) => ({ ...container, resources })),
    volumes: [inputs, ...steps.map(({ name }) => scratchVolume(name))].map(volumeOf),
  };
}
