import type { V1NetworkPolicySpec } from "@kubernetes/client-node";
import type { Child } from "../kube/children.ts";
import { SERVER_NAME_LABEL } from "../manifests/metadata.ts";

/** The only server that the policy can select, if it names one. */
export function serverNamedBy({ spec }: Child): string | undefined {
  return (spec as V1NetworkPolicySpec).podSelector?.matchLabels?.[SERVER_NAME_LABEL];
}

/** `namespace/server` or `namespace/`, so that a server need not look through its neighbours' policies. */
export function reachOf(policy: Child): string | undefined {
  const { egress } = policy.spec as V1NetworkPolicySpec;
  return egress && `${policy.metadata.namespace}/${serverNamedBy(policy) ?? ""}`;
}
