import { GROUP, VERSION } from "../../crds/common.ts";
import { resourceSchema } from "../../crds/definition.ts";
import { type KindDefinition, KINDS } from "../../crds/kinds.ts";
import type { KubeClient } from "../kube/client.ts";
import { TYPES } from "../kube/objects.ts";

const NAMED_FIELDS = 10;

interface Schema {
  properties?: Record<string, Schema>;
  items?: Schema;
  additionalProperties?: Schema;
}

interface Definition {
  spec: { versions: { name: string; served: boolean; schema?: { openAPIV3Schema?: Schema } }[] };
}

/** The outermost fields of `ours` that the API server would drop under `installed`. */
function missingFields(ours: Schema | undefined, installed: Schema | undefined, path: string): string[] {
  if (!ours) return [];
  if (!installed) return [path];
  return [
    ...Object.entries(ours.properties ?? {}).flatMap(([name, field]) =>
      missingFields(field, installed.properties?.[name], path ? `${path}.${name}` : name),
    ),
    ...missingFields(ours.items, installed.items, `${path}[]`),
    ...missingFields(ours.additionalProperties, installed.additionalProperties, `${path}.*`),
  ];
}

async function faultOf(client: KubeClient, kind: KindDefinition): Promise<string | undefined> {
  const name = `${kind.plural}.${GROUP}`;
  const installed = await client.get<Definition>(TYPES.definition, { name });
  if (!installed) return `${name} is not installed`;
  const schema = installed.spec.versions.find((version) => version.name === VERSION && version.served)?.schema;
  if (!schema?.openAPIV3Schema) return `${name} does not serve ${VERSION}`;
  const missing = missingFields(resourceSchema(kind), schema.openAPIV3Schema, "");
  if (missing.length === 0) return undefined;
  const more = missing.length > NAMED_FIELDS ? ` and ${missing.length - NAMED_FIELDS} more` : "";
  return `${name} lacks ${missing.slice(0, NAMED_FIELDS).join(", ")}${more}`;
}

/** Says what is wrong if the installed CRDs would drop a field that this operator knows. */
export async function definitionsFault(client: KubeClient): Promise<string | undefined> {
  const faults = (await Promise.all(Object.values(KINDS).map((kind) => faultOf(client, kind)))).filter(Boolean);
  if (faults.length === 0) return undefined;
  return `the CRDs are missing or older than the operator: ${faults.join("; ")}. Install this version's CRDs, with the chart or with \`kubectl apply --server-side -f crds/generated\`, then apply again any resource that sets those fields. Until then the operator changes nothing`;
}
