import assert from "node:assert/strict";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { API_VERSION } from "../../../crds/common.ts";
import type { Installation } from "../../../operator/manifests/installation.ts";

export const INSTALLATION: Installation = {
  gatewayImage: "registry.example/hangar-gate:1",
  imagePullPolicy: "IfNotPresent",
  imagePullSecrets: ["installation"],
  probes: { timeoutSeconds: 3, startupSeconds: 45 },
  channelUrl: "https://operator.hangar.svc:8443",
  publicKey: "key",
  trustedNetworks: [],
  clusterDomain: "cluster.local",
};
export const INPUTS = { referencesDigest: "digest" };

export const container = (spec = {}) => ({ mode: "container", image: "registry.example/files:1", ...spec });
export const stdio = (spec = {}) =>
  container({ command: ["serve"], args: ["/data"], transport: { type: "Stdio" }, ...spec });
export const remote = (spec = {}) => ({ mode: "remote", endpoint: "https://mcp.example/mcp", ...spec });
export const manifestOf = (spec: object) => ({
  apiVersion: API_VERSION,
  kind: "MCPServer",
  metadata: { name: "files", namespace: "pods" },
  spec,
});
export const check = (spec: object) =>
  loadManifests({ texts: new Map([["m.json", JSON.stringify(manifestOf(spec))]]), findings: [] });

/** The resource as the API server would store it. */
export function serverOf(spec: object) {
  const { set, findings } = check(spec);
  assert.deepEqual(findings, []);
  const { resource } = set.all("MCPServer")[0]!;
  return { ...resource, metadata: { ...resource.metadata, uid: "7c0e1c9e-55a1-4b0e-9d53-0d6f4f1b2a10" } };
}

const mounting = (source: object, spec = {}) =>
  container({ volumes: [{ name: "data", ...source }], volumeMounts: [{ name: "data", mountPath: "/data" }], ...spec });
const projecting = (source: object, spec = {}) => mounting({ projected: { sources: [source] } }, spec);
const secretKey = (name: string) => ({ valueFrom: { secretKeyRef: { name, key: "key" } } });
const header = (name: string) => remote({ upstream: { headers: [{ name, value: "x" }] } });
const tls = { listener: { tls: { secretName: "tls" } } };
const peers = { topologyKey: "kubernetes.io/hostname", labelSelector: { matchLabels: { team: "a" } } };

const volumes = [
  { name: "secret", secret: { secretName: "files", items: [{ key: "a", path: "a", mode: 0o440 }] } },
  { name: "settings", configMap: { name: "settings", optional: true } },
  { name: "tmp", emptyDir: { medium: "Memory", sizeLimit: "64Mi" } },
  { name: "claim", persistentVolumeClaim: { claimName: "data" } },
  {
    name: "mixed",
    projected: {
      sources: [{ serviceAccountToken: { audience: "vault", path: "token" } }, { secret: { name: "more" } }],
    },
  },
  { name: "facts", downwardAPI: { items: [{ path: "labels", fieldRef: { fieldPath: "metadata.labels" } }] } },
  { name: "store", csi: { driver: "secrets-store.csi.k8s.io", readOnly: true, volumeAttributes: { a: "b" } } },
  {
    name: "scratch",
    ephemeral: {
      volumeClaimTemplate: { spec: { accessModes: ["ReadWriteOnce"], resources: { requests: { storage: "1Gi" } } } },
    },
  },
];

