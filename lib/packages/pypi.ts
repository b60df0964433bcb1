import { globSync } from "node:fs";
import { readFile, realpath, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { normalizedName, type PackageRef } from "../../crds/package-ref.ts";
import { PackageError, type PackageManager, type PackageOptions, type Programs, runIn } from "./manager.ts";

const LOCK_FILE = "requirements.txt";
const PYTHON = "venv/bin/python";
const OWN_PYTHON = `--python=${PYTHON}`;
/** Building from source would run the package's code. */
const WHEELS_ONLY = "--only-binary=:all:";
/** MCP's own SDK needs 3.10, and some systems' first Python is older. `UV_PYTHON` chooses another. */
const OLDEST_PYTHON = ">=3.10";
const HASHED = /^[a-z0-9][a-z0-9-]*==[\w.!+]+( ; [^\n]*?)?( +--hash=sha(256|384|512):[0-9a-f]+)+$/;

async function uvIn(folder: string, args: string[], options: PackageOptions): Promise<string> {
  // uv reads the nearest such file, and anyone may have left one in the temporary folder above.
  await writeFile(join(folder, "uv.toml"), "");
  const env = { ...options.env, ...(options.registry && { UV_DEFAULT_INDEX: options.registry }) };
  return runIn(folder, ["uv", ...args, "--color=never"], { ...options, env });
}

async function makeEnvironment(folder: string, options: PackageOptions): Promise<void> {
  const env = { UV_PYTHON: OLDEST_PYTHON, ...options.env };
  await uvIn(folder, ["venv", "--quiet", "--no-project", "--relocatable", "venv"], { ...options, env });
}

async function compile(folder: string, requirement: string, flags: string[], options: PackageOptions): Promise<string> {
  await writeFile(join(folder, "requirements.in"), requirement);
  const plain = ["--no-header", "--no-annotate", "--no-emit-index-url", "--no-emit-find-links"];
  return uvIn(folder, ["pip", "compile", "requirements.in", "--universal", WHEELS_ONLY, ...plain, ...flags], options);
}

/** uv adds the user's exceptions to `WHEELS_ONLY`, and no flag takes them away. `python` is the flag that chooses one. */
async function refuseSourceBuilds(folder: string, python: string, options: PackageOptions): Promise<void> {
  const inForce = await compile(folder, "", [python, "--emit-build-options"], options);
  if (inForce.trim() !== "--only-binary :all:")
    throw new PackageError(
      "your uv.toml lets uv build from source, which runs a package's code; remove its no-binary and only-binary settings, or set UV_NO_CONFIG=1",
    );
}

/** The requirements that uv resolves this one to, with none of a package's code run. */
export async function resolveWheels(
  folder: string,
  requirement: string,
  [python, ...flags]: [python: string, ...flags: string[]],
  options: PackageOptions,
): Promise<string> {
  await refuseSourceBuilds(folder, python, options);
  return compile(folder, requirement, [python, "--no-emit-build-options", ...flags], options);
}

/** RECORD lists each file that a distribution installed, from site-packages. */
async function programsOf({ name }: PackageRef, folder: string): Promise<Programs> {
  const isOwn = (path: string): boolean => normalizedName("pypi", basename(path).split("-")[0] ?? "") === name;
  const own = globSync("venv/lib/*/site-packages/*.dist-info", { cwd: folder }).find(isOwn);
  const record = own ? await readFile(join(folder, own, "RECORD"), "utf8") : "";
  return new Map([...record.matchAll(/^(?:\.\.\/)+bin\/([^/,]+),/gm)].map(([file, program = ""]) => [program, file]));
}

export const pypi: PackageManager = {
  programs: "venv/bin",
  interpreter: PYTHON,

  async lock({ requirement }: PackageRef, folder: string, options: PackageOptions): Promise<string> {
    await makeEnvironment(folder, options);
    return resolveWheels(folder, requirement, [OWN_PYTHON, "--generate-hashes"], options);
  },

  unhashedEntry(lock: string): string | undefined {
    const entries = lock.replaceAll("\\\n", "").trim().split("\n");
    return entries.find((entry) => !HASHED.test(entry))?.split(" ")[0];
  },

  async install(ref: PackageRef, lock: string, folder: string, options: PackageOptions): Promise<Programs> {
    await Promise.all([makeEnvironment(folder, options), writeFile(join(folder, LOCK_FILE), lock)]);
    const python = await realpath(join(folder, PYTHON));
    await refuseSourceBuilds(folder, OWN_PYTHON, options);
    const flags = [
      OWN_PYTHON,
      WHEELS_ONLY,
      "--require-hashes",
      "--no-deps",
      "--link-mode=copy",
      "--no-compile-bytecode",
    ];
    await uvIn(folder, ["pip", "install", "-r", LOCK_FILE, ...flags], options);
    // A read-only install would be compiled again by each process. uv's own option would run packages' .pth files.
    const script = "import compileall; compileall.compile_dir('venv/lib', quiet=2)";
    await runIn(folder, [python, "-I", "-S", "-c", script], options);
    return programsOf(ref, folder);
  },
};
