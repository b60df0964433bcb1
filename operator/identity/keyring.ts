import { createHmac, generateKeyPairSync, hkdfSync, type KeyObject, timingSafeEqual } from "node:crypto";
import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { Trust } from "../../lib/channel/sidecar-config.ts";
import { exportPublicKey } from "../../lib/channel/signed.ts";
import { signingKeyFrom } from "../../lib/derived-key.ts";
import type { KubeClient } from "../kube/client.ts";
import { TYPES } from "../kube/objects.ts";
import { issueServerCertificate, type KeyPair, rotated, signerAmong } from "./authority.ts";
import {
  authoritiesIn,
  type Change,
  changed,
  dataOf,
  type Keys,
  keysIn,
  type Rotations,
  revisionOf,
  SECRET_NAME,
  type Secret,
} from "./identity-secret.ts";
import { type KeyName, keyNameOf } from "./key-names.ts";
import {
  acceptedVersions,
  type KeyVersion,
  type KeyVersions,
  NEVER_ROTATED,
  readableVersions,
} from "./key-versions.ts";
import { PeerCertificates } from "./peer-certificates.ts";

type Purpose = "gateway key" | "proxy credential" | "references" | "deployment record" | "approval" | "checkpoints";

export interface SnapshotKeys {
  /** They sign the mounted files. The oldest is first, which is the only one that 0.1.0 tries. */
  signing: KeyObject[];
  /** Public keys, the current one first: those that pods are told to trust, and those that a pod's spec may hold. */
  accepted: string[];
  readable: string[];
}

/** In constant time. */
export function isAmong(seal: string, seals: string[]): boolean {
  const given = Buffer.from(seal);
  return seals.some((due) => given.length === due.length && timingSafeEqual(given, Buffer.from(due)));
}

function signingWith(key: KeyObject): { key: KeyObject; seed: Buffer } {
  return { key, seed: key.export({ type: "pkcs8", format: "der" }) };
}

