import type { Report } from "../../lib/channel/messages.ts";
import type { RefusalCause } from "../../policy/access/causes.ts";
import type { PinnedTool } from "../../policy/access/changed-tools.ts";
import { instructionsMismatch } from "../../policy/gates/instructions.ts";
import { NO_INSTRUCTIONS } from "../../policy/match/instructions.ts";
import { quote } from "../../policy/quote.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { condition, type UndatedCondition } from "./conditions.ts";
import type { Reason } from "./reasons.ts";

const NAMED = 5;

const REASONS: Record<RefusalCause["cause"], Reason> = {
  block: "Blocked",
  withdrawal: "Withdrawn",
  quarantine: "Quarantined",
  drift: "CapabilityDrift",
  unpinned_image: "ImageNotPinned",
  unmet_requirement: "RequirementNotMet",
  rejected_edit: "EditRejected",
  missing_policy: "PolicyMissing",
  changed_tool: "ToolChanged",
  policy: "NoToolAllowed",
  closed: "Closed",
};

/** The first cause decides whether it is every call. */
export function describeCauses(causes: readonly RefusalCause[]): string {
  const scope = causes[0]?.scope;
  const told = causes.filter((cause) => cause.scope === scope).map(({ rule, reason }) => `${reason} (${rule.source})`);
  const more = told.length > NAMED ? `; and ${told.length - NAMED} more` : "";
  const message = `${scope === "all" ? "every call is" : "some calls are"} refused: ${told.slice(0, NAMED).join("; ")}${more}`;
  return message.replace(/\p{C}/gu, "?");
}

export function refusingCalls(causes: readonly RefusalCause[]): UndatedCondition[] {
  const [first] = causes;
  return first
    ? [condition("RefusingCalls", true, { reason: REASONS[first.cause], message: describeCauses(causes) })]
    : [];
}

/** Whether a replica's own listing last found other instructions than the pinned ones. */
export function hasChangedInstructions(snapshot: Snapshot, sidecars: readonly { report?: Report }[]): boolean {
  return sidecars.some(
    ({ report }) =>
      report?.upstream.toolsCount !== undefined &&
      // A sidecar that does not know this pin reports no digest.
      !report.rejected &&
      instructionsMismatch(snapshot, report.upstream.instructionsDigest ?? NO_INSTRUCTIONS) !== undefined,
  );
}

export function toolsChanged(pinned: readonly PinnedTool[], withInstructions: boolean): UndatedCondition[] {
  const names = [...new Set(pinned.filter(({ mismatch }) => mismatch).map(({ tool }) => quote(tool.name)))];
  if (withInstructions) names.unshift("the server's instructions");
  const message = `not as pinned: ${names.join(", ")}; review the change with "hangar pin"`;
  return names.length > 0 ? [condition("ToolsChanged", true, { reason: "DigestMismatch", message })] : [];
}
