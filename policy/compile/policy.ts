import type { MCPClusterEgressPolicy } from "../../crds/cluster-egress-policy.ts";
import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { MCPServerGroup } from "../../crds/server-group.ts";
import type { MCPServer } from "../../crds/server.ts";
import { contentId } from "../hash.ts";
import { selects } from "../match/labels.ts";
import { sourceOf } from "../names.ts";
import type { BoundPolicy } from "../snapshot.ts";
import type { Namespace } from "./resources.ts";
import { type CompileProblem, compileRuleSet } from "./rule-set.ts";

export type AnyPolicy = MCPEgressPolicy | MCPClusterEgressPolicy;

export interface CompiledPolicy {
  resource: AnyPolicy;
  /** The rule set of this generation or, if that has problems, the last good one. */
  inForce?: BoundPolicy;
  problems: CompileProblem[];
  /** The servers that it applies to; absent when its target does not exist. */
  targets?: readonly MCPServer[];
}

export function compilePolicy(resource: AnyPolicy, lastGood?: BoundPolicy): Omit<CompiledPolicy, "targets"> {
  const { uid, generation } = resource.metadata;
  const result = compileRuleSet(resource.spec);
  if ("problems" in result) return { resource, inForce: lastGood, problems: result.problems };
  const { ruleSet } = result;
  return {
    resource,
    inForce: { source: sourceOf(resource), uid, generation, policyId: contentId(ruleSet), ruleSet },
    problems: [],
  };
}

/** Its spec says Enforce, and there is no enforced rule set to judge by. Its targets then deny every call. */
export function cannotEnforce({ resource, inForce }: CompiledPolicy): boolean {
  return resource.spec.mode !== "Audit" && inForce?.ruleSet.mode !== "Enforce";
}

export function membersOf(group: MCPServerGroup, servers: readonly MCPServer[]): MCPServer[] {
  return servers.filter(
    ({ metadata }) => metadata.namespace === group.metadata.namespace && selects(group.spec.selector, metadata.labels),
  );
}

/** Kubernetes gives every namespace a label with its name, and files get it here. */
export function namespaceLabels(name: string, namespace: Namespace | undefined): Record<string, string> {
  return { ...namespace?.labels, "kubernetes.io/metadata.name": name };
}

export function governs(
  { spec }: MCPClusterEgressPolicy,
  { metadata }: MCPServer,
  namespace: Namespace | undefined,
): boolean {
  const labels = namespaceLabels(metadata.namespace, namespace);
  return selects(spec.namespaceSelector ?? {}, labels) && selects(spec.serverSelector ?? {}, metadata.labels);
}
