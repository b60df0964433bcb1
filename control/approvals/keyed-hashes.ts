import type { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { Approval, ApprovalStore } from "./approval.ts";

/** The present key, or with `id` that earlier one, if it is still known. */
export type ArgumentsKeys = (serverUid: string, id?: string) => ArgumentsKey;

/** A sidecar sends plain hashes of raw arguments. They are keyed before anybody else can read them. */
export function withKeyedHashes<Call extends Approval["call"]>(call: Call, key: ArgumentsKey): Call {
  return {
    ...call,
    key: key.approvalKey(call.key),
    argumentsHash: key.argumentsHash(call.argumentsHash, call.caller),
    argumentsKeyId: key.id,
  };
}

/** Reads an approval that was stored with plain hashes as if they had been keyed, so that its repeats still find it. */
export function keyedOnRead(store: ApprovalStore, keyOf: ArgumentsKeys): ApprovalStore {
  // The list is read for each query of each waiting call.
  const known = new WeakMap<Approval["call"], Approval["call"]>();
  const keyed = (approval: Approval): Approval => {
    if (approval.call.argumentsKeyId !== undefined) return approval;
    const call = known.get(approval.call) ?? withKeyedHashes(approval.call, keyOf(approval.serverUid));
    known.set(approval.call, call);
    return { ...approval, call };
  };
  return {
    fleetNamespace: store.fleetNamespace,
    list: () => store.list().map(keyed),
    read: (namespace, id) => store.read(namespace, id).then((found) => found && keyed(found)),
    create: (approval) => store.create(approval),
    replace: (approval) => store.replace(approval).then((stored) => (stored === "conflict" ? stored : keyed(stored))),
    remove: (approval) => store.remove(approval),
  };
}
