import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import type { EgressRoute } from "../../lib/channel/routes.ts";
import { sha256 } from "../../policy/hash.ts";
import { containmentOf } from "../../policy/network/containment.ts";

export interface RouteEntry {
  route: EgressRoute;
  ruleSets: [policyId: string, ruleSet: object][];
}

export function credentialHashesOf([password = "", ...others]: string[]): Pick<
  EgressRoute,
  "credentialHash" | "otherCredentialHashes"
> {
  return {
    credentialHash: sha256(password),
    ...(others.length > 0 && { otherCredentialHashes: others.map((other) => sha256(other)) }),
  };
}

/** What a proxy needs of a snapshot. Nothing for a server whose traffic no rule contains or observes. */
export function routeOf({ snapshot, snapshotId }: VersionedSnapshot, passwords: string[]): RouteEntry | undefined {
  const { layers: whole, closure } = containmentOf(snapshot);
  if (whole.length === 0 && !closure) return undefined;
  // A Service is reached directly, never through the proxy.
  const layers = whole.map((layer) => ({
    ...layer,
    destinations: layer.destinations.flatMap(({ host, ports }) => (host === undefined ? [] : { host, ports })),
  }));
  return {
    route: {
      server: snapshot.server.id,
      ...credentialHashesOf(passwords),
      snapshotId,
      rules: { layers, closure },
    },
    ruleSets: snapshot.policies.flatMap(({ policyId, ruleSet }) => (ruleSet.network ? [[policyId, ruleSet]] : [])),
  };
}
