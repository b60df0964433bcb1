import { randomUUID } from "node:crypto";
import { existsSync, type Stats } from "node:fs";
import { chmod, chown, link, mkdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { dirname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";

export const POLL_MS = 200;

/** Waits until it is time to look at the files again. False once stopped. */
export function nextPoll(stop: AbortSignal): Promise<boolean> {
  return sleep(POLL_MS, true, { signal: stop }).catch(() => false);
}

/** For `catch`: these errors give `undefined`. */
export function except(...codes: string[]): (error: NodeJS.ErrnoException) => undefined {
  return (error) => {
    if (!codes.includes(error.code ?? "")) throw error;
    return undefined;
  };
}

async function lendDraft<T>(folder: string, publish: (draft: string) => Promise<T>): Promise<T> {
  const draft = join(folder, `.draft-${randomUUID()}`);
  try {
    return await publish(draft);
  } finally {
    await rm(draft, { recursive: true, force: true });
  }
}

export async function makePrivateFolder(folder: string): Promise<void> {
  await mkdir(folder, { recursive: true, mode: 0o700 });
}

/** Lends an unused path in `folder`, hidden from its readers, and removes whatever is left there. */
export async function withDraft<T>(folder: string, publish: (draft: string) => Promise<T>): Promise<T> {
  await makePrivateFolder(folder);
  return lendDraft(folder, publish);
}

export function writePrivate(file: string, content: string | Uint8Array): Promise<void> {
  return writeFile(file, content, { mode: 0o600, flush: true });
}

/** Of two runs that start together, one makes the file, whole, and both read it. */
export async function readOrCreate(file: string, content: string | Buffer): Promise<string> {
  if (!existsSync(file)) {
    await withDraft(dirname(file), async (draft) => {
      await writePrivate(draft, content);
      await link(draft, file).catch(except("EEXIST"));
    });
  }
  return readFile(file, "utf8");
}

/** A reader sees the old content or the new, never a part. The file is private, unless `like` gives it an owner and a mode. */
export function replaceFile(file: string, content: string | Uint8Array, like?: Stats): Promise<void> {
  return lendDraft(dirname(file), async (draft) => {
    await writePrivate(draft, content);
    if (like) {
      await chown(draft, like.uid, like.gid);
      await chmod(draft, like.mode);
    }
    await rename(draft, file);
  });
}
