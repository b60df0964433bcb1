import { existsSync } from "node:fs";
import { lstat, readdir, readFile, rename, rm } from "node:fs/promises";
import { dirname, join } from "node:path";
import { type PackageRef, packageRefOf } from "../../../crds/package-ref.ts";
import type { PackageSpec } from "../../../crds/package.ts";
import { PackageError, type PackageOptions } from "../../../lib/packages/manager.ts";
import { runInstallScripts, scriptedPackages } from "../../../lib/packages/npm.ts";
import { canStart, checkLock, installPackage, lockPackage } from "../../../lib/packages/packages.ts";
import { canonicalJson, sha256 } from "../../../policy/hash.ts";
import { say } from "../../terminal.ts";
import { except, readOrCreate, withDraft } from "../disk.ts";
import { inheritedVariables } from "../plan/inherited.ts";
import { managerEnvironment } from "./manager-environment.ts";

const DAY_MS = 24 * 60 * 60_000;

/** Readable, and apart from any other that `identity` names. */
export function fileNameOf({ ecosystem, requirement }: PackageRef, identity: unknown): string {
  const readable = `${ecosystem}-${requirement}`.replace(/[^\w.]+/g, "-").slice(0, 100);
  return `${readable}-${sha256(canonicalJson(identity)).slice(0, 12)}`;
}

async function lockIn(packages: string, ref: PackageRef, options: PackageOptions): Promise<string> {
  const file = join(packages, `${fileNameOf(ref, [ref.ecosystem, ref.requirement])}.lock`);
  const stored = await readFile(file, "utf8").catch(except("ENOENT"));
  const lock = stored ?? (await readOrCreate(file, await lockPackage(ref, options)));
  try {
    checkLock(ref, lock);
  } catch {
    throw new PackageError(`its lock is damaged; delete ${file} to resolve it again`);
  }
  return lock;
}

/** Removes what killed commands left. A younger draft may be in use. */
async function removeOldDrafts(packages: string): Promise<void> {
  const drafts = (await readdir(packages)).filter((name) => name.startsWith(".draft-"));
  for (const draft of drafts.map((name) => join(packages, name))) {
    const found = await lstat(draft).catch(except("ENOENT"));
    if (found && found.mtimeMs < Date.now() - DAY_MS) await rm(draft, { recursive: true, force: true });
  }
}

/** The folder appears whole or not at all. Another command may be installing the same meanwhile. */
export async function installInto(folder: string, spec: PackageSpec, signal: AbortSignal): Promise<void> {
  const [ref, packages] = [packageRefOf(spec), dirname(folder)];
  say(`Installing ${ref.requirement}`);
  const options = { env: managerEnvironment(), signal };
  const lock = await lockIn(packages, ref, options);
  await removeOldDrafts(packages);
  await withDraft(packages, async (draft) => {
    await installPackage(spec, lock, draft, options);
    if (spec.allowScripts) await runInstallScripts(draft, { env: inheritedVariables(), signal });
    if (!canStart(ref, draft))
      throw new PackageError(
        "its program is not among its files; if an install script makes it, set package.allowScripts",
      );
    if (existsSync(folder) && !canStart(ref, folder)) {
      // Not removed, since the server may have kept its data there.
      const aside = `${folder}.damaged-${Date.now()}`;
      await rename(folder, aside).catch(except("ENOENT"));
      say(`The earlier install of ${ref.requirement} could not start, and was moved to ${aside}`);
    }
    await rename(draft, folder).catch(except("ENOTEMPTY"));
  });
  const scripted = ref.ecosystem === "npm" && !spec.allowScripts ? scriptedPackages(lock) : [];
  if (scripted.length > 0)
    say(
      `The install scripts of ${scripted.join(", ")} were not run; if ${ref.name} fails without them, set package.allowScripts`,
    );
}
