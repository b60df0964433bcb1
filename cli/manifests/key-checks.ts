import { advice, shown } from "../../crds/validate/suggest.ts";
import { referencesOf, userSecretCollision } from "../../lib/references.ts";
import type { ManifestFinding } from "./finding.ts";
import type { ManifestSet } from "./manifest-set.ts";

/**
 * The keys that a pod needs and a Secret or ConfigMap of these files lacks, and those that it must not have.
 * One that is absent may be made elsewhere.
 */
export function* missingKeyWarnings(set: ManifestSet): Generator<ManifestFinding> {
  for (const { resource, locate } of [...set.all("MCPServer"), ...set.all("MCPGateway")]) {
    for (const reference of referencesOf(resource)) {
      const { kind, name, keys = [], optional, field } = reference;
      const found = set.find(kind, resource.metadata.namespace, name);
      if (!found) continue;
      const { data, stringData, binaryData } = found.resource;
      const known = [...Object.keys({ ...data, ...stringData, ...binaryData }), ...(found.encryptedKeys ?? [])];
      const path = (field.match(/\w+/g) ?? []).map((step) => (/^\d+$/.test(step) ? Number(step) : step));
      const collision = userSecretCollision(resource, reference, known);
      if (collision) yield locate({ path, message: collision }, "warning");
      if (optional) continue;
      for (const key of keys.filter((one) => !known.includes(one))) {
        const hint = known.length > 0 ? `; ${advice(key, known)}` : "";
        yield locate({ path, message: `${kind} "${name}" has no key ${shown(key)}${hint}` }, "warning");
      }
    }
  }
}
