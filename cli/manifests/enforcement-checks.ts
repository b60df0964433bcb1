import { compile, NOTHING_COMPILED } from "../../policy/compile/compile.ts";
import { whyUnenforced } from "../../policy/enforcement.ts";
import { enforcesDefaultDeny, leftToDefault } from "../../policy/gates/l7-content.ts";
import { serverId } from "../../policy/names.ts";
import type { ManifestFinding } from "./finding.ts";
import type { ManifestSet } from "./manifest-set.ts";

const CLOSED = { promptAccess: "prompts", resourceAccess: "resources" } as const;

/** The servers that nothing enforces, and those whose prompts or resources a policy's default closes. */
export function* enforcementFindings(set: ManifestSet): Generator<ManifestFinding> {
  const { snapshots } = compile(set.resources(), NOTHING_COMPILED);
  const path = ["metadata", "name"];
  for (const { resource, locate } of set.all("MCPServer")) {
    const snapshot = snapshots.get(resource.metadata.uid)?.snapshot;
    if (!snapshot) continue;
    const id = serverId(resource);
    const why = whyUnenforced(snapshot);
    if (why) yield locate({ path, message: `${id}: ${why}; give it an MCPEgressPolicy with mode: Enforce` }, "warning");

    const closer = snapshot.defaultDenyContent && snapshot.policies.find(enforcesDefaultDeny);
    if (!closer) continue;
    const fields = leftToDefault(snapshot.guards);
    const [closed, lists] = [fields.map((field) => CLOSED[field]), fields.map((field) => `spec.${field}.allow`)];
    const message = `${id}: defaultAction Deny of ${closer.source} closes its ${closed.join(" and ")}; list those to serve in ${lists.join(" and ")}, or write [] for none`;
    yield locate({ path, message }, "notice");
  }
}
