import type { BlockStatus, MCPBlock } from "../../crds/block.ts";
import type { MCPServer } from "../../crds/server.ts";
import { missingServers, outOfReach } from "../../policy/compile/blocks.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { idleValuesIn } from "../block-values.ts";
import { type Cause, dated, condition, type Problem, readiness } from "./conditions.ts";
import { acknowledgement, type LiveSidecar, nothingToDeliver } from "./sidecars.ts";

const FLEET_WIDE = condition("FleetWide", true, {
  reason: "OperatorNamespace",
  message: "it is in the operator's namespace, so it can reach servers in every other",
});

export interface BlockFacts {
  block: MCPBlock;
  fleetNamespace: string;
  targets: readonly MCPServer[];
  sidecars: readonly LiveSidecar[];
  /** The targets' snapshots that hold this generation of the block. */
  snapshotIds: ReadonlySet<string>;
  /** The targets to which it has been pushed without being stored. */
  unstored: readonly MCPServer[];
  isAsleep?: (server: MCPServer) => boolean;
}

/** A block that the API server stored under earlier rules holds as it is written, which is probably for nobody. */
function valueProblem({ block, targets }: BlockFacts): Problem | undefined {
  const [fault] = idleValuesIn(block.spec);
  if (fault) return { outlook: "Stalled", reason: "MatchesNothing", message: fault };
  const namesCallers = Boolean(block.spec.principals?.length || block.spec.tenants?.length || block.spec.credentials);
  if (!namesCallers || targets.length === 0 || targets.some(({ spec }) => spec.auth ?? spec.gatewayRefs?.length))
    return undefined;
  const message =
    "no server in reach has auth or gatewayRefs, so every caller is anonymous; leave out credentials, principals and tenants";
  return { outlook: "Stalled", reason: "CallersAnonymous", message };
}

function storeProblem({ unstored: [server] }: BlockFacts): Problem | undefined {
  if (!server) return undefined;
  const message = `the snapshot of ${serverId(server)} is not stored yet, so a new pod lacks the block until it reaches the operator`;
  return { outlook: "Reconciling", reason: "SnapshotNotStored", message };
}

function reachProblem({ block, fleetNamespace, targets }: BlockFacts): Problem | undefined {
  const beyond = outOfReach(block, fleetNamespace);
  if (beyond) return { outlook: "Stalled", reason: "ServerOutOfReach", message: beyond };
  const { namespace } = block.metadata;
  const [missing] = missingServers(block, targets);
  if (missing === undefined) return undefined;
  const id = parseServerId(missing, namespace);
  const hint =
    namespace === fleetNamespace && id.name === missing ? `; for one elsewhere, write ${missing}.<namespace>` : "";
  const message = `there is no MCPServer ${quote(id.name)} in namespace ${quote(id.namespace)}${hint}`;
  return { outlook: "Reconciling", reason: "ServerNotFound", message };
}

export function summarizeBlock(facts: BlockFacts, now: Date): BlockStatus {
  const { block, targets, sidecars, snapshotIds } = facts;
  const { expiresAt } = block.spec;
  const acknowledged = acknowledgement(sidecars, "the block", ({ snapshotId }) => snapshotIds.has(snapshotId));
  const expired: Cause | undefined =
    expiresAt && Date.parse(expiresAt) <= now.getTime()
      ? { reason: "Expired", message: `it expired at ${expiresAt} and stops nothing; it can be deleted` }
      : undefined;
  const idle = nothingToDeliver(targets, sidecars, "the block", facts.isAsleep);
  const undelivered: Problem | undefined =
    idle || acknowledged.complete ? undefined : { outlook: "Reconciling", ...acknowledged };
  const ineffective = valueProblem(facts);
  const problems = expired
    ? []
    : [ineffective, reachProblem(facts), undelivered, storeProblem(facts)].filter((problem) => problem !== undefined);
  const whenReady: Cause = expired ?? idle ?? { reason: "Blocking", message: acknowledged.message };
  const conditions = [
    ...readiness(problems, whenReady),
    condition(
      "Blocking",
      !expired && !ineffective && acknowledged.complete,
      expired ?? ineffective ?? undelivered ?? whenReady,
    ),
  ];
  // An operator that has moved reads this, to know which blocks it would lift by starting.
  if (block.metadata.namespace === facts.fleetNamespace) conditions.push(FLEET_WIDE);
  return {
    observedGeneration: block.metadata.generation,
    conditions: dated(conditions, block, now),
    servers: targets.length,
    replicas: sidecars.length,
    acknowledgedReplicas: acknowledged.count,
  };
}
