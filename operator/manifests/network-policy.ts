import type { V1NetworkPolicySpec } from "@kubernetes/client-node";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { parseServerId } from "../../policy/names.ts";
import type { Child } from "../kube/children.ts";
import { childMetadata, selectorLabels, workloadName } from "./metadata.ts";

export function ingressPolicyName(workload: Workload): string {
  return `${workloadName(workload)}-ingress`;
}

export function admitsAnyCaller(policy: Child | undefined): boolean {
  const [callers] = (policy?.spec as V1NetworkPolicySpec | undefined)?.ingress ?? [];
  return callers !== undefined && !("from" in callers);
}

export interface Callers {
  /** Who may reach the MCP port. */
  direct: "anywhere" | "namespace" | "none";
  /** The MCPGateways that a server has joined. They reach its peer port. */
  gateways: readonly { id: string; uid: string }[];
}

function directRules(direct: Callers["direct"]): object[] {
  const ports = [{ protocol: "TCP", port: GATEWAY_PORTS.mcp }];
  if (direct === "none") return [];
  return [direct === "anywhere" ? { ports } : { from: [{ podSelector: {} }], ports }];
}

function gatewayPods({ id, uid }: Callers["gateways"][number]): object {
  const { name, namespace } = parseServerId(id, "");
  return {
    namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
    podSelector: { matchLabels: selectorLabels({ kind: "MCPGateway", metadata: { name, uid } }) },
  };
}

/** Admits only the sidecar's ports, so that no caller can go round it to the server's own. */
export function ingressPolicyFor(workload: Workload, callers: Callers): Child {
  return {
    metadata: childMetadata(workload, ingressPolicyName(workload)),
    spec: {
      podSelector: { matchLabels: selectorLabels(workload) },
      policyTypes: ["Ingress"],
      ingress: [
        ...directRules(callers.direct),
        {
          from: [{ podSelector: { matchLabels: selectorLabels(workload) } }, ...callers.gateways.map(gatewayPods)],
          ports: [{ protocol: "TCP", port: GATEWAY_PORTS.peer }],
        },
        // Health and metrics, for a Prometheus in any namespace.
        { from: [{ namespaceSelector: {} }], ports: [{ protocol: "TCP", port: GATEWAY_PORTS.admin }] },
      ],
    },
  };
}
