import type { BlockStatus, MCPBlock } from "../../crds/block.ts";
import type { MCPServer } from "../../crds/server.ts";
import { outOfReach } from "../../policy/compile/blocks.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import { dated, finding, type Problem, readiness } from "./conditions.ts";
import { acknowledgement, type LiveGateway, nothingToDeliver } from "./gateways.ts";

const FLEET_WIDE = finding("FleetWide", true, {
  reason: "OperatorNamespace",
  message: "it is in the operator's namespace, so it can reach servers in every other",
});

export interface BlockFacts {
  block: MCPBlock;
  fleetNamespace: string;
  targets: readonly MCPServer[];
  gateways: readonly LiveGateway[];
  /** The targets' snapshots that hold this generation of the block. */
  snapshotIds: ReadonlySet<string>;
}

function reachProblem({ block, fleetNamespace, targets }: BlockFacts): Problem | undefined {
  const beyond = outOfReach(block, fleetNamespace);
  if (beyond) return { outlook: "Stalled", reason: "ServerOutOfReach", message: beyond };
  const { namespace } = block.metadata;
  const found = new Set(targets.map(serverId));
  const missing = block.spec.servers?.find((id) => !found.has(serverId({ metadata: parseServerId(id, namespace) })));
  if (missing === undefined) return undefined;
  const id = parseServerId(missing, namespace);
  const hint =
    namespace === fleetNamespace && id.name === missing ? `; for one elsewhere, write ${missing}.<namespace>` : "";
  const message = `there is no MCPServer ${quote(id.name)} in namespace ${quote(id.namespace)}${hint}`;
  return { outlook: "Reconciling", reason: "ServerNotFound", message };
}

export function summarizeBlock(facts: BlockFacts, now: Date): BlockStatus {
  const { block, targets, gateways, snapshotIds } = facts;
  const { expiresAt } = block.spec;
  const acknowledged = acknowledgement(gateways, "the block", ({ snapshotId }) => snapshotIds.has(snapshotId));
  const expired =
    expiresAt && Date.parse(expiresAt) <= now.getTime()
      ? { reason: "Expired", message: `it expired at ${expiresAt} and stops nothing; it can be deleted` }
      : undefined;
  const idle = nothingToDeliver(targets, gateways, "the block");
  const undelivered: Problem | undefined =
    idle || acknowledged.complete ? undefined : { outlook: "Reconciling", ...acknowledged };
  const problems = expired ? [] : [reachProblem(facts), undelivered].filter((problem) => problem !== undefined);
  const standing = expired ?? idle ?? { reason: "Blocking", message: acknowledged.message };
  const findings = [
    ...readiness(problems, standing),
    finding("Blocking", !expired && acknowledged.complete, expired ?? undelivered ?? standing),
  ];
  // An operator that has moved reads this, to know which blocks it would lift by starting.
  if (block.metadata.namespace === facts.fleetNamespace) findings.push(FLEET_WIDE);
  return {
    observedGeneration: block.metadata.generation,
    conditions: dated(findings, block, now),
    servers: targets.length,
    replicas: gateways.length,
    acknowledgedReplicas: acknowledged.count,
  };
}
