import { oneOf, optional, text } from "./fields.ts";

const ENFORCEMENTS = ["Enforcing", "Unenforced", "Unverified", "Disabled", "Pending", "NotApplicable"] as const;
export type BackstopEnforcement = (typeof ENFORCEMENTS)[number];

export const enforcementFields = {
  backstopEnforcement: optional(oneOf(ENFORCEMENTS, "Whether probes show that the network contains the pods.")),
  backstopEnforcementChangedAt: optional(text("When backstopEnforcement last changed.", 64, { format: "date-time" })),
};

export interface EnforcementStatus {
  backstopEnforcement?: BackstopEnforcement;
  backstopEnforcementChangedAt?: string;
}
