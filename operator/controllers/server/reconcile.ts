import { summarizeServer } from "../../../control/summarize/server.ts";
import { gatewaysNamedBy } from "../../caches/joining.ts";
import { withServerProof } from "../../probes/reconcile.ts";
import type { Reconcile } from "../context.ts";
import { reconcileWorkload } from "../workload/reconcile.ts";

export const reconcileServer: Reconcile = (context, key) => {
  const { caches, control, store } = context;
  return reconcileWorkload(context, key, {
    informer: caches.servers,
    viewOf: (namespace, uid) => control.server(namespace, uid),
    summarize: (facts, now) => {
      const server = facts.view.resource;
      const joins = {
        named: gatewaysNamedBy(caches, [server]),
        namespace: store.namespace(server.metadata.namespace),
        hasAddress: store.addressOf(server) !== undefined,
      };
      const status = summarizeServer({ ...facts, joins, blocks: caches.blocksIn(server.metadata.namespace) }, now);
      return withServerProof(context, server, status, now);
    },
  });
};
