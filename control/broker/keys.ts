import { createPublicKey, hkdfSync, type JsonWebKey, type KeyObject, randomBytes } from "node:crypto";
import { CompactEncrypt, compactDecrypt, decodeProtectedHeader } from "jose";
import { signingKeyFrom } from "../../lib/derived-key.ts";
import { sha256 } from "../../policy/hash.ts";

/** @limit The broker's keys. */
const MAX_KEYS = 8;

function derive(root: Buffer, purpose: string, uid = ""): Buffer {
  return Buffer.from(hkdfSync("sha256", root, uid, `mcp-hangar.io broker ${purpose}`, 32));
}

function idOf(root: Buffer): string {
  return derive(root, "key id").toString("hex").slice(0, 16);
}

/** The broker's keys, which its database never holds. The first signs and encrypts, and all of them verify and decrypt. */
export class BrokerKeys {
  /** One key on each line, as 32 bytes in Base64. */
  readonly text: string;
  readonly currentId: string;
  /** Never empty, as SQL needs of a list. */
  readonly olderIds: string[];
  readonly #roots: Map<string, Buffer>;

  static newKey(): string {
    return `${randomBytes(32).toString("base64")}\n`;
  }

  /** Throws if the text is damaged, without quoting it. */
  constructor(text: string) {
    const lines = text.trim().split(/\s+/);
    if (lines.length > MAX_KEYS || !lines.every((line) => /^[A-Za-z0-9+/]{43}=$/.test(line)))
      throw new Error(`it must hold 1 to ${MAX_KEYS} lines, each of 32 bytes in Base64`);
    const roots = lines.map((line) => Buffer.from(line, "base64"));
    this.text = text;
    this.#roots = new Map(roots.map((root) => [idOf(root), root]));
    const [currentId = "", ...olderIds] = this.#roots.keys();
    this.currentId = currentId;
    this.olderIds = [...olderIds, ""];
  }

  /** Each resource has its own, so that no token of one can pass at another, whatever their URLs. */
  privateKeysOf(uid: string): JsonWebKey[] {
    return this.#signingKeys(uid, (key) => key);
  }

  publicKeysOf(uid: string): JsonWebKey[] {
    return this.#signingKeys(uid, (key) => createPublicKey(key));
  }

  /** One secret for each key, the current one first. */
  secretsFor(purpose: "cookies" | "links", uid: string): Buffer[] {
    return [...this.#roots.values()].map((root) => derive(root, purpose, uid));
  }

  /** `place` says what the value is and whose, so that it cannot be moved to another row. */
  encrypt(value: unknown, place: string): Promise<string> {
    return new CompactEncrypt(Buffer.from(JSON.stringify(value)))
      .setProtectedHeader({ alg: "dir", enc: "A256GCM", kid: this.currentId, place: sha256(place) })
      .encrypt(this.#encryptionKey(this.currentId));
  }

  /** Nothing if its key has been dropped, or it is damaged or from another place. */
  async decrypt<T>(encrypted: string, place: string): Promise<T | undefined> {
    try {
      const key = this.#encryptionKey(decodeProtectedHeader(encrypted).kid);
      const { plaintext, protectedHeader } = await compactDecrypt(encrypted, key, { keyManagementAlgorithms: ["dir"] });
      return protectedHeader.place === sha256(place) ? (JSON.parse(Buffer.from(plaintext).toString()) as T) : undefined;
    } catch {
      return undefined;
    }
  }

  /** With the current key. What cannot be decrypted stays as it is. */
  async encryptAgain(encrypted: string, place: string): Promise<string> {
    const value = await this.decrypt(encrypted, place);
    return value === undefined ? encrypted : this.encrypt(value, place);
  }

  #encryptionKey(id = ""): Buffer {
    const root = this.#roots.get(id);
    if (!root) throw new Error("no such key");
    return derive(root, "encryption");
  }

  #signingKeys(uid: string, part: (key: KeyObject) => KeyObject): JsonWebKey[] {
    return [...this.#roots].map(([kid, root]) => ({
      ...part(signingKeyFrom(derive(root, "access tokens", uid))).export({ format: "jwk" }),
      kid,
      use: "sig",
    }));
  }
}
