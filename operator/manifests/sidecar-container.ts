import type { V1EnvVar } from "@kubernetes/client-node";
import { publicHostNames } from "../../crds/listener.ts";
import type { ResourceRequirements } from "../../crds/pod/sources.ts";
import { GATEWAY_PORTS, isStdio } from "../../crds/transport.ts";
import { baseImageOf, runsOf } from "../../policy/compile/requirements.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { exchangeClientsOf } from "../../policy/compile/token-exchange.ts";
import { CLIENT_KEYS } from "../../crds/upstream.ts";
import {
  type HttpExtras,
  POD_IP_VARIABLE,
  POD_NAME_VARIABLE,
  SIDECAR_CONFIG_VARIABLE,
  SIDECAR_NODE_FLAGS,
  type SidecarConfig,
  type UpstreamConfig,
} from "../../lib/channel/sidecar-config.ts";
import { serverId } from "../../policy/names.ts";
import { adminProbe, type Container, mountOf, requirements, RESTRICTED, START_DRAIN } from "./container-parts.ts";
import { PEER_CERTIFICATE_FILE, SIDECAR_KEY_FILE } from "./sidecar-key.ts";
import {
  CA_BUNDLE_FILE,
  exchangeFile,
  sidecarDirectory,
  sidecarVolumes,
  headerFile,
  TOKEN_FILE,
} from "./sidecar-volumes.ts";
import type { Installation } from "./installation.ts";
import { outboundVariables } from "./outbound-proxy.ts";
import type { PodEgress } from "./pod-egress.ts";
import { podSpecOf } from "./pod-spec.ts";
import { TLS_FILES } from "../../lib/references.ts";
import { serviceHostNames } from "./service.ts";
import { userSecretsOf } from "../../lib/channel/stdio-host.ts";
import { HOST_VOLUME, SOCKET_PATH, SOCKET_VOLUME } from "./stdio.ts";
import { userCredentialOf } from "../../policy/compile/broker.ts";

const DEFAULT_RESOURCES = { requests: { cpu: "20m", memory: "96Mi" } };

function aggregatorConfig(gateway: Workload, trustedNetworks: string[]): UpstreamConfig {
  const clients = exchangeClientsOf(gateway).map(({ issuer, secretName }, client) => {
    const fileOf = (key: string): string => `${sidecarDirectory("upstream")}/${exchangeFile(client, key)}`;
    return { issuer, secretName, id: { file: fileOf(CLIENT_KEYS.id) }, secret: { file: fileOf(CLIENT_KEYS.secret) } };
  });
  return { type: "aggregate", ...(clients.length > 0 && { exchange: { clients, trustedNetworks } }) };
}

function upstreamConfig(workload: Workload, { trustedNetworks }: Installation): UpstreamConfig {
  const { kind, spec } = workload;
  if (kind === "MCPGateway") return aggregatorConfig(workload, trustedNetworks);
  const { endpoint, transport, upstream } = spec;
  if (isStdio(spec))
    return { type: "socket", path: SOCKET_PATH, isolation: transport.isolation, userSecrets: userSecretsOf(spec) };
  const directory = sidecarDirectory("upstream");
  const grant = upstream?.clientCredentials;
  const extras: HttpExtras = {
    headers: upstream?.headers?.map(({ name, value }, index) =>
      value === undefined ? { name, file: `${directory}/${headerFile(index)}` } : { name, value },
    ),
    caBundle: upstream?.caBundleRef && { file: `${directory}/${CA_BUNDLE_FILE}` },
    forwardIdentity: upstream?.forwardIdentity || undefined,
    clientCredentials: grant && {
      tokenURL: grant.tokenURL,
      scopes: grant.scopes,
      audience: grant.audience,
      resource: grant.resource,
      trustedNetworks,
      clientId: { file: `${directory}/${CLIENT_KEYS.id}` },
      clientSecret: { file: `${directory}/${CLIENT_KEYS.secret}` },
    },
  };
  return endpoint
    ? { type: "remote", url: endpoint, trustedNetworks, ...extras }
    : { type: "local", url: `http://127.0.0.1:${transport.port}${transport.path}`, ...extras };
}

