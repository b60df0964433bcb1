import { createPrivateKey, generateKeyPairSync, type KeyObject } from "node:crypto";
import { readFile, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { messageOf } from "../../../lib/logger.ts";
import { publicKeyPem } from "../../../lib/record/checkpoint.ts";
import { replacedKeyName } from "../../../control/replaced-key.ts";
import { say } from "../../terminal.ts";
import { except, readOrCreate } from "../disk.ts";

async function publish(file: string, publicKey: string): Promise<void> {
  const found = await readFile(file, "utf8").catch(except("ENOENT"));
  if (found === publicKey) return;
  if (found) await writeFile(replacedKeyName(file, found), found);
  await writeFile(file, publicKey);
}

/** The key that signs this run's checkpoints. Its public half is `audit.pub` in the state folder. */
export async function auditKeyIn(folder: string): Promise<KeyObject> {
  const { privateKey: fresh } = generateKeyPairSync("ed25519");
  const file = join(folder, "audit.key");
  try {
    const key = createPrivateKey(await readOrCreate(file, fresh.export({ type: "pkcs8", format: "pem" })));
    if (key.asymmetricKeyType !== "ed25519") throw new Error("it is not an Ed25519 key");
    await publish(join(folder, "audit.pub"), publicKeyPem(key));
    return key;
  } catch (error) {
    say(`warning: ${file} cannot be used (${messageOf(error)}); this run's key is only at /api/audit/key`);
    return fresh;
  }
}
