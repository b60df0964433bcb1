import type { ControlState } from "../../../control/control-plane.ts";
import type { AuditFigures } from "../../../control/summarize/audit-figures.ts";
import { parseSource } from "../../../policy/names.ts";
import type { Caches } from "../../caches/caches.ts";
import type { Guardrails } from "../../store/guardrails.ts";
import type { Changes } from "../changes.ts";
import { type Enqueue, FLEET_DEBOUNCE_MS } from "../controller.ts";
import { watchAuditFigures } from "../policy/audit-figures.ts";

interface Dependencies {
  caches: Caches;
  control: ControlState;
  changes: Changes;
  guardrails: Guardrails;
  auditFigures: AuditFigures;
}

export function watchGuardrails(
  { caches, control, changes, guardrails, auditFigures }: Dependencies,
  enqueue: Enqueue,
): void {
  for (const guardrail of caches.guardrails.all()) enqueue(guardrail);
  caches.guardrails.on("change", (guardrail) => enqueue(guardrail));
  changes.on("compiled", () => {
    for (const guardrail of caches.guardrails.all()) enqueue(guardrail, FLEET_DEBOUNCE_MS);
  });
  changes.on("enforcement", (_, snapshot) => {
    for (const { source } of snapshot?.policies ?? []) {
      const metadata = parseSource(source);
      if (!metadata.namespace) enqueue({ metadata }, FLEET_DEBOUNCE_MS);
    }
  });
  watchAuditFigures(control, auditFigures, caches.guardrails, ({ metadata }) => guardrails.get(metadata.uid), enqueue);
}
