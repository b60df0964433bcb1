import type { Volume } from "../crds/pod/volumes.ts";
import type { Workload } from "../policy/compile/resources.ts";
import { CLIENT_KEYS } from "../crds/upstream.ts";
import type { ServerSpec } from "../crds/server.ts";
import { quote } from "../policy/quote.ts";

export interface Reference {
  kind: "Secret" | "ConfigMap";
  name: string;
  /** Unset: every key. */
  keys?: string[];
  optional: boolean;
  /** Where the spec names it, such as `spec.env[0].valueFrom.secretKeyRef`. */
  field: string;
  /** Present for `envFrom`, where each key is a variable with this before its name. */
  prefix?: string;
}

interface Source {
  name: string;
  key?: string;
  items?: { key: string }[];
  optional?: boolean;
}

export const TLS_FILES = { cert: "tls.crt", key: "tls.key" };
export const TLS_FIELD = "spec.listener.tls.secretName";

function reference(kind: Reference["kind"], field: string, source: Source | undefined): Reference[] {
  if (!source) return [];
  const { name, key, items = [], optional = false } = source;
  const keys = key === undefined ? items.map((item) => item.key) : [key];
  return [{ kind, name, ...(keys.length > 0 && { keys }), optional, field }];
}

function ofValues(
  field: string,
  values: { valueFrom?: { secretKeyRef?: Source; configMapKeyRef?: Source } }[] = [],
): Reference[] {
  return values.flatMap(({ valueFrom }, index) => [
    ...reference("Secret", `${field}[${index}].valueFrom.secretKeyRef`, valueFrom?.secretKeyRef),
    ...reference("ConfigMap", `${field}[${index}].valueFrom.configMapKeyRef`, valueFrom?.configMapKeyRef),
  ]);
}

function ofVolume({ secret, configMap, projected, csi }: Volume, index: number): Reference[] {
  const field = `spec.volumes[${index}]`;
  return [
    ...reference("Secret", `${field}.secret`, secret && { ...secret, name: secret.secretName }),
    ...reference("ConfigMap", `${field}.configMap`, configMap),
    ...reference("Secret", `${field}.csi.nodePublishSecretRef`, csi?.nodePublishSecretRef),
    ...(projected?.sources ?? []).flatMap((source, place) => [
      ...reference("Secret", `${field}.projected.sources[${place}].secret`, source.secret),
      ...reference("ConfigMap", `${field}.projected.sources[${place}].configMap`, source.configMap),
    ]),
  ];
}

/** The sources of `envFrom`, in their order. */
export function envFromReferences({ envFrom = [] }: Pick<ServerSpec, "envFrom">): Reference[] {
  return envFrom.flatMap(({ secretRef, configMapRef, prefix = "" }, index) =>
    [
      ...reference("Secret", `spec.envFrom[${index}].secretRef`, secretRef),
      ...reference("ConfigMap", `spec.envFrom[${index}].configMapRef`, configMapRef),
    ].map((found) => ({ ...found, prefix })),
  );
}

/** The fault of an `envFrom` source with these keys, if it sets a variable that each caller is meant to give. */
export function userSecretCollision(
  workload: Workload,
  { kind, name, prefix }: Reference,
  keys: Iterable<string>,
): string | undefined {
  if (prefix === undefined || workload.kind !== "MCPServer") return undefined;
  const key = [...keys].find((one) => workload.spec.userSecrets?.some(({ env }) => env === prefix + one));
  return (
    key &&
    `${kind} ${quote(name)} sets ${prefix}${key}, which userSecrets names too; remove that key, or take the other keys with env`
  );
}

/** The user's Secrets and ConfigMaps that the pod reads. Image pull secrets are the kubelet's, not the pod's. */
export function referencesOf(workload: Workload): Reference[] {
  const spec: Partial<Pick<ServerSpec, "env" | "envFrom" | "volumes" | "upstream" | "listener">> = workload.spec;
  const tls = spec.listener?.tls;
  const items = Object.values(TLS_FILES).map((key) => ({ key }));
  const client = spec.upstream?.clientCredentials?.secretRef;
  const clientItems = Object.values(CLIENT_KEYS).map((key) => ({ key }));
  return [
    ...ofValues("spec.env", spec.env),
    ...envFromReferences(spec),
    ...(spec.volumes ?? []).flatMap(ofVolume),
    ...ofValues("spec.upstream.headers", spec.upstream?.headers),
    ...reference("ConfigMap", "spec.upstream.caBundleRef", spec.upstream?.caBundleRef),
    ...reference("Secret", "spec.upstream.clientCredentials.secretRef", client && { ...client, items: clientItems }),
    ...(workload.kind === "MCPGateway" ? (workload.spec.tokenExchange ?? []) : []).flatMap(({ secretRef }, index) =>
      reference("Secret", `spec.tokenExchange[${index}].secretRef`, { ...secretRef, items: clientItems }),
    ),
    ...reference("Secret", TLS_FIELD, tls && { name: tls.secretName, items }),
  ];
}

/** The Secrets that the operator reads for a workload, to give to the broker or to announce an approval. */
export function operatorReferencesOf(workload: Workload): Reference[] {
  const { upstream, toolAccess }: Partial<ServerSpec> = workload.kind === "MCPServer" ? workload.spec : {};
  return [
    ...(workload.spec.auth?.issuers ?? []).flatMap(({ signIn }, index) =>
      reference("Secret", `spec.auth.issuers[${index}].signIn.secretRef`, signIn?.secretRef),
    ),
    ...reference("Secret", "spec.upstream.userOAuth.secretRef", upstream?.userOAuth?.secretRef),
    ...(toolAccess?.approvals?.notify ?? []).flatMap(({ webhook }, index) =>
      reference("Secret", `spec.toolAccess.approvals.notify[${index}].webhook.secretRef`, webhook.secretRef),
    ),
  ];
}
