import { execFile } from "node:child_process";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";
import type { PackageRef } from "../../crds/package-ref.ts";

/** @limit One run of npm or uv. A longer one is ended, and the install fails. */
const TIME_LIMIT_MINUTES = 20;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;
const QUOTED_CHARACTERS = 600;

export interface PackageOptions {
  /** Absent: the one that the package manager's own settings name. */
  registry?: string;
  /** All that the package manager gets. */
  env: Record<string, string>;
  signal?: AbortSignal;
}

/** A failure whose message is for the user. */
export class PackageError extends Error {}

/** A package's own programs: by name, the file that each starts. */
export type Programs = Map<string, string>;

/** What differs between npm and PyPI. Neither `lock` nor `install` runs any code of a package. */
export interface PackageManager {
  /** `folder` is empty, and is removed afterwards. */
  lock(ref: PackageRef, folder: string, options: PackageOptions): Promise<string>;
  /** The first entry of a lock that is not a registry's file with a hash. */
  unhashedEntry(lock: string): string | undefined;
  install(ref: PackageRef, lock: string, folder: string, options: PackageOptions): Promise<Programs>;
  /** Where `install` puts programs, from its folder. */
  programs: string;
  /** The link, from that folder, to an interpreter that an upgrade of the machine may take away. */
  interpreter?: string;
}

/** Lends an empty folder, so that no project's settings apply. */
export async function inEmptyFolder<T>(use: (folder: string) => Promise<T>): Promise<T> {
  const folder = await mkdtemp(join(tmpdir(), "hangar-package-"));
  try {
    return await use(folder);
  } finally {
    await rm(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** The end of what a package manager said, less its advice on its own log, and any password in a URL. */
function lastWords(stderr: string): string {
  const lines = stderr
    .split("\n")
    .filter((line) => !/^npm (warn|notice)|A complete log|Log files|--loglevel/.test(line));
  const words = lines.map((line) => line.replace(/^npm (error|ERR!)/, "")).join(" ");
  return words
    .replace(/\/\/[^\s/@]+@/g, "//")
    .replace(/\s+/g, " ")
    .trim()
    .slice(-QUOTED_CHARACTERS);
}

/** Gives what the program printed. */
export async function runIn(
  cwd: string,
  [program = "", ...args]: string[],
  { env, signal }: PackageOptions,
): Promise<string> {
  const limits = { timeout: TIME_LIMIT_MINUTES * 60_000, maxBuffer: MAX_OUTPUT_BYTES };
  try {
    return (await promisify(execFile)(program, args, { cwd, env, signal, ...limits })).stdout;
  } catch (error) {
    const { code, killed, stderr = "" } = error as { code?: unknown; killed?: boolean; stderr?: string };
    if (signal?.aborted) throw new PackageError("it was interrupted");
    if (code === "ENOENT") throw new PackageError(`there is no ${program} on PATH; install it`);
    if (killed) throw new PackageError(`${program} did not end in ${TIME_LIMIT_MINUTES} minutes`);
    throw new PackageError(`${program} says: ${lastWords(stderr) || `exit status ${String(code)}`}`);
  }
}
