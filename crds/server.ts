import type { Static } from "typebox";
import { auth, SIGN_IN_NEEDS_HTTPS } from "./auth.ts";
import { count, type Resource, statusFields } from "./common.ts";
import { enforcementFields } from "./enforcement.ts";
import {
  celName,
  duration,
  immutable,
  integer,
  list,
  object,
  oneOf,
  optional,
  resourceName,
  text,
  WITH_NO_CLUSTER,
} from "./fields.ts";
import { guardFields } from "./guards.ts";
import { httpRouteRules } from "./http-route.ts";
import { listener } from "./listener.ts";
import { packageRules } from "./package.ts";
import { containerFields, podFields } from "./pod/pod.ts";
import { podRules } from "./pod/rules.ts";
import { resources } from "./pod/sources.ts";
import { IS_STDIO, transport } from "./transport.ts";
import { upstream, upstreamRules } from "./upstream.ts";
import { userSecretFields, userSecretRules } from "./user-secrets.ts";

export const gatewaySettings = object(
  {
    maxRequestBytes: integer("The largest request body that is read.", 1024, 64 * 1024 * 1024, {
      default: 4 * 1024 * 1024,
    }),
    callTimeout: duration("How long a request may go unanswered before it is cancelled.", { default: "10m" }),
    maxStaleness: optional(
      duration("How long a replica that is cut off from the operator may go on allowing calls. Unset: for ever."),
    ),
    maxSessions: optional(
      integer("Sessions per replica, or a stdio server's processes. Unset: 64 over stdio, 10000 over HTTP.", 1, 100000),
    ),
    resources: optional({
      ...resources,
      description: "Its compute resources, in place of the installation's, which by default request 20m and 96Mi.",
    }),
  },
  { description: "Limits of the sidecar, or of an MCPGateway's pods.", default: {} },
);

const gatewayRef = object({
  name: resourceName("An MCPGateway."),
  namespace: optional(
    text("Its namespace. Unset: the server's own.", 63, { pattern: "^[a-z0-9]([-a-z0-9]*[a-z0-9])?$" }),
  ),
  prefix: optional(text("Put before the flat names of this server's tools.", 32, { pattern: "^[a-zA-Z0-9_-]+$" })),
});

export const serverSpec = object(
  {
    mode: oneOf(
      ["container", "remote"],
      "Run the server from an image or a package, or guard one that runs elsewhere.",
      { ...immutable("mode"), default: "container" },
    ),
    ...containerFields,
    ...podFields,
    endpoint: optional(
      text("The MCP URL of a remote server, with no credentials in it. Required in remote mode.", 2048, {
        pattern: "^https?://[^/?#@\\s]+([/?][^#\\s]*)?$",
      }),
    ),
    transport,
    replicas: integer("How many pods run. 0 stops the server.", 0, 100, { default: 1 }),
    idleTTL: optional(
      duration("How long it may go unused before it sleeps, with no pod. A call wakes it. Unset: never."),
    ),
    requiredPolicies: optional(
      list(
        resourceName("An MCPEgressPolicy."),
        "Every call is denied while one of these does not apply to this server.",
        64,
      ),
    ),
    gatewayRefs: optional(
      list(gatewayRef, "MCPGateways that it asks to join. With no auth, it then serves only those.", 16),
    ),
    gateway: gatewaySettings,
    listener,
    upstream,
    ...userSecretFields,
    auth: optional(auth),
    ...guardFields,
  },
  {
    description: "The server and its sidecar.",
    "x-kubernetes-validations": [
      SIGN_IN_NEEDS_HTTPS,
      ...httpRouteRules,
      {
        rule: "self.mode != 'container' || has(self.endpoint) || has(self.image) || has(self.__package__)",
        [WITH_NO_CLUSTER]:
          "self.mode != 'container' || has(self.endpoint) || has(self.image) || has(self.__package__) || has(self.command)",
        message: "a container server needs an image or a package",
        fieldPath: ".image",
      },
      {
        rule: "self.mode != 'remote' || has(self.endpoint)",
        message: "a remote server needs an endpoint",
        fieldPath: ".endpoint",
      },
      {
        rule: "self.mode == 'remote' || !has(self.endpoint)",
        message:
          "only a remote server has an endpoint; set mode: remote, or give a container server transport.port and transport.path",
        fieldPath: ".endpoint",
      },
      ...Object.keys(containerFields).map((field) => ({
        rule: `self.mode != 'remote' || !has(self.${celName(field)})`,
        message: `a remote server runs no container; remove ${field}`,
        fieldPath: `.${field}`,
      })),
      {
        rule: `self.mode != 'remote' || has(self.__package__) || (!${IS_STDIO} && self.transport.port == 8080 && self.transport.path == '/mcp')`,
        message: "a remote server is reached at its endpoint; remove transport",
        fieldPath: ".transport",
      },
      {
        rule: `self.mode == 'remote' || !${IS_STDIO} || has(self.command) || has(self.__package__)`,
        message: "the Stdio transport needs a command",
        fieldPath: ".command",
      },
      {
        rule: `!has(self.transport.isolation) || ${IS_STDIO}`,
        message: "only a Stdio server has processes to keep apart; remove isolation",
        fieldPath: ".transport.isolation",
      },
      {
        rule: "!has(self.idleTTL) || (has(self.gatewayRefs) && size(self.gatewayRefs) > 0)",
        message: "only an MCPGateway wakes a server that sleeps; add gatewayRefs, or remove idleTTL",
        fieldPath: ".idleTTL",
      },
      ...packageRules,
      ...podRules,
      ...upstreamRules,
      ...userSecretRules,
    ],
  },
);

