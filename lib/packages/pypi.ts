import { globSync } from "node:fs";
import { readFile, realpath, writeFile } from "node:fs/promises";
import { basename, join } from "node:path";
import { normalizedName, type PackageRef } from "../../crds/package-ref.ts";
import { type PackageManager, type PackageOptions, runIn } from "./manager.ts";

const LOCK_FILE = "requirements.txt";
const PYTHON = "venv/bin/python";
/** MCP's own SDK needs 3.10, and some systems' first Python is older. `UV_PYTHON` chooses another. */
const OLDEST_PYTHON = ">=3.10";
const HASHED = /^[a-z0-9][a-z0-9-]*==[\w.!+]+( ; [^\n]*?)?( +--hash=sha(256|384|512):[0-9a-f]+)+$/;

async function makeEnvironment(folder: string, options: PackageOptions): Promise<void> {
  const env = { UV_PYTHON: OLDEST_PYTHON, ...options.env };
  await runIn(folder, ["uv", "venv", "--quiet", "--no-project", "--relocatable", "venv"], { ...options, env });
}

/** Building from source would run the package's code. */
function uvPip(folder: string, args: string[], options: PackageOptions): Promise<string> {
  const index = options.registry ? [`--default-index=${options.registry}`] : [];
  return runIn(
    folder,
    ["uv", "pip", ...args, `--python=${PYTHON}`, "--only-binary=:all:", "--color=never", ...index],
    options,
  );
}

/** RECORD lists each file that a distribution installed, from site-packages. */
async function programsOf({ name }: PackageRef, folder: string): Promise<string[]> {
  const isOwn = (path: string): boolean => normalizedName("pypi", basename(path).split("-")[0] ?? "") === name;
  const own = globSync("venv/lib/*/site-packages/*.dist-info", { cwd: folder }).find(isOwn);
  const record = own ? await readFile(join(folder, own, "RECORD"), "utf8") : "";
  return [...record.matchAll(/^(?:\.\.\/)+bin\/([^/,]+),/gm)].map(([, program = ""]) => program);
}

export const pypi: PackageManager = {
  programs: "venv/bin",

  async lock({ requirement }: PackageRef, folder: string, options: PackageOptions): Promise<string> {
    await Promise.all([makeEnvironment(folder, options), writeFile(join(folder, "requirements.in"), requirement)]);
    const flags = ["--universal", "--generate-hashes", "--no-header", "--no-annotate"];
    return uvPip(folder, ["compile", "requirements.in", ...flags], options);
  },

  unhashedEntry(lock: string): string | undefined {
    const entries = lock.replaceAll("\\\n", "").trim().split("\n");
    return entries.find((entry) => !HASHED.test(entry))?.split(" ")[0];
  },

  async install(ref: PackageRef, lock: string, folder: string, options: PackageOptions): Promise<string[]> {
    await Promise.all([makeEnvironment(folder, options), writeFile(join(folder, LOCK_FILE), lock)]);
    const python = await realpath(join(folder, PYTHON));
    await uvPip(folder, ["install", "-r", LOCK_FILE, "--require-hashes", "--no-deps", "--link-mode=copy"], options);
    // A read-only install would be compiled again by each process. uv's own option would run packages' .pth files.
    const compile = "import compileall; compileall.compile_dir('venv/lib', quiet=2)";
    await runIn(folder, [python, "-I", "-S", "-c", compile], options);
    return programsOf(ref, folder);
  },
};
