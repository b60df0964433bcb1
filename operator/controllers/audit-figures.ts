import type { AnyPolicy } from "../../policy/compile/policy.ts";
import { parseSource } from "../../policy/names.ts";
import { type KubeObject, keyOf } from "../kube/objects.ts";
import type { Context } from "./context.ts";

/** Feeds the gateways' tallies to the figures of policies in Audit, and names each policy whose figures have moved. */
export function followAuditFigures(
  { caches, control, store, auditFigures }: Context,
  onMoved: (policy: AnyPolicy) => void,
): void {
  control.on("refusals", ({ metadata }, tallies) => {
    // Only what applies to this server, whatever its gateway says.
    const applying = control.server(metadata.namespace, metadata.uid)?.wanted.snapshot.policies ?? [];
    for (const [source, own] of Map.groupBy(tallies, ({ rule }) => rule.source)) {
      const uid = applying.find((policy) => policy.source === source)?.uid;
      if (uid === undefined) continue;
      const address = parseSource(source);
      const resource = (address.namespace ? caches.policies : caches.guardrails).byKey(keyOf(address));
      const { inForce } =
        (address.namespace ? control.policy(address.namespace, uid) : store.guardrails.get(uid)) ?? {};
      if (resource?.metadata.uid !== uid || !inForce) continue;
      for (const tally of own) if (auditFigures.add(resource, inForce, tally, new Date())) onMoved(resource);
    }
  });
  const forgetGone = (_: KubeObject, before?: KubeObject, after?: KubeObject): void => {
    const uid = before?.metadata.uid;
    if (uid && uid !== after?.metadata.uid) auditFigures.forget(uid);
  };
  caches.policies.on("change", forgetGone);
  caches.guardrails.on("change", forgetGone);
}
