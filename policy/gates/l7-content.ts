import type { Call, Caller } from "../call.ts";
import { quote } from "../quote.ts";
import type { RuleSet, Snapshot } from "../snapshot.ts";
import type { Match } from "./l7-match.ts";
import { forTenant } from "./subjects.ts";

// What `defaultAction: Deny` means for prompts and resources. No rule of a policy names those, so the server's spec does.

/** The snapshot's field, which a verdict names as its rule. */
export const DEFAULT_DENY_CONTENT = "defaultDenyContent" satisfies keyof Snapshot;

const CONTENT_FIELDS = ["promptAccess", "resourceAccess"] as const;
export type ContentField = (typeof CONTENT_FIELDS)[number];

/** Whether the access gate lets this caller through only by an allow list or a grant. A deny list opens nothing. */
export function hasAllowList(guards: Snapshot["guards"], field: ContentField, caller?: Caller): boolean {
  const rules = guards?.[field];
  return (rules?.allow ?? rules?.grants ?? forTenant(rules?.tenants, caller)?.allow) !== undefined;
}

/** The fields that leave some caller to the default. */
export function leftToDefault(guards: Snapshot["guards"]): ContentField[] {
  return CONTENT_FIELDS.filter((field) => !hasAllowList(guards, field));
}

export function enforcesDefaultDeny({ ruleSet }: { ruleSet: RuleSet }): boolean {
  return ruleSet.mode === "Enforce" && ruleSet.defaultAction === "Deny";
}

export function contentFieldOf({ prompt, uris }: Call): ContentField | undefined {
  if (prompt !== undefined) return "promptAccess";
  return uris?.length ? "resourceAccess" : undefined;
}

/** Audit needs no field in the snapshot: it changes no verdict, so a sidecar that observes less loosens nothing. */
export function contentMatch({ mode, defaultAction }: RuleSet, call: Call, snapshot: Snapshot): Match | undefined {
  if (defaultAction !== "Deny" || (mode === "Enforce" && !snapshot.defaultDenyContent)) return undefined;
  const field = contentFieldOf(call);
  if (!field || hasAllowList(snapshot.guards, field, call.caller)) return undefined;
  const subject = call.prompt === undefined ? "the resource" : `prompt ${quote(call.prompt)}`;
  const reason = `${subject} is denied by default, until the server's ${field} allows it`;
  return { effect: "deny", ruleKind: "tool", field: DEFAULT_DENY_CONTENT, reason };
}
