import { lstatSync, mkdirSync } from "node:fs";
import { homedir, tmpdir } from "node:os";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { sha256 } from "../../../policy/hash.ts";
import { UsageError } from "../../command.ts";

/** A container may run as a uid that has no passwd entry and no `HOME`. */
function homeFolder(): string {
  try {
    return homedir();
  } catch {
    return "";
  }
}

/** Anyone can make a folder of this name first, and could then read the keys or plant approvals. */
function ownTemporaryFolder(): string {
  const uid = process.getuid?.();
  const folder = join(tmpdir(), `hangar-gate-${uid}`);
  try {
    mkdirSync(folder, { mode: 0o700 });
  } catch {
    // It is there already, or nothing can be stored, of which each store warns.
  }
  const found = lstatSync(folder, { throwIfNoEntry: false });
  if (found && (!found.isDirectory() || found.uid !== uid || (found.mode & 0o077) !== 0))
    throw new UsageError(`there is no home folder, and ${folder} is not this user's alone; set --state-dir`);
  return folder;
}

/** Holds the default state folders, and the installed packages. */
export function stateBase(): string {
  const { XDG_STATE_HOME = "" } = process.env;
  if (isAbsolute(XDG_STATE_HOME)) return join(XDG_STATE_HOME, "hangar-gate");
  const home = homeFolder();
  return home ? join(home, ".local", "state", "hangar-gate") : ownTemporaryFolder();
}

/** The same paths, in any order and from any working folder, give the same default. */
export function stateFolderOf(given: string | undefined, paths: readonly string[]): string {
  const absolute = [...new Set(paths.map((path) => resolve(path)))].sort();
  const folder = resolve(given ?? join(stateBase(), sha256(JSON.stringify(absolute)).slice(0, 16)));
  // A step that starts with a dot leads out of the path, or into a hidden folder, which is not read.
  const holder = absolute.find(
    (path) =>
      !relative(path, folder)
        .split(sep)
        .some((step) => step.startsWith(".")),
  );
  if (holder) throw new UsageError(`the state folder ${folder} is inside -f ${holder}; name another with --state-dir`);
  return folder;
}
