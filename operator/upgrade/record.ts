import type { Workload } from "../../policy/compile/resources.ts";
import { isAmong, type Keyring } from "../identity/keyring.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { Installation } from "../manifests/deployment.ts";
import type { PodEgress } from "../manifests/pod-egress.ts";

const RECORD_ANNOTATION = "mcp-hangar.io/made-from";
const SEAL_ANNOTATION = "mcp-hangar.io/made-from-seal";

/** What a Deployment was made from. */
export interface DeploymentRecord {
  installation: Installation;
  /** Of the server. */
  generation: number;
  /** Of the server's spec, less `replicas`. */
  specId: string;
  referencesDigest: string;
  egress?: PodEgress;
  lockId?: string;
  /** Of the Deployment's spec, less `replicas`. */
  manifestId: string;
  /** Absent for the first. */
  templateVersion?: number;
}

export function recordAnnotations(
  record: DeploymentRecord,
  workload: Workload,
  keyring: Keyring,
): Record<string, string> {
  const text = JSON.stringify(record);
  return {
    [RECORD_ANNOTATION]: text,
    [SEAL_ANNOTATION]: keyring.seals("deployment record", workload.metadata.uid, text)[0] ?? "",
  };
}

/** A tenant may edit the Deployment, so only a record that the operator sealed for this server counts. */
export function recordOn(
  deployment: KubeObject | undefined,
  workload: Workload,
  keyring: Keyring,
): DeploymentRecord | undefined {
  const { [RECORD_ANNOTATION]: text = "", [SEAL_ANNOTATION]: seal = "" } = deployment?.metadata.annotations ?? {};
  const isSealed = isAmong(seal, keyring.seals("deployment record", workload.metadata.uid, text));
  return isSealed ? (JSON.parse(text) as DeploymentRecord) : undefined;
}

/** Nothing, unless the Deployment's record has the seal of an earlier key. */
export function resealedAnnotations(
  deployment: KubeObject,
  workload: Workload,
  keyring: Keyring,
): Record<string, string> | undefined {
  const record = recordOn(deployment, workload, keyring);
  const annotations = record && recordAnnotations(record, workload, keyring);
  return annotations?.[SEAL_ANNOTATION] === deployment.metadata.annotations?.[SEAL_ANNOTATION]
    ? undefined
    : annotations;
}

/**
 * An old record can be put back, so it grants no network that the installation has stopped trusting, and
 * keeps its public key only while the mounted files are signed with that.
 */
export function keptInstallation(
  { installation }: DeploymentRecord,
  current: Installation,
  publicKeys: string[] = [],
): Installation {
  return {
    ...installation,
    publicKey: publicKeys.includes(installation.publicKey) ? installation.publicKey : current.publicKey,
    trustedNetworks: installation.trustedNetworks.filter((network) => current.trustedNetworks.includes(network)),
  };
}
