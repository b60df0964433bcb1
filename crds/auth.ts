import type { Static, TString } from "typebox";
import {
  duration,
  type FieldOptions,
  flag,
  keyedList,
  list,
  object,
  oneOf,
  map,
  section,
  optional,
  text,
  timestamp,
  url,
  type ValidationRule,
} from "./fields.ts";
import { secretName } from "./pod/sources.ts";

export const ROLES = [
  "admin",
  "provider-admin",
  "developer",
  "viewer",
  "auditor",
  "approver",
  "service-account",
] as const;
export type Role = (typeof ROLES)[number];

export const tenantName = text("A tenant.", 253);
export const scope = text("An OAuth scope.", 256, { pattern: "^[!#-\\[\\]-~]+$" });
const audiences = list(
  text("An audience.", 2048),
  "A token's aud must hold one of these. MCP clients ask for the server's URL.",
  16,
  { minItems: 1 },
);

const claim = (description: string, options?: FieldOptions): TString =>
  text(`${description} A key, or else a path with dots.`, 256, options);

// Rules and roles read `user:` and `group:` as the kind of a name, and `system:` is Kubernetes' own.
const namePrefix = text('Put before its ids and groups. Required, if only as "", with two issuers.', 64, {
  minLength: 0,
  "x-kubernetes-validations": [
    {
      rule: "!self.matches('^(system|user|group):')",
      message: 'must not begin with system:, user: or group:; write a prefix such as "partner:"',
    },
  ],
});

const OWN_PARAMETERS = [
  "client_id",
  "code_challenge",
  "code_challenge_method",
  "nonce",
  "redirect_uri",
  "response_mode",
  "response_type",
  "scope",
  "state",
];

export const authorizationParameters = optional(
  map(text("Its value.", 2048), "More parameters of the authorization request, such as Google's access_type.", 8, {
    "x-kubernetes-validations": [
      {
        rule: OWN_PARAMETERS.map((name) => `!('${name}' in self)`).join(" && "),
        message: `the broker sets these itself: ${OWN_PARAMETERS.join(", ")}`,
      },
    ],
  }),
);

const redirectURI = text(
  "An https URL, an http URL on loopback with any port, or a URI of the client's own scheme.",
  2048,
  {
    pattern:
      "^(https://[^/#\\s]+|http://(localhost|127\\.0\\.0\\.1|\\[::1\\])(:[0-9]+)?|([a-gi-z][a-z0-9+.-]*|h[a-z0-9+.-]{5,}):[^#\\s]+)([/?][^#\\s]*)?$",
  },
);

const listedClient = object({
  id: text("Its client_id.", 256, { pattern: "^[!-~]+$" }),
  name: optional(text("What people are shown. Unset: its id.", 120)),
  redirectURIs: list(redirectURI, "Where it takes its codes.", 16, { minItems: 1 }),
});

const signIn = section("Signs MCP clients in, as one client of this issuer.", {
  secretRef: object(
    { name: secretName },
    { description: "A Secret with client_id and, unless it is public, client_secret." },
  ),
  parameters: authorizationParameters,
  clients: optional(keyedList(listedClient, "id", "Public MCP clients that are set up with a fixed id.", 32)),
  accessTokenTTL: optional(
    duration("How long a client's token works before the issuer is asked again. Unset: 10m.", {
      "x-kubernetes-validations": [
        {
          rule: "duration(self) >= duration('5s') && duration(self) <= duration('1h')",
          message: "must be from 5s to 1h",
        },
      ],
    }),
  ),
});

const issuer = object(
  {
    issuer: url("The `iss` of its tokens, any final slash included."),
    audiences,
    jwksUri: optional(url("Where its keys are. Unset: found by OpenID discovery.")),
    scopes: optional(list(scope, "Scopes that a token must all have, in its scope or scp claim.", 32)),
    requestScopes: optional(list(scope, "Scopes that clients are told to ask for. Unset: `scopes`.", 32)),
    namePrefix: optional(namePrefix),
    subjectClaim: claim("The claim that names the caller.", { default: "sub" }),
    groupsClaim: claim("The claim that lists the caller's groups.", { default: "groups" }),
    tenantClaim: optional(claim("The claim that names the caller's tenant. Unset: tenant_id.")),
    tenant: optional(text("The tenant of all this issuer's callers, whatever their claims.", 253)),
    signIn,
  },
  {
    "x-kubernetes-validations": [
      { rule: "!(has(self.tenant) && has(self.tenantClaim))", message: "set tenant or tenantClaim, not both" },
    ],
  },
);

