import { KINDS } from "../../crds/kinds.ts";
import { attachableIn, RESTORE_LABEL, recordIn, type WorkloadRef } from "../../operator/backup/restore-record.ts";
import { BACKUP_LABEL, withBackupLabel } from "../../operator/kube/backup-label.ts";
import { snapshotMapName } from "../../operator/manifests/metadata.ts";
import { sidecarKeyName } from "../../operator/manifests/sidecar-key.ts";
import { recordMap, recordTextOn } from "../../operator/store/last-enforced.ts";
import type { AnyPolicy } from "../../policy/compile/policy.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { sourceOf } from "../../policy/names.ts";
import { type Kubectl, type Manifest, PAGE_SIZE } from "./kubectl.ts";
import { idOf, restorablePartOf } from "./objects.ts";
import { NamespaceShares } from "./shares.ts";

const LABELLED = `${BACKUP_LABEL}=true`;

export interface Collected {
  objects: Manifest[];
  workloads: WorkloadRef[];
  /** By namespace, how many objects did not fit. */
  leftOut: Map<string, number>;
}

/** The Secrets and ConfigMaps of the operator's namespace, where no team can write. */
export async function operatorState(kubectl: Kubectl, home: string): Promise<Manifest[]> {
  const labelled = await kubectl.list("secrets,configmaps", `--namespace=${home}`, `--selector=${LABELLED}`);
  return labelled.flatMap((object) => restorablePartOf(object) ?? []);
}

function lastEnforcedMap(resource: Workload | AnyPolicy, home: string): Manifest | undefined {
  const text = recordTextOn(resource);
  if (!text) return undefined;
  const map = withBackupLabel("ConfigMap", recordMap(sourceOf(resource), text, home));
  return { apiVersion: "v1", kind: "ConfigMap", ...map };
}

/** Keys come before snapshots, which the operator can make again. */
function childrenOf(workloads: WorkloadRef[]): Manifest[] {
  return Object.entries({ Secret: sidecarKeyName, ConfigMap: snapshotMapName }).flatMap(([kind, nameOf]) =>
    workloads.map(({ namespace, ...workload }) => ({
      apiVersion: "v1",
      kind,
      metadata: { namespace, name: nameOf({ kind: workload.kind, metadata: workload }) },
    })),
  );
}

/**
 * Adds to `own` what the other namespaces have, the most needed first. Any team can put the label on its own Secrets
 * and ConfigMaps, so there they are asked for by name.
 */
export async function collectState(kubectl: Kubectl, home: string, own: Manifest[]): Promise<Collected> {
  const [objects, seen, shares] = [[...own], new Set(own.map(idOf)), new NamespaceShares()];
  const keep = (found: Manifest | undefined, namespace = home): void => {
    const object = found && restorablePartOf(found);
    // A record that an earlier restore still waits on wins over the resource's own.
    if (!object || seen.has(idOf(object))) return;
    seen.add(idOf(object));
    if (namespace === home) objects.push(object);
    else shares.add(namespace, object);
  };

  for await (const block of kubectl.each(KINDS.MCPBlock.plural, LABELLED)) keep(block, block.metadata.namespace);
  const workloads: WorkloadRef[] = [];
  for (const kind of ["MCPServer", "MCPGateway", "MCPEgressPolicy", "MCPClusterEgressPolicy"] as const)
    for await (const resource of kubectl.each<Workload | AnyPolicy>(KINDS[kind].plural)) {
      const { namespace, name, uid } = resource.metadata;
      keep(lastEnforcedMap(resource, home), namespace);
      if (kind === "MCPServer" || kind === "MCPGateway") workloads.push({ kind, namespace, name, uid });
    }
  // The grants and keys of an earlier restore may still be waiting for their workloads.
  const restores = await kubectl.list("secrets", `--namespace=${home}`, `--selector=${RESTORE_LABEL}`);
  workloads.push(...restores.map(recordIn).flatMap(attachableIn));

  const children = childrenOf(workloads);
  for (let start = 0; start < children.length; start += PAGE_SIZE)
    for (const child of await kubectl.find(children.slice(start, start + PAGE_SIZE)))
      keep(child, child.metadata.namespace);
  return { objects: [...objects, ...shares.objects], workloads, leftOut: shares.leftOut };
}
