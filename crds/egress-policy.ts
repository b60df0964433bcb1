import type { Static, TInteger } from "typebox";
import { approvalTerms } from "./approval-terms.ts";
import { count, type Resource, statusFields } from "./common.ts";
import { enforcementFields } from "./enforcement.ts";
import {
  exactlyOne,
  glob,
  immutable,
  integer,
  keyedList,
  list,
  object,
  oneOf,
  optional,
  resourceName,
  text,
} from "./fields.ts";
import { CONTAINS_NOTHING, match, networkBackstop } from "./network.ts";

/** In the order in which a verdict names them. */
export const SECRET_GROUPS = [
  "jwt",
  "aws-keys",
  "pem-blocks",
  "github-tokens",
  "stripe-keys",
  "slack-tokens",
  "google-api-keys",
  "bearer-tokens",
  "npm-tokens",
  "pypi-tokens",
] as const;
export type SecretGroup = (typeof SECRET_GROUPS)[number];

/** These are sought only where a policy names them. */
export const FINANCIAL_GROUPS = ["card-numbers", "ibans"] as const;
export type FinancialGroup = (typeof FINANCIAL_GROUPS)[number];
export const BUILT_IN_GROUPS = [...SECRET_GROUPS, ...FINANCIAL_GROUPS] as const;

/** For the arguments of one policy, and again for its results. */
export const MAX_PATTERNS = 32;

const builtInGroup = oneOf(
  BUILT_IN_GROUPS,
  "A kind of secret. aws-keys finds key ids (AKIA, ASIA), pem-blocks the opening line of a PEM or PGP private key, " +
    "stripe-keys secret and restricted keys, and bearer-tokens the word Bearer before 20 or more token characters. " +
    "card-numbers and ibans check the prefix, length and check digits. " +
    "The rest go by prefix: eyJ for jwt; ghp_, gho_, ghu_, ghs_, ghr_ and github_pat_; " +
    "xoxb, xoxa, xoxp, xoxr, xoxs, xoxc, xoxe, xapp and xwfp for Slack; AIza and AQ. for Google; npm_; and pypi-.",
);

const pattern = object({
  name: text("What verdicts, records and redaction marks give in place of the text that matched.", 63, {
    pattern: "^[a-z0-9][a-z0-9-]*$",
  }),
  regex: text(
    "An RE2 expression, sought in each decoded key, string and number. It may not match the empty text, or compile to over 1,000 steps.",
    1024,
  ),
});

const tools = object(
  {
    allow: optional(list(glob, "Tools that may be called.", 128)),
    deny: optional(list(glob, "Tools that may not be called. A deny wins over everything.", 128)),
    requireApproval: optional(list(glob, "Tools that need an approval.", 128)),
  },
  { description: "Rules on the tool's name." },
);

const argumentRules = object(
  {
    secretPatterns: optional(list(builtInGroup, "Built-in kinds of secret that no call may carry.", 64)),
    patterns: optional(
      keyedList(
        pattern,
        "name",
        `Your own patterns that no call may carry; at most ${MAX_PATTERNS} in all upstreams together.`,
        MAX_PATTERNS,
      ),
    ),
    maxPayloadBytes: optional(
      integer(
        "The most bytes that the arguments may take as compact JSON (RFC 8785), with any inputResponses. 0 sets no limit.",
        0,
        Number.MAX_SAFE_INTEGER,
      ),
    ),
  },
  { description: "What denies a call, whatever its tool." },
);

const headerSelector = object({
  name: text("An Mcp-Param-* header, in any case.", 128, {
    pattern: "^[Mm][Cc][Pp]-[Pp][Aa][Rr][Aa][Mm]-[-!#$%&'*+.^_`|~0-9A-Za-z]+$",
  }),
  values: list(text("A glob over the whole value, case-sensitive.", 256), "The values that match.", 64, {
    minItems: 1,
  }),
});

const headers = object(
  {
    allow: optional(
      list(
        headerSelector,
        "Allows a call whose header was sent and agrees with its body. Clients before MCP 2026-07-28, and stdio clients, never match.",
        64,
      ),
    ),
    deny: optional(
      list(
        headerSelector,
        "Denies a call whose argument for this header matches, whether or not the header was sent, or whose tool has no valid definition.",
        64,
      ),
    ),
    requireApproval: optional(list(headerSelector, "As deny, but the call needs an approval.", 64)),
  },
  { description: "Rules on arguments that a tool mirrors in headers with x-mcp-header." },
);