const issuers = keyedList(issuer, "issuer", "OpenID Connect issuers whose JWTs are taken as Bearer tokens.", 16, {
  "x-kubernetes-validations": [
    {
      rule: "size(self) < 2 || self.all(a, has(a.namePrefix))",
      message:
        'with two or more issuers, each needs a namePrefix; write namePrefix: "" on the one whose names stay as they are, and one such as "partner:" on each other',
    },
    {
      rule: "self.all(a, !has(a.namePrefix) || self.exists_one(b, has(b.namePrefix) && b.namePrefix == a.namePrefix))",
      message: "two issuers have the same namePrefix; give each its own",
    },
  ],
});

const serviceAccounts = object(
  {
    namespaces: list(
      text("A namespace.", 63, { pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" }),
      "Whose ServiceAccounts may call. The tenant is the namespace.",
      256,
      { minItems: 1 },
    ),
    audiences: optional({
      ...audiences,
      description: "A token must be meant for one of these. Unset: the server's id or its URL.",
    }),
  },
  { description: "Projected tokens of this cluster's ServiceAccounts." },
);

export function credentialName(description: string, maxLength = 128): TString {
  return text(description, maxLength, { pattern: "^[A-Za-z0-9][-A-Za-z0-9_.:@]*$" });
}

const apiKey = object({
  // With longer names, the rule that keeps 256 of them unique costs more than the API server allows.
  name: optional(
    credentialName(
      "What records and MCPBlocks call the key. A new name closes its streams and lifts a block on the old one. Unset: the first 12 digits of sha256.",
      63,
    ),
  ),
  principal: text("The caller's id.", 253),
  tenant: optional(tenantName),
  groups: optional(list(text("A group.", 253), "The caller's groups.", 64)),
  sha256: text("The SHA-256 of the key, as 64 lower-case hex digits.", 64, { pattern: "^[0-9a-f]{64}$" }),
  expiresAt: optional(timestamp("When the key stops working.")),
});

const apiKeys = keyedList(apiKey, "sha256", "Keys, sent in X-API-Key.", 256, {
  "x-kubernetes-validations": [
    {
      rule: "self.all(a, !has(a.name) || self.exists_one(b, has(b.name) && b.name == a.name))",
      message: "two keys have the same name; give each its own",
    },
  ],
});

const roleAssignment = object({
  principal: text("A caller's id, user:<id> or group:<name>.", 260),
  role: oneOf(ROLES, "The role."),
});

export const auth = object(
  {
    issuers: optional(issuers),
    serviceAccounts: optional(serviceAccounts),
    apiKeys: optional(apiKeys),
    roleAssignments: optional(
      list(
        roleAssignment,
        "What these callers may do to this server over the REST API, or with this MCPGateway's own tools.",
        256,
      ),
    ),
    allowAnonymous: flag("Whether a request with no credential is served, as a caller with no identity.", {
      default: false,
    }),
  },
  {
    description: "Who may call.",
    "x-kubernetes-validations": [
      {
        rule: "has(self.issuers) || has(self.serviceAccounts) || has(self.apiKeys) || self.allowAnonymous",
        message: "nobody could call; add issuers, serviceAccounts or apiKeys",
      },
    ],
  },
);
export type AuthSpec = Static<typeof auth>;

/** For a spec that has `auth` and `listener`. */
export const SIGN_IN_NEEDS_HTTPS: ValidationRule = {
  rule: [
    "!has(self.listener) || !has(self.listener.publicURL) || !has(self.auth) || !has(self.auth.issuers)",
    "self.listener.publicURL.matches('^(https://|http://(localhost|127[.]0[.]0[.]1|.::1.)(:|/|$))')",
    "!self.auth.issuers.exists(a, has(a.signIn))",
  ].join(" || "),
  message: "with signIn, codes and tokens pass through this URL; use https, or a loopback address",
  fieldPath: ".listener.publicURL",
};
