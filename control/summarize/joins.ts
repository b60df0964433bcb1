import type { MCPGateway } from "../../crds/gateway.ts";
import { joinsOf } from "../../policy/compile/joining.ts";
import type { Namespace } from "../../policy/compile/resources.ts";
import { serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import type { ServerView } from "../workload-view.ts";
import { type UndatedCondition, condition, type Cause } from "./conditions.ts";

export interface JoinFacts {
  /** Those of the server's `gatewayRefs` that exist. */
  named: readonly MCPGateway[];
  namespace?: Namespace;
}

/** Nothing for a server with no `gatewayRefs`. */
export function gatewaysJoined({ resource, wanted }: ServerView, facts: JoinFacts): UndatedCondition[] {
  const { named } = facts;
  const { namespace: own } = resource.metadata;
  const ids = (resource.spec.gatewayRefs ?? []).map(({ name, namespace = own }) =>
    serverId({ metadata: { name, namespace } }),
  );
  if (ids.length === 0) return [];
  const { refused } = joinsOf(resource, named, facts.namespace);
  const faults = ids.flatMap((id): Cause[] => {
    const gateway = named.find((each) => serverId(each) === id);
    if (!gateway) return [{ reason: "GatewayNotFound", message: `there is no MCPGateway ${quote(id)}` }];
    if (wanted.snapshot.gateways?.some((joined) => joined.id === id)) return [];
    const problem = refused.get(gateway);
    if (problem) return [{ reason: "NamePrefixRequired", message: problem }];
    const message = `the allowedServers of MCPGateway ${quote(id)} does not select namespace ${quote(own)}`;
    return [{ reason: "NotAllowed", message }];
  });
  const [first] = faults;
  const why: Cause = first
    ? { reason: first.reason, message: faults.map(({ message }) => message).join("; ") }
    : { reason: "Joined", message: `it has joined ${ids.map((id) => quote(id)).join(", ")}` };
  return [condition("GatewaysJoined", !first, why)];
}
