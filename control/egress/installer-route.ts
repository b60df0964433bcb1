import type { MCPServer } from "../../crds/server.ts";
import { originsOf, type PackageRegistry } from "../../lib/channel/package-installer.ts";
import type { RouteRules } from "../../lib/channel/routes.ts";
import { hostOf } from "../../lib/net/address-guard.ts";
import { serverId } from "../../policy/names.ts";
import { normalHost } from "../../policy/network/hosts.ts";

/** A server's package installer has an account of its own at the proxy. No server's id or uid has a `+`. */
export function installerAccountOf(server: MCPServer): { name: string; uid: string } {
  return { name: `${serverId(server)}+installer`, uid: `${server.metadata.uid}+installer` };
}

/** The registries and nothing else. Whoever installed the chart named them, so their addresses may be private. */
export function installerRules(registries: PackageRegistry[]): RouteRules {
  const destinations = registries.flatMap(originsOf).map((url) => ({
    host: normalHost(hostOf(url)) ?? "",
    ports: [Number(url.port || (url.protocol === "https:" ? 443 : 80))],
  }));
  return {
    layers: [{ source: "default:package-registry", field: "packages", mode: "Enforce", destinations }],
    isPrivateAllowed: true,
  };
}
