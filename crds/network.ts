import { exactlyOne, flag, integer, list, object, oneOf, optional, text, type ValidationRule } from "./fields.ts";

export const FLAVORS = ["Auto", "Cilium", "Vanilla", "Proxy"] as const;
export type Flavor = (typeof FLAVORS)[number];

const host = text("A host name, *.name for one label below it, * for any host, an IP address or a CIDR.", 253, {
  pattern: "^(\\*|(\\*\\.)?[A-Za-z0-9_]([-A-Za-z0-9_.]*[A-Za-z0-9.])?|[0-9A-Fa-f:.]+(/[0-9]{1,3})?)$",
});

const label = (description: string): typeof host =>
  text(description, 63, { pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" });

const targets = {
  host: optional(host),
  service: optional(
    object(
      { name: label("The Service's name."), namespace: optional(label("Unset: the server's namespace.")) },
      { description: "A Service of this cluster." },
    ),
  ),
};

export const match = object(
  {
    ...targets,
    ports: optional(
      list(integer("A port.", 1, 65535), "TCP ports. Unset: 80 and 443 of a host, or all of a Service.", 32, {
        minItems: 1,
      }),
    ),
  },
  { description: "Where the server itself may connect. Naming any contains the server.", ...exactlyOne(targets) },
);

export const networkBackstop = object(
  {
    generate: flag("Whether this policy contains its servers' own traffic.", { default: true }),
    flavor: oneOf(
      FLAVORS,
      "How host names are enforced. Auto is Cilium where the cluster accepts its DNS rules and the chart has no outboundProxy, and otherwise Proxy.",
      {
        default: "Auto",
      },
    ),
  },
  { description: "Contains the servers' own traffic, even if no upstream has a match." },
);

const USE_DENY =
  'with defaultAction: Allow the policy contains nothing; write defaultAction: Deny and allow the tools with "*", or write networkBackstop: {generate: false}';

/** Refuses a policy that asks for containment and would give none. */
export const CONTAINS_NOTHING: ValidationRule[] = [
  {
    rule: "self.defaultAction != 'Allow' || !has(self.networkBackstop) || !self.networkBackstop.generate",
    message: USE_DENY,
    fieldPath: ".networkBackstop",
  },
  {
    rule: "self.defaultAction != 'Allow' || has(self.networkBackstop) || !has(self.upstreams) || self.upstreams.all(u, !has(u.match))",
    message: `an upstream has a match, but ${USE_DENY}`,
    fieldPath: ".upstreams",
  },
];

const egressRule = object({
  host,
  port: integer("The port. 0 is any.", 0, 65535, { default: 443 }),
  protocol: oneOf(["https", "http", "grpc", "tcp", "any"], "All mean TCP. With an address, any also opens UDP.", {
    default: "https",
  }),
  cidr: optional(
    text("The host's addresses, which the server may reach directly.", 43, { pattern: "^[0-9A-Fa-f:.]+/[0-9]{1,3}$" }),
  ),
});

export const networkCapability = object(
  {
    dnsAllowed: flag(
      "Whether the server may ask the cluster's DNS. If false, it finds a Service only by its address.",
      { default: true },
    ),
    loopbackAllowed: optional(
      flag("Loopback is always open.", {
        "x-kubernetes-validations": [
          { rule: "self", message: "no network policy can close loopback; remove this field" },
        ],
      }),
    ),
    egress: optional(list(egressRule, "The only places to which the server may connect.", 64)),
  },
  { description: "Contains the server's own traffic, as a policy in Enforce mode does." },
);
