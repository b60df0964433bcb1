import type { V1Secret } from "@kubernetes/client-node";
import { KEYS_FILE } from "../../lib/channel/keys.ts";
import { ARGUMENTS_KEY_FILE, ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Caches } from "../caches/caches.ts";
import type { Wire } from "../kube/objects.ts";
import { childMetadata, type Named, workloadName } from "./metadata.ts";

export const SIDECAR_KEY_FILE = "key";
export const PEER_CERTIFICATE_FILE = "peer.pem";

export function sidecarKeyName(workload: Named): string {
  return `${workloadName(workload)}-gateway-key`;
}

/** What the workload's Secret holds, which anyone in its namespace may have written. */
export function storedCertificateOf(caches: Caches, workload: Workload): string {
  const { data } =
    caches.keySecrets.get({ namespace: workload.metadata.namespace, name: sidecarKeyName(workload) }) ?? {};
  return atob((data as Record<string, string> | undefined)?.[PEER_CERTIFICATE_FILE] ?? "");
}

/**
 * The key with which replicas seal session ids, and their certificate for mutual TLS.
 * The key of `arguments_hash` is here too, to be handed to an auditor. After a rotation, sidecars read all of them
 * from the signed file.
 */
export function sidecarKeyFor(
  workload: Workload,
  key: Buffer,
  certificate: string,
  rotated?: { argumentsKey: string; signed: string },
): Wire<V1Secret> {
  return {
    metadata: childMetadata(workload, sidecarKeyName(workload)),
    type: "Opaque",
    data: {
      [SIDECAR_KEY_FILE]: key.toString("base64"),
      [PEER_CERTIFICATE_FILE]: btoa(certificate),
      [ARGUMENTS_KEY_FILE]: btoa(rotated?.argumentsKey ?? ArgumentsKey.derivedFrom(key).toText()),
      ...(rotated && { [KEYS_FILE]: btoa(rotated.signed) }),
    },
  };
}
