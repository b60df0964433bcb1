import type { Static } from "typebox";
import { duration, flag, list, object, oneOf, optional, resourceName, text } from "./fields.ts";
import { notReserved, RESERVED } from "./pod/reserved.ts";

export const subject = text("user:<id> or group:<name>.", 260, { pattern: "^(user|group):.+$" });

const webhook = object(
  {
    secretRef: object(
      {
        name: resourceName("The Secret's name.", notReserved(RESERVED.secret)),
        key: text("The key that holds the URL.", 253, { default: "url" }),
      },
      { description: "A Secret of this namespace or, for a guardrail, of the operator's." },
    ),
    format: oneOf(["Slack", "JSON"], "The form of the message.", { default: "JSON" }),
  },
  { description: "A URL to which each new approval is posted." },
);

export const approvalTerms = object(
  {
    approvers: optional(list(subject, "Who may decide. Unset: any holder of approval:resolve.", 64, { minItems: 1 })),
    allowSelf: flag("Whether callers may decide on their own calls.", { default: false }),
    hold: duration("How long a request waits for the decision before it is told to come again.", { default: "45s" }),
    timeout: duration("How long an approval lasts from when it is asked for.", { default: "1h" }),
    notify: optional(list(object({ webhook }), "Where to announce a new approval.", 8)),
  },
  { description: "How the calls that need an approval get one." },
);
export type ApprovalTerms = Static<typeof approvalTerms>;

export const DEFAULT_TERMS: ApprovalTerms = { allowSelf: false, hold: "45s", timeout: "1h" };