/** The key that signs snapshots and the authorities behind every certificate. Their Secret has the last word. */
export class Keyring extends EventEmitter<{
  /** The signing key is another, and so is all that is derived from it. */
  replaced: [];
  /** The signing key or the authorities have changed, another of them signs, or a rotation has taken a step. */
  changed: [];
}> {
  readonly address: { namespace: string; name: string };
  readonly #client: KubeClient;
  #signing = signingWith(generateKeyPairSync("ed25519").privateKey);
  #authorities: KeyPair[] = [];
  #signer: KeyPair | undefined;
  readonly #peers = new PeerCertificates();
  #trust: Trust = { authorities: [] };
  #rotations: Rotations = {};
  #revision = 0;
  #epoch = 0;
  #snapshotKeys: SnapshotKeys = { signing: [], accepted: [], readable: [] };
  #stored = { uid: "", createdAt: "" };
  #lastWrite: Promise<unknown> = Promise.resolve();

  static async load(client: KubeClient, namespace: string): Promise<Keyring> {
    const keyring = new Keyring(client, namespace);
    await keyring.maintain(Date.now());
    return keyring;
  }

  private constructor(client: KubeClient, namespace: string) {
    super();
    this.#client = client;
    this.address = { namespace, name: SECRET_NAME };
  }

  /** Of the key that new pods verify their files with. */
  get publicKey(): string {
    return this.#snapshotKeys.accepted[0] ?? "";
  }

  /** The same object for as long as the keys are the same. */
  get snapshotKeys(): SnapshotKeys {
    return this.#snapshotKeys;
  }

  /** Of the last step of any rotation, or 0. */
  get revision(): number {
    return this.#revision;
  }

  /** Counts the `changed` events. */
  get epoch(): number {
    return this.#epoch;
  }

  /** Of the Secret. */
  get stored(): { uid: string; createdAt: string } {
    return this.#stored;
  }

  get rotatedNames(): KeyName[] {
    return Object.keys(this.#rotations) as KeyName[];
  }

  versionsOf(name: KeyName): KeyVersions {
    return this.#rotations[name] ?? NEVER_ROTATED;
  }

  /** The same object for as long as the authorities are the same. */
  get trust(): Trust {
    return this.#trust;
  }

  /** 32 bytes for one purpose and one object, from these versions. The signing key stands in for a first that has no value. */
  derive(purpose: Purpose, uid: string, first?: KeyVersion, second?: KeyVersion): Buffer {
    const root = first?.secret ? Buffer.from(first.secret, "base64") : this.#signing.seed;
    const material = Buffer.concat([root, Buffer.from(second?.secret ?? "", "base64")]);
    return Buffer.from(hkdfSync("sha256", material, uid, `mcp-hangar.io ${purpose}`, 32));
  }

  mac(purpose: Purpose, uid: string, text: string, version?: KeyVersion): string {
    return createHmac("sha256", this.derive(purpose, uid, version))
      .update(text)
      .digest("hex");
  }

  /** The seal to write, and then those that are only accepted. */
  seals(purpose: "approval" | "deployment record", uid: string, text: string): string[] {
    // Without their records, all Deployments would roll at once.
    const choose = purpose === "approval" ? acceptedVersions : readableVersions;
    return choose(this.versionsOf("seals")).map((version) => this.mac(purpose, uid, text, version));
  }

  serverCertificate(host: string, now: number): Promise<KeyPair> {
    return issueServerCertificate(signerAmong(this.#authorities, now), host);
  }

  /** In PEM, with its private key. It is `stored` if that is still good. */
  peerCertificate(uid: string, stored: string): Promise<string> {
    if (!this.#signer) throw new Error("the keys have not been loaded");
    return this.#peers.of(uid, this.#signer, stored, this.versionsOf(keyNameOf(uid)).current.generation);
  }

  /**
   * Takes up the keys in the Secret, or makes it if there is none, and rotates the authorities when due. It writes
   * only the Secret that it has just read, and leaves a damaged one as it is.
   */
  maintain(now: number): Promise<void> {
    return this.#inTurn(() => this.#sync(now, (keys) => keys));
  }

  /** Stores a change to the versions of every key that was ever rotated, and of the `added` ones. */
  update(change: Change, added: KeyName[] = []): Promise<void> {
    return this.#inTurn(() => this.#sync(Date.now(), (keys) => changed(keys, change, added)));
  }

  #inTurn(write: () => Promise<void>): Promise<void> {
    const result = this.#lastWrite.then(write);
    this.#lastWrite = result.catch(() => {});
    return result;
  }

  async #sync(now: number, edit: (keys: Keys) => Keys): Promise<void> {
    let secret = await this.#client.get<Secret>(TYPES.secret, this.address);
    const known = { signingKey: this.#signing.key, authorities: this.#authorities, rotations: this.#rotations };
    const found = secret ? keysIn(secret) : known;
    let keys = { ...found, authorities: await rotated(found.authorities, now) };
    const isRenewed =
      !isDeepStrictEqual(keys.authorities, found.authorities) ||
      (isDeepStrictEqual(found.authorities, this.#authorities) &&
        signerAmong(keys.authorities, now).cert !== this.#signer?.cert);
    // A pod that is cut off takes its mounted keys only if their revision has reached that of the last push.
    if (isRenewed && revisionOf(keys.rotations) > 0)
      keys = changed(keys, (name, versions, revision) => (name === "ca" ? { ...versions, revision } : versions), [
        "ca",
      ]);
    keys = edit(keys);
    const { authorities, rotations } = keys;
    if (!secret || !isDeepStrictEqual([authorities, rotations], [found.authorities, found.rotations])) {
      const data = dataOf(keys, secret);
      secret = await this.#client.save<Secret>(TYPES.secret, { metadata: this.address, ...secret, data });
    }
    this.#stored = { uid: secret.metadata.uid ?? "", createdAt: secret.metadata.creationTimestamp ?? "" };
    this.#adopt(keys, now);
  }

  #adopt({ signingKey, authorities, rotations }: Keys, now: number): void {
    const others = acceptedVersions(rotations.ca ?? NEVER_ROTATED).flatMap(authoritiesIn);
    const trust = { authorities: [...authorities, ...others].map(({ cert }) => cert) };
    const isReplaced = !signingKey.equals(this.#signing.key);
    const signer = signerAmong(authorities, now);
    const isSame = isDeepStrictEqual(
      [signer.cert, trust, rotations],
      [this.#signer?.cert, this.#trust, this.#rotations],
    );
    if (!isReplaced && isSame) return;
    this.#signer = signer;
    this.#signing = signingWith(signingKey);
    this.#authorities = authorities;
    this.#rotations = rotations;
    this.#revision = revisionOf(rotations);
    this.#epoch++;
    if (!isDeepStrictEqual(trust, this.#trust)) this.#trust = trust;
    this.#adoptSnapshotKeys();
    if (isReplaced) this.emit("replaced");
    this.emit("changed");
  }

  #adoptSnapshotKeys(): void {
    const versions = this.versionsOf("snapshots");
    const keyOf = ({ secret }: KeyVersion): KeyObject =>
      secret ? signingKeyFrom(Buffer.from(secret, "base64")) : this.#signing.key;
    const accepted = acceptedVersions(versions).map(keyOf).map(exportPublicKey);
    const readable = readableVersions(versions).map(keyOf).map(exportPublicKey);
    if (isDeepStrictEqual([accepted, readable], [this.#snapshotKeys.accepted, this.#snapshotKeys.readable])) return;
    const signing = readableVersions(versions)
      .toSorted((a, b) => a.generation - b.generation)
      .map(keyOf);
    this.#snapshotKeys = { signing, accepted, readable };
  }
}