/** Each makes a pod that Pod Security `restricted` admits. */
export const VALID = {
  http: container(),
  stdio: stdio(),
  remote: remote({
    upstream: {
      headers: [
        { name: "X-Price", value: "$(five)" },
        { name: "Authorization", ...secretKey("vendor") },
      ],
      caBundleRef: { name: "corp-ca", key: "ca.crt" },
    },
    listener: {
      publicURL: "https://files.example:8443/mcp",
      ...tls.listener,
      service: { type: "LoadBalancer", annotations: { "lb.example/internal": "true" } },
    },
  }),
  everything: stdio({
    replicas: 3,
    env: [
      { name: "TOKEN", ...secretKey("token") },
      { name: "NODE", valueFrom: { fieldRef: { fieldPath: "spec.nodeName" } } },
      { name: "MEMORY", valueFrom: { resourceFieldRef: { resource: "limits.memory", divisor: "1Mi" } } },
      { name: "MCP_PROVIDER_NAME", value: "mine" },
    ],
    resources: { requests: { cpu: "0.5" }, limits: { cpu: 2, memory: "1Gi", "example.com/gpu": 1 } },
    gateway: { resources: { limits: { memory: "256Mi" } }, maxStaleness: "1h" },
    volumes,
    volumeMounts: volumes.map(({ name }) => ({ name, mountPath: `/${name}` })),
    podSecurityContext: { runAsUser: 1000, fsGroup: 2000, supplementalGroups: [3000] },
    containerSecurityContext: {
      readOnlyRootFilesystem: false,
      privileged: false,
      capabilities: { add: ["NET_BIND_SERVICE"] },
    },
    automountServiceAccountToken: true,
    serviceAccountName: "default",
    imagePullSecrets: [{ name: "own" }, { name: "installation" }],
    nodeSelector: { pool: "a" },
    tolerations: [{ key: "spot", operator: "Exists", effect: "NoSchedule" }],
    affinity: {
      nodeAffinity: {
        requiredDuringSchedulingIgnoredDuringExecution: {
          nodeSelectorTerms: [{ matchExpressions: [{ key: "zone", operator: "In", values: ["a"] }] }],
        },
      },
      podAntiAffinity: { preferredDuringSchedulingIgnoredDuringExecution: [{ weight: 1, podAffinityTerm: peers }] },
    },
    priorityClassName: "system-cluster-critical",
    podMetadata: { labels: { team: "a" }, annotations: { "example.com/note": "x" } },
    startupTimeout: "1m30s",
    shutdownGracePeriod: "2m",
  }),
};

