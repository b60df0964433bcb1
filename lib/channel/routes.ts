import Type, { type Static } from "typebox";
import type { Containment } from "../../policy/network/containment.ts";
import { snapshotSchema } from "../../policy/snapshot.ts";
import { checkpointPush, verdictCount } from "./messages.ts";
import { validator } from "../validator.ts";

// What the operator and an egress proxy say to each other. As with sidecars, envelopes are open and rules are closed.

/** The name of the proxy's Deployment, Service and ServiceAccount. */
export const PROXY_NAME = "hangar-gate-proxy";

const closed = { additionalProperties: false } as const;
const short = Type.String({ maxLength: 2048 });

const layer = Type.Object(
  {
    source: short,
    field: short,
    policyId: Type.Optional(short),
    mode: Type.Enum(["Audit", "Enforce"]),
    destinations: Type.Array(Type.Object({ host: short, ports: Type.Optional(Type.Array(Type.Integer())) }, closed)),
  },
  closed,
);
const rules = Type.Object(
  {
    layers: Type.Array(layer),
    /** The deny-all reason. */
    closure: Type.Optional(snapshotSchema.properties.closures.items),
    /** The allowed hosts may be in any private range, though in no metadata range. */
    isPrivateAllowed: Type.Optional(Type.Literal(true)),
  },
  closed,
);
export type RouteRules = Pick<Containment, "layers" | "closure"> & { isPrivateAllowed?: true };

const sha256Hex = Type.String({ pattern: "^[0-9a-f]{64}$" });
const route = Type.Object({
  server: short,
  /** The SHA-256 of the server's password, in hex. */
  credentialHash: sha256Hex,
  /** Those that are accepted too, during a rotation. */
  otherCredentialHashes: Type.Optional(Type.Array(sha256Hex, { maxItems: 8 })),
  snapshotId: short,
  rules: Type.Unknown(),
});
/** Where one server may connect. */
export type EgressRoute = Static<typeof route>;

const routesPush = Type.Object({
  type: Type.Literal("routes"),
  routes: Type.Array(route),
  /** By policy id, for the log: those that this message's layers name. */
  ruleSets: Type.Record(Type.String(), Type.Unknown()),
  removed: Type.Array(short),
  /** Every server that has a route has now been named on this connection. */
  isComplete: Type.Boolean(),
});
/** The next one is sent only after `routesApplied`, so that a large fleet never floods the channel. */
export type RoutesPush = Static<typeof routesPush>;

const proxyPush = Type.Union([
  routesPush,
  checkpointPush,
  /** They verify the channel from then on. It is answered with `authoritiesApplied`. */
  Type.Object({
    type: Type.Literal("authorities"),
    revision: Type.Integer(),
    authorities: Type.Array(Type.String(), { minItems: 1 }),
  }),
  Type.Object({ type: Type.Literal("received"), stream: short, batch: Type.Integer() }),
]);
export type ProxyPush = Static<typeof proxyPush>;

const refusals = Type.Object({
  type: Type.Literal("connectionRefusals"),
  server: short,
  /** Batches are numbered within a stream, and repeated until `received`. */
  stream: short,
  batch: Type.Integer(),
  tallies: Type.Array(verdictCount, { maxItems: 256 }),
});
export type ConnectionRefusals = Static<typeof refusals>;

const proxyReport = Type.Union([
  Type.Object({ type: Type.Literal("routesApplied") }),
  Type.Object({ type: Type.Literal("authoritiesApplied"), revision: Type.Integer() }),
  refusals,
]);
export type ProxyReport = Static<typeof proxyReport>;

export const isProxyPush = validator<ProxyPush>(proxyPush);
export const isProxyReport = validator<ProxyReport>(proxyReport);
export const isRouteRules = validator<RouteRules>(rules);
