import type { Workload } from "../../policy/compile/resources.ts";
import type { ObjectMeta } from "../kube/objects.ts";

const MANAGED_BY_LABEL = "app.kubernetes.io/managed-by";
const MANAGER = "mcp-hangar-operator";
export const MANAGED_SELECTOR = `${MANAGED_BY_LABEL}=${MANAGER}`;
export const MANAGED_LABELS = { [MANAGED_BY_LABEL]: MANAGER };
export const SERVER_NAME_LABEL = "mcp-hangar.io/provider";

/** The kinds share no name or label, since a server and an MCPGateway may have the same name. */
export const NAMING = {
  MCPServer: {
    prefix: "mcp",
    nameLabel: SERVER_NAME_LABEL,
    uidLabel: "mcp-hangar.io/provider-uid",
    component: "provider",
    noun: "server",
  },
  MCPGateway: {
    prefix: "mcpgw",
    nameLabel: "mcp-hangar.io/gateway",
    uidLabel: "mcp-hangar.io/gateway-uid",
    component: "gateway",
    noun: "MCPGateway",
  },
} satisfies Record<Workload["kind"], object>;

export interface Named {
  kind: Workload["kind"];
  metadata: { name: string };
}

interface Identified {
  kind: Workload["kind"];
  metadata: { name: string; uid: string };
}

export function workloadName({ kind, metadata }: Named): string {
  return `${NAMING[kind].prefix}-${metadata.name}`;
}

export function snapshotMapName(workload: Named): string {
  return `${workloadName(workload)}-snapshot`;
}

/** Holds every label that the operator finds pods by, so that no pod can take calls out of its sight. */
export function selectorLabels({ kind, metadata }: Identified): Record<string, string> {
  const { nameLabel, uidLabel } = NAMING[kind];
  return { [MANAGED_BY_LABEL]: MANAGER, [nameLabel]: metadata.name, [uidLabel]: metadata.uid };
}

export function selectorString(workload: Workload): string {
  return Object.entries(selectorLabels(workload))
    .map((label) => label.join("="))
    .join(",");
}

/** Neither the owner's labels nor `app.kubernetes.io/instance`: Argo CD would take the children for its own. */
export function childLabels(workload: Workload): Record<string, string> {
  return {
    ...selectorLabels(workload),
    "app.kubernetes.io/name": workload.metadata.name,
    "app.kubernetes.io/component": NAMING[workload.kind].component,
    "app.kubernetes.io/part-of": "mcp-hangar",
  };
}

export function childMetadata(workload: Workload, name: string): ObjectMeta {
  const { apiVersion, kind, metadata } = workload;
  return {
    name,
    namespace: metadata.namespace,
    labels: childLabels(workload),
    ownerReferences: [{ apiVersion, kind, name: metadata.name, uid: metadata.uid, controller: true }],
  };
}
