import type { ControlState } from "../../../control/control-plane.ts";
import type { ReconcileOutcome } from "../controller.ts";
import type { Caches } from "../../caches/caches.ts";
import type { ReconcileWorkload } from "../workload/reconcile.ts";
import type { SummarizeServer } from "./status.ts";

interface Dependencies {
  caches: Caches;
  control: ControlState;
  reconcileWorkload: ReconcileWorkload;
  summarize: SummarizeServer;
}

export function reconcileServer(
  { caches, control, reconcileWorkload, summarize }: Dependencies,
  key: string,
): Promise<ReconcileOutcome> {
  return reconcileWorkload(key, {
    informer: caches.servers,
    viewOf: (namespace, uid) => control.compiler.server(namespace, uid),
    summarize,
  });
}
