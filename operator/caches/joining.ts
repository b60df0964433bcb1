import type { MCPGateway } from "../../crds/gateway.ts";
import type { MCPServer } from "../../crds/server.ts";
import { refTo } from "../../policy/compile/joining.ts";
import type { Caches } from "./caches.ts";

function namedBy({ metadata, spec }: MCPServer): { namespace: string; name: string }[] {
  return (spec.gatewayRefs ?? []).map(({ name, namespace = metadata.namespace }) => ({ namespace, name }));
}

/** The MCPGateways that exist among those that the servers ask to join. */
export function gatewaysNamedBy(caches: Caches, servers: readonly MCPServer[]): MCPGateway[] {
  return [...new Set(servers.flatMap(namedBy).flatMap((address) => caches.gateways.get(address) ?? []))];
}

/** The servers, of any namespace, that ask to join one of the MCPGateways. */
export function serversNaming(caches: Caches, gateways: readonly MCPGateway[]): MCPServer[] {
  if (gateways.length === 0) return [];
  return caches.servers.all().filter((server) => gateways.some((gateway) => refTo(server, gateway)));
}

export function namespacesHolding(objects: readonly { metadata: { namespace: string } }[]): string[] {
  return [...new Set(objects.map(({ metadata }) => metadata.namespace))];
}
