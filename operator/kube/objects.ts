import { API_VERSION } from "../../crds/common.ts";
import { KINDS, type KindName } from "../../crds/kinds.ts";

export interface OwnerReference {
  apiVersion: string;
  kind: string;
  name: string;
  uid: string;
  controller?: boolean;
}

export interface ObjectMeta {
  name: string;
  namespace?: string;
  uid?: string;
  generation?: number;
  resourceVersion?: string;
  creationTimestamp?: string;
  deletionTimestamp?: string;
  labels?: Record<string, string>;
  annotations?: Record<string, string>;
  ownerReferences?: OwnerReference[];
  finalizers?: string[];
  managedFields?: unknown;
}

/** An object as it is on the wire. */
export interface KubeObject {
  metadata: ObjectMeta;
}

/** One of the client's models, with the metadata that the wire has. */
export type Wire<Model> = Omit<Model, "metadata"> & KubeObject;

export interface ApiType {
  apiVersion: string;
  kind: string;
  plural: string;
}

function ours(kind: KindName): ApiType {
  return { apiVersion: API_VERSION, kind, plural: KINDS[kind].plural };
}

export const TYPES = {
  server: ours("MCPServer"),
  gateway: ours("MCPGateway"),
  policy: ours("MCPEgressPolicy"),
  group: ours("MCPServerGroup"),
  guardrail: ours("MCPClusterEgressPolicy"),
  block: ours("MCPBlock"),
  approval: ours("MCPApproval"),
  namespace: { apiVersion: "v1", kind: "Namespace", plural: "namespaces" },
  pod: { apiVersion: "v1", kind: "Pod", plural: "pods" },
  service: { apiVersion: "v1", kind: "Service", plural: "services" },
  configMap: { apiVersion: "v1", kind: "ConfigMap", plural: "configmaps" },
  secret: { apiVersion: "v1", kind: "Secret", plural: "secrets" },
  volumeClaim: { apiVersion: "v1", kind: "PersistentVolumeClaim", plural: "persistentvolumeclaims" },
  deployment: { apiVersion: "apps/v1", kind: "Deployment", plural: "deployments" },
  replicaSet: { apiVersion: "apps/v1", kind: "ReplicaSet", plural: "replicasets" },
  networkPolicy: { apiVersion: "networking.k8s.io/v1", kind: "NetworkPolicy", plural: "networkpolicies" },
  ciliumPolicy: { apiVersion: "cilium.io/v2", kind: "CiliumNetworkPolicy", plural: "ciliumnetworkpolicies" },
  httpRoute: { apiVersion: "gateway.networking.k8s.io/v1", kind: "HTTPRoute", plural: "httproutes" },
  disruptionBudget: { apiVersion: "policy/v1", kind: "PodDisruptionBudget", plural: "poddisruptionbudgets" },
  definition: {
    apiVersion: "apiextensions.k8s.io/v1",
    kind: "CustomResourceDefinition",
    plural: "customresourcedefinitions",
  },
  lease: { apiVersion: "coordination.k8s.io/v1", kind: "Lease", plural: "leases" },
  event: { apiVersion: "events.k8s.io/v1", kind: "Event", plural: "events" },
  tokenReview: { apiVersion: "authentication.k8s.io/v1", kind: "TokenReview", plural: "tokenreviews" },
  accessReview: { apiVersion: "authorization.k8s.io/v1", kind: "SubjectAccessReview", plural: "subjectaccessreviews" },
} satisfies Record<string, ApiType>;

export interface Address {
  namespace?: string;
  name?: string;
}

export function pathOf({ apiVersion, plural }: ApiType, { namespace, name }: Address = {}): string {
  const root = apiVersion.includes("/") ? "apis" : "api";
  return ["", root, apiVersion, ...(namespace ? ["namespaces", namespace] : []), plural, ...(name ? [name] : [])].join(
    "/",
  );
}

export function keyOf({ namespace = "", name }: Address): string {
  return `${namespace}/${name}`;
}

export function controllerOf(object: KubeObject | undefined): OwnerReference | undefined {
  return object?.metadata.ownerReferences?.find(({ controller }) => controller);
}

/** Leases and Events want six fractional digits. */
export function microTime(date = new Date()): string {
  return date.toISOString().replace("Z", "000Z");
}
