import { createPrivateKey, type KeyObject, X509Certificate } from "node:crypto";
import { messageOf } from "../../lib/logger.ts";
import type { KubeObject } from "../kube/objects.ts";
import type { KeyPair } from "./authority.ts";
import type { KeyName } from "./key-names.ts";
import { type KeyVersion, type KeyVersions, NEVER_ROTATED } from "./key-versions.ts";

export const SECRET_NAME = "hangar-gate-identity";
const SIGNING_KEY = "signing.key";
const AUTHORITIES = "authorities.json";
const ROTATIONS = "rotations.json";

export interface Secret extends KubeObject {
  data?: Record<string, string>;
}

export type Rotations = Partial<Record<KeyName, KeyVersions>>;
/** Gives a key's new versions, or nothing to forget the key. */
export type Change = (name: KeyName, found: KeyVersions, revision: number) => KeyVersions | undefined;

export interface Keys {
  signingKey: KeyObject;
  /** Those of the CA's current version. */
  authorities: KeyPair[];
  rotations: Rotations;
}

export function revisionOf(rotations: Rotations): number {
  return Object.values(rotations).reduce((highest, versions) => Math.max(highest, versions?.revision ?? 0), 0);
}

export function authoritiesIn({ secret = "[]" }: KeyVersion): KeyPair[] {
  return JSON.parse(secret) as KeyPair[];
}

/** The CA's current value is kept in its own field, where it is also renewed. */
export function changed({ signingKey, authorities, rotations: found }: Keys, change: Change, added: KeyName[]): Keys {
  const revision = Math.max(Date.now(), revisionOf(found) + 1);
  const rotations: Rotations = {};
  for (const name of new Set([...(Object.keys(found) as KeyName[]), ...added])) {
    const versions = found[name] ?? NEVER_ROTATED;
    const current = name === "ca" ? { ...versions.current, secret: JSON.stringify(authorities) } : versions.current;
    const next = change(name, { ...versions, current }, revision);
    if (next) rotations[name] = next;
  }
  const { ca } = rotations;
  if (ca) rotations.ca = { ...ca, current: { generation: ca.current.generation }, dropped: undefined };
  const stored = JSON.parse(JSON.stringify(rotations)) as Rotations;
  return { signingKey, authorities: ca ? authoritiesIn(ca.current) : authorities, rotations: stored };
}

function encoded(text: string | Buffer): string {
  return Buffer.from(text).toString("base64");
}

export function keysIn(secret: Secret): Keys {
  const field = (name: string): string => Buffer.from(secret.data?.[name] ?? "", "base64").toString();
  try {
    const signingKey = createPrivateKey(field(SIGNING_KEY));
    if (signingKey.asymmetricKeyType !== "ed25519") throw new Error(`${SIGNING_KEY} is not an Ed25519 key`);
    const authorities = JSON.parse(field(AUTHORITIES)) as KeyPair[];
    if (!authorities.every(({ cert, key }) => new X509Certificate(cert).checkPrivateKey(createPrivateKey(key))))
      throw new Error(`a certificate in ${AUTHORITIES} does not match its key`);
    const rotations = JSON.parse(field(ROTATIONS) || "{}") as Rotations;
    if (
      !Object.values(rotations).every(
        (it) => Number.isInteger(it?.current?.generation) && Number.isInteger(it?.revision),
      )
    )
      throw new Error(`a key in ${ROTATIONS} has no version`);
    return { signingKey, authorities, rotations };
  } catch (error) {
    // A JSON error quotes the text around the fault, which is key material.
    const cause = error instanceof SyntaxError ? `${AUTHORITIES} or ${ROTATIONS} is not JSON` : messageOf(error);
    throw new Error(`Secret ${SECRET_NAME} is damaged (${cause}); restore it, or delete it to get new keys`);
  }
}

/** The signing key is written once, and fields that others have added stay. */
export function dataOf(
  { signingKey, authorities, rotations }: Keys,
  secret: Secret | undefined,
): Record<string, string> {
  return {
    [SIGNING_KEY]: encoded(signingKey.export({ type: "pkcs8", format: "pem" })),
    ...secret?.data,
    [AUTHORITIES]: encoded(JSON.stringify(authorities)),
    ...(revisionOf(rotations) > 0 && { [ROTATIONS]: encoded(JSON.stringify(rotations)) }),
  };
}
