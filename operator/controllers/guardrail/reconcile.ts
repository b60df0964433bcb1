import { summarizePolicy } from "../../../control/summarize/policy.ts";
import { governs } from "../../../policy/compile/policy.ts";
import { policyBackstopConditions } from "../../containment/conditions.ts";
import { TYPES } from "../../kube/objects.ts";
import { withPolicyProof } from "../../probes/reconcile.ts";
import { liveGateways, type Reconcile, snapshotsHolding, writeStatus } from "../context.ts";

export const reconcileGuardrail: Reconcile = async (context, key) => {
  const { caches, store } = context;
  const resource = caches.guardrails.byKey(key);
  const compiled = resource && store.guardrails.get(resource.metadata.uid);
  if (!resource || !compiled) return undefined;
  const targets = caches.servers
    .all()
    .filter((server) => governs(resource, server, store.namespace(server.metadata.namespace)));
  const gateways = targets.flatMap((server) => liveGateways(context, server));
  const snapshotIds = snapshotsHolding(context, targets, compiled.inForce);
  const status = summarizePolicy({ ...compiled, resource, targets }, gateways, snapshotIds, new Date());
  status.conditions?.push(...policyBackstopConditions(context, resource, compiled.inForce?.ruleSet, targets));
  const { audit, recheckMs } = context.auditFigures.show(resource, compiled.inForce, new Date());
  await writeStatus(
    context,
    TYPES.guardrail,
    resource,
    withPolicyProof(context, { ...compiled, resource, targets }, { ...status, audit }),
    gateways,
  );
  return recheckMs;
};
