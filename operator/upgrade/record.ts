import { timingSafeEqual } from "node:crypto";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Keyring } from "../identity/keyring.ts";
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
    [SEAL_ANNOTATION]: keyring.mac("deployment record", workload.metadata.uid, text),
  };
}

/** A tenant may edit the Deployment, so only a record that the operator sealed for this server counts. */
export function recordOn(
  deployment: KubeObject | undefined,
  workload: Workload,
  keyring: Keyring,
): DeploymentRecord | undefined {
  const { [RECORD_ANNOTATION]: text = "", [SEAL_ANNOTATION]: seal = "" } = deployment?.metadata.annotations ?? {};
  const [found, expected] = [
    Buffer.from(seal),
    Buffer.from(keyring.mac("deployment record", workload.metadata.uid, text)),
  ];
  return found.length === expected.length && timingSafeEqual(found, expected)
    ? (JSON.parse(text) as DeploymentRecord)
    : undefined;
}

/** An old record can be put back, so it grants no network that the installation has stopped trusting. */
export function keptInstallation({ installation }: DeploymentRecord, current: Installation): Installation {
  return {
    ...installation,
    publicKey: current.publicKey,
    trustedNetworks: installation.trustedNetworks.filter((network) => current.trustedNetworks.includes(network)),
  };
}
