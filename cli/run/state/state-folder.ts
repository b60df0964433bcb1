import { homedir } from "node:os";
import { isAbsolute, join, relative, resolve, sep } from "node:path";
import { sha256 } from "../../../policy/hash.ts";
import { UsageError } from "../../command.ts";

/** The same paths, in any order and from any working folder, give the same default. */
export function stateFolderOf(given: string | undefined, paths: readonly string[]): string {
  const absolute = [...new Set(paths.map((path) => resolve(path)))].sort();
  const { XDG_STATE_HOME = "" } = process.env;
  const base = isAbsolute(XDG_STATE_HOME) ? XDG_STATE_HOME : join(homedir(), ".local", "state");
  const folder = resolve(given ?? join(base, "hangar-gate", sha256(JSON.stringify(absolute)).slice(0, 16)));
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
