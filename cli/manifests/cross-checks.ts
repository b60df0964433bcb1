import { likelySpelling } from "../../crds/validate/suggest.ts";
import { compile, NOTHING_COMPILED } from "../../policy/compile/compile.ts";
import { compileRuleSet } from "../../policy/compile/rule-set.ts";
import { ENFORCE_EGRESS_LABEL } from "../../policy/compile/server.ts";
import type { ManifestFinding } from "./finding.ts";
import type { ManifestEntry, ManifestSet } from "./manifest-set.ts";

export function* compileErrors(set: ManifestSet): Generator<ManifestFinding> {
  for (const { resource, locate } of [...set.all("MCPEgressPolicy"), ...set.all("MCPClusterEgressPolicy")]) {
    const result = compileRuleSet(resource.spec);
    if ("problems" in result) yield* result.problems.map((problem) => locate(problem));
  }
  for (const { resource, locate } of set.all("Namespace")) {
    if (["true", "false"].includes(resource.metadata.labels?.[ENFORCE_EGRESS_LABEL] ?? "false")) continue;
    yield locate({
      path: ["metadata", "labels", ENFORCE_EGRESS_LABEL],
      message: 'must be "true" or "false", in lower case',
    });
  }
}

/** What may have been meant by a name that these files lack, as the end of a message. */
export function absenceHint(
  set: ManifestSet,
  kind: "MCPServer" | "MCPServerGroup" | "MCPGateway",
  namespace: string,
  name: string,
): string {
  const others = set.all(kind).map((entry) => entry.resource.metadata);
  const neighbours = others.filter((other) => other.namespace === namespace).map((other) => other.name);
  const likely = likelySpelling(name, neighbours);
  const elsewhere = others.find((other) => other.name === name);
  return likely ? `; did you mean "${likely}"?` : elsewhere ? `; there is one in ${elsewhere.namespace}` : "";
}

function missingTarget(set: ManifestSet, { resource, locate }: ManifestEntry<"MCPEgressPolicy">): ManifestFinding {
  const { kind, name } = resource.spec.targetRef;
  const { namespace } = resource.metadata;
  const hint = absenceHint(set, kind, namespace, name);
  const message = `these files have no ${kind} "${name}" in namespace ${namespace}, so the policy governs nothing here${hint}`;
  return locate({ path: ["spec", "targetRef", "name"], message }, "warning");
}

/** What is valid, yet probably not meant. The other half may be in files that were not given. */
export function* referenceWarnings(set: ManifestSet): Generator<ManifestFinding> {
  const { policies, snapshots } = compile(set.resources(), NOTHING_COMPILED);
  for (const entry of set.all("MCPEgressPolicy")) {
    const targets = policies.get(entry.resource.metadata.uid)?.targets;
    if (!targets) yield missingTarget(set, entry);
    else if (targets.length === 0) {
      const message = "the group selects no server in these files, so the policy governs nothing here";
      yield entry.locate({ path: ["spec", "targetRef", "name"], message }, "warning");
    }
  }
  for (const { resource, locate } of set.all("MCPClusterEgressPolicy")) {
    if (policies.get(resource.metadata.uid)?.targets?.length) continue;
    yield locate(
      { path: ["spec"], message: "selects no server in these files, so it governs nothing here" },
      "warning",
    );
  }
  for (const { resource, locate } of set.all("MCPServer")) {
    for (const { rule, reason } of snapshots.get(resource.metadata.uid)?.snapshot.closures ?? []) {
      const path = rule.field ? ["spec", rule.field] : ["metadata", "name"];
      yield locate({ path, message: `with only these files, every call is denied: ${reason}` }, "warning");
    }
  }
}

/** The servers that `hangar run` takes and an API server refuses. */
export function* imageWarnings(set: ManifestSet): Generator<ManifestFinding> {
  for (const { resource, locate } of set.all("MCPServer")) {
    if (!resource.spec.command || resource.spec.image) continue;
    const message = "a command with no image runs only under hangar run; a cluster needs an image or a package";
    yield locate({ path: ["spec", "command"], message }, "warning");
  }
}
