import { type FileHandle, open, stat } from "node:fs/promises";
import { listFiles, readFiles, readText, type Texts } from "../../manifests/files.ts";
import type { ManifestFinding } from "../../manifests/finding.ts";

/** How long a file must hold still before even a removal from it counts. */
export const SETTLED_MS = 3000;

/** What one path held at one moment. It has none of these if the path was absent. */
export interface Version {
  text?: string;
  finding?: ManifestFinding;
  isMisnamed?: boolean;
}

export interface WatchedFile {
  path: string;
  latest: Version;
  /** For how long nothing has touched it since `latest` was read. */
  stillMs: number;
  /** When it began to change with no pause of `SETTLED_MS`. */
  changingSince: number;
  /** A version that another file has just replaced, as by a rename, so that it is known to be whole. */
  replaced?: { version: Version; at: number };
}

interface Tracked extends WatchedFile {
  stamp: string | undefined;
  readAt: number;
  /** Open only while it keeps changing. */
  handle?: FileHandle;
}

export function textsOf(versions: ReadonlyMap<string, Version>): Texts {
  const all = [...versions].sort(([a], [b]) => (a < b ? -1 : 1));
  return {
    texts: new Map(all.flatMap(([path, { text }]) => (text === undefined ? [] : [[path, text] as const]))),
    findings: all.flatMap(([, { finding }]) => finding ?? []),
    misnamed: all.flatMap(([path, { isMisnamed }]) => (isMisnamed ? path : [])),
  };
}

/** The last text of the open file, if the path has come to name another. */
async function replacedText(path: string, handle: FileHandle): Promise<string | undefined> {
  const [old, now] = await Promise.all([handle.stat({ bigint: true }), stat(path, { bigint: true })]);
  return old.ino === now.ino && old.dev === now.dev ? undefined : readText(path, handle);
}

/** Follows each file apart from the others. Polls, since that alone sees through renames, swapped links and network mounts alike. */
export class FileWatch {
  readonly #paths: readonly string[];
  readonly #files = new Map<string, Tracked>();

  constructor(paths: readonly string[]) {
    this.#paths = paths;
  }

  /** Gives the files that there are, those of `known` that have gone, and those that have only just gone. */
  async poll(known: ReadonlyMap<string, unknown>): Promise<WatchedFile[]> {
    const startedAt = performance.now();
    const listing = await listFiles(this.#paths);
    const versions = new Map<string, Version>();
    const stamps = new Map(listing.stamps);
    for (const path of listing.misnamed ?? []) versions.set(path, { isMisnamed: true });
    for (const finding of listing.findings) versions.set(finding.file, { finding });
    for (const [path, version] of versions) stamps.set(path, JSON.stringify(version));

    const changed = new Set<string>();
    for (const path of [...stamps.keys(), ...this.#files.keys()])
      if (stamps.get(path) !== this.#files.get(path)?.stamp) changed.add(path);
    if (changed.size > 0) await this.#read(listing.files, changed, versions);

    for (const path of changed) await this.#note(path, stamps.get(path), versions.get(path) ?? {});
    for (const file of this.#files.values()) {
      if (changed.has(file.path)) continue;
      file.stillMs = startedAt - file.readAt;
      if (file.stillMs < SETTLED_MS) continue;
      await file.handle?.close();
      file.handle = undefined;
      if (file.stamp === undefined && !known.has(file.path)) this.#files.delete(file.path);
    }
    return [...this.#files.values()];
  }

  async close(): Promise<void> {
    for (const { handle } of this.#files.values()) await handle?.close();
  }

  /** Reads the changed files. One that could not be read is tried again with them, since the limit on all may have been the cause. */
  async #read(listed: string[], changed: Set<string>, versions: Map<string, Version>): Promise<void> {
    const textOf = (path: string): string | undefined =>
      changed.has(path) ? undefined : this.#files.get(path)?.latest.text;
    const files = listed.filter((path) => textOf(path) === undefined);
    const bytes = listed.reduce((sum, path) => sum + Buffer.byteLength(textOf(path) ?? ""), 0);
    const { texts, findings } = await readFiles({ files, findings: [], stamp: "" }, bytes);
    for (const finding of findings) versions.set(finding.file, { finding });
    for (const [path, text] of texts) {
      versions.set(path, { text });
      changed.add(path);
    }
    for (const path of files) if (!versions.has(path)) versions.set(path, { finding: findings.at(-1) });
  }

  async #note(path: string, stamp: string | undefined, latest: Version): Promise<void> {
    const readAt = performance.now();
    const before = this.#files.get(path);
    const file: Tracked = { path, stamp, latest, readAt, stillMs: 0, changingSince: readAt };
    this.#files.set(path, file);
    if (!before || before.stillMs >= SETTLED_MS) return;
    const text = before.handle && (await replacedText(path, before.handle).catch(() => undefined));
    await before.handle?.close();
    file.changingSince = before.changingSince;
    file.replaced = text === undefined ? before.replaced : { version: { text }, at: readAt };
    if (latest.text !== undefined) file.handle = await open(path).catch(() => undefined);
  }
}