/** Each would give the server something of the sidecar's. The operator refuses these too. */
export const UNTRUSTED: [object, RegExp][] = [
  [
    container({ volumeMounts: [{ name: "gateway-token", mountPath: "/t" }] }),
    /gateway-\* and hangar-\* are the operator's/,
  ],
  ...["/hangar/host", "/./hangar/package", "/a/../hangar/package/node_modules"].map((mountPath): [object, RegExp] => [
    mounting({ emptyDir: {} }, { volumeMounts: [{ name: "data", mountPath }] }),
    /holds the stdio host/,
  ]),
  [mounting({ secret: { secretName: "mcp-other-gateway-key" } }), /key Secret/],
  [mounting({ csi: { driver: "d", nodePublishSecretRef: { name: "mcp-files-gateway-key" } } }), /key Secret/],
  [projecting({ secret: { name: "mcp-files-gateway-key" } }), /key Secret/],
  [container({ env: [{ name: "A", ...secretKey("mcp-files-gateway-key") }] }), /key Secret/],
  [remote({ upstream: { headers: [{ name: "A", ...secretKey("mcp-files-gateway-key") }] } }), /key Secret/],
  [mounting({ secret: { secretName: "hangar-gate-identity" } }), /key Secret/],
  [remote({ upstream: { headers: [{ name: "A", ...secretKey("hangar-gate-identity") }] } }), /key Secret/],
  [container({ serviceAccountName: "hangar-gate-broker" }), /is the broker's/],
  [container({ volumes: [{ name: "keys", secret: { secretName: "hangar-gate-broker-keys" } }] }), /or the broker/],
  [container({ serviceAccountName: "hangar-gate", automountServiceAccountToken: true }), /operator's service account/],
  [container({ envFrom: [{ secretRef: { name: "hangar-gate-identity" } }] }), /key Secret/],
  [container({ envFrom: [{ configMapRef: { name: "mcp-files-snapshot" } }] }), /snapshot ConfigMap/],
  [mounting({ configMap: { name: "mcp-other-snapshot" } }), /snapshot ConfigMap/],
  [projecting({ configMap: { name: "mcp-files-snapshot" } }), /snapshot ConfigMap/],
  [projecting({ serviceAccountToken: { audience: "mcp-hangar.io/gateway", path: "t" } }), /this audience/],
  [container({ envFrom: [{ secretRef: { name: "tls" } }], ...tls }), /TLS Secret/],
  [mounting({ secret: { secretName: "tls" } }, tls), /TLS Secret/],
  [mounting({ csi: { driver: "d", nodePublishSecretRef: { name: "tls" } } }, tls), /TLS Secret/],
  [projecting({ secret: { name: "tls" } }, tls), /TLS Secret/],
  [container({ env: [{ name: "A", ...secretKey("tls") }], ...tls }), /TLS Secret/],
  [container({ upstream: { headers: [{ name: "A", ...secretKey("tls") }] }, ...tls }), /TLS Secret/],
  [mounting({ hostPath: { path: "/" } }), /hostPath|path of the node/],
  [container({ containerSecurityContext: { privileged: true } }), /privileged server/],
  ...["mcp-hangar.io/provider-uid", "app.kubernetes.io/managed-by", "pod-template-hash"].map(
    (key): [object, RegExp] => [container({ podMetadata: { labels: { [key]: "x" } } }), /remove that label/],
  ),
  [
    container({
      podMetadata: { annotations: { "container.apparmor.security.beta.kubernetes.io/gateway": "unconfined" } },
    }),
    /AppArmor and seccomp/,
  ],
];

/** Typos and dead settings. */
export const MISTAKEN: [object, RegExp][] = [
  [container({ envFrom: [{ prefix: "A_" }] }), /exactly one of secretRef, configMapRef/],
  [remote({ envFrom: [{ secretRef: { name: "token" } }] }), /remove envFrom/],
  [container({ affinity: { podAffinity: { requiredDuringScheduling: [peers] } } }), /unknown field/],
  [mounting({ emptyDir: { size: "1Gi" } }), /unknown field/],
  [mounting({}), /set exactly one of secret/],
  [mounting({ emptyDir: {}, configMap: { name: "a" } }), /set exactly one of secret/],
  [container({ volumes: [{ name: "data", emptyDir: {} }] }), /needs an entry in spec.volumeMounts/],
  [container({ volumeMounts: [{ name: "data", mountPath: "/data" }] }), /must name one of spec.volumes/],
  [container({ resources: { limits: { memroy: "1Gi" } } }), /a resource is cpu/],
  [container({ resources: { limits: { memory: "1GB" } } }), /limits.memory/],
  [container({ resources: { limits: { cpu: 0.5 } } }), /limits.cpu/],
  [container({ containerSecurityContext: { capabilities: { add: ["NET_RAW"] } } }), /NET_RAW/],
  [container({ listener: { publicURL: "https://user@files.example/mcp" } }), /publicURL/],
  [stdio({ upstream: { headers: [{ name: "A", value: "x" }] } }), /gets no HTTP requests/],
  [container({ upstream: { caBundleRef: { name: "a", key: "b" } } }), /remove caBundleRef/],
  [remote({ endpoint: "http://a.example", upstream: { caBundleRef: { name: "a", key: "b" } } }), /remove caBundleRef/],
  [remote({ resources: {} }), /runs no container; remove resources/],
  [remote({ podSecurityContext: {} }), /runs no container; remove podSecurityContext/],
  [remote({ upstream: { headers: [{ name: "A" }] } }), /set exactly one of value/],
  [remote({ upstream: { headers: [{ name: "A", value: "x\r\nB: y" }] } }), /headers\[0\].value/],
  [remote({ upstream: { headers: ["X-Key", "x-key"].map((name) => ({ name, value: "x" })) } }), /same name/],
  ...["HOST", "Content-Length", "mcp-session-id", "Accept-Encoding", "Transfer-Encoding"].map(
    (name): [object, RegExp] => [header(name), /the sidecar sets Host/],
  ),
];
