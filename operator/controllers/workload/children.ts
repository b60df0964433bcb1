import { refusedAddress } from "../../../control/addresses.ts";
import type { Problem } from "../../../control/summarize/conditions.ts";
import type { WorkloadView } from "../../../control/summarize/workload.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import { directRouteRefusal } from "../../../lib/auth/routes.ts";
import { messageOf } from "../../../lib/logger.ts";
import type { Caches, Deployment } from "../../caches/caches.ts";
import { applyBackstop, fenceIfOpen } from "../../containment/apply.ts";
import { applyChild, childOf, isOrphan, NameTaken, removeChild } from "../../kube/children.ts";
import { hasCode } from "../../kube/client.ts";
import { TYPES } from "../../kube/objects.ts";
import { disruptionBudgetFor } from "../../manifests/disruption-budget.ts";
import { sidecarKeyFor } from "../../manifests/sidecar-key.ts";
import { childMetadata, NAMING, selectorLabels, workloadName } from "../../manifests/metadata.ts";
import { admitsAnyCaller, type Callers, ingressPolicyFor, ingressPolicyName } from "../../manifests/network-policy.ts";
import type { PodEgress } from "../../manifests/pod-egress.ts";
import { specRefusal } from "../../manifests/refusals.ts";
import { serviceFor } from "../../manifests/service.ts";
import { type Plan, planDeployment } from "../../upgrade/plan.ts";
import { type Context, liveGateways } from "../context.ts";

export interface Applied {
  problem?: Problem;
  /** Absent unless it was carried out. */
  plan?: Plan;
}

/** The gateway checks every dial, so one look-up for each version of a server is enough here. */
const withPassedEndpoint = new WeakSet<Workload>();

async function specProblem(workload: Workload, trustedNetworks: string[]): Promise<Problem | undefined> {
  const message = specRefusal(workload);
  if (message) return { outlook: "Stalled", reason: "SpecRefused", message };
  if (withPassedEndpoint.has(workload)) return undefined;
  const refusal = await refusedAddress(workload.spec, trustedNetworks);
  if (refusal) return { outlook: "Stalled", reason: "EndpointRefused", message: refusal };
  withPassedEndpoint.add(workload);
  return undefined;
}

export function deploymentOf(caches: Caches, workload: Workload): Deployment | undefined {
  return childOf(workload, caches.deployments, workloadName(workload));
}

/** A Deployment that is otherwise left alone still follows `replicas`. */
async function scale({ client, caches }: Context, workload: Workload, mayGrow: boolean): Promise<void> {
  const [live, { replicas }] = [deploymentOf(caches, workload), workload.spec];
  if (!live || live.spec?.replicas === replicas || (!mayGrow && replicas > (live.spec?.replicas ?? 0))) return;
  await client.patch(TYPES.deployment, live.metadata, { metadata: { uid: live.metadata.uid }, spec: { replicas } });
}

async function applyDisruptionBudget({ client, caches }: Context, workload: Workload): Promise<void> {
  const wanted = disruptionBudgetFor(workload);
  if (wanted) return applyChild(client, caches.disruptionBudgets, wanted);
  await removeChild(client, caches.disruptionBudgets, { metadata: childMetadata(workload, workloadName(workload)) });
}

/** Deletes what runs pods for an earlier workload of this name and has no owner, so that nothing else would. */
async function removeOrphanedPods({ client, caches }: Context, workload: Workload): Promise<void> {
  const { namespace, uid } = workload.metadata;
  const ours = { metadata: { ...childMetadata(workload, workloadName(workload)), labels: selectorLabels(workload) } };
  for (const { type, object } of caches.uncontrolledIn(namespace)) {
    const { labels, deletionTimestamp } = object.metadata;
    if (isOrphan(object, ours) && labels?.[NAMING[workload.kind].uidLabel] !== uid && !deletionTimestamp)
      await client.delete(type, object);
  }
}

