import type { ControlPlane } from "../../control/control-plane.ts";
import type { AuditFigures } from "../../control/summarize/audit-figures.ts";
import type { LiveGateway } from "../../control/summarize/gateways.ts";
import type { Resource } from "../../crds/common.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { canonicalJson } from "../../policy/hash.ts";
import type { Caches } from "../caches/caches.ts";
import type { BackstopSettings } from "../containment/settings.ts";
import type { Keyring } from "../identity/keyring.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import type { ApiType } from "../kube/objects.ts";
import type { Installation } from "../manifests/deployment.ts";
import type { Probes } from "../probes/probes.ts";
import type { References } from "./workload/reference-digests.ts";
import type { KubeStore } from "../store/store.ts";
import type { Upgrade } from "../upgrade/upgrade.ts";
import type { Handover } from "./handover.ts";

export interface Context {
  client: KubeClient;
  caches: Caches;
  control: ControlPlane;
  store: KubeStore;
  keyring: Keyring;
  references: References;
  upgrade: Upgrade;
  installation: Installation;
  backstop: BackstopSettings;
  auditFigures: AuditFigures;
  probes: Probes;
  handover: Handover;
}

/** Makes all of one resource right. A throw backs off; a number asks for another pass after that many ms. */
export type Reconcile = (context: Context, key: string) => Promise<number | undefined>;

type AnyResource = Resource<string, unknown, unknown>;

/** False while the control plane has yet to compile what the cache holds. It announces when it has. */
export function isCompiledFrom(compiled: AnyResource, cached: AnyResource): boolean {
  return compiled.metadata.generation === cached.metadata.generation;
}

export function liveGateways({ caches, control }: Context, workload: Workload): LiveGateway[] {
  const reports = new Map(control.replicas(workload.metadata.uid).map(({ replica, report }) => [replica, report]));
  return caches.livePods(workload).map(({ metadata, status }) => ({
    name: metadata.name,
    ready:
      !metadata.deletionTimestamp &&
      (status?.conditions ?? []).some((found) => found.type === "Ready" && found.status === "True"),
    leaving: metadata.deletionTimestamp !== undefined,
    report: reports.get(metadata.uid ?? ""),
  }));
}

/** The ids of the snapshots that these servers should judge by, where they hold that generation of a policy. */
export function snapshotsHolding(
  { control }: Context,
  servers: readonly MCPServer[],
  held: { uid: string; generation: number } | undefined,
): Set<string> {
  const wanted = servers.flatMap(({ metadata }) => control.server(metadata.namespace, metadata.uid)?.wanted ?? []);
  const holding = wanted.filter(({ snapshot }) =>
    snapshot.policies.some(({ uid, generation }) => uid === held?.uid && generation === held.generation),
  );
  return new Set(holding.map(({ snapshotId }) => snapshotId));
}

export async function writeStatus(
  { client, handover }: Context,
  type: ApiType,
  resource: AnyResource,
  status: object,
  gateways?: readonly LiveGateway[],
): Promise<void> {
  if (handover.keeps(resource.metadata.uid, resource.status as object | undefined, status, gateways)) return;
  if (canonicalJson(status) === canonicalJson(resource.status)) return;
  const { name, namespace, resourceVersion } = resource.metadata;
  try {
    await client.apply(type, { metadata: { name, namespace, resourceVersion }, status }, { force: true, status: true });
  } catch (error) {
    // The resource has changed or gone since it was cached, and the watch will say so.
    if (!hasCode(error, 404, 409)) throw error;
  }
}
