import { createHmac, createPrivateKey, generateKeyPairSync, hkdfSync, type KeyObject } from "node:crypto";
import { isDeepStrictEqual } from "node:util";
import type { Trust } from "../../lib/channel/sidecar-config.ts";
import { exportPublicKey } from "../../lib/channel/signed.ts";
import { messageOf } from "../../lib/logger.ts";
import type { KubeClient } from "../kube/client.ts";
import { type KubeObject, TYPES } from "../kube/objects.ts";
import { issueServerCertificate, type KeyPair, rotated, signerAmong } from "./authority.ts";

const SECRET_NAME = "hangar-gate-identity";
const SIGNING_KEY = "signing.key";
const AUTHORITIES = "authorities.json";

interface Secret extends KubeObject {
  data?: Record<string, string>;
}

type Purpose = "gateway key" | "proxy credential" | "references" | "deployment record" | "approval" | "checkpoints";

function keysIn(secret: Secret): { signingKey: KeyObject; authorities: KeyPair[] } {
  const field = (name: string): string => Buffer.from(secret.data?.[name] ?? "", "base64").toString();
  try {
    return {
      signingKey: createPrivateKey(field(SIGNING_KEY)),
      authorities: JSON.parse(field(AUTHORITIES)) as KeyPair[],
    };
  } catch (error) {
    // A JSON error quotes the text around the fault, which is key material.
    const cause = error instanceof SyntaxError ? `${AUTHORITIES} is not JSON` : messageOf(error);
    throw new Error(`Secret ${SECRET_NAME} is damaged (${cause}); restore it, or delete it to get new keys`);
  }
}

/** The key that signs snapshots and the authorities behind the channel's certificate, kept in a Secret. */
export class Keyring {
  readonly signingKey: KeyObject;
  readonly publicKey: string;
  readonly #client: KubeClient;
  readonly #address: { namespace: string; name: string };
  readonly #seed: Buffer;
  #authorities: KeyPair[];
  #trust: Trust = { authorities: [] };

  static async load(client: KubeClient, namespace: string): Promise<Keyring> {
    const secret = await client.get<Secret>(TYPES.secret, { namespace, name: SECRET_NAME });
    const { signingKey, authorities } = secret
      ? keysIn(secret)
      : { signingKey: generateKeyPairSync("ed25519").privateKey, authorities: [] };
    const keyring = new Keyring(client, namespace, signingKey, authorities);
    await keyring.maintain(Date.now());
    return keyring;
  }

  private constructor(client: KubeClient, namespace: string, signingKey: KeyObject, authorities: KeyPair[]) {
    this.#client = client;
    this.#address = { namespace, name: SECRET_NAME };
    this.#authorities = authorities;
    this.signingKey = signingKey;
    this.#seed = signingKey.export({ type: "pkcs8", format: "der" });
    this.publicKey = exportPublicKey(signingKey);
  }

  /** The same object for as long as the authorities are the same. */
  get trust(): Trust {
    return this.#trust;
  }

  /** 32 bytes for one purpose and one object, the same for as long as the signing key is. */
  derive(purpose: Purpose, uid: string): Buffer {
    return Buffer.from(hkdfSync("sha256", this.#seed, uid, `mcp-hangar.io ${purpose}`, 32));
  }

  mac(purpose: Purpose, uid: string, text: string): string {
    return createHmac("sha256", this.derive(purpose, uid)).update(text).digest("hex");
  }

  serverCertificate(host: string, now: number): Promise<KeyPair> {
    return issueServerCertificate(signerAmong(this.#authorities, now), host);
  }

  /** Rotates the authorities when due, and puts the Secret back if it was lost. True if the trust has changed. */
  async maintain(now: number): Promise<boolean> {
    const authorities = await rotated(this.#authorities, now);
    const data = {
      [SIGNING_KEY]: Buffer.from(this.signingKey.export({ type: "pkcs8", format: "pem" })).toString("base64"),
      [AUTHORITIES]: Buffer.from(JSON.stringify(authorities)).toString("base64"),
    };
    const secret = await this.#client.get<Secret>(TYPES.secret, this.#address);
    if (!isDeepStrictEqual(secret?.data, data)) {
      await this.#client.save<Secret>(TYPES.secret, { metadata: secret?.metadata ?? this.#address, data });
    }
    this.#authorities = authorities;
    const trust = { authorities: authorities.map(({ cert }) => cert) };
    if (isDeepStrictEqual(trust, this.#trust)) return false;
    this.#trust = trust;
    return true;
  }
}
