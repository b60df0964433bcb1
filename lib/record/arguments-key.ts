import { createHmac, createSecretKey, hash, hkdfSync, type KeyObject } from "node:crypto";
import type { Caller } from "../../policy/call.ts";

/** The key's name in a sidecar's Secret, and in the state folder of `hangar run`. */
export const ARGUMENTS_KEY_FILE = "arguments.key";

export type HashedCaller = Pick<Caller, "id" | "issuer" | "tenant">;

/** Keys what is kept of a call's raw arguments, so that a reader cannot test guesses at them. */
export class ArgumentsKey {
  /** Names the key in records, and reveals nothing of it. */
  readonly id: string;
  readonly #key: KeyObject;

  /** One way, so that an auditor who is given this key cannot pose as the sidecar. */
  static derivedFrom(gatewayKey: Buffer): ArgumentsKey {
    return new ArgumentsKey(Buffer.from(hkdfSync("sha256", gatewayKey, "", "arguments hashes", 32)));
  }

  /** Nothing, unless the text is one key as `toText` writes it. */
  static parse(text: string): ArgumentsKey | undefined {
    const hex = text.trim();
    return /^[0-9a-f]{64}$/.test(hex) ? new ArgumentsKey(Buffer.from(hex, "hex")) : undefined;
  }

  constructor(bytes: Buffer) {
    this.id = hash("sha256", bytes).slice(0, 16);
    this.#key = createSecretKey(bytes);
  }

  toText(): string {
    return `${this.#key.export().toString("hex")}\n`;
  }

  /**
   * A record's `arguments_hash`, from the SHA-256 of the arguments' canonical form. It covers the caller, or else a
   * reader who may also call the server could send guesses and compare their hashes with another person's.
   */
  argumentsHash(digest: string, caller: HashedCaller | undefined): string {
    return this.#mac([digest, caller?.issuer ?? null, caller?.tenant ?? null, caller?.id ?? null]);
  }

  /** What is stored of the hash by which a repeat finds its approval. */
  approvalKey(digest: string): string {
    return this.#mac(["approval", digest]);
  }

  #mac(parts: (string | null)[]): string {
    return createHmac("sha256", this.#key).update(JSON.stringify(parts)).digest("hex");
  }
}
