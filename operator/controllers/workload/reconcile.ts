import type { WorkloadFacts, WorkloadView } from "../../../control/summarize/workload.ts";
import type { ServerStatus } from "../../../crds/server.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import { serverBackstopConditions } from "../../containment/conditions.ts";
import type { Informer } from "../../kube/informer.ts";
import { selectorString } from "../../manifests/metadata.ts";
import { endpointOf } from "../../manifests/service.ts";
import { standingOf } from "../../upgrade/status.ts";
import { type Context, isCompiledFrom, liveGateways, writeStatus } from "../context.ts";
import { isObserved, latestPods, rolloutFacts } from "./rollout.ts";
import { applyWorkload, deploymentOf } from "./children.ts";

/** No watch announces that a foreign object has gone, that a host name resolves differently, or that a run has lasted. */
const RECHECKED = new Set(["NameTaken", "EndpointRefused", "CrashLoop"]);
const RECHECK_MS = 15_000;

/** What differs between an MCPServer and an MCPGateway. */
interface Kind<View extends WorkloadView> {
  informer: Pick<Informer<View["resource"]>, "type" | "byKey">;
  viewOf(namespace: string, uid: string): View | undefined;
  summarize(facts: WorkloadFacts<View>, now: Date): Pick<ServerStatus, "conditions">;
}

/** Makes the children of a server or an MCPGateway, and writes its status. */
export async function reconcileWorkload<View extends WorkloadView>(
  context: Context,
  key: string,
  kind: Kind<View>,
): Promise<number | undefined> {
  const { caches, upgrade, installation } = context;
  const workload: Workload | undefined = kind.informer.byKey(key);
  const view = workload && kind.viewOf(workload.metadata.namespace, workload.metadata.uid);
  if (!workload || !view || !isCompiledFrom(view.resource, workload) || workload.metadata.deletionTimestamp)
    return undefined;

  const isNamespaceGoing = caches.namespaces.get({ name: workload.metadata.namespace })?.metadata.deletionTimestamp;
  const applied = isNamespaceGoing ? {} : await applyWorkload(context, view);
  const { problem, plan } = applied;
  const deployment = deploymentOf(caches, workload);
  const facts: WorkloadFacts<View> = {
    view: { ...view, resource: workload },
    gateways: liveGateways(context, workload),
    endpoint: deployment && endpointOf(workload, installation.clusterDomain),
    availableReplicas: deployment?.status?.availableReplicas ?? 0,
    workloadProblems: problem ? [problem] : [],
    ...(plan && rolloutFacts(caches, workload, deployment, plan.manifest)),
  };
  const now = new Date();
  const isSettled = deployment && plan?.isOutdated === false && isObserved(deployment);
  const latest = isSettled ? latestPods(caches, workload, deployment).map(({ metadata }) => metadata.name) : [];
  upgrade.observe(workload, standingOf(applied, facts, kind.summarize(facts, now), upgrade.startedAt, latest));
  const status = kind.summarize({ ...facts, upgrade: upgrade.conditionOf(workload) }, now);
  if (workload.kind === "MCPServer") status.conditions?.push(...serverBackstopConditions(context, workload, now));
  await writeStatus(
    context,
    kind.informer.type,
    workload,
    { ...status, selector: selectorString(workload) },
    facts.gateways,
  );
  if (problem?.reason === "ApplyFailed") throw new Error(problem.message);
  return RECHECKED.has((problem ?? facts.podProblem)?.reason ?? "") ? RECHECK_MS : undefined;
}
