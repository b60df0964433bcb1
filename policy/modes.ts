import type { GatewayMode } from "../crds/gateway-mode.ts";

/** Every way in which an MCPGateway's two modes differ. No other code asks for the mode. */
export interface ModeTraits {
  /** The definition of the modes: whether a caller with no tenant gets anything of the servers. */
  servesTenantless: boolean;
  /** `hangar_find` and the flat tools. */
  projectsTools: boolean;
  /** The servers' prompts, resources and subscriptions, with URIs that name their server. */
  projectsContent: boolean;
  warmsAtStart: boolean;
  /** Whether a call needs `tool:invoke` when auth is on, besides tool access. */
  needsInvokePermission: boolean;
  /** Whether a caller is shown only the management tools that it may call, and none with auth off. */
  hidesManagement: boolean;
}

export const MODES: Record<GatewayMode, ModeTraits> = {
  egress: {
    servesTenantless: true,
    projectsTools: false,
    projectsContent: false,
    warmsAtStart: false,
    needsInvokePermission: true,
    hidesManagement: false,
  },
  front_door: {
    servesTenantless: false,
    projectsTools: true,
    projectsContent: true,
    warmsAtStart: true,
    needsInvokePermission: false,
    hidesManagement: true,
  },
};
