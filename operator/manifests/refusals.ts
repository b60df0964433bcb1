import { RESERVED, type Reserved, TLS_SECRET_MESSAGE } from "../../crds/pod/reserved.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { podSpecOf } from "./pod-spec.ts";
import type { SecretRefusal } from "./installer-secrets.ts";
import { operatorReferencesOf, referencesOf, TLS_FIELD } from "../../lib/references.ts";

function* reserved({ pattern, message }: Reserved, field: string, ...names: string[]): Generator<string> {
  if (names.some((name) => new RegExp(pattern).test(name))) yield `${field}: ${message}`;
}

function* refusals(workload: Workload, secretRefusal?: SecretRefusal): Generator<string> {
  const {
    volumes = [],
    volumeMounts = [],
    imagePullSecrets = [],
    podMetadata,
    listener,
    containerSecurityContext,
    serviceAccountName = "default",
  } = podSpecOf(workload);
  const ofPod = referencesOf(workload);
  for (const { kind, name, field } of [...ofPod, ...operatorReferencesOf(workload)]) {
    yield* reserved(kind === "Secret" ? RESERVED.secret : RESERVED.configMap, field, name);
    const refusal = kind === "Secret" && secretRefusal?.(workload.metadata.namespace, name);
    if (refusal) yield `${field}: ${refusal}`;
  }
  // Only the kubelet reads these, and only as registry credentials, so the installer's may be named again.
  yield* reserved(RESERVED.secret, "spec.imagePullSecrets", ...imagePullSecrets.map(({ name }) => name));
  for (const { kind, name, field } of ofPod) {
    const isTlsSecret = kind === "Secret" && name === listener?.tls?.secretName;
    if (isTlsSecret && field !== TLS_FIELD) yield `${field}: ${TLS_SECRET_MESSAGE}`;
  }
  for (const [index, volume] of volumes.entries()) {
    const field = `spec.volumes[${index}]`;
    const audiences = volume.projected?.sources.flatMap((source) => source.serviceAccountToken?.audience ?? []) ?? [];
    yield* reserved(RESERVED.volume, field, volume.name);
    yield* reserved(RESERVED.audience, field, ...audiences);
    yield* reserved(RESERVED.claim, field, volume.persistentVolumeClaim?.claimName ?? "");
    if ("hostPath" in volume) yield `${field}: a path of the node could reach the sidecar's keys`;
  }
  for (const [index, { name, mountPath }] of volumeMounts.entries()) {
    yield* reserved(RESERVED.volume, `spec.volumeMounts[${index}]`, name);
    yield* reserved(RESERVED.mountPath, `spec.volumeMounts[${index}]`, mountPath);
  }
  yield* reserved(RESERVED.serviceAccount, "spec.serviceAccountName", serviceAccountName);
  yield* reserved(RESERVED.label, "spec.podMetadata.labels", ...Object.keys(podMetadata?.labels ?? {}));
  yield* reserved(RESERVED.annotation, "spec.podMetadata.annotations", ...Object.keys(podMetadata?.annotations ?? {}));
  if (containerSecurityContext?.privileged) {
    yield "spec.containerSecurityContext.privileged: a privileged server could read the sidecar's keys";
  }
}

/**
 * Why the spec would give the server something of the sidecar's or the operator's, if it would.
 * The CRD refuses the same, but an object may have been stored under another version of it, and it cannot know the
 * Secrets that the installer named.
 */
export function specRefusal(workload: Workload, secretRefusal?: SecretRefusal): string | undefined {
  const [first] = refusals(workload, secretRefusal);
  return first;
}
