import type { Problem } from "../../control/summarize/conditions.ts";
import { asksToJoin } from "../../policy/compile/joining.ts";
import { baseImageOf } from "../../policy/compile/requirements.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { contentId } from "../../policy/hash.ts";
import type { Deployment } from "../caches/caches.ts";
import type { Keyring } from "../identity/keyring.ts";
import { deploymentFor, FIRST_WITH_MUTUAL_TLS, type Installation, TEMPLATE_VERSION } from "../manifests/deployment.ts";
import type { PodEgress } from "../manifests/pod-egress.ts";
import { podSpecOf } from "../manifests/pod-spec.ts";
import { keptInstallation, recordAnnotations, recordOn } from "./record.ts";

export interface Plan {
  /** Absent if the Deployment is to be left as an earlier version of the operator made it. */
  manifest?: Deployment;
  /** For a Deployment that is left so: what brings its record up to date, and rolls no pod. */
  annotations?: Record<string, string>;
  /** The live Deployment is not what this operator, as now installed, would make of the same server. */
  isOutdated: boolean;
  /** It is an MCPGateway or a member, and its pods are too old for the link between them. */
  lacksMutualTls?: boolean;
  /** Its pods trust a network, a proxy or a snapshot key that the installation does not. */
  trustsTooMuch?: boolean;
}

/** What came of applying a workload's children. */
export interface Applied {
  problem?: Problem;
  /** Absent unless it was carried out. */
  plan?: Plan;
}

export interface PlanInputs {
  workload: Workload;
  live: Deployment | undefined;
  referencesDigest: string;
  /** A change of it does not wait for an upgrade's turn. */
  egress?: PodEgress;
  /** Nor does a change of this. */
  lockId?: string;
  hasTurn: boolean;
  /** Those that the mounted files are signed with. */
  publicKeys?: string[];
  /** Those of them that have not been replaced for a leak. */
  acceptedKeys?: string[];
}

function inPodId(egress: PodEgress | undefined): string {
  return contentId({ ...egress, isUndecided: undefined, callIndexAliases: undefined });
}

/** Nothing if it trusts no range that the current installation does not. */
function withTrustCut(earlier: Installation, current: Installation): Installation | undefined {
  const cut = {
    trustedNetworks: earlier.trustedNetworks.filter((range) => current.trustedNetworks.includes(range)),
    trustedProxies: earlier.trustedProxies?.filter((range) => current.trustedProxies?.includes(range)),
  };
  const isCut = (["trustedNetworks", "trustedProxies"] as const).some(
    (list) => cut[list]?.length !== earlier[list]?.length,
  );
  return isCut ? { ...earlier, ...cut } : undefined;
}

/** Chooses the Deployment to apply. Until its turn, one keeps the installation that it was made with. */
export function planDeployment(
  { workload, live, referencesDigest, egress, lockId, hasTurn, publicKeys, acceptedKeys }: PlanInputs,
  current: Installation,
  keyring: Keyring,
): Plan {
  const { generation } = workload.metadata;
  const specId = contentId({ ...workload.spec, replicas: undefined });
  const render = (installation: Installation): { manifest: Deployment; manifestId: string } => {
    const { metadata, spec } = deploymentFor(workload, installation, { referencesDigest, egress, lockId });
    const manifestId = contentId(Object.assign({}, spec, { replicas: undefined }));
    const record = recordAnnotations(
      {
        installation,
        generation,
        specId,
        referencesDigest,
        egress,
        lockId,
        manifestId,
        templateVersion: TEMPLATE_VERSION,
      },
      workload,
      keyring,
    );
    return {
      manifest: { metadata: { ...metadata, annotations: { ...metadata.annotations, ...record } }, spec },
      manifestId,
    };
  };

  const latest = render(current);
  const record = recordOn(live, workload, keyring);
  if (!record || record.manifestId === latest.manifestId) return { manifest: latest.manifest, isOutdated: false };

  // An edit may bring a package to pods that were made when the installation ran none of its kind.
  if (lockId && !baseImageOf(podSpecOf(workload).package, record.installation.packages?.baseImages))
    return { manifest: latest.manifest, isOutdated: false };

  const kept = render(keptInstallation(record, current, publicKeys));
  // A newer CRD's defaults change the spec but not the generation, and scaling does the reverse.
  const isEdited =
    record.referencesDigest !== referencesDigest ||
    record.lockId !== lockId ||
    inPodId(record.egress) !== inPodId(egress) ||
    (record.generation !== generation && record.specId !== specId);
  // An edit is written in today's template, which the kept image may be too old for.
  const canKeep = record.templateVersion === TEMPLATE_VERSION && kept.manifestId !== latest.manifestId;
  if (isEdited && !canKeep) return { manifest: latest.manifest, isOutdated: false };
  if (hasTurn) return { manifest: latest.manifest, isOutdated: true };
  const cut = withTrustCut(record.installation, current);
  const hasLeakedKey = acceptedKeys?.includes(record.installation.publicKey) === false;
  const trustsTooMuch = hasLeakedKey || (cut && render(cut).manifestId !== render(record.installation).manifestId);
  const waiting = { isOutdated: true, ...(trustsTooMuch && { trustsTooMuch }) };
  if (isEdited || kept.manifestId === record.manifestId) return { manifest: kept.manifest, ...waiting };
  const lacksMutualTls =
    (workload.kind === "MCPGateway" || asksToJoin(workload)) && (record.templateVersion ?? 1) < FIRST_WITH_MUTUAL_TLS;
  const left = { ...waiting, ...(lacksMutualTls && { lacksMutualTls }) };
  if (record.egress?.isUndecided === egress?.isUndecided) return left;
  return { ...left, annotations: recordAnnotations({ ...record, egress }, workload, keyring) };
}
