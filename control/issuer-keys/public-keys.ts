import { createPublicKey } from "node:crypto";
import type { KeySet } from "../../policy/snapshot.ts";

const PUBLIC_MEMBERS = ["kty", "kid", "alg", "crv", "n", "e", "x", "y"];
/**
 * The keys of 16 issuers must fit in one snapshot. This holds some 50 RSA keys.
 * @limit One issuer's public keys. A larger set is refused.
 */
const MAX_BYTES = 24 * 1024;

function signingKey(jwk: Record<string, unknown> | null): Record<string, string>[] {
  const { use = "sig", key_ops: operations = ["verify"] } = jwk ?? {};
  if (use !== "sig" || !Array.isArray(operations) || !operations.includes("verify")) return [];
  const key = Object.fromEntries(
    PUBLIC_MEMBERS.flatMap((name) => {
      const value = jwk?.[name];
      return typeof value === "string" ? [[name, value.toWellFormed()]] : [];
    }),
  );
  try {
    createPublicKey({ key, format: "jwk" });
    return [key];
  } catch {
    // RFC 7517 has a reader pass over keys that it does not understand. Shared secrets end here too.
    return [];
  }
}

/** The public part of a JWK Set's signing keys, in an order that does not depend on the issuer's. */
export function publicKeysOf({ keys }: Record<string, unknown>): KeySet["keys"] {
  if (!Array.isArray(keys)) throw new Error("its answer is not a JWK Set");
  const byText = new Map(
    (keys as Record<string, unknown>[]).flatMap(signingKey).map((key) => [JSON.stringify(key), key]),
  );
  if (Buffer.byteLength([...byText.keys()].join()) > MAX_BYTES)
    throw new Error(`its keys are over the limit of ${MAX_BYTES} bytes`);
  return [...byText].sort(([a], [b]) => (a < b ? -1 : 1)).map(([, key]) => key);
}
