import type { ControlState } from "../../../control/control-plane.ts";
import type { AuditFigures } from "../../../control/summarize/audit-figures.ts";
import { parseSource } from "../../../policy/names.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Changes } from "../changes.ts";
import type { Enqueue } from "../controller.ts";
import { watchAuditFigures } from "./audit-figures.ts";

interface Dependencies {
  caches: Caches;
  control: ControlState;
  changes: Changes;
  auditFigures: AuditFigures;
}

export function watchPolicies({ caches, control, changes, auditFigures }: Dependencies, enqueue: Enqueue): void {
  /** By uid, each policy's generation and targets when a compile last queued it. */
  const fingerprints = new Map<string, string>();
  caches.policies.on("change", (policy, before, after) => {
    if (before && before.metadata.uid !== after?.metadata.uid) fingerprints.delete(before.metadata.uid);
    enqueue(policy);
  });
  changes.on("compiled", (namespace, servers) => {
    const changed = new Set(servers.map(({ metadata }) => metadata.uid));
    for (const policy of caches.policiesIn(namespace)) {
      const { resource, targets } = control.compiler.policy(namespace, policy.metadata.uid) ?? {};
      const uids = targets?.map(({ metadata }) => metadata.uid);
      const fingerprint = JSON.stringify([resource?.metadata.generation, uids]);
      if (fingerprints.get(policy.metadata.uid) === fingerprint && !uids?.some((uid) => changed.has(uid))) continue;
      fingerprints.set(policy.metadata.uid, fingerprint);
      enqueue(policy);
    }
  });
  changes.on("enforcement", (_, snapshot) => {
    for (const { source } of snapshot?.policies ?? []) {
      const metadata = parseSource(source);
      if (metadata.namespace) enqueue({ metadata });
    }
  });
  watchAuditFigures(
    control,
    auditFigures,
    caches.policies,
    ({ metadata }) => control.compiler.policy(metadata.namespace, metadata.uid),
    enqueue,
  );
}