export const SERVER_STATES = ["Cold", "Initializing", "Ready", "Degraded", "Dead"] as const;
export type ServerState = (typeof SERVER_STATES)[number];

const ENFORCEMENTS = ["Enforced", "Closed", "AccessOnly", "Pending", "AuditOnly", "None"] as const;
export type Enforcement = (typeof ENFORCEMENTS)[number];

const appliedPolicy = object({
  kind: optional(text("MCPEgressPolicy, or MCPClusterEgressPolicy for a guardrail.", 63)),
  name: text("The policy's name.", 253),
  mode: text("Audit or Enforce.", 16),
  policyId: text("The content hash of its rule set.", 71),
});

export const serverStatus = object(
  {
    ...statusFields,
    ...enforcementFields,
    state: optional(oneOf(SERVER_STATES, "The server's state in one word.")),
    ready: optional(oneOf(["True", "False"], "The Ready condition, but False while every call is refused.")),
    enforcement: optional(
      oneOf(
        ENFORCEMENTS,
        "What limits calls. With AuditOnly or None, nothing does. Enforced is a policy or guardrail, AccessOnly is toolAccess alone, and Closed denies every call; those three are Pending until every sidecar has acknowledged.",
      ),
    ),
    endpoint: optional(text("The URL at which clients reach the server through its sidecar.", 2048)),
    replicas: count("Pods that exist."),
    selector: optional(text("The label selector of those pods, for an autoscaler.", 512)),
    readyReplicas: count("Pods that are ready."),
    availableReplicas: count("Pods that are available."),
    acknowledgedReplicas: count("Pods whose sidecar has acknowledged snapshotId."),
    snapshotId: optional(text("The content hash of all that the sidecars should judge by.", 71)),
    lockId: optional(
      text("For a package, the hash of the lock from which new pods install it and its dependencies.", 71),
    ),
    revision: count("Rises with each new snapshot."),
    policies: optional(list(appliedPolicy, "The policies in that snapshot.", 256)),
    toolsCount: count("How many tools the server offers, before filtering."),
    tools: optional(list(text("A tool's name.", 512), "The first 256 of those tools.", 256)),
  },
  { description: "What the operator has seen.", default: { observedGeneration: -1 } },
);

export type ServerSpec = Static<typeof serverSpec>;
export type ServerStatus = Static<typeof serverStatus>;
export type MCPServer = Resource<"MCPServer", ServerSpec, ServerStatus>;
