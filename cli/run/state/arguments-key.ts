import { randomBytes } from "node:crypto";
import { join } from "node:path";
import { messageOf } from "../../../lib/logger.ts";
import { ARGUMENTS_KEY_FILE, ArgumentsKey } from "../../../lib/record/arguments-key.ts";
import { CommandError } from "../../command.ts";
import { say } from "../../terminal.ts";
import { readOrCreate } from "../disk.ts";

/** The key of this state folder's `arguments_hash`, and of its approvals. */
export async function argumentsKeyIn(folder: string): Promise<ArgumentsKey> {
  const fresh = new ArgumentsKey(randomBytes(32)).toText();
  const file = join(folder, ARGUMENTS_KEY_FILE);
  const text = await readOrCreate(file, fresh).catch((error: unknown) => {
    say(`warning: ${file} cannot be used (${messageOf(error)}); nobody will be able to confirm this run's arguments`);
    return fresh;
  });
  const key = ArgumentsKey.parse(text);
  if (key) return key;
  throw new CommandError(
    `${file} is damaged; restore it, or delete it to get a new key, which voids the stored approvals`,
  );
}
