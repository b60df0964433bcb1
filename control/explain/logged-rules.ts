import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import { contentId } from "../../policy/hash.ts";
import type { BoundPolicy, RuleSet, Snapshot } from "../../policy/snapshot.ts";

/** A snapshot as it is logged: each policy is named, and its rule set left to a record of its own. */
type Outline = Omit<Snapshot, "policies"> & { policies: Omit<BoundPolicy, "ruleSet">[] };

function hashesTo(value: unknown, id: string): boolean {
  try {
    return contentId(value) === id;
  } catch {
    return false;
  }
}

/** Nothing for a value that is nested too deeply to write, which no real snapshot is. */
function textOf(outline: JsonObject): string | undefined {
  try {
    return JSON.stringify(outline);
  } catch {
    return undefined;
  }
}

/** The rules that were in force, as logs tell them. A text counts only if it hashes to its id, so it needs no checkpoint. */
export class LoggedRules {
  readonly #ruleSets = new Map<unknown, RuleSet>();
  readonly #snapshots = new Map<string, Snapshot>();
  /** Each text that claims a snapshot's id, with the policies that it names: it can be checked only once they are known. */
  readonly #unchecked = new Map<string, Map<string, unknown[]>>();
  /** Each MCPGateway's snapshots, and the ids that records have claimed for it since they were last asked for. */
  readonly #gateways = new Map<unknown, { snapshots: Snapshot[]; ids: Set<string>; claimed: Set<string> }>();

  /** An id is a content hash, so the files can stand in for a record that was rotated away. */
  addSnapshot(snapshotId: string, snapshot: Snapshot): void {
    this.#snapshots.set(snapshotId, snapshot);
    for (const { ruleSet } of snapshot.policies) {
      for (const mode of ["Audit", "Enforce"] as const)
        this.#ruleSets.set(contentId({ ...ruleSet, mode }), { ...ruleSet, mode });
    }
  }

  addRecord({ event_type: type, policy_id, rule_set, snapshot_id, snapshot }: Record<string, unknown>): void {
    if (type === "EgressPolicySet" && typeof policy_id === "string") {
      if (!this.#ruleSets.has(policy_id) && hashesTo(rule_set, policy_id))
        this.#ruleSets.set(policy_id, rule_set as RuleSet);
    } else if (type === "SnapshotApplied" && typeof snapshot_id === "string" && isObject(snapshot)) {
      this.#takeOutline(snapshot_id, snapshot);
    }
  }

  ruleSet(policyId: string | undefined): RuleSet | undefined {
    return this.#ruleSets.get(policyId);
  }

  snapshot(id = ""): Snapshot | undefined {
    return this.#snapshots.get(id) ?? this.#assemble(id);
  }

  outline(id: string): Outline | undefined {
    const snapshot = this.snapshot(id);
    return snapshot && { ...snapshot, policies: snapshot.policies.map(({ ruleSet: _ruleSet, ...named }) => named) };
  }

  /** A server's verdict does not say by which snapshot an MCPGateway passed the call on. It was one of these, which only grow. */
  gatewaySnapshotsOf(gateway: string): readonly Snapshot[] {
    const known = this.#gateways.get(gateway);
    if (!known) return [];
    // An MCPGateway has no policies, so a claim that fails waits for nothing.
    for (const id of known.claimed) {
      known.claimed.delete(id);
      const snapshot = known.ids.has(id) ? undefined : this.snapshot(id);
      if (!snapshot?.front || snapshot.server.id !== gateway) continue;
      known.ids.add(id);
      known.snapshots.push(snapshot);
    }
    return known.snapshots;
  }

  #takeOutline(id: string, outline: JsonObject): void {
    const { policies, server, front } = outline;
    if (!Array.isArray(policies) || !policies.every(isObject) || !isObject(server)) return;
    if (front) {
      const known = this.#gateways.get(server.id) ?? { snapshots: [], ids: new Set(), claimed: new Set() };
      known.claimed.add(id);
      this.#gateways.set(server.id, known);
    }
    const text = this.#snapshots.has(id) ? undefined : textOf(outline);
    if (text === undefined) return;
    const policyIds = policies.map(({ policyId }) => policyId);
    const versions = this.#unchecked.get(id) ?? new Map<string, unknown[]>();
    this.#unchecked.set(id, versions.set(text, policyIds));
  }

  #assemble(id: string): Snapshot | undefined {
    const versions = this.#unchecked.get(id);
    if (!versions) return undefined;
    for (const [text, policyIds] of versions) {
      if (!policyIds.every((policyId) => this.#ruleSets.has(policyId))) continue;
      versions.delete(text);
      const outline = JSON.parse(text) as Outline;
      const policies = outline.policies.map((policy) => ({ ...policy, ruleSet: this.ruleSet(policy.policyId) }));
      const whole = { ...outline, policies } as Snapshot;
      if (!hashesTo(whole, id)) continue;
      this.#unchecked.delete(id);
      this.#snapshots.set(id, whole);
      return whole;
    }
    return undefined;
  }
}
