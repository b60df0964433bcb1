import { X509Certificate } from "node:crypto";
import type { MCPServer } from "../../../crds/server.ts";
import { CLIENT_KEYS, HEADER_VALUE } from "../../../crds/upstream.ts";
import type { FieldProblem } from "../../../crds/schema.ts";
import type { Content, HttpExtras } from "../../../lib/channel/sidecar-config.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { readKey } from "./values.ts";

function holdsCertificate(pem: string): boolean {
  try {
    return Boolean(new X509Certificate(pem));
  } catch {
    return false;
  }
}

/** `spec.upstream`, with the values that a pod would find in mounted files. */
export function httpExtrasOf(
  { metadata, spec }: MCPServer,
  set: ManifestSet,
  trustedNetworks: string[],
): { extras: HttpExtras; problems: FieldProblem[] } {
  const { headers = [], caBundleRef, clientCredentials } = spec.upstream ?? {};
  const problems: FieldProblem[] = [];
  const extras: HttpExtras = {};
  extras.headers = headers.map(({ name, value: given, valueFrom }, index) => {
    const { value = "", problem } = valueFrom ? readKey(set, metadata.namespace, valueFrom) : { value: given };
    if (!HEADER_VALUE.test(value.trim())) {
      const message = problem ?? "a header's value is one line of printable ASCII, and not empty";
      problems.push({ path: ["spec", "upstream", "headers", index], message });
    }
    return { name, value: value.trim() };
  });
  if (caBundleRef) {
    const { value = "", problem } = readKey(set, metadata.namespace, { configMapKeyRef: caBundleRef });
    if (!holdsCertificate(value)) {
      problems.push({
        path: ["spec", "upstream", "caBundleRef"],
        message: problem ?? "that key holds no PEM certificate",
      });
    }
    extras.caBundle = { value };
  }
  if (clientCredentials) {
    const { secretRef, ...grant } = clientCredentials;
    const read = (key: string): Content => {
      const { value = "", problem } = readKey(set, metadata.namespace, { secretKeyRef: { ...secretRef, key } });
      if (value.trim() === "") {
        problems.push({
          path: ["spec", "upstream", "clientCredentials", "secretRef"],
          message: problem ?? `its ${key} is empty`,
        });
      }
      return { value };
    };
    extras.clientCredentials = {
      ...grant,
      trustedNetworks,
      clientId: read(CLIENT_KEYS.id),
      clientSecret: read(CLIENT_KEYS.secret),
    };
  }
  return { extras, problems };
}
