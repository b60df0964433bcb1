import { dated, type UndatedCondition, condition, type Cause } from "../../control/summarize/conditions.ts";
import type { Condition } from "../../crds/common.ts";
import type { MCPServer } from "../../crds/server.ts";
import type { BoundPolicy } from "../../policy/snapshot.ts";
import { serverId } from "../../policy/names.ts";
import { quote } from "../../policy/quote.ts";
import type { Backstop, Backstops } from "./backstops.ts";

const FAULTS_SHOWN = 8;
const AUDIT_ONLY: Cause = { reason: "AuditOnly", message: "in Audit mode connections are observed, not restricted" };

function faultsOf({ gaps, widenedBy }: Backstop): Cause[] {
  const widened = widenedBy.map(
    (name): Cause => ({
      reason: "WidenedByForeignPolicy",
      message: `NetworkPolicy ${quote(name)} also selects the pods and adds to what they may reach`,
    }),
  );
  return [...widened, ...gaps];
}

function degraded(faults: readonly Cause[]): UndatedCondition {
  const [first] = faults;
  if (!first) return condition("Degraded", false, { reason: "NotDegraded", message: "nothing is left out or added" });
  const shown = faults.slice(0, FAULTS_SHOWN).map(({ message }) => message);
  if (faults.length > FAULTS_SHOWN) shown.push(`and ${faults.length - FAULTS_SHOWN} more`);
  return condition("Degraded", true, { reason: first.reason, message: shown.join(". ") });
}

function applied(backstops: readonly Backstop[]): UndatedCondition {
  const no = (why: Cause): UndatedCondition => condition("BackstopApplied", false, why);
  if (backstops.length === 0) return no({ reason: "TargetNotFound", message: "it applies to no server" });
  const local = backstops.filter(({ state }) => state !== "remote");
  if (local.length === 0) return no({ reason: "NotApplicable", message: "a remote server has no pod to contain" });
  if (local.every(({ state }) => state === "observed")) return no(AUDIT_ONLY);
  if (local.some(({ isApplied }) => !isApplied))
    return no({ reason: "Pending", message: "an egress policy is not yet as wanted; the server's Ready says why" });
  const flavors = [...new Set(local.flatMap(({ flavor }) => flavor ?? []))].sort().join(", ");
  return condition("BackstopApplied", true, {
    reason: "BackstopApplied",
    message: `the egress policy is stored, in flavor ${flavors}; status.backstopEnforcement says whether it holds`,
  });
}

export function serverBackstopConditions(backstop: Backstop, server: MCPServer, now: Date): Condition[] {
  const faults = faultsOf(backstop);
  if (backstop.state === "none") return dated(faults.length > 0 ? [degraded(faults)] : [], server, now);
  return dated([applied([backstop]), degraded(faults)], server, now);
}

/** None for a policy that says nothing of the network. */
export function policyBackstopConditions(
  backstops: Backstops,
  resource: Parameters<typeof dated>[1],
  ruleSet: BoundPolicy["ruleSet"] | undefined,
  targets: readonly MCPServer[],
): Condition[] {
  if (!ruleSet?.network) return [];
  const all = targets
    .map((server) => ({ id: serverId(server), backstop: backstops.of(server) }))
    .sort((a, b) => (a.id < b.id ? -1 : 1));
  const faults = all.flatMap(({ id, backstop }) =>
    faultsOf(backstop).map(({ reason, message }) => ({ reason, message: `${id}: ${message}` })),
  );
  const first =
    ruleSet.mode === "Audit"
      ? condition("BackstopApplied", false, AUDIT_ONLY)
      : applied(all.map(({ backstop }) => backstop));
  return dated([first, degraded(faults)], resource, new Date());
}
