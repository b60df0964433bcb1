import { createPublicKey, hash, type KeyObject, sign, verify } from "node:crypto";
import Type, { type Static } from "typebox";
import { canonicalJson } from "../../policy/hash.ts";
import { memo } from "../../policy/match/memo.ts";

const short = Type.String({ maxLength: 512 });

export const chainHead = Type.Object({
  /** The chain's `produced_by`. */
  chain: short,
  seq: Type.Integer({ minimum: 1, maximum: Number.MAX_SAFE_INTEGER }),
  hash: Type.String({ pattern: "^[0-9a-f]{64}$" }),
});
/** A record of a chain. Its hash covers every record before it. */
export type ChainHead = Static<typeof chainHead>;

export const checkpointSchema = Type.Object({
  ...chainHead.properties,
  /** The server or MCPGateway whose pod showed the head. */
  server: Type.Optional(short),
  signed_at: short,
  key_id: short,
  /** Ed25519, in base64, over `CONTEXT` and the RFC 8785 form of the other fields. */
  signature: short,
});
/** The control plane's signed statement that a chain had this head at this time. */
export type Checkpoint = Static<typeof checkpointSchema>;

const CONTEXT = "mcp-hangar.io/checkpoint\n";

function signedBytes(statement: Omit<Checkpoint, "signature">): Buffer {
  return Buffer.from(CONTEXT + canonicalJson(statement));
}

function publicPart(key: KeyObject): KeyObject {
  return key.type === "public" ? key : createPublicKey(key);
}

export function publicKeyPem(key: KeyObject): string {
  return publicPart(key).export({ type: "spki", format: "pem" }).toString();
}

/** Exporting a key costs more than signing with it. */
export const keyIdOf: (key: KeyObject) => string = memo((key) =>
  hash("sha256", publicPart(key).export({ type: "spki", format: "der" })).slice(0, 16),
);

export function signCheckpoint(claim: Omit<Checkpoint, "signature" | "key_id">, privateKey: KeyObject): Checkpoint {
  const statement = { ...claim, key_id: keyIdOf(privateKey) };
  return { ...statement, signature: sign(null, signedBytes(statement), privateKey).toString("base64") };
}

export function isAuthentic({ signature, ...statement }: Checkpoint, publicKey: KeyObject): boolean {
  return verify(null, signedBytes(statement), publicKey, Buffer.from(signature, "base64"));
}
