import type { Enforcement } from "../crds/server.ts";
import type { BoundPolicy, Snapshot } from "./snapshot.ts";

export function enforcedPolicies({ policies }: Snapshot): BoundPolicy[] {
  return policies.filter(({ ruleSet }) => ruleSet.mode === "Enforce");
}

/** What limits the tools that may be called on a server. */
export function enforcementOf(snapshot: Snapshot): Exclude<Enforcement, "Pending"> {
  if (snapshot.closures.length > 0) return "Closed";
  if (enforcedPolicies(snapshot).length > 0) return "Enforced";
  // A tenant's scope does not count, since it leaves every other caller free.
  const { allow, grants, deny = [], requireApproval = [] } = snapshot.guards?.toolAccess ?? {};
  if (allow || grants || deny.length + requireApproval.length > 0) return "AccessOnly";
  return snapshot.policies.length > 0 ? "AuditOnly" : "None";
}

const UNENFORCED: Partial<Record<Enforcement, string>> = {
  None: "nothing enforces this server: no policy applies to it",
  AuditOnly: "nothing enforces this server: every policy of it is in Audit mode",
};

/** Says so if nothing limits them. */
export function whyUnenforced(snapshot: Snapshot): string | undefined {
  return UNENFORCED[enforcementOf(snapshot)];
}
