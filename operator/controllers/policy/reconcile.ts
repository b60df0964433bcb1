import type { ControlState } from "../../../control/control-plane.ts";
import type { Caches } from "../../caches/caches.ts";
import { TYPES } from "../../kube/objects.ts";
import { DONE, isCompiledFrom, type ReconcileOutcome } from "../controller.ts";
import type { ReportPolicy } from "./status.ts";

export async function reconcilePolicy(
  caches: Caches,
  control: ControlState,
  report: ReportPolicy,
  key: string,
): Promise<ReconcileOutcome> {
  const resource = caches.policies.byKey(key);
  const compiled = resource && control.compiler.policy(resource.metadata.namespace, resource.metadata.uid);
  if (!resource || !compiled || !isCompiledFrom(compiled.resource, resource)) return DONE;
  return report(TYPES.policy, { ...compiled, resource });
}
