import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import type { StateRecord } from "../../lib/record/records.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";

export function policySet(
  { snapshot, snapshotId }: VersionedSnapshot,
  { source, policyId, ruleSet }: BoundPolicy,
): StateRecord {
  return {
    event_type: "EgressPolicySet",
    server: snapshot.server.id,
    source,
    policy_id: policyId,
    snapshot_id: snapshotId,
    mode: ruleSet.mode,
    rule_set: ruleSet,
  };
}

/** With each rule set put back from its own record, `snapshot` hashes to the snapshot's id. */
export function snapshotApplied({ snapshot, snapshotId, revision }: VersionedSnapshot): StateRecord {
  return {
    event_type: "SnapshotApplied",
    server: snapshot.server.id,
    revision,
    snapshot_id: snapshotId,
    snapshot: { ...snapshot, policies: snapshot.policies.map(({ ruleSet: _ruleSet, ...policy }) => policy) },
  };
}
