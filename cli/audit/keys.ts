import { createPublicKey, type KeyObject } from "node:crypto";
import { createReadStream } from "node:fs";
import { buffer } from "node:stream/consumers";
import { messageOf } from "../../lib/logger.ts";
import { keyIdOf } from "../../lib/record/checkpoint.ts";
import { UsageError } from "../command.ts";
import { decompressed } from "../logs/text.ts";
import { decodeUtf8 } from "../utf8.ts";

const MAX_KEY_FILE_BYTES = 65_536;
const PEM = /-----BEGIN PUBLIC KEY-----([^-]+)-----END PUBLIC KEY-----/g;

/** By `key_id`. */
export type TrustedKeys = ReadonlyMap<string, KeyObject>;

/** Base64 passes over white space, so line ends and indentation do not matter. */
function keyOf([, base64 = ""]: RegExpExecArray): KeyObject {
  try {
    return createPublicKey({ key: Buffer.from(base64, "base64"), format: "der", type: "spki" });
  } catch {
    throw new Error("a key in it is damaged; copy the control plane's audit.pub again");
  }
}

async function keysIn(path: string): Promise<KeyObject[]> {
  const bytes = await buffer(decompressed(createReadStream(path, { end: MAX_KEY_FILE_BYTES })));
  if (bytes.length > MAX_KEY_FILE_BYTES) throw new Error("it is larger than 64 KiB");
  // In the answer of /api/audit/key the line breaks are escaped.
  const keys = [...decodeUtf8(bytes).replaceAll("\\n", "\n").matchAll(PEM)].map(keyOf);
  if (keys.length > 0 && keys.every((key) => key.asymmetricKeyType === "ed25519")) return keys;
  throw new Error("it is not an Ed25519 public key in PEM; give the control plane's audit.pub");
}

export async function readKeys(paths: string[] = []): Promise<TrustedKeys> {
  const trusted = new Map<string, KeyObject>();
  for (const path of paths) {
    const keys = await keysIn(path).catch((error: unknown) => {
      throw new UsageError(`--key ${path}: ${messageOf(error)}`);
    });
    for (const key of keys) trusted.set(keyIdOf(key), key);
  }
  return trusted;
}
