import type { BigIntStats } from "node:fs";
import { type FileHandle, open, stat } from "node:fs/promises";

const NEWLINE = 0x0a;

interface OpenFile {
  handle: FileHandle;
  identity: string;
  /** Its size after our last write. Any other size means that someone else has changed it. */
  size?: number;
}

function identityOf({ dev, ino }: BigIntStats): string {
  return `${dev}:${ino}`;
}

async function endsMidLine(handle: FileHandle, size: number): Promise<boolean> {
  if (size === 0) return false;
  const { buffer, bytesRead } = await handle.read(Buffer.alloc(1), 0, 1, size - 1);
  return bytesRead > 0 && buffer[0] !== NEWLINE;
}

/** Appends lines to the file that a path names now, so that it can be renamed, deleted or truncated at any time. */
export class LogFile {
  /** Called when lines start to go to another file, or to one that has been truncated. */
  onRotated?: () => void;
  readonly #path: string;
  #file: OpenFile | undefined;
  #progress: { lines: Buffer; offset: number } | undefined;

  constructor(path: string) {
    this.#path = path;
  }

  /** One call at a time. After a failure, give the same buffer again: it goes on where it stopped. */
  async append(lines: Buffer): Promise<void> {
    const progress = this.#progress?.lines === lines ? this.#progress : { lines, offset: 0 };
    this.#progress = progress;
    for (;;) {
      const { file, size } = await this.#follow();
      if (size !== file.size) {
        // Half a line, ours or another writer's, is ended and left behind, and ours is written again whole.
        progress.offset = lines.subarray(0, progress.offset).lastIndexOf(NEWLINE) + 1;
        file.size = size + ((await endsMidLine(file.handle, size)) ? (await file.handle.write("\n")).bytesWritten : 0);
      }
      while (progress.offset < lines.length) {
        const { bytesWritten } = await file.handle.write(lines, progress.offset);
        progress.offset += bytesWritten;
        file.size += bytesWritten;
      }
      if ((await this.#sizeIfCurrent(file)) !== undefined) break;
      // It was rotated during the write, and may have been compressed already. A repeat is better than a loss.
      progress.offset = 0;
    }
    this.#progress = undefined;
  }

  async close(): Promise<void> {
    await this.#file?.handle.close().catch(() => undefined);
  }

  async #sizeIfCurrent({ identity }: OpenFile): Promise<number | undefined> {
    const stats = await stat(this.#path, { bigint: true }).catch((error: NodeJS.ErrnoException) => {
      if (error.code !== "ENOENT") throw error;
    });
    return stats && identityOf(stats) === identity ? Number(stats.size) : undefined;
  }

  async #follow(): Promise<{ file: OpenFile; size: number }> {
    const before = this.#file;
    const size = before && (await this.#sizeIfCurrent(before));
    if (before && size !== undefined) {
      if (size < (before.size ?? 0)) {
        before.size = undefined;
        this.onRotated?.();
      }
      return { file: before, size };
    }
    const handle = await open(this.#path, "a+", 0o600);
    const stats = await handle.stat({ bigint: true });
    if (!stats.isFile()) {
      await handle.close();
      throw new Error(`${this.#path} is not a regular file`);
    }
    await this.close();
    this.#file = { handle, identity: identityOf(stats) };
    if (before) this.onRotated?.();
    return { file: this.#file, size: Number(stats.size) };
  }
}