function sidecarConfig(workload: Workload, installation: Installation, graceSeconds: number): SidecarConfig {
  const { tls, publicURL } = workload.spec.listener ?? {};
  const spec = podSpecOf(workload);
  const runs = runsOf(spec, baseImageOf(spec.package, installation.packages?.baseImages));
  const tlsDirectory = sidecarDirectory("tls");
  return {
    server: { id: serverId(workload), uid: workload.metadata.uid, ...runs },
    upstream: upstreamConfig(workload, installation),
    userCredential: workload.kind === "MCPServer" ? userCredentialOf(workload) : undefined,
    listen: {
      mcpPort: GATEWAY_PORTS.mcp,
      adminPort: GATEWAY_PORTS.admin,
      tls: tls && { certFile: `${tlsDirectory}/${TLS_FILES.cert}`, keyFile: `${tlsDirectory}/${TLS_FILES.key}` },
    },
    // Even with one replica: scaling must not change the pod, and a rollout has two.
    peers: {
      port: GATEWAY_PORTS.peer,
      keyFile: `${sidecarDirectory("key")}/${SIDECAR_KEY_FILE}`,
      certificateFile: `${sidecarDirectory("key")}/${PEER_CERTIFICATE_FILE}`,
    },
    graceSeconds,
    hostNames: [...serviceHostNames(workload, installation.clusterDomain), ...publicHostNames(publicURL)],
    operator: {
      url: installation.channelUrl,
      publicKey: installation.publicKey,
      tokenFile: `${sidecarDirectory("token")}/${TOKEN_FILE}`,
    },
    mountDirectory: sidecarDirectory("snapshot"),
    stateDirectory: sidecarDirectory("state"),
    export: installation.export,
    trustedProxies: installation.trustedProxies,
    callIndexUrl: installation.callIndexUrl,
  };
}

function fieldVariable(name: string, fieldPath: string): V1EnvVar {
  return { name, valueFrom: { fieldRef: { apiVersion: "v1", fieldPath } } };
}

type SidecarImage = Pick<Installation, "gatewayImage" | "imagePullPolicy" | "gatewayResources">;

function fromSidecarImage(
  resources: ResourceRequirements | undefined,
  installation: SidecarImage,
): Omit<Container, "name"> {
  return {
    image: installation.gatewayImage,
    imagePullPolicy: installation.imagePullPolicy,
    resources: requirements(resources ?? installation.gatewayResources ?? DEFAULT_RESOURCES),
    securityContext: RESTRICTED,
  };
}

export function sidecarContainer(
  workload: Workload,
  installation: Installation,
  graceSeconds: number,
  egress?: PodEgress,
): Container {
  // The kubelet expands $(NAME) and $$ in a value, and an endpoint, a path or a header may hold either.
  const config = JSON.stringify(sidecarConfig(workload, installation, graceSeconds)).replaceAll("$", "\\u0024");
  const shared = isStdio(workload.spec) ? [SOCKET_VOLUME] : [];
  return {
    name: "gateway",
    ...fromSidecarImage(workload.spec.gateway.resources, installation),
    command: ["node", ...SIDECAR_NODE_FLAGS, "/app/gateway.js"],
    env: [
      { name: SIDECAR_CONFIG_VARIABLE, value: config },
      fieldVariable(POD_NAME_VARIABLE, "metadata.name"),
      fieldVariable(POD_IP_VARIABLE, "status.podIP"),
      ...outboundVariables(workload, installation, egress),
    ],
    ports: Object.entries(GATEWAY_PORTS).map(([name, containerPort]) => ({ name, containerPort, protocol: "TCP" })),
    volumeMounts: [...sidecarVolumes(workload), ...shared].map(mountOf),
    // The server's container waits for this probe, so it must not wait for the server.
    startupProbe: adminProbe(installation, "/health/live", 1, installation.probes.startupSeconds),
    livenessProbe: adminProbe(installation, "/health/live", 10, 6),
    readinessProbe: adminProbe(installation, "/health/ready", 5, 2),
    lifecycle: START_DRAIN,
  };
}

export function hostInstaller(
  resources: ResourceRequirements | undefined,
  installation: SidecarImage,
  isForPackage: boolean,
): Container {
  return {
    name: "install-stdio-host",
    ...fromSidecarImage(resources, installation),
    command: [
      "node",
      "/app/stdio-host.js",
      "install",
      HOST_VOLUME.mountPath,
      ...(isForPackage ? ["/app/package-installer.js"] : []),
    ],
    volumeMounts: [mountOf({ ...HOST_VOLUME, isWritable: true })],
  };
}
