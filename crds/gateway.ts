import type { Static } from "typebox";
import { auth, SIGN_IN_NEEDS_HTTPS } from "./auth.ts";
import { count, labelSelector, type Resource, statusFields } from "./common.ts";
import { integer, list, map, object, oneOf, optional, text } from "./fields.ts";
import { GATEWAY_MODES } from "./gateway-mode.ts";
import { grantsOf, scopeFields } from "./guards.ts";
import { httpRouteRules } from "./http-route.ts";
import { listener } from "./listener.ts";
import { podFields } from "./pod/pod.ts";
import { schedulingFields } from "./pod/scheduling.ts";
import { gatewaySettings, SERVER_STATES } from "./server.ts";
import { tokenExchange, tokenExchangeRule } from "./token-exchange.ts";

const target = text("<server>/<tool>, each part a glob. A bare server name means this namespace.", 512, {
  pattern: "^(\\*|[^/]+/.+)$",
});

const toolAccess = object(
  {
    mode: oneOf(
      GATEWAY_MODES,
      "egress serves callers that have no tenant. front_door denies them every upstream tool.",
      { default: "egress" },
    ),
    ...scopeFields(target),
    tenants: optional(map(object(scopeFields(target)), "A further scope for the callers of each tenant.", 256)),
    grants: grantsOf(target),
  },
  {
    description: "The trust mode, and who may call what. Each server still judges each call.",
    default: { mode: "egress" },
  },
);

/** The fields of a server's pod that an MCPGateway has too. */
export const gatewayPodFields = { ...schedulingFields, podMetadata: podFields.podMetadata };

export const gatewaySpec = object(
  {
    allowedServers: optional(
      object(
        { namespaceSelector: labelSelector },
        {
          description:
            "The namespaces whose servers may join. With a selector, its own must match too. Unset: its own.",
        },
      ),
    ),
    toolAccess,
    toolProjection: optional(
      object(
        {
          flat: optional(
            list(target, "The tools that a front door lists under their own names. It may be empty.", 256),
          ),
        },
        { description: "What a front door lists besides hangar_find and hangar_call." },
      ),
    ),
    replicas: integer("How many pods run.", 0, 100, { default: 1 }),
    ...gatewayPodFields,
    gateway: gatewaySettings,
    listener,
    auth: optional(auth),
    tokenExchange,
  },
  {
    description: "One endpoint for many servers.",
    "x-kubernetes-validations": [
      SIGN_IN_NEEDS_HTTPS,
      ...httpRouteRules,
      {
        rule: "self.toolAccess.mode != 'egress' || !has(self.toolProjection) || !has(self.toolProjection.flat)",
        message: "flat has no effect in egress mode; remove it, or set toolAccess.mode to front_door",
        fieldPath: ".toolProjection.flat",
      },
      {
        rule: "self.toolAccess.mode != 'front_door' || has(self.toolProjection) && has(self.toolProjection.flat)",
        message: "a front door needs toolProjection.flat; flat: [] lists no upstream tool by its own name",
        fieldPath: ".toolProjection",
      },
      tokenExchangeRule,
    ],
  },
);

const member = object({
  id: text("The server's id.", 127),
  state: oneOf(SERVER_STATES, "Its state."),
  message: optional(text("Why it is not ready, or why the MCPGateway cannot reach it.", 2048)),
});

const collision = object({
  name: text("The flat name.", 64),
  owner: text("The <server>/<tool> that has it, or the MCPGateway itself.", 640),
  losers: list(
    text("A <server>/<tool>.", 640),
    "Those that would have it too, and are reached only by hangar_call.",
    16,
  ),
});

export const gatewayStatus = object(
  {
    ...statusFields,
    endpoint: optional(text("The URL at which clients reach it.", 2048)),
    replicas: count("Pods that exist."),
    selector: optional(text("The label selector of those pods, for an autoscaler.", 512)),
    readyReplicas: count("Pods that are ready."),
    acknowledgedReplicas: count("Pods that have acknowledged snapshotId."),
    snapshotId: optional(text("The content hash of all that its pods should judge by.", 71)),
    serverCount: count("Servers that have joined."),
    servers: optional(list(member, "The first 256 of them, those in trouble first.", 256)),
    collisions: optional(list(collision, "The first 64 flat names that several tools would have.", 64)),
  },
  { description: "What the operator has seen.", default: { observedGeneration: -1 } },
);

export type GatewaySpec = Static<typeof gatewaySpec>;
export type GatewayStatus = Static<typeof gatewayStatus>;
export type MCPGateway = Resource<"MCPGateway", GatewaySpec, GatewayStatus>;
