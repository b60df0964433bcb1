import { access, constants, readFile, realpath, stat } from "node:fs/promises";
import { replaceFile } from "../run/disk.ts";

const BOM = "\uFEFF";

/**
 * Replaces a file's text in one step, so that a watcher never reads a part. Links to it, its mode, its owner and its
 * byte order mark stay. `before` is the text that `after` was made from.
 */
export async function rewriteFile(file: string, before: string, after: string): Promise<void> {
  const target = await realpath(file);
  const stats = await stat(target);
  if (stats.nlink > 1) throw new Error("it has another hard link, which would keep the old text; use a symbolic link");
  await access(target, constants.W_OK);
  const present = await readFile(target, "utf8");
  const mark = present.startsWith(BOM) ? BOM : "";
  if (present !== mark + before) throw new Error("it has changed since it was read; run the command again");
  await replaceFile(target, mark + after, stats);
}
