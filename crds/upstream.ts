import { authorizationParameters, scope } from "./auth.ts";
import {
  exactlyOne,
  flag,
  keyedList,
  list,
  object,
  optional,
  section,
  text,
  url,
  type ValidationRule,
} from "./fields.ts";
import { IS_STDIO } from "./transport.ts";
import { configMapName, dataKey, secretName } from "./pod/sources.ts";

const RESERVED_HEADERS =
  "host|content-.*|mcp-.*|accept.*|last-event-id|connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade|expect";

export const HEADER_VALUE = /^[ -~]+$/;

const headerSources = {
  secretKeyRef: section("A key of a Secret.", { name: secretName, key: dataKey }),
  configMapKeyRef: section("A key of a ConfigMap.", { name: configMapName, key: dataKey }),
};

const headerValue = {
  value: optional(text("Its value, in printable ASCII.", 8192, { pattern: HEADER_VALUE.source })),
  valueFrom: section("Where its value comes from.", headerSources, exactlyOne(headerSources)),
};

const headerName = text("The header's name.", 128, {
  pattern: "^[A-Za-z0-9_-]+$",
  "x-kubernetes-validations": [
    {
      rule: `!self.matches('(?i)^(${RESERVED_HEADERS})$')`,
      message: "the sidecar sets Host, Content-*, Mcp-*, Accept*, Last-Event-ID and hop-by-hop headers itself",
    },
  ],
});

const headers = keyedList(
  object({ name: headerName, ...headerValue }, exactlyOne(headerValue)),
  "name",
  "Headers added to each request, such as the server's credential.",
  16,
  {
    "x-kubernetes-validations": [
      {
        rule: "self.all(a, self.exists_one(b, b.name.matches('(?i)^' + a.name + '$')))",
        message: "two headers have the same name, case aside",
      },
    ],
  },
);

/** The keys of the Secret that `clientCredentials` names. */
export const CLIENT_KEYS = { id: "client_id", secret: "client_secret" };

const clientCredentials = section("Gets the sidecar a Bearer token of its own, by OAuth's client credentials grant.", {
  tokenURL: url("The token endpoint."),
  secretRef: object({ name: secretName }, { description: "A Secret with the keys client_id and client_secret." }),
  scopes: optional(list(scope, "The scopes to ask for.", 32)),
  audience: optional(text("The audience to ask for, at a provider that takes one, such as Auth0.", 2048)),
  resource: optional(
    text(
      "The resource to ask for (RFC 8707). Unset: a remote server's endpoint, unless `audience` or a `/.default` scope names the target. Empty: none.",
      2048,
      { minLength: 0 },
    ),
  ),
});

const userOAuth = section("Each caller connects their own account, and their calls carry its token.", {
  scopes: optional(list(scope, "The scopes to ask for. Unset: those that the server names.", 32)),
  issuer: optional(url("The authorization server. Unset: the one that the server names.")),
  secretRef: section(
    "A Secret with client_id and any client_secret. Unset: a Client ID Metadata Document, which the issuer must be able to fetch, or else dynamic registration.",
    {
      name: secretName,
    },
  ),
  parameters: authorizationParameters,
});

export const upstream = section("What the sidecar adds when it calls an HTTP server.", {
  headers: optional(headers),
  clientCredentials,
  userOAuth,
  forwardIdentity: optional(flag("Whether to name the caller in X-Hangar-Caller, a JWT that the sidecar signs.")),
  caBundleRef: section("PEM certificates in a ConfigMap, trusted for the endpoint in place of the system's.", {
    name: configMapName,
    key: dataKey,
  }),
});

export const upstreamRules: ValidationRule[] = [
  {
    rule: "!has(self.upstream) || !has(self.upstream.forwardIdentity) || !self.upstream.forwardIdentity || !has(self.upstream.headers) || !self.upstream.headers.exists(h, h.name.matches('(?i)^x[-_]hangar[-_]caller$'))",
    message: "forwardIdentity sets the X-Hangar-Caller header; remove one of the two",
    fieldPath: ".upstream.forwardIdentity",
  },
  {
    rule: "!has(self.upstream) || !has(self.upstream.userOAuth) || has(self.endpoint) || has(self.upstream.userOAuth.issuer)",
    message: "the broker cannot ask a container server for its authorization server; set issuer",
    fieldPath: ".upstream.userOAuth",
  },
  {
    rule: "!has(self.upstream) || !has(self.upstream.userOAuth) || !has(self.upstream.userOAuth.parameters) || !['resource', 'audience', 'request', 'request_uri'].exists(name, name in self.upstream.userOAuth.parameters)",
    message: "a token is only ever for the server itself; remove resource, audience, request and request_uri",
    fieldPath: ".upstream.userOAuth.parameters",
  },
  {
    rule: `!has(self.upstream) || !${IS_STDIO}`,
    message: "a Stdio server gets no HTTP requests; remove upstream, and pass credentials in env",
    fieldPath: ".upstream",
  },
  {
    rule: "!has(self.upstream) || !has(self.upstream.caBundleRef) || has(self.endpoint) && self.endpoint.startsWith('https://')",
    message: "only a remote server with an https endpoint has a certificate to check; remove caBundleRef",
    fieldPath: ".upstream.caBundleRef",
  },
  {
    rule: "!has(self.upstream) || !has(self.upstream.clientCredentials) || !has(self.upstream.headers) || !self.upstream.headers.exists(h, h.name.matches('(?i)^authorization$'))",
    message: "clientCredentials sets the Authorization header; remove one of the two",
    fieldPath: ".upstream.clientCredentials",
  },
];
