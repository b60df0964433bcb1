import type { Gate, Verdict } from "../call.ts";
import { serverSource } from "../names.ts";
import type { Snapshot } from "../snapshot.ts";

/** A denial by a field of the server's own spec. */
export function deniedBySpec(
  { server }: Snapshot,
  gate: Gate,
  field: string,
  reason: string,
  pattern?: string,
): Verdict {
  const rule = { source: serverSource(server.id), field, ...(pattern !== undefined && { pattern }) };
  return { effect: "deny", gate, rule, reasons: [reason] };
}

export function deniedByDefault(gate: Gate, name: string, reason: string): Verdict {
  return { effect: "deny", gate, rule: { source: `default:${name}` }, reasons: [reason] };
}
