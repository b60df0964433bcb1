import { isDeepStrictEqual } from "node:util";
import type { V1NetworkPolicySpec } from "@kubernetes/client-node";
import { selects } from "../../policy/match/labels.ts";
import type { Child } from "../kube/children.ts";

export function isSelected({ spec }: Child, podLabels: Record<string, string>): boolean {
  return selects(((spec as V1NetworkPolicySpec).podSelector ?? {}) as Parameters<typeof selects>[0], podLabels);
}

/** Whether the policy gives pods with these labels an egress rule that ours does not have. */
export function widens(other: Child, ours: Child, podLabels: Record<string, string>): boolean {
  const { policyTypes = [], egress = [] } = other.spec as V1NetworkPolicySpec;
  const own = (ours.spec as V1NetworkPolicySpec).egress ?? [];
  return (
    other.metadata.name !== ours.metadata.name &&
    policyTypes.includes("Egress") &&
    isSelected(other, podLabels) &&
    egress.some((rule) => !own.some((each) => isDeepStrictEqual(each, rule)))
  );
}
