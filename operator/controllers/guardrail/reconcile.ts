import { governs } from "../../../policy/compile/policy.ts";
import type { Caches } from "../../caches/caches.ts";
import { TYPES } from "../../kube/objects.ts";
import type { KubeStore } from "../../store/store.ts";
import { DONE, type ReconcileOutcome } from "../controller.ts";
import type { ReportPolicy } from "../policy/status.ts";

export async function reconcileGuardrail(
  caches: Caches,
  store: KubeStore,
  report: ReportPolicy,
  key: string,
): Promise<ReconcileOutcome> {
  const resource = caches.guardrails.byKey(key);
  const compiled = resource && store.guardrails.get(resource.metadata.uid);
  if (!resource || !compiled) return DONE;
  const targets = caches.servers
    .all()
    .filter((server) => governs(resource, server, store.namespace(server.metadata.namespace)));
  return report(TYPES.guardrail, { ...compiled, resource, targets });
}
