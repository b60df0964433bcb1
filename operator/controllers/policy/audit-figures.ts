import type { ControlState } from "../../../control/control-plane.ts";
import type { AuditFigures } from "../../../control/summarize/audit-figures.ts";
import type { AnyPolicy, CompiledPolicy } from "../../../policy/compile/policy.ts";
import { parseSource } from "../../../policy/names.ts";
import type { Informer } from "../../kube/informer.ts";
import { keyOf } from "../../kube/objects.ts";
import { type Enqueue, FLEET_DEBOUNCE_MS } from "../controller.ts";

/** Adds the sidecars' verdict counts to the figures of one kind of policy, and queues each whose figures changed. */
export function watchAuditFigures<Policy extends AnyPolicy>(
  control: ControlState,
  auditFigures: AuditFigures,
  policies: Informer<Policy>,
  compiledOf: (policy: Policy) => CompiledPolicy | undefined,
  enqueue: Enqueue,
): void {
  control.sidecars.on("refusals", ({ metadata }, counts) => {
    // Only what applies to this server, whatever its sidecar says.
    const applying = control.compiler.server(metadata.namespace, metadata.uid)?.wanted.snapshot.policies ?? [];
    for (const [source, own] of Map.groupBy(counts, ({ rule }) => rule.source)) {
      const uid = applying.find((policy) => policy.source === source)?.uid;
      if (uid === undefined) continue;
      const resource = policies.byKey(keyOf(parseSource(source)));
      const inForce = resource && compiledOf(resource)?.inForce;
      if (resource?.metadata.uid !== uid || !inForce) continue;
      for (const count of own)
        if (auditFigures.add(resource, inForce, count, new Date())) enqueue(resource, FLEET_DEBOUNCE_MS);
    }
  });
  policies.on("change", (_, before, after) => {
    if (before && before.metadata.uid !== after?.metadata.uid) auditFigures.forget(before.metadata.uid);
  });
}
