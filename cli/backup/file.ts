import { readFile, stat } from "node:fs/promises";
import { gunzipSync, gzipSync } from "node:zlib";
import { Decrypter, Encrypter } from "age-encryption";
import Type from "typebox";
import { messageOf } from "../../lib/logger.ts";
import { isObject } from "../../lib/mcp/json.ts";
import { validator } from "../../lib/validator.ts";
import type { WorkloadRef } from "../../operator/backup/restore-record.ts";
import { CommandError, UsageError } from "../command.ts";
import { replaceFile } from "../run/disk.ts";
import type { Manifest } from "./kubectl.ts";

export const FORMAT = 1;
/**
 * Of the file, and of its content before compression.
 * @limit A backup. A larger one is refused.
 */
const MAX_BYTES = 500 * 1024 * 1024;
const MAX_KEY_BYTES = 64 * 1024;
const AGE_HEADER = "age-encryption.org/v1\n";

export const PASSPHRASE_FLAG = { "passphrase-file": { type: "string" } } as const;
export const PASSPHRASE_USAGE =
  "  --passphrase-file FILE a file with the passphrase (default: $HANGAR_BACKUP_PASSPHRASE)";

/** A backup file is this, as JSON, compressed with gzip and encrypted with age. */
export interface Backup {
  format: typeof FORMAT;
  id: string;
  time: string;
  /** The operator's. */
  namespace: string;
  /** What a restore brings back, and the namespaces that it is in. */
  objects: Manifest[];
  workloads: WorkloadRef[];
  /** The pages of the broker's database. */
  broker: string[];
}

const string = Type.String();
const isBackup = validator<Backup>(
  Type.Object({
    id: Type.String({ pattern: "^[0-9a-f]{16}$" }),
    time: string,
    namespace: string,
    objects: Type.Array(Type.Object({ apiVersion: string, kind: string, metadata: Type.Object({ name: string }) })),
    workloads: Type.Array(Type.Object({ kind: string, namespace: string, name: string, uid: string })),
    broker: Type.Array(string),
  }),
);

async function readBounded(path: string, maxBytes: number): Promise<Buffer> {
  try {
    if ((await stat(path)).size > maxBytes) throw new Error(`it is over the limit of ${maxBytes} bytes`);
    return await readFile(path);
  } catch (error) {
    throw new UsageError(`${path} cannot be read: ${messageOf(error)}`);
  }
}

/** The error does not quote the path, which may be the secret itself, given by mistake. */
async function readSecret(flag: string, path: string): Promise<string> {
  const content = await readBounded(path, MAX_KEY_BYTES).catch(() => {
    throw new UsageError(`${flag} takes the path of a readable file of at most ${MAX_KEY_BYTES} bytes`);
  });
  return content.toString();
}

async function passphraseFrom(path: string | undefined, otherFlag: string): Promise<string> {
  const inFile = path && (await readSecret("--passphrase-file", path)).replace(/\r?\n$/, "");
  const passphrase = inFile ?? process.env.HANGAR_BACKUP_PASSPHRASE;
  if (passphrase) return passphrase;
  throw new UsageError(`give ${otherFlag}, or a passphrase in --passphrase-file or HANGAR_BACKUP_PASSPHRASE`);
}

export async function encrypterFor(recipients: string[] | undefined, passphraseFile?: string): Promise<Encrypter> {
  if (recipients && passphraseFile) throw new UsageError("give --recipient or --passphrase-file, not both");
  const encrypter = new Encrypter();
  if (!recipients) encrypter.setPassphrase(await passphraseFrom(passphraseFile, "--recipient"));
  try {
    for (const recipient of recipients ?? []) encrypter.addRecipient(recipient);
  } catch {
    // Not quoted: it may be a private key.
    throw new UsageError("--recipient takes a public key of age, which begins with age1");
  }
  return encrypter;
}

export async function decrypterFor(identityFile: string | undefined, passphraseFile?: string): Promise<Decrypter> {
  if (identityFile && passphraseFile) throw new UsageError("give --identity or --passphrase-file, not both");
  const decrypter = new Decrypter();
  if (!identityFile) {
    decrypter.addPassphrase(await passphraseFrom(passphraseFile, "--identity"));
    return decrypter;
  }
  const keys = (await readSecret("--identity", identityFile)).match(/^AGE-SECRET-KEY-\S+/gm);
  try {
    for (const key of keys ?? [""]) decrypter.addIdentity(key);
  } catch {
    throw new UsageError(`--identity ${identityFile}: it must hold a private key, as age-keygen writes it`);
  }
  return decrypter;
}

/** An earlier file of that name stays until the new one is whole. */
export async function writeBackup(path: string, backup: Backup, encrypter: Encrypter): Promise<void> {
  try {
    const json = Buffer.from(JSON.stringify(backup));
    if (json.length > MAX_BYTES) throw new Error(`the backup is over the limit of ${MAX_BYTES} bytes`);
    await replaceFile(path, await encrypter.encrypt(gzipSync(json)));
  } catch (error) {
    throw new CommandError(`${path} was not written: ${messageOf(error)}`);
  }
}

function parsed(packed: Uint8Array): unknown {
  try {
    return JSON.parse(gunzipSync(packed, { maxOutputLength: MAX_BYTES }).toString());
  } catch {
    return undefined;
  }
}

export async function readBackup(path: string, decrypter: Decrypter): Promise<Backup> {
  const fault = (why: string): Error => new CommandError(`${path} ${why}; nothing was changed`);
  const file = await readBounded(path, MAX_BYTES);
  if (file.toString("latin1", 0, AGE_HEADER.length) !== AGE_HEADER) throw fault("is not a file of hangar backup");
  const packed = await decrypter.decrypt(file).catch((error: unknown) => {
    const isWrongKey = messageOf(error).includes("no identity matched");
    throw fault(isWrongKey ? "does not open with this key or passphrase" : "is damaged or cut short");
  });
  const backup = parsed(packed);
  if (isObject(backup) && typeof backup.format === "number" && backup.format !== FORMAT)
    throw fault(`has format ${backup.format}, and this release reads format ${FORMAT}`);
  if (!isBackup(backup)) throw fault("is not a file of hangar backup");
  return backup;
}
