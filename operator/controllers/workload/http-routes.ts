import type { ControlState } from "../../../control/control-plane.ts";
import { type Cause, condition, type UndatedCondition } from "../../../control/summarize/conditions.ts";
import type { WorkloadView } from "../../../control/summarize/workload.ts";
import { directRouteRefusal } from "../../../lib/auth/routes.ts";
import type { Caches } from "../../caches/caches.ts";
import { applyChild, isLastApplied, isOwnOrOrphan, removeChild } from "../../kube/children.ts";
import type { KubeClient } from "../../kube/client.ts";
import { httpRouteFor } from "../../manifests/http-route.ts";
import { childMetadata, workloadName } from "../../manifests/metadata.ts";
import { problemFrom } from "./children.ts";
import { isAcknowledged, isIngressOpen } from "./network-policies.ts";
import { ACCEPTED, answerTo, PENDING, urlConflict } from "./route-status.ts";

const NOT_INSTALLED: Cause = {
  reason: "GatewayAPINotInstalled",
  message: "the cluster has no HTTPRoute CRD; install the Gateway API, and the route is made",
};
const AUTH_PENDING: Cause = {
  reason: "AuthPending",
  message: "the route is made once every pod has acknowledged spec.auth, and the NetworkPolicy admits the Gateway",
};

interface Dependencies {
  client: KubeClient;
  caches: Caches;
  control: ControlState;
}

/** Why there may be no route, even one that exists. */
function refusalOf({ resource, wanted, stored }: WorkloadView): Cause | undefined {
  for (const { snapshot } of stored ? [wanted, stored] : [wanted]) {
    const refusal = directRouteRefusal(snapshot);
    if (refusal) return { reason: "GatewayOnly", message: `no route is made: ${refusal.reason}` };
    const takesAnyone = !snapshot.auth || snapshot.auth.allowAnonymous;
    if (takesAnyone && !resource.spec.listener?.httpRoute?.allowAnonymous) return AUTH_PENDING;
  }
  return undefined;
}

/** Keeps the HTTPRoute of each workload that asks for one. */
export class HttpRoutes {
  readonly #dependencies: Dependencies;

  constructor(dependencies: Dependencies) {
    this.#dependencies = dependencies;
  }

  /** Never throws, since the pods and their NetworkPolicies must not wait for a route. */
  async apply(view: WorkloadView): Promise<UndatedCondition | undefined> {
    const cause = await this.#apply(view).catch(problemFrom);
    return cause && condition("RouteReady", cause.reason === ACCEPTED, cause);
  }

  async #apply(view: WorkloadView): Promise<Cause | undefined> {
    const { client, caches, control } = this.#dependencies;
    const { resource: workload } = view;
    const { informer } = caches.httpRoutes;
    const manifest = httpRouteFor(workload);
    if (!informer) return manifest && NOT_INSTALLED;
    const refusal = manifest && refusalOf(view);
    if (!manifest || refusal) {
      await removeChild(client, informer, { metadata: childMetadata(workload, workloadName(workload)) });
      return refusal;
    }
    const live = informer.get(manifest.metadata);
    const exists = live && isOwnOrOrphan(live, manifest);
    // A pod that is behind may still serve anonymous callers.
    if (!exists && !(isIngressOpen(caches, workload) && isAcknowledged(caches, control, view))) return AUTH_PENDING;
    await applyChild(client, informer, manifest);
    if (!exists || !isLastApplied(live, manifest)) return PENDING;
    const answer = answerTo(live);
    return (answer.reason === ACCEPTED && urlConflict(live, informer.all())) || answer;
  }
}
