import { isDeepStrictEqual } from "node:util";
import { enforcedPolicies } from "../../../policy/enforcement.ts";
import { sourceOf } from "../../../policy/names.ts";
import type { Snapshot } from "../../../policy/snapshot.ts";
import { compileAll } from "../../manifests/compile-all.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { contains, fileOf } from "./half-written.ts";

// Which servers and MCPGateways must not go on under their old rules while an edit cannot be applied.

/** Without who has joined whom, so that one server's edit does not close the MCPGateway of many. */
function ownRules(snapshot: Snapshot | undefined): unknown {
  return snapshot && { ...snapshot, gateways: undefined, front: snapshot.front?.mode };
}

/** Those of `applied` whose rules `latest` would change. */
export function withOtherRules(applied: ManifestSet, latest: ManifestSet): string[] {
  const { snapshots } = compileAll(latest.resources());
  return [...compileAll(applied.resources()).snapshots].flatMap(([source, { snapshot }]) =>
    isDeepStrictEqual(ownRules(snapshot), ownRules(snapshots.get(source)?.snapshot)) ? [] : source,
  );
}

/** Those whose valid manifest gains an `auth` or takes something from it, each with its file. */
export function withNarrowerAuth(applied: ManifestSet, latest: ManifestSet, halfWritten: string[]): [string, string][] {
  return [...latest.all("MCPServer"), ...latest.all("MCPGateway")].flatMap((entry): [string, string][] => {
    const { kind, metadata, spec } = entry.resource;
    const before = applied.find(kind, metadata.namespace, metadata.name)?.resource;
    const isNarrower = before && spec.auth && (!before.spec.auth || !contains(spec.auth, before.spec.auth));
    return isNarrower && !halfWritten.includes(fileOf(entry)) ? [[sourceOf(entry.resource), fileOf(entry)]] : [];
  });
}

/** The servers to which `latest` gives a policy in Enforce that is not enforced on them yet, each with that policy. */
export function withUnenforcedPolicy(applied: ManifestSet, latest: ManifestSet): [string, string][] {
  const { snapshots } = compileAll(applied.resources());
  return [...compileAll(latest.resources()).policies.values()].flatMap(({ resource, targets = [] }) => {
    if (resource.spec.mode !== "Enforce") return [];
    const policy = sourceOf(resource);
    return targets.flatMap((server): [string, string][] => {
      const snapshot = snapshots.get(server.metadata.uid)?.snapshot;
      const isWaiting = snapshot && !enforcedPolicies(snapshot).some(({ source }) => source === policy);
      return isWaiting ? [[sourceOf(server), policy]] : [];
    });
  });
}
