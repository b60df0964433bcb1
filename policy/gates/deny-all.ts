import type { Verdict } from "../call.ts";
import type { Snapshot } from "../snapshot.ts";

/** Denies everything while the snapshot has a deny-all reason. */
export function denyAllGate(snapshot: Snapshot): Verdict | undefined {
  const first = snapshot.closures[0];
  if (!first) return undefined;
  return { effect: "deny", gate: "snapshot", rule: first.rule, reasons: snapshot.closures.map(({ reason }) => reason) };
}
