import Type, { type Static } from "typebox";
import { approvalTerms } from "../crds/approval-terms.ts";
import { auth } from "../crds/auth.ts";
import { BUILT_IN_GROUPS } from "../crds/egress-policy.ts";
import { GATEWAY_MODES } from "../crds/gateway-mode.ts";
import { guardsSchema } from "../crds/guards.ts";
import { FLAVORS } from "../crds/network.ts";
import { EXCHANGE_GRANTS } from "../crds/token-exchange.ts";
import { closedCopy } from "./closed-schema.ts";

// A sidecar validates what it is sent against these schemas. They are closed, so that a rule from a newer
// operator is refused rather than ignored. A field added later must be absent when unused: ids then stay put.
const closed = { additionalProperties: false } as const;
const strings = Type.Array(Type.String());

const origin = Type.Object(
  { source: Type.String(), field: Type.Optional(Type.String()), pattern: Type.Optional(Type.String()) },
  closed,
);
/** Where a verdict came from: a resource as `Kind/namespace/name`, or a built-in rule as `default:name`. */
export type Origin = Static<typeof origin>;

const textRules = Type.Object({
  secretPatterns: Type.Array(Type.Enum([...BUILT_IN_GROUPS])),
  patterns: Type.Optional(Type.Array(Type.Object({ name: Type.String(), regex: Type.String() }, closed))),
});
/** What a rule set seeks in arguments, or in results. */
export type TextRules = Static<typeof textRules>;

/** Names are in lower case. */
const headerSelectors = Type.Array(Type.Object({ name: Type.String(), values: strings }, closed));

const conditionRule = Type.Object(
  {
    name: Type.String(),
    tools: strings,
    when: Type.String(),
    action: Type.Enum(["Deny", "RequireApproval"]),
    message: Type.Optional(Type.String()),
  },
  closed,
);
export type ConditionRule = Static<typeof conditionRule>;

const destination = Type.Object(
  {
    /** In the form of `normalHost`. */
    host: Type.Optional(Type.String()),
    service: Type.Optional(Type.Object({ name: Type.String(), namespace: Type.Optional(Type.String()) }, closed)),
    /** Absent: every port. */
    ports: Type.Optional(Type.Array(Type.Integer())),
    udp: Type.Optional(Type.Literal(true)),
  },
  closed,
);
/** A host or a Service that a server may connect to. */
export type EgressDestination = Static<typeof destination>;

const requirements = Type.Object(
  {
    pinnedImage: Type.Optional(Type.Literal(true)),
    gatewayOnly: Type.Optional(Type.Literal(true)),
    auth: Type.Optional(Type.Literal(true)),
    /** In seconds, such as `300s`. */
    maxStaleness: Type.Optional(Type.String()),
    images: Type.Optional(strings),
    endpoints: Type.Optional(strings),
    packages: Type.Optional(strings),
  },
  closed,
);
/** What a guardrail demands of each server and its callers. */
export type Requirements = Static<typeof requirements>;

const ruleSet = Type.Object(
  {
    mode: Type.Enum(["Audit", "Enforce"]),
    defaultAction: Type.Enum(["Allow", "Deny"]),
    tools: Type.Object({ allow: strings, deny: strings, requireApproval: strings }, closed),
    arguments: Type.Object(
      {
        ...textRules.properties,
        maxPayloadBytes: Type.Union([Type.Integer({ minimum: 0 }), Type.Null()]),
      },
      closed,
    ),
    headers: Type.Optional(
      Type.Object({ allow: headerSelectors, deny: headerSelectors, requireApproval: headerSelectors }, closed),
    ),
    rules: Type.Optional(Type.Array(conditionRule)),
    results: Type.Optional(
      Type.Object({ ...textRules.properties, action: Type.Enum(["Redact", "Deny"]), exceptTools: strings }, closed),
    ),
    network: Type.Optional(
      Type.Object({ flavor: Type.Enum([...FLAVORS]), destinations: Type.Array(destination) }, closed),
    ),
    approvals: Type.Optional(closedCopy(approvalTerms)),
    require: Type.Optional(requirements),
  },
  closed,
);
/** What one policy compiles to. Its content hash is the `policy_id`. */
export type RuleSet = Static<typeof ruleSet>;

const boundPolicy = Type.Object(
  { source: Type.String(), uid: Type.String(), generation: Type.Integer(), policyId: Type.String(), ruleSet },
  closed,
);
/** A rule set, with the resource and the generation that it was compiled from. */
export type BoundPolicy = Static<typeof boundPolicy>;

const denyAllReason = Type.Object({ rule: origin, reason: Type.String() }, closed);
/** A cause for denying every call. */
export type DenyAllReason = Static<typeof denyAllReason>;

const settings = Type.Object(
  {
    maxRequestBytes: Type.Integer(),
    callTimeoutMs: Type.Integer(),
    maxSessions: Type.Integer(),
    maxStalenessMs: Type.Optional(Type.Integer()),
    allowedOrigins: strings,
  },
  closed,
);
export type Settings = Static<typeof settings>;

const block = Type.Object(
  {
    source: Type.String(),
    uid: Type.String(),
    generation: Type.Integer(),
    tools: Type.Optional(strings),
    tenants: Type.Optional(strings),
    /** Callers' ids. */
    principals: Type.Optional(strings),
    /** Their members are stopped as well as `principals`. */
    groups: Type.Optional(strings),
    credentials: Type.Optional(strings),
    reason: Type.Optional(Type.String()),
    /** In ms since the epoch. */
    expiresAt: Type.Optional(Type.Number()),
  },
  closed,
);
export type Block = Static<typeof block>;

