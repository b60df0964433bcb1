import { reaches } from "../../policy/compile/blocks.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import type { ManifestFinding } from "./finding.ts";
import { type ManifestEntry, FLEET_NAMESPACE, type ManifestSet } from "./manifest-set.ts";

function* blockWarnings(
  set: ManifestSet,
  { resource: block, locate }: ManifestEntry<"MCPBlock">,
): Generator<ManifestFinding> {
  const { namespace } = block.metadata;
  const reached = set.all("MCPServer").filter(({ resource }) => reaches(block, resource, FLEET_NAMESPACE));
  if (!block.spec.servers && reached.length === 0) {
    const message = `these files have no server in namespace ${namespace}, so the block stops nothing here`;
    yield locate({ path: ["metadata", "namespace"], message }, "warning");
  }
  for (const [index, reference] of (block.spec.servers ?? []).entries()) {
    const metadata = parseServerId(reference, namespace);
    const id = serverId({ metadata });
    if (reached.some(({ resource }) => serverId(resource) === id)) continue;
    const message = [metadata.namespace, FLEET_NAMESPACE].includes(namespace)
      ? `these files have no server ${id}, so the block does not reach it here`
      : `the block does not reach ${id}: only one in the operator's namespace reaches beyond its own`;
    yield locate({ path: ["spec", "servers", index], message }, "warning");
  }
}

/** Blocks that are valid, yet do less than they seem to. */
export function* guardWarnings(set: ManifestSet): Generator<ManifestFinding> {
  for (const entry of set.all("MCPBlock")) yield* blockWarnings(set, entry);
}