const upstream = object({
  name: text("A name for this group of rules.", 253),
  match: optional(match),
  tools: optional(tools),
  headers: optional(headers),
  arguments: optional(object({ deny: optional(argumentRules) }, { description: "Rules on the call's arguments." })),
});

const CONDITION = "A CEL condition over args, tool.{name,annotations} and caller.{id,groups,tenant,issuer}";

const conditions = {
  require: optional(text(`${CONDITION} that must hold. If it cannot be evaluated, the call is denied.`, 4096)),
  when: optional(text(`${CONDITION} that must not hold. If it cannot be evaluated, the call is denied.`, 4096)),
};

const rule = object(
  {
    name: text("The rule's name, as verdicts give it.", 253),
    tools: list(glob, "The tools that it applies to.", 128, { minItems: 1, default: ["*"] }),
    ...conditions,
    action: oneOf(["Deny", "RequireApproval"], "What happens when require is false, or when is true.", {
      default: "Deny",
    }),
    message: optional(text("A sentence for the refused caller.", 512)),
  },
  exactlyOne(conditions),
);

const results = object(
  {
    secretPatterns: optional(
      list(builtInGroup, "Built-in kinds of secret that no result may carry.", 64, { minItems: 1 }),
    ),
    patterns: optional(
      keyedList(pattern, "name", "Your own patterns that no result may carry.", MAX_PATTERNS, { minItems: 1 }),
    ),
    action: oneOf(["Redact", "Deny"], "Replace each match, or withhold the whole result.", { default: "Redact" }),
    exceptTools: optional(list(glob, "Tools whose results are not searched.", 128)),
  },
  {
    description: "Rules on what the server sends back.",
    "x-kubernetes-validations": [
      { rule: "has(self.secretPatterns) || has(self.patterns)", message: "set secretPatterns, patterns or both" },
    ],
  },
);

/** What a policy of either scope may say. */
export const ruleFields = {
  mode: oneOf(["Audit", "Enforce"], "Enforce refuses calls. Audit only records what it would have refused."),
  defaultAction: oneOf(["Deny", "Allow"], "What happens to a tool that no rule matches.", { default: "Deny" }),
  upstreams: optional(
    keyedList(upstream, "name", "Groups of rules. Their lists are united, and the smallest limit holds.", 64),
  ),
  rules: optional(keyedList(rule, "name", "Conditions on a call's arguments and caller.", 64)),
  results: optional(results),
  approvals: optional(approvalTerms),
  networkBackstop: optional(networkBackstop),
};

export const policySpec = object(
  {
    ...ruleFields,
    targetRef: object(
      {
        kind: oneOf(["MCPServer", "MCPServerGroup"], "The target's kind."),
        name: resourceName("The target's name, in the policy's namespace."),
      },
      { description: "The server, or group of servers, that the policy governs.", ...immutable("targetRef") },
    ),
  },
  { description: "The rules and their target.", "x-kubernetes-validations": CONTAINS_NOTHING },
);

export const MAX_COMMONEST = 10;
export const MAX_FIGURE_TEXT = 256;

const total = (description: string): TInteger => integer(description, 0, Number.MAX_SAFE_INTEGER);

const wouldBeRefusal = object({
  tool: text("The tool, or the method if the call had no tool.", MAX_FIGURE_TEXT),
  field: optional(text("The deciding field.", MAX_FIGURE_TEXT)),
  pattern: optional(text("The deciding glob, secret group or rule.", MAX_FIGURE_TEXT)),
  count: total("At least this many calls."),
});

const auditStatus = object(
  {
    since: text("When the count began.", 64, { format: "date-time" }),
    wouldRefuse: total("Calls that it would have refused."),
    wouldHold: total("Calls that it would have held for an approval."),
    commonest: optional(list(wouldBeRefusal, "The commonest of the refusals, most first.", MAX_COMMONEST)),
  },
  { description: "In Audit: what the rule set of policyId would have done in Enforce, as sidecars have reported." },
);
export type AuditStatus = Static<typeof auditStatus>;

export const policyStatus = object(
  {
    ...statusFields,
    ...enforcementFields,
    policyId: optional(text("The content hash of the rule set in force: the last one that compiled.", 71)),
    servers: count("Servers that the policy applies to."),
    replicas: count("Live sidecars of those servers."),
    acknowledgedReplicas: count("Those that have acknowledged policyId."),
    audit: optional(auditStatus),
  },
  { description: "What the operator has seen.", default: { observedGeneration: -1 } },
);

export type PolicySpec = Static<typeof policySpec>;
export type PolicyStatus = Static<typeof policyStatus>;
export type MCPEgressPolicy = Resource<"MCPEgressPolicy", PolicySpec, PolicyStatus>;
