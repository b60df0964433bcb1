import type { Static, TArray, TObject, TOptional, TString } from "typebox";
import { approvalTerms, subject } from "./approval-terms.ts";
import { flag, glob, integer, list, map, object, oneOf, optional, text } from "./fields.ts";
import { networkCapability } from "./network.ts";

// The fields of an MCPServer that say who may use what of it, and which definitions are trusted.

const uriGlob = text("A glob over the whole name or URI, case-sensitive.", 1024);

export function scopeFields(item: TString): Record<"allow" | "deny", TOptional<TArray<TString>>> {
  return {
    allow: optional(list(item, "If present, only these are allowed. An empty list allows nothing.", 256)),
    deny: optional(list(item, "These are refused, whatever else allows them.", 256)),
  };
}

const grantSubjects = list(subject, "Who gets the grant.", 64, { minItems: 1 });

export function grantsOf(
  item: TString,
): TOptional<TArray<TObject<{ subjects: TArray<TString>; allow: TArray<TString> }>>> {
  const grant = object({ subjects: grantSubjects, allow: list(item, "What they get.", 256) });
  return optional(list(grant, "Once present, a caller gets only what a grant gives it.", 128));
}
const grants = grantsOf(uriGlob);

const toolScope = {
  ...scopeFields(glob),
  requireApproval: optional(
    list(glob, "These need an approval. With one they pass, even if the allow list beside this omits them.", 256),
  ),
};
const TENANTS = "A further scope for the callers of each tenant.";

const toolAccess = object(
  { ...toolScope, tenants: optional(map(object(toolScope), TENANTS, 256)), grants, approvals: optional(approvalTerms) },
  { description: "Who may call which tools. The server's lists, the tenant's and the grants must each allow a call." },
);
export type AccessRules = Static<typeof toolAccess>;

const contentAccess = object({
  ...scopeFields(uriGlob),
  tenants: optional(map(object(scopeFields(uriGlob)), TENANTS, 256)),
  grants,
});

const pin = text("A digest from `hangar pin`: 64 hex digits, or full: and 64 hex digits.", 69, {
  pattern: "^(full:)?[0-9a-f]{64}$",
});

const projectionScope = {
  withdrawn: optional(list(text("A tool's exact name.", 512), "Tools that are taken away.", 1024)),
  withdrawnPrompts: optional(list(text("A prompt's exact name.", 512), "Prompts that are taken away.", 1024)),
  withdrawnResources: optional(
    list(text("A resource's exact URI, or a URI template.", 2048), "Resources that are taken away.", 1024),
  ),
  pins: optional(map(pin, "The digest that each tool's definition must have.", 2048)),
};

const toolProjection = object(
  {
    ...projectionScope,
    instructionsPin: optional(
      text(
        "The digest that the server's instructions must have, from `hangar pin`, or none for no instructions. Others are left out of what callers get, whatever digestEnforcement says. Unset: any pass.",
        64,
        { pattern: "^(none|[0-9a-f]{64})$" },
      ),
    ),
    digestEnforcement: oneOf(["Block", "Warn"], "What happens to a tool that does not match its pin.", {
      default: "Block",
    }),
    unpinned: oneOf(["Ignore", "Warn", "Block"], "What happens to a tool that has no pin.", { default: "Ignore" }),
    tenantOverrides: optional(
      map(object(projectionScope), "Further withdrawals for a tenant, and pins that win for it.", 256),
    ),
  },
  { description: "Which of the server's tools are served, and in which form." },
);

const STRICTNESS = ["Ignore", "Warn", "Block"] as const;

const schemaValidation = object(
  {
    arguments: oneOf(STRICTNESS, "What happens to a call whose arguments break the tool's inputSchema.", {
      default: "Warn",
    }),
    results: oneOf(
      STRICTNESS,
      "What happens to a result that breaks the tool's outputSchema. Block also withholds one whose tool's definition is not known, or whose task the sidecar did not see start.",
      { default: "Ignore" },
    ),
  },
  { description: "Checks against the tools' own schemas. Unset: none." },
);

const headers = object(
  {
    paramValidation: optional(
      object(
        {
          required: flag(
            "Refuse a call whose Mcp-Param-* headers could not be checked against its body: a header is missing or undeclared, or the tool's definition is not known.",
            {
              default: false,
            },
          ),
        },
        { description: "The check of Mcp-Param-* headers against the body." },
      ),
    ),
    exposure: optional(
      object(
        {
          denyAnnotated: list(
            text("A glob, in any letter case.", 256),
            "Arguments that must stay out of headers, by their x-mcp-header name or their property's dotted path.",
            64,
          ),
          onViolation: oneOf(["Warn", "Withdraw", "Refuse"], "Serve such a tool, withhold it, or withhold every tool."),
        },
        { description: "Arguments that a tool must not ask to have copied into headers." },
      ),
    ),
  },
  { description: "Rules on arguments that are mirrored in HTTP headers." },
);

const rateLimit = object({
  tools: list(glob, "The tools that share this budget.", 64, { minItems: 1, default: ["*"] }),
  per: oneOf(["Caller", "Tenant", "Server"], "Who shares one budget.", { default: "Caller" }),
  requestsPerMinute: integer("How fast the budget refills, in each replica.", 1, 60_000_000),
  burst: optional(integer("The budget's size. Unset: requestsPerMinute.", 1, 60_000_000)),
});

const capabilities = object(
  {
    enforcementMode: oneOf(
      ["alert", "block", "quarantine"],
      "Record drift; refuse calls while it lasts; or refuse them until a person lifts the block.",
      { default: "alert" },
    ),
    tools: optional(
      object(
        {
          maxCount: optional(integer("The most tools that it may offer. 0 sets no limit.", 0, 1_000_000)),
          expectedTools: optional(
            list(text("A tool's exact name.", 256), "The only tools that it may offer.", 256, {
              minItems: 1,
              "x-kubernetes-list-type": "set",
            }),
          ),
        },
        { description: "The tools that the server is expected to offer." },
      ),
    ),
    network: optional(networkCapability),
  },
  { description: "What the server is declared to be. Anything more is drift." },
);

const audit = object(
  {
    arguments: oneOf(
      ["Hash", "Redacted"],
      "What a verdict keeps of a call's arguments: their hash, or also a redacted copy and the caller's groups.",
      { default: "Hash" },
    ),
  },
  { description: "What the verdict log holds." },
);

export const guardFields = {
  toolAccess: optional(toolAccess),
  promptAccess: optional({ ...contentAccess, description: "Who may get which prompts, by name." }),
  resourceAccess: optional({
    ...contentAccess,
    description:
      "Who may read which resources, by URI. A template is listed if its own text passes. One in deny also denies its URIs, with each {name} read as *; in allow, write the glob.",
  }),
  toolProjection: optional(toolProjection),
  schemaValidation: optional(schemaValidation),
  headers: optional(headers),
  rateLimits: optional(list(rateLimit, "Budgets of tool calls. A call needs room in each that covers its tool.", 32)),
  capabilities: optional(capabilities),
  audit: optional(audit),
};

export const guardsSchema = object(guardFields);
export type Guards = Static<typeof guardsSchema>;
