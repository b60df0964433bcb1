import { execFileSync } from "node:child_process";
import { existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { condaPackage } from "../support/conda.ts";

const PUBLISHED = join(import.meta.dirname, "published");
const MODULES = join(PUBLISHED, "node_modules");

export const CONDA_VERSIONS = { python: "3.12", mcp: "1.28.1", fastmcp: "3.1.0" };

/** Something that a cell needs is not on this machine. The cell is shown as not run. */
export class Unavailable extends Error {}

export function onPath(...names: string[]): string {
  const paths = (process.env.PATH ?? "").split(delimiter).flatMap((folder) => names.map((name) => join(folder, name)));
  const found = paths.find((path) => existsSync(path));
  if (!found) throw new Unavailable(`there is no ${names[0]} on PATH; install it`);
  return found;
}

/** Runs `install` unless the folder already holds what `pins` describes. */
function ensure(folder: string, pins: string, install: () => void): void {
  const stamp = join(folder, ".installed");
  if (existsSync(stamp) && readFileSync(stamp, "utf8") === pins) return;
  rmSync(folder, { recursive: true, force: true });
  install();
  writeFileSync(stamp, pins);
}

const run = (command: string, args: string[]) => execFileSync(command, args, { cwd: PUBLISHED, stdio: [0, 2, 2] });

/** A file of the suite's own npm packages, which are installed on first use. */
export function npmFile(file: string): string {
  ensure(MODULES, readFileSync(join(PUBLISHED, "package-lock.json"), "utf8"), () =>
    run("npm", ["ci", "--ignore-scripts", "--no-audit", "--no-fund"]),
  );
  return join(MODULES, file);
}

/** A program from conda-forge, which is installed on first use. */
export async function condaProgram(name: string): Promise<string> {
  const { python, mcp, fastmcp } = CONDA_VERSIONS;
  const programs = condaPackage("python", python, `mcp=${mcp}`, `fastmcp=${fastmcp}`);
  if (programs.skip) throw new Unavailable(programs.skip);
  return join(await programs.install(), name);
}

/** The name of an npm package, with the version that the suite or the project pins. */
export function pinned(name: string): string {
  const [own, root] = [PUBLISHED, join(import.meta.dirname, "../..")].map((folder) =>
    JSON.parse(readFileSync(join(folder, "package.json"), "utf8")),
  );
  return `\`${name}\` ${own.dependencies[name] ?? root.devDependencies[name]}`;
}
