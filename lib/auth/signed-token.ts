import { createLocalJWKSet, errors, type JWTPayload, jwtVerify, type JWTVerifyOptions } from "jose";
import type { KeySet } from "../../policy/snapshot.ts";
import { invalid, type Refused } from "./result.ts";

/** With a symmetric algorithm, anyone who knew the public key could sign. */
const ALGORITHMS = [
  "RS256",
  "RS384",
  "RS512",
  "PS256",
  "PS384",
  "PS512",
  "ES256",
  "ES384",
  "ES512",
  "EdDSA",
  "Ed25519",
];
/**
 * For an issuer whose clock runs ahead. Expiry gets no such leeway.
 * @limit Leeway for a token's nbf. Its exp has none.
 */
const NOT_BEFORE_LEEWAY_SECONDS = 60;
const EXPIRED = invalid("the token has expired");
/** No proof of the key is checked here, so a stolen token would work though its issuer counts on the opposite. */
const KEY_BOUND = invalid(
  "the token is bound to a key (cnf), and only bearer tokens are taken; turn off DPoP or certificate binding for this client",
);

type Keys = ReturnType<typeof createLocalJWKSet>;
export type CheckToken = (token: string) => Promise<{ claims: JWTPayload; expiresAt: number } | Refused>;

function refusalOf(error: unknown): Refused {
  if (error instanceof errors.JWTExpired) return EXPIRED;
  if (error instanceof errors.JOSEAlgNotAllowed) return invalid("the token is not signed with an asymmetric algorithm");
  if (error instanceof errors.JWTClaimValidationFailed) {
    return invalid(
      error.claim === "aud"
        ? "the token is meant for another audience"
        : `the token's ${error.claim} claim is missing or not acceptable`,
    );
  }
  // A token need not name its key, so a signature that fails may also come from a new one.
  if (error instanceof errors.JWKSNoMatchingKey || error instanceof errors.JWSSignatureVerificationFailed) {
    return { ...invalid("the token is not signed by a known key of its issuer"), isKeyUnknown: true };
  }
  return invalid("the token cannot be verified");
}

async function verifyWithAny(token: string, keys: Keys, options: JWTVerifyOptions): Promise<JWTPayload> {
  try {
    return (await jwtVerify(token, keys, options)).payload;
  } catch (error) {
    if (!(error instanceof errors.JWKSMultipleMatchingKeys)) throw error;
    for await (const key of error) {
      try {
        return (await jwtVerify(token, key, options)).payload;
      } catch (failure) {
        if (!(failure instanceof errors.JWSSignatureVerificationFailed)) throw failure;
      }
    }
    throw new errors.JWSSignatureVerificationFailed();
  }
}

/** Checks a JWT's signature, issuer, audience and times, with no I/O. */
export function tokenChecker({ issuer, keys }: KeySet, audience: string[]): CheckToken {
  const keySet = createLocalJWKSet({ keys });
  const options = {
    issuer,
    audience,
    algorithms: ALGORITHMS,
    requiredClaims: ["exp"],
    clockTolerance: NOT_BEFORE_LEEWAY_SECONDS,
  };
  return async (token) => {
    try {
      const claims = await verifyWithAny(token, keySet, options);
      if ((claims.cnf ?? undefined) !== undefined) return KEY_BOUND;
      const expiresAt = (claims.exp ?? 0) * 1000;
      return expiresAt > Date.now() ? { claims, expiresAt } : EXPIRED;
    } catch (error) {
      return refusalOf(error);
    }
  };
}
