import { readFile, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import type { PackageRef } from "../../crds/package-ref.ts";
import { type PackageManager, type PackageOptions, type Programs, runIn } from "./manager.ts";

const LOCK_FILE = "package-lock.json";

/** As variables, since an npm that does not know one of them passes over it. They win over any .npmrc. */
const SETTINGS = {
  audit: "false",
  fund: "false",
  update_notifier: "false",
  global: "false",
  location: "project",
  dry_run: "false",
  bin_links: "true",
  package_lock: "true",
  package_lock_only: "false",
  lockfile_version: "3",
  ignore_scripts: "true",
  // A lock then names no host, and holds at any mirror.
  omit_lockfile_registry_resolved: "true",
  // Fetching from Git runs the dependency's own scripts, and a URL leads away from the registry.
  git: "false",
  allow_git: "none",
  allow_remote: "none",
  // By default npm tries a registry that is down for over a minute.
  fetch_retry_mintimeout: "1000",
  fetch_retry_maxtimeout: "4000",
};

interface LockEntry {
  integrity?: string;
  resolved?: string;
  /** It is inside another entry's archive. */
  inBundle?: boolean;
  hasInstallScript?: boolean;
  optional?: boolean;
}

function entriesOf(lock: string): [path: string, LockEntry][] {
  const { packages } = JSON.parse(lock) as { packages: Record<string, LockEntry> };
  return Object.entries(packages).filter(([path]) => path !== "");
}

/** The packages in a lock that have install scripts, less those that the server can do without. */
export function scriptedPackages(lock: string): string[] {
  const scripted = entriesOf(lock).filter(([, { hasInstallScript, optional }]) => hasInstallScript && !optional);
  return [...new Set(scripted.map(([path]) => path.replace(/^.*node_modules\//, "")))];
}

/** Gives what npm printed. */
export function npmIn(
  folder: string,
  args: string[],
  options: PackageOptions,
  more: Record<string, string> = {},
): Promise<string> {
  const { registry, env } = options;
  const settings = Object.entries({ ...SETTINGS, ...(registry && { registry }), ...more });
  const own = new Map(settings.map(([name, value]) => [`npm_config_${name}`, value]));
  const others = Object.entries(env).filter(([name]) => !own.has(name.toLowerCase().replaceAll("-", "_")));
  // Without the flag, a package.json in a folder above can claim this one, and bring its own .npmrc.
  return runIn(folder, ["npm", ...args, "--workspaces=false"], {
    ...options,
    env: Object.fromEntries([...others, ...own]),
  });
}

function writeProject(folder: string, { name, version }: PackageRef): Promise<void> {
  const project = { name: "mcp-server", private: true, dependencies: { [name]: version } };
  return writeFile(join(folder, "package.json"), JSON.stringify(project));
}

export const npm: PackageManager = {
  programs: "node_modules/.bin",

  async lock(ref: PackageRef, folder: string, options: PackageOptions): Promise<string> {
    await writeProject(folder, ref);
    try {
      await npmIn(folder, ["install", "--package-lock-only", "--prefer-online"], options);
    } catch (error) {
      // To read a shrinkwrap or a bundle, npm fetches the registry's own archive, which it takes for a URL unless it
      // is installing. A true URL is refused again.
      if (!(error as Error).message.includes("EALLOWREMOTE")) throw error;
      await npmIn(folder, ["install"], options);
    }
    return readFile(join(folder, LOCK_FILE), "utf8");
  },

  unhashedEntry(lock: string): string | undefined {
    const isHashed = ({ integrity, resolved, inBundle }: LockEntry): boolean =>
      Boolean(inBundle ?? (integrity && !resolved));
    return entriesOf(lock).find(([, entry]) => !isHashed(entry))?.[0];
  },

  async install(ref: PackageRef, lock: string, folder: string, options: PackageOptions): Promise<Programs> {
    await Promise.all([writeProject(folder, ref), writeFile(join(folder, LOCK_FILE), lock)]);
    await npmIn(folder, ["ci"], options);
    const manifest = await readFile(join(folder, "node_modules", ref.name, "package.json"), "utf8");
    const { bin = {} } = JSON.parse(manifest) as { bin?: string | Record<string, string> };
    const files = Object.entries(typeof bin === "string" ? { [ref.name]: bin } : bin);
    return new Map(files.map(([name, file]) => [basename(name), file]));
  },
};

/** Runs the scripts that `installPackage` left out. It needs no registry, so give it no way to one. */
export async function runInstallScripts(folder: string, options: PackageOptions): Promise<void> {
  await npmIn(folder, ["rebuild"], options, { ignore_scripts: "false", dangerously_allow_all_scripts: "true" });
}
