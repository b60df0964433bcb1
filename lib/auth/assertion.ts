import { createPublicKey, hkdfSync, type KeyObject, sign, verify } from "node:crypto";
import Type from "typebox";
import type { Caller } from "../../policy/call.ts";
import { memo } from "../../policy/match/memo.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { exportPublicKey } from "../channel/signed.ts";
import { signingKeyFrom } from "../derived-key.ts";
import { foreignNameRefusal } from "./names.ts";
import { invalid, type AuthResult, type HoldDeadline } from "./result.ts";
import { validator } from "../validator.ts";

// An MCPGateway tells a sidecar who is calling with `Authorization: Hangar-Assertion CLAIMS.SIGNATURE`.
// Both parts are base64url. It is not a JWT, so nothing that takes tokens can mistake it for one.

const SCHEME = "Hangar-Assertion";
const FORM = new RegExp(`^${SCHEME} ([\\w-]+)\\.([\\w-]{86})$`, "i");
const LIFETIME_MS = 60_000;
const CLOCK_SKEW_MS = 60_000;

export interface Assertion {
  gatewayUid: string;
  serverUid: string;
  caller?: Caller;
  /** Tells an anonymous client that has a session at the MCPGateway from the others. */
  sessionId?: string;
  correlationId?: string;
  deadline?: HoldDeadline;
}

interface Claims extends Omit<Assertion, "deadline"> {
  /** The wire name of `deadline`. */
  patience?: HoldDeadline;
  /** In ms since the epoch. */
  issuedAt: number;
}

const text = Type.String();
const isClaims = validator<Claims>(
  Type.Object({
    gatewayUid: text,
    serverUid: text,
    issuedAt: Type.Number(),
    sessionId: Type.Optional(text),
    correlationId: Type.Optional(text),
    patience: Type.Optional(Type.Object({ waitedMs: Type.Number(), leftMs: Type.Number() })),
    caller: Type.Optional(
      Type.Object({
        id: text,
        issuer: text,
        type: Type.Enum(["user", "service"]),
        groups: Type.Array(text),
        tenant: Type.Optional(text),
        roles: Type.Optional(Type.Array(text)),
        aliases: Type.Optional(Type.Array(text)),
      }),
    ),
  }),
);

export function assertionKeyFrom(sharedKey: Buffer): KeyObject {
  const seed = Buffer.from(hkdfSync("sha256", sharedKey, "", "mcp-hangar.io/assertion", 32));
  return signingKeyFrom(seed);
}

export function assertionPublicKey(sharedKey: Buffer): string {
  return exportPublicKey(assertionKeyFrom(sharedKey));
}

/** The whole value of an `Authorization` header. */
export function assertionHeader(assertion: Assertion, key: KeyObject): string {
  const { gatewayUid, serverUid, caller, sessionId, correlationId, deadline: patience } = assertion;
  const claims: Claims = { gatewayUid, serverUid, caller, sessionId, correlationId, patience, issuedAt: Date.now() };
  const signed = Buffer.from(JSON.stringify(claims)).toString("base64url");
  return `${SCHEME} ${signed}.${sign(null, Buffer.from(signed), key).toString("base64url")}`;
}

export function isAssertion(authorization: string): boolean {
  return authorization.split(" ", 1)[0]?.toLowerCase() === SCHEME.toLowerCase();
}

const publicKeyOf = memo(({ publicKey }: { publicKey: string }) =>
  createPublicKey({ key: Buffer.from(publicKey, "base64"), format: "der", type: "spki" }),
);

function claimsOf(signed: string): Claims | undefined {
  try {
    const claims: unknown = JSON.parse(Buffer.from(signed, "base64url").toString());
    return isClaims(claims) ? claims : undefined;
  } catch {
    return undefined;
  }
}

export function verifyAssertion(authorization: string, { server, gateways, auth }: Snapshot): AuthResult {
  const [, signed = "", signature = ""] = FORM.exec(authorization) ?? [];
  const claims = claimsOf(signed);
  const gateway = gateways?.find(({ uid }) => uid === claims?.gatewayUid);
  if (
    !claims ||
    !gateway ||
    !verify(null, Buffer.from(signed), publicKeyOf(gateway), Buffer.from(signature, "base64url"))
  ) {
    return invalid("the assertion is not signed by an MCPGateway that this server has joined");
  }
  const { serverUid, issuedAt, caller, sessionId, correlationId, patience: deadline } = claims;
  if (serverUid !== server.uid) return invalid("the assertion is for another server");
  const age = Date.now() - issuedAt;
  if (age < -CLOCK_SKEW_MS || age > LIFETIME_MS + CLOCK_SKEW_MS)
    return invalid("the assertion has expired, or the clocks of the MCPGateway and the sidecar disagree");
  // The MCPGateway does not know which names this server keeps for its own issuers.
  const refusal = caller?.type === "user" && foreignNameRefusal(caller, auth);
  if (refusal) return refusal;
  // It is checked when a request arrives. What it has opened lasts for as long as the MCPGateway stays joined.
  return { caller, expiresAt: Infinity, via: { gateway, sessionId, correlationId, deadline } };
}
