import { flag, integer, list, object, optional, resourceName, section, text, type ValidationRule } from "./fields.ts";

/** It has no kind, since a route whose parent is a Service would take that Service's traffic in a mesh. */
const parentRef = object({
  name: resourceName("A Gateway."),
  namespace: optional(text("Its namespace. Unset: this one.", 63, { pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" })),
  sectionName: optional(resourceName("One of its listeners. Unset: each whose allowedRoutes admits the route.")),
  port: optional(integer("Only its listeners on this port.", 1, 65535)),
});

export const httpRoute = section(
  "Publishes publicURL, with its discovery and sign-in paths, by a Gateway API HTTPRoute. It needs spec.auth. The condition RouteReady says how it fares.",
  {
    parentRefs: list(parentRef, "The Gateways that serve it.", 16, { minItems: 1 }),
    allowAnonymous: optional(
      flag("Must be true if auth.allowAnonymous is, since all who reach a Gateway may then call. Unset: false."),
    ),
  },
);

const NO_ROUTE = "!has(self.listener) || !has(self.listener.httpRoute)";
/** No part of the path starts with a dot, so that nobody can take the well-known paths of another on the same host. */
const ROUTABLE_URL =
  "^https?://([a-z0-9]([-a-z0-9]*[a-z0-9])?[.])*[a-z]([-a-z0-9]*[a-z0-9])?(:[0-9]+)?(/[-A-Za-z0-9_~][-A-Za-z0-9_~.]*)*/?$";

/** For a spec that has `auth` and `listener`. */
export const httpRouteRules: ValidationRule[] = [
  {
    rule: `${NO_ROUTE} || has(self.listener.publicURL) && size(self.listener.publicURL) <= 512 && self.listener.publicURL.matches('${ROUTABLE_URL}')`,
    message:
      "httpRoute needs a publicURL of up to 512 characters, with a DNS name as its host, and a path of letters, digits and -_~. in which no part starts with a dot",
    fieldPath: ".listener.publicURL",
  },
  {
    rule: `${NO_ROUTE} || has(self.auth)`,
    message: "with no auth, all who reach the Gateway could call; add spec.auth",
    fieldPath: ".listener.httpRoute",
  },
  {
    rule: `${NO_ROUTE} || !has(self.auth) || !self.auth.allowAnonymous || has(self.listener.httpRoute.allowAnonymous) && self.listener.httpRoute.allowAnonymous`,
    message:
      "with auth.allowAnonymous, all who reach the Gateway could call; remove it, or set httpRoute.allowAnonymous: true",
    fieldPath: ".listener.httpRoute",
  },
  {
    // The open rules would reach the pods before the Gateway had dropped the route.
    rule: `!(${NO_ROUTE}) || ${NO_ROUTE.replaceAll("self", "oldSelf")} || has(self.auth) && (!self.auth.allowAnonymous || oldSelf.auth.allowAnonymous)`,
    message:
      "the route outlasts this edit for a moment; remove httpRoute first, and let anonymous callers in with a later edit",
    fieldPath: ".auth",
  },
  {
    rule: `${NO_ROUTE} || !has(self.listener.tls)`,
    message:
      "the Gateway would send plain HTTP to a port that serves TLS; remove listener.tls, or write your own HTTPRoute and BackendTLSPolicy",
    fieldPath: ".listener.httpRoute",
  },
];
