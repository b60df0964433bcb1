import type { ControlState } from "../../../control/control-plane.ts";
import { summarizeGateway } from "../../../control/summarize/gateway.ts";
import { parseServerId } from "../../../policy/names.ts";
import type { Caches } from "../../caches/caches.ts";
import type { ReconcileOutcome } from "../controller.ts";
import type { ReconcileWorkload } from "../workload/reconcile.ts";

export function reconcileGateway(
  caches: Caches,
  control: ControlState,
  reconcileWorkload: ReconcileWorkload,
  key: string,
): Promise<ReconcileOutcome> {
  return reconcileWorkload(key, {
    informer: caches.gateways,
    viewOf: (namespace, uid) => control.compiler.gateway(namespace, uid),
    summarize: (facts, now) =>
      summarizeGateway({ ...facts, statusOf: (id) => caches.servers.get(parseServerId(id, ""))?.status }, now),
  });
}
