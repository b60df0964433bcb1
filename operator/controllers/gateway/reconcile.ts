import { summarizeGateway } from "../../../control/summarize/gateway.ts";
import { parseServerId } from "../../../policy/names.ts";
import type { Reconcile } from "../context.ts";
import { reconcileWorkload } from "../workload/reconcile.ts";

export const reconcileGateway: Reconcile = (context, key) => {
  const { caches, control } = context;
  return reconcileWorkload(context, key, {
    informer: caches.gateways,
    viewOf: (namespace, uid) => control.gateway(namespace, uid),
    summarize: (facts, now) =>
      summarizeGateway({ ...facts, statusOf: (id) => caches.servers.get(parseServerId(id, ""))?.status }, now),
  });
};
