import type { Effect, Verdict } from "../call.ts";

/** What one rule of a policy says of a call. */
export interface Match {
  effect: Effect;
  ruleKind: Verdict["ruleKind"];
  field: string;
  pattern?: string;
  reason: string;
}

/** The lists of tool globs and of header selectors, strictest first. */
export const LISTS = [
  { list: "deny", effect: "deny", wording: "a deny rule" },
  { list: "requireApproval", effect: "hold", wording: "a require-approval rule" },
  { list: "allow", effect: "allow", wording: "an allow rule" },
] as const;
