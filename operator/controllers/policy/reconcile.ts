import { summarizePolicy } from "../../../control/summarize/policy.ts";
import { policyBackstopConditions } from "../../containment/conditions.ts";
import { TYPES } from "../../kube/objects.ts";
import { withPolicyProof } from "../../probes/reconcile.ts";
import { isCompiledFrom, liveGateways, type Reconcile, snapshotsHolding, writeStatus } from "../context.ts";

export const reconcilePolicy: Reconcile = async (context, key) => {
  const resource = context.caches.policies.byKey(key);
  const compiled = resource && context.control.policy(resource.metadata.namespace, resource.metadata.uid);
  if (!resource || !compiled || !isCompiledFrom(compiled.resource, resource)) return undefined;
  const targets = compiled.targets ?? [];
  const gateways = targets.flatMap((server) => liveGateways(context, server));
  const snapshotIds = snapshotsHolding(context, targets, compiled.inForce);
  const status = summarizePolicy({ ...compiled, resource }, gateways, snapshotIds, new Date());
  status.conditions?.push(...policyBackstopConditions(context, resource, compiled.inForce?.ruleSet, targets));
  const { audit, recheckMs } = context.auditFigures.show(resource, compiled.inForce, new Date());
  await writeStatus(
    context,
    TYPES.policy,
    resource,
    withPolicyProof(context, { ...compiled, resource }, { ...status, audit }),
    gateways,
  );
  return recheckMs;
};
