import type { V1NetworkPolicySpec } from "@kubernetes/client-node";
import { GATEWAY_PORTS } from "../../crds/server.ts";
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

/** Who may reach the MCP port. */
export interface Callers {
  direct: "anywhere" | "namespace" | "none";
  /** The MCPGateways that a server has joined. */
  gateways: readonly { id: string; uid: string }[];
}

function callerRules({ direct, gateways }: Callers): object[] {
  const ports = [{ protocol: "TCP", port: GATEWAY_PORTS.mcp }];
  if (direct === "anywhere") return [{ ports }];
  const from: object[] = gateways.map(({ id, uid }) => {
    const { name, namespace } = parseServerId(id, "");
    return {
      namespaceSelector: { matchLabels: { "kubernetes.io/metadata.name": namespace } },
      podSelector: { matchLabels: selectorLabels({ kind: "MCPGateway", metadata: { name, uid } }) },
    };
  });
  if (direct === "namespace") from.unshift({ podSelector: {} });
  // A rule with an empty `from` admits everyone.
  return from.length > 0 ? [{ from, ports }] : [];
}

/** Admits only the sidecar's ports, so that no caller can go round it to the server's own. */
export function ingressPolicyFor(workload: Workload, callers: Callers): Child {
  return {
    metadata: childMetadata(workload, ingressPolicyName(workload)),
    spec: {
      podSelector: { matchLabels: selectorLabels(workload) },
      policyTypes: ["Ingress"],
      ingress: [
        ...callerRules(callers),
        {
          from: [{ podSelector: { matchLabels: selectorLabels(workload) } }],
          ports: [{ protocol: "TCP", port: GATEWAY_PORTS.peer }],
        },
        // Health and metrics, for a Prometheus in any namespace.
        { from: [{ namespaceSelector: {} }], ports: [{ protocol: "TCP", port: GATEWAY_PORTS.admin }] },
      ],
    },
  };
}
