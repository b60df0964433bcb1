import type { Call, Check, Verdict } from "../call.ts";
import { digestLike } from "../match/digest.ts";
import { quote } from "../quote.ts";
import type { Snapshot } from "../snapshot.ts";
import { deniedBySpec } from "./own-rule.ts";
import { forTenant } from "./subjects.ts";

/** The pin that holds for this caller. A tenant's wins over the server's. */
export function pinOf({ guards }: Snapshot, { tool, caller }: Call): { digest: string; field: string } | undefined {
  const projection = guards?.toolProjection;
  if (!projection || tool === undefined) return undefined;
  const pinIn = (pins: Record<string, string> = {}): string | undefined =>
    Object.hasOwn(pins, tool) ? pins[tool] : undefined;
  const tenants = pinIn(forTenant(projection.tenantOverrides, caller)?.pins);
  if (tenants) return { digest: tenants, field: `toolProjection.tenantOverrides.${caller?.tenant}.pins` };
  const digest = pinIn(projection.pins);
  return digest ? { digest, field: "toolProjection.pins" } : undefined;
}

export const pinGate: Check = (snapshot, call, { tool }, findings) => {
  const projection = snapshot.guards?.toolProjection;
  if (!projection || call.tool === undefined) return undefined;
  const pin = pinOf(snapshot, call);
  const enforcement = pin ? projection.digestEnforcement : projection.unpinned;
  if (enforcement === "Ignore") return undefined;
  const observed = tool && digestLike(pin?.digest, tool);
  if (pin && observed === pin.digest) return undefined;

  const label = `tool ${quote(call.tool)}`;
  const fault = observed ? "does not match its pinned digest" : "is pinned, but its definition could not be verified";
  const verdict: Verdict = pin
    ? deniedBySpec(snapshot, "pin", pin.field, `${label} ${fault}`, call.tool)
    : deniedBySpec(snapshot, "pin", "toolProjection.unpinned", `${label} has no pinned digest`);
  const details = {
    expected: pin?.digest ?? null,
    observed: observed ?? null,
    enforcement: enforcement.toLowerCase(),
    tenant_id: call.caller?.tenant ?? null,
  };
  findings.push({ ...verdict, eventType: "DigestMismatchEvent", details });
  return enforcement === "Block" ? verdict : undefined;
};
