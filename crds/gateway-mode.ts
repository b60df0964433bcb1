// Apart from gateway.ts, so that a sidecar does not build the schemas of servers and pods for this list.
export const GATEWAY_MODES = ["egress", "front_door"] as const;
export type GatewayMode = (typeof GATEWAY_MODES)[number];
