import { createReadStream } from "node:fs";
import { type FileHandle, readdir, stat } from "node:fs/promises";
import { basename, join } from "node:path";
import { messageOf } from "../../lib/logger.ts";
import { STANDARD_INPUT } from "../command.ts";
import { decodeUtf8 } from "../utf8.ts";
import { TEST_FILE_NAME } from "./test-kind.ts";
import type { ManifestFinding } from "./finding.ts";

/** @limit A file of manifests, or one that `hangar import` reads. A larger one is an error. */
export const MAX_FILE_BYTES = 8 * 1024 * 1024;
/** @limit All the files of `-f` together. */
const MAX_TOTAL_BYTES = 64 * 1024 * 1024;
/** @limit Entries in the folders of `-f`. */
const MAX_ENTRIES = 20_000;
const MANIFEST_NAME = /\.(ya?ml|json)$/i;
/** As an editor or a download may leave one. */
const MISNAMED = /\.(ya?ml|json)[. ]/i;

export interface FileListing {
  files: string[];
  findings: ManifestFinding[];
  /** Files that are not read, though they are named almost as manifests are. */
  misnamed?: string[];
  /** Differs whenever a file has been added, removed, replaced or written to. */
  stamp: string;
  /** The same, for each of `files`. */
  stamps?: Map<string, string>;
}

export interface Texts {
  texts: Map<string, string>;
  findings: ManifestFinding[];
  misnamed?: string[];
}

/** Finds the manifest files, through links. A file or folder that is reached twice counts once. */
export async function listFiles(paths: readonly string[], alsoNamed?: RegExp): Promise<FileListing> {
  const files: string[] = [];
  const findings: ManifestFinding[] = [];
  const misnamed: string[] = [];
  const stamps = new Map<string, string>();
  const seen = new Set<string>();
  let entries = 0;

  const visit = async (path: string, isWanted: boolean): Promise<void> => {
    try {
      const status = await stat(path, { bigint: true });
      const inode = `${status.dev}:${status.ino}`;
      if (seen.has(inode)) return;
      if (!isWanted && !status.isDirectory()) {
        if (MISNAMED.test(basename(path)) && !TEST_FILE_NAME.test(path)) misnamed.push(path);
        return;
      }
      seen.add(inode);
      if (status.isFile()) {
        files.push(path);
        stamps.set(path, `${inode} ${status.size} ${status.mtimeNs} ${status.ctimeNs}`);
        return;
      }
      if (!status.isDirectory()) throw new Error("not a file or a folder");
      const names = (await readdir(path)).filter((name) => !name.startsWith(".") && name !== "node_modules");
      entries += names.length;
      if (entries > MAX_ENTRIES) throw new Error(`over the limit of ${MAX_ENTRIES} files and folders in all`);
      for (const name of names.sort())
        await visit(join(path, name), MANIFEST_NAME.test(name) || alsoNamed?.test(name) === true);
    } catch (error) {
      // An editor's temporary file may go between the listing and the look.
      if (!isWanted && (error as NodeJS.ErrnoException).code === "ENOENT") return;
      findings.push({ severity: "error", file: path, message: messageOf(error) });
    }
  };

  for (const path of paths) {
    if (path === STANDARD_INPUT) files.push(path);
    else await visit(path, true);
  }
  return { files, findings, misnamed, stamps, stamp: JSON.stringify([[...stamps], findings, misnamed]) };
}

/** Reads `opened` in place of the path, if it is given. */
export async function readText(file: string, opened?: FileHandle): Promise<string> {
  const chunks: Buffer[] = [];
  let bytes = 0;
  for await (const chunk of (file === STANDARD_INPUT
    ? process.stdin
    : (opened?.createReadStream({ start: 0, autoClose: false }) ?? createReadStream(file))) as AsyncIterable<Buffer>) {
    bytes += chunk.length;
    if (bytes > MAX_FILE_BYTES) throw new Error(`over the limit of ${MAX_FILE_BYTES} bytes a file; split it`);
    chunks.push(chunk);
  }
  return decodeUtf8(Buffer.concat(chunks));
}

/** `total` is how many bytes of other files count against the limit. */
export async function readFiles(listing: FileListing, total = 0): Promise<Texts> {
  const texts = new Map<string, string>();
  const findings = [...listing.findings];
  for (const file of new Set(listing.files)) {
    try {
      const text = await readText(file);
      total += Buffer.byteLength(text);
      if (total > MAX_TOTAL_BYTES) throw new Error(`over the limit of ${MAX_TOTAL_BYTES} bytes in all`);
      texts.set(file, text);
    } catch (error) {
      findings.push({ severity: "error", file, message: messageOf(error) });
      if (total > MAX_TOTAL_BYTES) break;
    }
  }
  return { texts, findings, misnamed: listing.misnamed?.filter((file) => !texts.has(file)) };
}
