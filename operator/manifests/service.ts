import type { V1Service, V1ServicePort } from "@kubernetes/client-node";
import { GATEWAY_PORTS } from "../../crds/transport.ts";
import { asksToJoin } from "../../policy/compile/joining.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Wire } from "../kube/objects.ts";
import { childMetadata, selectorLabels, workloadName } from "./metadata.ts";

export function serviceHostNames(workload: Workload, clusterDomain: string): string[] {
  const labels = [workloadName(workload), workload.metadata.namespace, "svc", clusterDomain];
  return labels.map((_, index) => labels.slice(0, index + 1).join("."));
}

function schemeOf({ spec }: Workload): string {
  return spec.listener?.tls ? "https" : "http";
}

function urlAt(workload: Workload, clusterDomain: string, scheme: string, port: number): string {
  return `${scheme}://${serviceHostNames(workload, clusterDomain).at(-1)}:${port}/mcp`;
}

/** Where an MCPGateway reaches the server. */
export function peerUrlOf(server: Workload, clusterDomain: string): string {
  return urlAt(server, clusterDomain, "https", GATEWAY_PORTS.peer);
}

export function endpointOf(workload: Workload, clusterDomain: string): string {
  return workload.spec.listener?.publicURL ?? urlAt(workload, clusterDomain, schemeOf(workload), GATEWAY_PORTS.mcp);
}

function servicePort(name: keyof typeof GATEWAY_PORTS, appProtocol: string): V1ServicePort {
  return { name, protocol: "TCP", appProtocol, port: GATEWAY_PORTS[name], targetPort: GATEWAY_PORTS[name] };
}

export function serviceFor(workload: Workload): Wire<V1Service> {
  const { type = "ClusterIP", annotations } = workload.spec.listener?.service ?? {};
  const ports = [servicePort("mcp", schemeOf(workload))];
  if (asksToJoin(workload)) ports.push(servicePort("peer", "https"));
  return {
    metadata: { ...childMetadata(workload, workloadName(workload)), annotations },
    spec: {
      type,
      selector: selectorLabels(workload),
      ports,
    },
  };
}
