import type { V1Pod } from "@kubernetes/client-node";
import type { ControlState } from "../../control/control-plane.ts";
import { BROKER_NAME } from "../../lib/broker/protocol.ts";
import { PROXY_NAME } from "../../lib/channel/routes.ts";
import { CALL_INDEX_NAME } from "../../lib/export/call-index.ts";
import { hasSignIn } from "../../policy/compile/broker.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { KubeApprovals } from "../approvals/store.ts";
import type { RunningBroker } from "../broker/broker.ts";
import { type Caches, isLive, type Pod } from "../caches/caches.ts";
import type { Services } from "../channel/service-identity.ts";
import { liveSidecars } from "../controllers/live-sidecars.ts";
import { isObserved, latestPods } from "../controllers/workload/rollout.ts";
import { type KeyName, uidIn } from "../identity/key-names.ts";
import type { Keyring } from "../identity/keyring.ts";
import { peersOf } from "../identity/workload-keys.ts";
import type { KubeClient } from "../kube/client.ts";
import { keyOf, TYPES } from "../kube/objects.ts";
import type { KubeStore } from "../store/store.ts";
import { recordOn, resealedAnnotations } from "../upgrade/record.ts";

/** How long a server's verifier of forwarded identities may go without fetching their keys again. */
const KEY_SET_CACHE_MS = 31_000;

export interface RotationParts {
  client: KubeClient;
  caches: Caches;
  keyring: Keyring;
  control: ControlState;
  store: KubeStore;
  approvals: KubeApprovals;
  services: Services;
  broker: RunningBroker | undefined;
}

/** What a phase of a rotation waits for. */
export interface Waits {
  pending: string[];
  /** Once nothing is pending, the phase lasts this much longer. */
  delay?: { ms: number; reason: string };
}

function podsLacking({ caches, control, keyring }: RotationParts, name: KeyName, workloads: Workload[]): string[] {
  const { revision } = keyring.versionsOf(name);
  return workloads.flatMap((workload) =>
    liveSidecars(caches, control, workload).flatMap(({ name: pod, report }) => {
      // A higher revision than the fleet's is from before a restore.
      const held = report?.keysRevision ?? 0;
      if (held >= revision && held <= keyring.revision) return [];
      const why = report ? "has not acknowledged (a sidecar of 0.1.0 must be upgraded)" : "is not connected";
      return `pod ${workload.metadata.namespace}/${pod}, which ${why}`;
    }),
  );
}

async function servicesLacking({ client, keyring, services }: RotationParts, names: string[]): Promise<string[]> {
  const installed = names.filter((name) => services.has(name));
  if (installed.length === 0) return [];
  const { items } = await client.list<Pod & Pick<V1Pod, "spec">>(TYPES.pod, { namespace: keyring.address.namespace });
  return items.filter(isLive).flatMap(({ metadata, spec }) => {
    const name = installed.find((it) => it === spec?.serviceAccountName && metadata.name.startsWith(`${it}-`));
    return name && !services.get(name)?.hasKeys(metadata.name)
      ? `pod ${keyOf(metadata)}, which has not acknowledged`
      : [];
  });
}

/** New pods start from these files, and the operator reads its snapshots back from them. */
async function filesLacking({ caches, store }: RotationParts): Promise<string[]> {
  const lacking: string[] = [];
  for (const workload of caches.workloads())
    if (!(await store.snapshotMaps.hasPresentKeys(workload)))
      lacking.push(`the snapshot ConfigMap of ${keyOf(workload.metadata)}`);
  return lacking;
}

/** Those with a pod that may have the old snapshot key in its spec. */
function deploymentsLacking({ caches, keyring }: RotationParts): string[] {
  return caches.workloads().flatMap((workload) => {
    const deployment = caches.deploymentOf(workload);
    if (!deployment) return [];
    const record = recordOn(deployment, workload, keyring);
    const isDone =
      record?.installation.publicKey === keyring.publicKey &&
      isObserved(deployment) &&
      latestPods(caches, workload, deployment).length === caches.livePods(workload).length;
    return isDone ? [] : `the rollout of Deployment ${keyOf(deployment.metadata)}`;
  });
}

