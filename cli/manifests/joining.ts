import type { MCPGateway } from "../../crds/gateway.ts";
import type { MCPServer } from "../../crds/server.ts";
import { mayJoin } from "../../policy/compile/joining.ts";
import type { Namespace } from "../../policy/compile/resources.ts";
import type { ManifestSet } from "./manifest-set.ts";

export function namespaceOf(set: ManifestSet, server: MCPServer): Namespace {
  const { namespace: name } = server.metadata;
  const labels = set.find("Namespace", name, name)?.resource.metadata.labels ?? {};
  return { name, labels, terminating: false };
}

export function isAllowed(set: ManifestSet, server: MCPServer, gateway: MCPGateway): boolean {
  return mayJoin(server, gateway, namespaceOf(set, server));
}

/** The servers that name the MCPGateway and that it allows. */
export function membersOf(set: ManifestSet, gateway: MCPGateway): MCPServer[] {
  return set
    .all("MCPServer")
    .map(({ resource }) => resource)
    .filter((server) => isAllowed(set, server, gateway));
}
