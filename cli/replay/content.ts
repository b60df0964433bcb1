import { contentFieldOf, DEFAULT_DENY_CONTENT, hasAllowList } from "../../policy/gates/l7-content.ts";
import type { BoundPolicy, Snapshot } from "../../policy/snapshot.ts";
import type { LoggedCall } from "../logs/calls.ts";
import { type Prediction, mayDeny, ALLOWED } from "./prediction.ts";
import { type Evidence, gotPast } from "./evidence.ts";

/** The methods that always name a resource, unless they name a prompt. */
export const NAMES_RESOURCE = /^(?:resources|completion)\//;

/** The log holds no URIs, and a `subscriptions/listen` need not name any. Gives nothing if that cannot be told. */
function namesResources(
  { verdict, observed }: LoggedCall,
  { call, callThen = call, before }: Evidence,
): boolean | undefined {
  if (call.method !== "subscriptions/listen") return NAMES_RESOURCE.test(call.method);
  const wasRefusedForThem = [verdict, ...observed].some(({ rule }) =>
    [DEFAULT_DENY_CONTENT, "resourceAccess"].includes(rule?.field?.split(".")[0] ?? ""),
  );
  if (wasRefusedForThem) return true;
  const wereClosed = before?.defaultDenyContent && !hasAllowList(before.guards, "resourceAccess", callThen.caller);
  return wereClosed && gotPast(verdict, "l7") ? false : undefined;
}

/**
 * What the default of the enforced policies says of a prompt or a resource. It hangs on the server's spec, so how the
 * same rule set judged the call then settles nothing.
 */
export function predictContent(
  enforced: BoundPolicy[],
  { guards }: Snapshot,
  logged: LoggedCall,
  evidence: Evidence,
): Prediction {
  const { call } = evidence;
  const denying = enforced.find(({ ruleSet }) => ruleSet.defaultAction === "Deny");
  if (!denying || hasAllowList(guards, contentFieldOf(call) ?? "resourceAccess", call.caller)) return ALLOWED;
  const rule = { source: denying.source, field: DEFAULT_DENY_CONTENT };
  const isContent = call.prompt !== undefined || namesResources(logged, evidence);
  if (isContent === undefined) return mayDeny(rule, "whether the request named a resource");
  return isContent ? { effects: ["deny"], rule } : ALLOWED;
}
