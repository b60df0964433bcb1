import type { ControlState } from "../../../control/control-plane.ts";
import { dated } from "../../../control/summarize/conditions.ts";
import type { WorkloadFacts, WorkloadView } from "../../../control/summarize/workload.ts";
import type { Condition } from "../../../crds/common.ts";
import type { Workload } from "../../../policy/compile/resources.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Informer } from "../../kube/informer.ts";
import { selectorString } from "../../manifests/metadata.ts";
import { endpointOf } from "../../manifests/service.ts";
import type { Rotations } from "../../rotation/rotations.ts";
import { upgradeStatusOf } from "../../upgrade/status.ts";
import type { Upgrade } from "../../upgrade/upgrade.ts";
import { DONE, isCompiledFrom, type ReconcileOutcome, recheckAfter } from "../controller.ts";
import { liveSidecars } from "../live-sidecars.ts";
import type { WriteStatus } from "../status-writer.ts";
import type { Children } from "./children.ts";
import type { HttpRoutes } from "./http-routes.ts";
import { isObserved, latestPods, rolloutFacts } from "./rollout.ts";

/** No watch shows that a foreign object has gone, that a host name resolves differently, that a run has lasted, or that a retry is due. */
const RECHECKED = new Set(["NameTaken", "EndpointRefused", "CrashLoop", "LockFailed"]);
const RECHECK_MS = 15_000;

/** What differs between an MCPServer and an MCPGateway. */
interface WorkloadKind<View extends WorkloadView> {
  informer: Pick<Informer<View["resource"]>, "type" | "byKey">;
  viewOf(namespace: string, uid: string): View | undefined;
  summarize(facts: WorkloadFacts<View>, now: Date): { conditions?: Condition[] };
}

/** Makes the children of a server or an MCPGateway, tells the upgrade how it fares, and writes its status. */
export type ReconcileWorkload = <View extends WorkloadView>(
  key: string,
  kind: WorkloadKind<View>,
) => Promise<ReconcileOutcome>;

interface Dependencies {
  caches: Caches;
  control: ControlState;
  children: Children;
  httpRoutes: HttpRoutes;
  rotations: Rotations;
  upgrade: Upgrade;
  clusterDomain: string;
  writeStatus: WriteStatus;
}

export function workloadReconciler(dependencies: Dependencies): ReconcileWorkload {
  const { caches, control, children, httpRoutes, rotations, upgrade, clusterDomain, writeStatus } = dependencies;
  return async (key, kind) => {
    const workload: Workload | undefined = kind.informer.byKey(key);
    const view = workload && kind.viewOf(workload.metadata.namespace, workload.metadata.uid);
    if (!workload || !view || !isCompiledFrom(view.resource, workload) || workload.metadata.deletionTimestamp)
      return DONE;

    const isNamespaceGoing = caches.namespaces.get({ name: workload.metadata.namespace })?.metadata.deletionTimestamp;
    const route = isNamespaceGoing ? undefined : await httpRoutes.apply(view);
    const applied = isNamespaceGoing ? {} : await children.apply(view);
    const { problem, plan } = applied;

    const deployment = caches.deploymentOf(workload);
    const sidecars = liveSidecars(caches, control, workload);
    const facts = {
      view: { ...view, resource: workload },
      sidecars,
      isAsleep: workload.kind === "MCPServer" && control.sleep.isAsleep(workload),
      endpoint: deployment && endpointOf(workload, clusterDomain),
      availableReplicas: deployment?.status?.availableReplicas ?? 0,
      workloadProblems: problem ? [problem] : [],
      ...(plan && rolloutFacts(caches, workload, deployment, plan.manifest)),
    };
    const now = new Date();
    const isSettled = deployment && plan?.isOutdated === false && isObserved(deployment);
    const latest = isSettled ? latestPods(caches, workload, deployment).map(({ metadata }) => metadata.name) : [];
    upgrade.observe(workload, upgradeStatusOf(applied, facts, latest, upgrade.startedAt, now));

    const status = kind.summarize({ ...facts, upgrade: upgrade.conditionOf(workload) }, now);
    const further = [rotations.conditionOf(workload), route].filter((found) => found !== undefined);
    status.conditions = [...(status.conditions ?? []), ...dated(further, workload, now)];
    await writeStatus(kind.informer.type, workload, { ...status, selector: selectorString(workload) }, sidecars);
    const causes = [problem ?? facts.podProblem, route].filter((found) => found !== undefined);
    const failure = causes.find(({ reason }) => reason === "ApplyFailed");
    if (failure) throw new Error(failure.message);
    return causes.some(({ reason }) => RECHECKED.has(reason)) ? recheckAfter(RECHECK_MS) : DONE;
  };
}
