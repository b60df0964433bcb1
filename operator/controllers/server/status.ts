import { type ServerFacts, summarizeServer } from "../../../control/summarize/server.ts";
import type { MCPServer, ServerStatus } from "../../../crds/server.ts";
import type { Caches, Pod } from "../../caches/caches.ts";
import { gatewaysNamedBy } from "../../caches/joining.ts";
import type { Backstop, Backstops } from "../../containment/backstops.ts";
import { serverBackstopConditions } from "../../containment/conditions.ts";
import { CONTAINED_ANNOTATION } from "../../manifests/pod-egress.ts";
import type { Probes } from "../../probes/probes.ts";
import { type ProbeFacts, serverProof, withProof } from "../../probes/status.ts";
import type { KubeStore } from "../../store/store.ts";
import type { WebhookSecrets } from "../webhook-secrets.ts";
import { lockIdIn } from "../workload/packages.ts";

export type SummarizeServer = (facts: ServerFacts, now: Date) => ServerStatus;

function probeFacts({ prober, leadingSince }: Probes, server: MCPServer, pods: Pod[], backstop: Backstop): ProbeFacts {
  // A pod from before containment still has the connections that it opened then.
  const hasOldPods = pods.some(({ metadata }) => !metadata.annotations?.[CONTAINED_ANNOTATION]);
  return {
    server,
    backstop: { state: backstop.state, isApplied: backstop.isApplied && !hasOldPods },
    pods,
    leadingSince,
    readingOf: ({ metadata: { uid = "" } }, probe) => {
      const result = prober.resultOf(uid, probe);
      // A pod that has just become contained must not wait a whole period.
      if (!result) prober.probeSoon(uid);
      return result?.reading;
    },
  };
}

/** A server's whole status: its workload's facts, its joins, its probe results and its backstop. */
export function serverSummarizer(
  caches: Caches,
  store: KubeStore,
  backstops: Backstops,
  probes: Probes,
  webhookSecrets: WebhookSecrets,
): SummarizeServer {
  return (facts, now) => {
    const server = facts.view.resource;
    const joins = {
      named: gatewaysNamedBy(caches, [server]),
      namespace: store.namespace(server.metadata.namespace),
    };
    const backstop = backstops.of(server);
    const status = withProof(
      summarizeServer({ ...facts, joins, blocks: caches.blocksIn(server.metadata.namespace) }, now),
      serverProof(probeFacts(probes, server, caches.livePods(server), backstop), now),
    );
    status.conditions?.push(
      ...serverBackstopConditions(backstop, server, now),
      ...webhookSecrets.conditionsOf(server, now),
    );
    return { ...status, lockId: lockIdIn(caches.deploymentOf(server)) };
  };
}
