import type { V1UserInfo } from "@kubernetes/client-node";
import type { ReplicaIdentity } from "../../control/fleet.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { type Caches, isLive, type Pod } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Informer } from "../kube/informer.ts";
import { type Address, controllerOf, type KubeObject } from "../kube/objects.ts";
import { workloadName } from "../manifests/metadata.ts";

type Source<T> = Pick<Informer<T & KubeObject>, "type" | "get">;
/** Reads an object from a cache, or else from the API server what that cache would hold. */
type Read = <T extends KubeObject>(source: Source<T>, address: Address) => Promise<T | undefined>;
type PodId = Address & { uid?: string };

const fromCache: Read = async (source, address) => source.get(address);

/** Follows a pod to its server or MCPGateway by uid. */
async function workloadOf({ namespace, name, uid }: PodId, caches: Caches, read: Read): Promise<Workload | undefined> {
  const ownerOf = async <T extends KubeObject>(
    object: KubeObject | undefined,
    owners: Source<T>,
  ): Promise<T | undefined> => {
    const reference = controllerOf(object);
    if (reference?.kind !== owners.type.kind) return undefined;
    const owner = await read(owners, { namespace, name: reference.name });
    return owner?.metadata.uid === reference.uid ? owner : undefined;
  };
  const pod = await read<Pod>(caches.pods, { namespace, name });
  if (!pod || pod.metadata.uid !== uid || !isLive(pod)) return undefined;
  const deployment = await ownerOf(await ownerOf(pod, caches.replicaSets), caches.deployments);
  const workload = (await ownerOf(deployment, caches.servers)) ?? (await ownerOf(deployment, caches.gateways));
  return workload && deployment?.metadata.name === workloadName(workload) ? workload : undefined;
}

/**
 * Follows a reviewed token to its server or MCPGateway, or gives the reason why it has none. That makes a sidecar deny
 * every call, so it is the API server's word and never a cache's. Throws if it cannot tell.
 */
export async function replicaOf(
  user: V1UserInfo,
  client: KubeClient,
  caches: Caches,
): Promise<ReplicaIdentity | string> {
  const namespace = /^system:serviceaccount:([^:]+):/.exec(user.username ?? "")?.[1];
  const name = user.extra?.["authentication.kubernetes.io/pod-name"]?.[0];
  const uid = user.extra?.["authentication.kubernetes.io/pod-uid"]?.[0];
  if (!namespace || !name || !uid) return "the token is not bound to a pod";

  const pod = { namespace, name, uid };
  const workload = await workloadOf(pod, caches, fromCache);
  if (workload) return { serverUid: workload.metadata.uid, namespace, replica: uid, name };
  const fromApi: Read = async <T extends KubeObject>({ type }: Source<T>, address: Address): Promise<T | undefined> =>
    (await client.list<T>(type, address)).items[0];
  if (await workloadOf(pod, caches, fromApi)) throw new Error(`the watches have yet to show pod ${namespace}/${name}`);
  return `pod ${namespace}/${name} does not belong to an MCPServer or an MCPGateway`;
}

/** Calls `onLost` with the uid of each pod that has ended, or whose line of owners has changed. */
export function followOwnership(caches: Caches, onLost: (podUid: string) => void): void {
  const isBroken = (before: KubeObject, after: KubeObject | undefined): boolean =>
    before.metadata.uid !== after?.metadata.uid || controllerOf(before)?.uid !== controllerOf(after)?.uid;
  caches.pods.on("change", (_, before, after) => {
    if (before && (isBroken(before, after) || (after && !isLive(after)))) onLost(before.metadata.uid ?? "");
  });
  const isBelow = (pod: Pod, { metadata: { namespace, uid } }: KubeObject): boolean => {
    if (pod.metadata.namespace !== namespace) return false;
    const replicaSet = caches.replicaSets.get({ namespace, name: controllerOf(pod)?.name });
    const deployment = caches.deployments.get({ namespace, name: controllerOf(replicaSet)?.name });
    return [pod, replicaSet, deployment].some((object) => controllerOf(object)?.uid === uid);
  };
  const onOwnerChange = (_: KubeObject, before?: KubeObject, after?: KubeObject): void => {
    if (!before || !isBroken(before, after)) return;
    for (const pod of caches.pods.all()) if (isBelow(pod, before)) onLost(pod.metadata.uid ?? "");
  };
  caches.replicaSets.on("change", onOwnerChange);
  caches.deployments.on("change", onOwnerChange);
  caches.onWorkloadChange(onOwnerChange);
}
