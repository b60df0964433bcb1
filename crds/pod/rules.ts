import type { ValidationRule } from "../fields.ts";
import { TLS_SECRET_MESSAGE } from "./reserved.ts";

const TLS_SECRET = "self.listener.tls.secretName";
const NO_TLS = "!has(self.listener) || !has(self.listener.tls)";

function noneReadsTlsSecret(list: string): string {
  const reads = `has(e.valueFrom) && has(e.valueFrom.secretKeyRef) && e.valueFrom.secretKeyRef.name == ${TLS_SECRET}`;
  return `!has(${list}) || !${list}.exists(e, ${reads})`;
}

const MOUNTS_TLS_SECRET = [
  `has(v.secret) && v.secret.secretName == ${TLS_SECRET}`,
  `has(v.projected) && v.projected.sources.exists(s, has(s.secret) && s.secret.name == ${TLS_SECRET})`,
  `has(v.csi) && has(v.csi.nodePublishSecretRef) && v.csi.nodePublishSecretRef.name == ${TLS_SECRET}`,
].join(" || ");

/** Rules of a server's spec that span its pod fields. */
export const podRules: ValidationRule[] = [
  {
    rule: "!has(self.volumeMounts) || has(self.volumes) && self.volumeMounts.all(m, self.volumes.exists(v, v.name == m.name)) || size(self.volumeMounts) == 0",
    message: "each mount must name one of spec.volumes",
    fieldPath: ".volumeMounts",
  },
  {
    rule: "!has(self.volumes) || self.volumes.all(v, has(self.volumeMounts) && self.volumeMounts.exists(m, v.name == m.name))",
    message: "each volume needs an entry in spec.volumeMounts",
    fieldPath: ".volumes",
  },
  {
    rule: `${NO_TLS} || !has(self.volumes) || !self.volumes.exists(v, ${MOUNTS_TLS_SECRET})`,
    message: TLS_SECRET_MESSAGE,
    fieldPath: ".volumes",
  },
  { rule: `${NO_TLS} || ${noneReadsTlsSecret("self.env")}`, message: TLS_SECRET_MESSAGE, fieldPath: ".env" },
  {
    rule: `${NO_TLS} || !has(self.envFrom) || !self.envFrom.exists(e, has(e.secretRef) && e.secretRef.name == ${TLS_SECRET})`,
    message: TLS_SECRET_MESSAGE,
    fieldPath: ".envFrom",
  },
  {
    rule: `${NO_TLS} || !has(self.upstream) || ${noneReadsTlsSecret("self.upstream.headers")}`,
    message: TLS_SECRET_MESSAGE,
    fieldPath: ".upstream.headers",
  },
];
