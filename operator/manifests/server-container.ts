import { posix } from "node:path";
import type { V1EnvVar } from "@kubernetes/client-node";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import { environmentOf } from "../../crds/server-environment.ts";
import type { MCPServer } from "../../crds/server.ts";
import { isStdio } from "../../crds/transport.ts";
import { UPSTREAM_HEALTH_PATH } from "../../lib/channel/sidecar-config.ts";
import { stdioHostCommand, userSecretsOf } from "../../lib/channel/stdio-host.ts";
import { START_FILE } from "../../lib/packages/packages.ts";
import { baseImageOf } from "../../policy/compile/requirements.ts";
import { adminProbe, type Container, type Mounted, mountOf, requirements } from "./container-parts.ts";
import type { Installation } from "./installation.ts";
import { baseImageUser, PACKAGE_VOLUME } from "./package.ts";
import { proxyVariables } from "./pod-egress.ts";
import { securityContextsOf } from "./security-context.ts";
import { HOST_VOLUME, SOCKET_PATH, SOCKET_VOLUME } from "./stdio.ts";

const TMP: Mounted = { name: "hangar-tmp", mountPath: "/tmp", source: { emptyDir: {} }, isWritable: true };

/** What Kubernetes would mount, had it a way to leave the sidecar's container out. */
const API_ACCESS: Mounted = {
  name: "hangar-api-access",
  mountPath: "/var/run/secrets/kubernetes.io/serviceaccount",
  source: {
    projected: {
      sources: [
        { serviceAccountToken: { path: "token", expirationSeconds: 3600 } },
        { configMap: { name: "kube-root-ca.crt", items: [{ key: "ca.crt", path: "ca.crt" }] } },
        {
          downwardAPI: {
            items: [{ path: "namespace", fieldRef: { apiVersion: "v1", fieldPath: "metadata.namespace" } }],
          },
        },
      ],
    },
  },
};

/** What the server's container gets beside the spec's own volumes, which win where both want one path. */
export function serverVolumes({ spec }: MCPServer): Mounted[] {
  const taken = new Set(spec.volumeMounts?.map(({ mountPath }) => posix.resolve("/", mountPath)));
  return [
    ...[TMP, ...(spec.automountServiceAccountToken ? [API_ACCESS] : [])].filter(
      ({ mountPath }) => !taken.has(mountPath),
    ),
    ...(isStdio(spec) ? [HOST_VOLUME, { ...SOCKET_VOLUME, isWritable: true }] : []),
    ...(spec.package ? [PACKAGE_VOLUME] : []),
  ];
}

/** Kubernetes requests as much as a limit that has no request, so a default there would lower it, or exceed the limit. */
export function withDefaultRequests(
  resources: ResourceRequirements | undefined,
  { serverRequests = {} }: Installation,
): ResourceRequirements | undefined {
  const defaults = Object.entries(serverRequests).filter(([name]) => resources?.limits?.[name] === undefined);
  if (defaults.length === 0) return resources;
  return { ...resources, requests: { ...Object.fromEntries(defaults), ...resources?.requests } };
}

/** A package's author has not prepared it for a read-only root, and many write below HOME. */
function homeVariable({ spec }: MCPServer): V1EnvVar[] {
  return spec.package && !spec.env?.some(({ name }) => name === "HOME") ? [{ name: "HOME", value: TMP.mountPath }] : [];
}

export function serverContainer(server: MCPServer, installation: Installation, proxy?: string): Container {
  const { package: packageSpec, args, workingDir, resources, volumeMounts = [] } = server.spec;
  const image = server.spec.image ?? baseImageOf(packageSpec, installation.packages?.baseImages);
  const command = packageSpec ? [`${PACKAGE_VOLUME.mountPath}/${START_FILE}`] : server.spec.command;
  const user = packageSpec && baseImageUser(installation);
  const commandLine = isStdio(server.spec)
    ? {
        command: stdioHostCommand(
          HOST_VOLUME.mountPath,
          SOCKET_PATH,
          [...(command ?? []), ...(args ?? [])],
          userSecretsOf(server.spec),
        ),
      }
    : { command, args };
  return {
    name: "server",
    image,
    ...commandLine,
    workingDir,
    env: [
      ...(proxy ? proxyVariables(server, proxy, installation.clusterDomain) : []),
      ...homeVariable(server),
      ...(environmentOf(server) as V1EnvVar[]),
    ],
    // Kubernetes lets `env` win, so no key of these replaces a proxy variable.
    envFrom: server.spec.envFrom,
    resources: requirements(withDefaultRequests(resources, installation)),
    volumeMounts: [...serverVolumes(server).map(mountOf), ...volumeMounts],
    // The sidecar answers for the server, which may listen on loopback alone or not at all.
    readinessProbe: adminProbe(installation, UPSTREAM_HEALTH_PATH, 2, 3),
    securityContext: securityContextsOf(server.spec, user).server,
  };
}
