import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { ROOT } from "../../scripts/bundle.ts";

/** The commit of the last release. */
const RELEASED = "b751e73";

/** Builds the last release from this repository's history, with its own dependencies, and gives its folder. */
export function buildRelease(): string {
  const folder = mkdtempSync(join(tmpdir(), "hangar-release-"));
  process.once("exit", () => rmSync(folder, { recursive: true, force: true }));
  const input = execFileSync("git", ["archive", RELEASED], { cwd: ROOT, maxBuffer: 2 ** 28 });
  execFileSync("tar", ["-x"], { cwd: folder, input });
  execFileSync("npm", ["run", "image"], { cwd: folder, stdio: ["ignore", "inherit", "inherit"] });
  return folder;
}