/** The fence opens only when every gateway has acknowledged `auth`. It then stays open through later edits. */
function isAuthInForce(context: Context, { resource: workload, delivery }: WorkloadView): boolean {
  if (!workload.spec.auth || !delivery?.snapshot.auth) return false;
  const fence = context.caches.networkPolicies.get({
    namespace: workload.metadata.namespace,
    name: ingressPolicyName(workload),
  });
  return (
    admitsAnyCaller(fence) ||
    liveGateways(context, workload).every(({ report }) => report?.applied?.snapshotId === delivery.snapshotId)
  );
}

function callersOf(context: Context, view: WorkloadView): Callers {
  const gateways = view.delivery?.snapshot.gateways ?? [];
  const snapshots = [view.wanted.snapshot, ...(view.delivery ? [view.delivery.snapshot] : [])];
  if (snapshots.some((snapshot) => directRouteRefusal(snapshot))) return { direct: "none", gateways };
  return { direct: isAuthInForce(context, view) ? "anywhere" : "namespace", gateways };
}

/** A failure of one must not leave the other as open as it was. */
async function applyFences(context: Context, view: WorkloadView): Promise<PodEgress | undefined> {
  const { resource: workload, delivery } = view;
  try {
    if (delivery) return await applyBackstop(context, workload, delivery.snapshot);
    return await fenceIfOpen(context, workload, view.wanted.snapshot);
  } finally {
    const ingress = ingressPolicyFor(workload, callersOf(context, view));
    await applyChild(context.client, context.caches.networkPolicies, ingress);
  }
}

/** Pods that run need their fences, even while their snapshot cannot be stored. */
async function repairSnapshot(context: Context, view: WorkloadView): Promise<void> {
  const { resource: workload, delivery } = view;
  try {
    await (delivery ? context.store.repair(workload, delivery) : context.store.checkName(workload));
  } catch (error) {
    if (deploymentOf(context.caches, workload)) await applyFences(context, view);
    throw error;
  }
}

/** The Deployment is last, so that no pod starts without its snapshot, its key and its fence. */
async function applyChildren(context: Context, view: WorkloadView): Promise<Applied> {
  const { resource: workload, delivery } = view;
  const { client, caches, keyring, references, upgrade, installation } = context;
  await repairSnapshot(context, view);
  const problem = await specProblem(workload, installation.trustedNetworks);
  const mayRun = !problem && delivery !== undefined;
  // Pods of an earlier spec go on running, and still need their fence.
  const hasPods = mayRun || deploymentOf(caches, workload) !== undefined;
  const egress = hasPods ? await applyFences(context, view) : undefined;
  if (!mayRun) return { problem };
  await applyChild(
    client,
    caches.keySecrets,
    sidecarKeyFor(workload, keyring.derive("gateway key", workload.metadata.uid)),
  );
  await applyChild(client, caches.services, serviceFor(workload));
  await applyDisruptionBudget(context, workload);
  const referencesDigest = await references.digestFor(workload);
  if (typeof referencesDigest !== "string") return { problem: referencesDigest };
  const inputs = {
    workload,
    live: deploymentOf(caches, workload),
    referencesDigest,
    egress,
    hasTurn: upgrade.hasTurn(workload),
  };
  const plan = planDeployment(inputs, installation, keyring);
  if (plan.manifest) await applyChild(client, caches.deployments, plan.manifest);
  else if (plan.annotations && inputs.live) {
    const { metadata } = inputs.live;
    await client.patch(TYPES.deployment, metadata, { metadata: { uid: metadata.uid, annotations: plan.annotations } });
  }
  return { plan };
}

function problemFrom(error: unknown): Problem {
  const message = messageOf(error);
  if (error instanceof NameTaken)
    return { outlook: error.isLeftover ? "Reconciling" : "Stalled", reason: "NameTaken", message };
  if (hasCode(error, 422)) return { outlook: "Stalled", reason: "InvalidSpec", message };
  return { outlook: "Reconciling", reason: "ApplyFailed", message };
}

/** Makes the children of a server or an MCPGateway. */
export async function applyWorkload(context: Context, view: WorkloadView): Promise<Applied> {
  try {
    const applied = await applyChildren(context, view).finally(() => removeOrphanedPods(context, view.resource));
    if (!applied.plan?.manifest) await scale(context, view.resource, applied.problem?.reason !== "SpecRefused");
    return applied;
  } catch (error) {
    return { problem: problemFrom(error) };
  }
}
