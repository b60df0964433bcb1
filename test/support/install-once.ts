import { execFile } from "node:child_process";
import { existsSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";

/** Not below a home folder, which the user nobody may be unable to read. */
export const prefixOf = (name: string) => `/var/tmp/hangar-gate-${process.getuid!()}-${name}`;

export const isInstalled = (prefix: string) => existsSync(join(prefix, ".installed"));

/** Runs a shell command that fills the folder `$0`. Test files run side by side, so one installs and the others wait. */
export async function installOnce(prefix: string, command: string): Promise<void> {
  if (isInstalled(prefix)) return;
  const script = `[ -f "$0/.installed" ] || { rm -rf "$0" && ${command} && touch "$0/.installed"; }`;
  await promisify(execFile)("flock", [`${prefix}.lock`, "sh", "-c", script, prefix], { maxBuffer: Infinity });
}