const keySet = Type.Object(
  {
    issuer: Type.String(),
    jwksUri: Type.Optional(Type.String()),
    keys: Type.Array(Type.Record(Type.String(), Type.Unknown())),
  },
  closed,
);
/** An issuer's public keys, as JWKs. `jwksUri` is the one that the spec names, if it names one. */
export type KeySet = Static<typeof keySet>;

const trust = Type.Object({ issuers: Type.Array(keySet), cluster: Type.Optional(keySet) }, closed);
/** The keys that verify callers' tokens. An issuer with none here has all its tokens refused. */
export type TokenKeys = Static<typeof trust>;

const tokenExchange = Type.Object(
  {
    /** A hash of the rest, but for `problem`. */
    id: Type.String(),
    issuer: Type.String(),
    host: Type.String(),
    grant: Type.Enum([...EXCHANGE_GRANTS]),
    audience: Type.Optional(Type.String()),
    scopes: strings,
    secretName: Type.String(),
    /** Why the member may not have the token. Its calls are then refused. */
    problem: Type.Optional(Type.String()),
  },
  closed,
);
/** How the tokens of one issuer's callers are exchanged for one member. */
export type TokenExchange = Static<typeof tokenExchange>;

const member = Type.Object(
  {
    id: Type.String(),
    uid: Type.String(),
    url: Type.String(),
    /** Only snapshots of 0.1.0 have it, and nothing reads it. */
    certificate: Type.Optional(Type.String()),
    prefix: Type.Optional(Type.String()),
    /** The ids of the MCPServerGroups that it is in. */
    groups: strings,
    tokenExchange: Type.Optional(Type.Array(tokenExchange)),
  },
  closed,
);
/** A server that has joined an MCPGateway. */
export type MemberServer = Static<typeof member>;

const aggregator = Type.Object(
  {
    mode: Type.Enum([...GATEWAY_MODES]),
    /** The oldest first. */
    members: Type.Array(member),
    /** Globs over `<server id>/<tool>`, as in `guards.toolAccess`. */
    flat: strings,
    /** Pairs of a flat name and the `<server id>/<tool>` that had it first. */
    flatOwners: Type.Array(strings),
  },
  closed,
);

/** An MCPGateway that a server has joined. Only snapshots of 0.1.0 have `publicKey`, and nothing reads it. */
const joined = Type.Object(
  {
    id: Type.String(),
    uid: Type.String(),
    publicKey: Type.Optional(Type.String()),
    /** What comes through it needs an exchanged token. */
    exchangesTokens: Type.Optional(Type.Literal(true)),
  },
  closed,
);

const broker = Type.Object(
  {
    url: Type.String(),
    /** The MCP URL that the broker's tokens are for, and the public keys that verify them, which are this uid's alone. */
    signIn: Type.Optional(Type.Object({ resource: Type.String(), keys: keySet.properties.keys }, closed)),
  },
  closed,
);

const userCredential = Type.Object(
  {
    kind: Type.Enum(["oauth", "secrets"]),
    /** A hash of where it goes. */
    destination: Type.String(),
    /** The uids of those, among this server and its MCPGateways, that have `signIn`. */
    routes: strings,
  },
  closed,
);
/** What each caller must supply to a server. */
export type UserCredential = Omit<Static<typeof userCredential>, "routes">;

export const snapshotSchema = Type.Object(
  {
    format: Type.Literal(1),
    server: Type.Object(
      {
        id: Type.String(),
        uid: Type.String(),
        /** Present only where a policy asks. */
        hasUnpinnedImage: Type.Optional(Type.Literal(true)),
        /** The policies whose lists lack its image, endpoint or package. */
        unlisted: Type.Optional(
          Type.Array(
            Type.Object({ policyId: Type.String(), part: Type.Enum(["image", "endpoint", "package"]) }, closed),
          ),
        ),
        /** Present only with `auth`. */
        publicURL: Type.Optional(Type.String()),
      },
      closed,
    ),
    policies: Type.Array(boundPolicy),
    /** While there is one, every call is denied. */
    closures: Type.Array(denyAllReason),
    settings,
    guards: Type.Optional(closedCopy(guardsSchema)),
    /** An enforced `defaultAction: Deny` closes the prompts or resources for which `guards` has no allow list. */
    defaultDenyContent: Type.Optional(Type.Literal(true)),
    blocks: Type.Optional(Type.Array(block)),
    auth: Type.Optional(closedCopy(auth)),
    tokenKeys: Type.Optional(trust),
    broker: Type.Optional(broker),
    userCredential: Type.Optional(userCredential),
    /** Present, even if empty, when the server has `gatewayRefs`. */
    gateways: Type.Optional(Type.Array(joined)),
    /** What the aggregator serves. Only an MCPGateway's snapshot has it. */
    front: Type.Optional(aggregator),
  },
  closed,
);
/** All that one sidecar or MCPGateway judges by. Its content hash is the `snapshot_id`. */
export type Snapshot = Static<typeof snapshotSchema>;

export type GatewaySnapshot = Snapshot & Required<Pick<Snapshot, "front">>;

export interface HashedSnapshot {
  snapshotId: string;
  snapshot: Snapshot;
}