/** Seals again what has an earlier seal, and gives what it found. That rolls no pod. */
async function reseal({ client, caches, keyring, control, approvals }: RotationParts): Promise<string[]> {
  const found = (await approvals.reseal()).map((approval) => `a new seal on MCPApproval ${approval}`);
  for (const workload of caches.workloads()) {
    const deployment = caches.deploymentOf(workload);
    const annotations = deployment && resealedAnnotations(deployment, workload, keyring);
    if (!deployment || !annotations) continue;
    found.push(`a new seal on Deployment ${keyOf(deployment.metadata)}`);
    const metadata = { resourceVersion: deployment.metadata.resourceVersion, annotations };
    // One that fails stays in the list, and is tried again.
    await client.patch(TYPES.deployment, deployment.metadata, { metadata }).catch(() => {});
  }
  // The last good rule set of a policy that does not compile is sealed again after each compilation.
  if (found.length === 0) await control.compiler.refresh();
  return found;
}

/** The broker's public keys reach pods in their snapshots. */
async function brokerWaits(parts: RotationParts): Promise<Waits> {
  const { caches, control, keyring, broker } = parts;
  if (!broker) return { pending: ["the broker, which is not installed"] };
  const { previous, isImmediate } = keyring.versionsOf("broker");
  const signingIn = caches.workloads().filter(hasSignIn);
  const pending = [...new Set(signingIn.flatMap((workload) => [workload, ...peersOf(caches, workload)]))].flatMap(
    (workload) => {
      const { namespace, uid } = workload.metadata;
      const view = control.compiler.view(namespace, uid);
      if (view?.stored?.snapshotId !== view?.wanted.snapshotId) return `the snapshot of ${keyOf(workload.metadata)}`;
      return liveSidecars(caches, control, workload)
        .filter(({ report }) => report?.applied?.snapshotId !== view?.wanted.snapshotId)
        .map(({ name }) => `pod ${namespace}/${name}, which has not acknowledged`);
    },
  );
  pending.push(...(await servicesLacking(parts, [BROKER_NAME])));
  if (!previous || pending.length > 0) return { pending };
  const ms = isImmediate ? 0 : broker.longestTokenLifeMs();
  return { pending: await broker.rowsToMove(), delay: { ms, reason: "the old key's last tokens to expire" } };
}

/** Finds out who has yet to take the present versions of a key. */
export async function waitsFor(parts: RotationParts, name: KeyName): Promise<Waits> {
  const { caches, keyring } = parts;
  const isRetiring = keyring.versionsOf(name).next === undefined;
  const all = caches.workloads();
  if (name === "checkpoints") return { pending: [] };
  if (name === "seals") return { pending: await reseal(parts) };
  if (name === "broker") return brokerWaits(parts);
  if (name === "arguments") return { pending: podsLacking(parts, name, all) };
  if (name === "snapshots") {
    const [files, proxies] = [await filesLacking(parts), await servicesLacking(parts, [PROXY_NAME])];
    return {
      pending: [
        ...podsLacking(parts, name, all),
        ...files,
        ...proxies,
        ...(isRetiring ? deploymentsLacking(parts) : []),
      ],
    };
  }
  if (name === "ca") {
    const services = await servicesLacking(parts, [BROKER_NAME, CALL_INDEX_NAME, PROXY_NAME]);
    return { pending: [...podsLacking(parts, name, all), ...services, ...(await filesLacking(parts))] };
  }
  const owners = name === "shared" ? all : all.filter(({ metadata }) => metadata.uid === uidIn(name));
  const peers = name === "shared" ? [] : owners.flatMap((owner) => peersOf(caches, owner));
  const services = name === "shared" ? [] : await servicesLacking(parts, [BROKER_NAME, CALL_INDEX_NAME]);
  const forwards = owners.some((owner) => owner.kind === "MCPServer" && owner.spec.upstream?.forwardIdentity);
  return {
    pending: [...podsLacking(parts, name, [...owners, ...peers]), ...services],
    ...(forwards && !isRetiring && { delay: { ms: KEY_SET_CACHE_MS, reason: "servers to fetch the new key" } }),
  };
}
