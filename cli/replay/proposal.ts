import { memo } from "../../policy/match/memo.ts";
import { serverId } from "../../policy/names.ts";
import type { BoundPolicy, GatewaySnapshot, Snapshot } from "../../policy/snapshot.ts";
import type { LoggedRules } from "../../control/explain/logged-rules.ts";
import { compileAll } from "../manifests/compile-all.ts";
import type { ManifestSet } from "../manifests/manifest-set.ts";

/** The rules that the files would put in force. */
export class Proposal {
  readonly servers = new Map<string, Snapshot>();
  readonly gateways = new Map<string, GatewaySnapshot>();
  /** Policies whose target is a server that the files lack, by its id. */
  readonly policiesWithoutServer = new Map<string, BoundPolicy[]>();
  /** The ids in each server's `gatewayRefs`. A snapshot names only the MCPGateways that the files hold. */
  readonly #gatewayRefs = new Map<string, string[]>();
  readonly #asEnforced: boolean;

  constructor(set: ManifestSet, rules: LoggedRules, asEnforced: boolean) {
    this.#asEnforced = asEnforced;
    const resources = set.resources();
    const { snapshots, policies } = compileAll(resources);
    for (const { snapshotId, snapshot } of snapshots.values()) {
      rules.addSnapshot(snapshotId, snapshot);
      if (snapshot.front) this.gateways.set(snapshot.server.id, snapshot as GatewaySnapshot);
      else this.servers.set(snapshot.server.id, snapshot);
    }
    for (const { metadata, spec } of resources.servers) {
      const ids = spec.gatewayRefs?.map(({ name, namespace = metadata.namespace }) =>
        serverId({ metadata: { name, namespace } }),
      );
      this.#gatewayRefs.set(serverId({ metadata }), ids ?? []);
    }
    for (const { resource, inForce, targets } of policies.values()) {
      if (targets || !inForce || resource.kind !== "MCPEgressPolicy") continue;
      const { kind, name } = resource.spec.targetRef;
      const id = serverId({ metadata: { name, namespace: resource.metadata.namespace } });
      if (kind === "MCPServer")
        this.policiesWithoutServer.set(id, [...(this.policiesWithoutServer.get(id) ?? []), inForce]);
    }
  }

  enforces({ ruleSet }: BoundPolicy): boolean {
    return this.#asEnforced || ruleSet.mode === "Enforce";
  }

  hasLeft(server: string, gateway: string): boolean {
    return this.#gatewayRefs.get(server)?.includes(gateway) === false;
  }

  /** A server that the files lack is taken as the log shows it, with the files' policies applied. */
  snapshotOf(server: string, before: Snapshot | undefined): Snapshot | undefined {
    const snapshot =
      this.servers.get(server) ?? (before && this.policiesWithoutServer.has(server) && this.#amended(before));
    return snapshot ? this.#reopened(snapshot) : undefined;
  }

  readonly #amended = memo((before: Snapshot): Snapshot => {
    const added = this.policiesWithoutServer.get(before.server.id) ?? [];
    const kept = before.policies.filter(({ source }) => !added.some((policy) => policy.source === source));
    const closures = before.closures.filter(
      ({ rule }) =>
        !added.some(
          ({ source }) =>
            source === rule.source || (rule.field === "requiredPolicies" && source.endsWith(`/${rule.pattern}`)),
        ),
    );
    return { ...before, policies: [...kept, ...added], closures };
  });

  /** A namespace that demands a policy in Enforce is content with one that is counted as enforced. */
  readonly #reopened = memo((snapshot: Snapshot): Snapshot => {
    if (!snapshot.policies.some((policy) => policy.source.startsWith("MCPEgressPolicy/") && this.enforces(policy)))
      return snapshot;
    return { ...snapshot, closures: snapshot.closures.filter(({ rule }) => rule.source !== "default:enforce-egress") };
  });
}
