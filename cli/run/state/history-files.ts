import { readdir, readFile, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { HistorySlot, HistoryStore } from "../../../control/history/history.ts";
import { except, makePrivateFolder, replaceFile } from "../disk.ts";

const FILE = /^([a-z0-9][-a-z0-9]*)\.json$/;
const MAX_FILE_BYTES = 1024 * 1024;

const unlessAbsent = except("ENOENT", "ENOTDIR");

/** The policy history in the state folder, as `.policies/<namespace>.json`. */
export class HistoryFiles implements HistoryStore {
  readonly #folder: string;

  constructor(stateFolder: string) {
    this.#folder = join(stateFolder, ".policies");
  }

  async namespaces(): Promise<string[]> {
    const names = (await readdir(this.#folder).catch(unlessAbsent)) ?? [];
    return names.flatMap((name) => FILE.exec(name)?.[1] ?? []);
  }

  async open(namespace: string): Promise<HistorySlot> {
    const file = join(this.#folder, `${encodeURIComponent(namespace)}.json`);
    const found = await stat(file).catch(unlessAbsent);
    return {
      // No history is this large, so it counts as damaged.
      content: found && (found.size > MAX_FILE_BYTES ? "" : await readFile(file, "utf8")),
      replace: async (content): Promise<void> => {
        if (content === undefined) return rm(file, { force: true });
        await makePrivateFolder(this.#folder);
        await replaceFile(file, content);
      },
    };
  }
}
