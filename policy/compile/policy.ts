import type { MCPClusterEgressPolicy } from "../../crds/cluster-egress-policy.ts";
import type { MCPEgressPolicy } from "../../crds/egress-policy.ts";
import type { MCPServerGroup } from "../../crds/server-group.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { FieldProblem } from "../../crds/schema.ts";
import { contentId } from "../hash.ts";
import { selects } from "../match/labels.ts";
import { sourceOf } from "../names.ts";
import type { BoundPolicy, Snapshot } from "../snapshot.ts";
import type { Namespace } from "./resources.ts";
import { compileRuleSet } from "./rule-set.ts";
import { describeMistake, looseningMistakesOf, type Mistake } from "./mistakes.ts";

export type AnyPolicy = MCPEgressPolicy | MCPClusterEgressPolicy;

export interface CompiledPolicy {
  resource: AnyPolicy;
  /** The rule set of this generation or, if that has problems, the last good one. */
  inForce?: BoundPolicy;
  problems: FieldProblem[];
  /** One of the problems that loosen a rule. The rule set is then not to be served, nor kept as a last good one. */
  mistake?: FieldProblem;
  /** The servers that it applies to; absent when its target does not exist. */
  targets?: readonly MCPServer[];
}

function groupMistakes(group: MCPServerGroup | undefined): FieldProblem[] {
  const mistake = group && describeMistake(group);
  return mistake ? [{ path: ["spec", "targetRef"], message: `the group must be corrected: ${mistake}` }] : [];
}

/** `group` is the one that it targets. */
export function compilePolicy(
  resource: AnyPolicy,
  lastGood?: BoundPolicy,
  group?: MCPServerGroup,
): Omit<CompiledPolicy, "targets"> {
  const { uid, generation } = resource.metadata;
  const mistakes: Omit<Mistake, "loosens">[] = [...looseningMistakesOf(resource), ...groupMistakes(group)];
  const mistake = mistakes.find(({ isKept }) => !isKept);
  const known = { resource, ...(mistake && { mistake }) };
  const result = compileRuleSet(resource.spec);
  if ("problems" in result) return { ...known, inForce: lastGood, problems: [...mistakes, ...result.problems] };
  const { ruleSet } = result;
  return {
    ...known,
    inForce: { source: sourceOf(resource), uid, generation, policyId: contentId(ruleSet), ruleSet },
    problems: mistakes,
  };
}

/** What to keep in force if the next edit does not compile. */
export function goodRuleSetOf({ inForce, mistake }: CompiledPolicy): BoundPolicy | undefined {
  return mistake ? undefined : inForce;
}

/** The same, from a stored snapshot. A deny-all reason that names a field of a policy is for a mistake. */
export function goodRuleSetsIn({ policies, closures }: Snapshot): BoundPolicy[] {
  return policies.filter(({ source }) => !closures.some(({ rule }) => rule.source === source && rule.field));
}

/** It should enforce, and has no enforced rule set that can be trusted. Its targets then deny every call. */
export function cannotEnforce({ resource, inForce, mistake }: CompiledPolicy): boolean {
  return inForce?.ruleSet.mode === "Enforce" ? mistake !== undefined : resource.spec.mode !== "Audit";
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
