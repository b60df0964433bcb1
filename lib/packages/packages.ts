import { existsSync, readFileSync } from "node:fs";
import { mkdir, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { type Ecosystem, type PackageRef, packageRefOf } from "../../crds/package-ref.ts";
import type { PackageSpec } from "../../crds/package.ts";
import { sha256 } from "../../policy/hash.ts";
import { quote } from "../../policy/quote.ts";
import { inEmptyFolder, PackageError, type PackageManager, type PackageOptions, type Programs } from "./manager.ts";
import { npm } from "./npm.ts";
import { pypi } from "./pypi.ts";

/** In an install's folder, the file that starts the server. */
export const START_FILE = "start";
/** @limit A package's lock. A package with a larger one is refused. */
export const MAX_LOCK_BYTES = 4 * 1024 * 1024;

const MANAGERS: Record<Ecosystem, PackageManager> = { npm, pypi };
const PROGRAM_NAME = /^\w[\w.-]*$/;

export function lockIdOf(lock: string): string {
  return `sha256:${sha256(lock)}`;
}

/** Throws unless the lock fixes every byte that will be installed. */
export function checkLock({ ecosystem }: PackageRef, lock: string): void {
  if (Buffer.byteLength(lock) > MAX_LOCK_BYTES) throw new PackageError(`its lock is over ${MAX_LOCK_BYTES} bytes`);
  let unhashed: string | undefined;
  try {
    unhashed = MANAGERS[ecosystem].unhashedEntry(lock);
  } catch {
    throw new PackageError("its lock is damaged");
  }
  if (unhashed !== undefined)
    throw new PackageError(
      `it needs ${quote(unhashed)}, which is not a file of the registry with a hash; run it from an image`,
    );
}

/** Resolves the package and all that it needs to hashes. */
export async function lockPackage(ref: PackageRef, options: PackageOptions): Promise<string> {
  const lock = await inEmptyFolder((folder) => MANAGERS[ref.ecosystem].lock(ref, folder, options));
  checkLock(ref, lock);
  return lock;
}

function chosenProgram({ name }: PackageRef, bin: string | undefined, all: Programs): string {
  const programs = [...all.keys()].filter((program) => PROGRAM_NAME.test(program));
  // As for npx, several names for one file are one program.
  const isOne = new Set(programs.map((program) => all.get(program))).size === 1;
  const chosen = bin ?? (isOne && !all.has(basename(name)) ? programs[0] : basename(name));
  if (chosen && programs.includes(chosen)) return chosen;
  if (programs.length === 0) throw new PackageError("it has no program to start");
  throw new PackageError(`it has no program ${quote(chosen ?? "")}; set package.bin to one of ${programs.join(", ")}`);
}

/** Installs what the lock names, and writes `START_FILE`. The folder may be moved afterwards. */
export async function installPackage(
  spec: PackageSpec,
  lock: string,
  folder: string,
  options: PackageOptions,
): Promise<void> {
  const ref = packageRefOf(spec);
  const manager = MANAGERS[ref.ecosystem];
  checkLock(ref, lock);
  await mkdir(folder, { recursive: true });
  const program = chosenProgram(ref, spec.bin, await manager.install(ref, lock, folder, options));
  // Not a link: programs look at the name that they were started by, and npx and uvx put their siblings on PATH.
  const script = `#!/bin/sh\nprograms="\${0%/*}/${manager.programs}"\nPATH="$programs:$PATH" exec "$programs/${program}" "$@"\n`;
  await writeFile(join(folder, START_FILE), script, { mode: 0o755 });
}

/** Whether the folder has what `START_FILE` starts. */
export function canStart({ ecosystem }: PackageRef, folder: string): boolean {
  const { programs, interpreter = "" } = MANAGERS[ecosystem];
  const start = join(folder, START_FILE);
  const [, program] = /exec "\$programs\/(.+?)"/.exec(existsSync(start) ? readFileSync(start, "utf8") : "") ?? [];
  return program !== undefined && existsSync(join(folder, programs, program)) && existsSync(join(folder, interpreter));
}
