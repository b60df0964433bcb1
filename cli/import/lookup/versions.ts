import { execFile } from "node:child_process";
import semver from "semver";
import { isRecord } from "../../../crds/schema.ts";
import type { WantedPackage } from "../unwrap/runners.ts";

export interface Registries {
  npm?: string;
  pypi?: string;
}

interface Outcome {
  stdout: string;
  stderr: string;
}

export const REGISTRY_VARIABLES = { npm: "npm_config_registry", pypi: "UV_DEFAULT_INDEX" } as const;
const MAX_OUTPUT_BYTES = 16 * 1024 * 1024;

/** The package managers know the user's registries, credentials and proxies. What they print may hold those, so no error repeats it. */
function ask(program: string, args: string[], env: object, signal: AbortSignal, input = ""): Promise<Outcome> {
  return new Promise((resolve, reject) => {
    const options = { env: { ...process.env, ...env }, signal, maxBuffer: MAX_OUTPUT_BYTES };
    const child = execFile(program, args, options, (error, stdout, stderr) => {
      if (error?.code === "ENOENT") reject(new Error(`${program} is not installed`));
      else if (signal.aborted) reject(signal.reason);
      else resolve({ stdout, stderr });
    });
    child.stdin?.on("error", () => {}).end(input);
  });
}

async function npmVersion(
  { name, wanted }: WantedPackage,
  registry: string | undefined,
  signal: AbortSignal,
): Promise<string> {
  const env = {
    npm_config_update_notifier: "false",
    npm_config_fetch_retries: "0",
    ...(registry && { [REGISTRY_VARIABLES.npm]: registry }),
  };
  const { stdout } = await ask("npm", ["view", "--json", name, "name", "versions", "dist-tags"], env, signal);
  const [answer] = [/^\s*[[{]/.test(stdout) ? (JSON.parse(stdout) as unknown) : undefined].flat();
  if (!isRecord(answer) || answer.error) {
    const code =
      isRecord(answer) && isRecord(answer.error) ? /^\w{1,40}$/.exec(String(answer.error.code))?.[0] : undefined;
    throw new Error(
      code === "E404" ? "the registry has no such package" : `npm view failed${code ? ` with ${code}` : ""}`,
    );
  }
  const tags = new Map(Object.entries(isRecord(answer["dist-tags"]) ? answer["dist-tags"] : {}));
  const range = semver.validRange(wanted);
  const tagged = semver.valid(String(tags.get(range === null ? wanted : "latest")));
  // As npm does, this prefers `latest` to a higher version that was never given that tag.
  if (tagged && (range === null || semver.satisfies(tagged, range))) return tagged;
  const highest = range !== null && semver.maxSatisfying([answer.versions].flat().map(String), range);
  if (highest) return highest;
  throw new Error("the registry has no such release");
}

async function pypiVersion(
  { name, wanted }: WantedPackage,
  index: string | undefined,
  signal: AbortSignal,
): Promise<string> {
  // With wheels alone, none of the package's code runs.
  const flags = [
    "--no-deps",
    "--only-binary=:all:",
    "--universal",
    "--python-version=3.13",
    "--no-header",
    "--no-annotate",
  ];
  const env = index ? { [REGISTRY_VARIABLES.pypi]: index } : {};
  const { stdout, stderr } = await ask(
    "uv",
    ["pip", "compile", ...flags, "--color=never", "-"],
    env,
    signal,
    name + wanted,
  );
  const [, version] = /^[\w.-]+==([\w.!+]+)/m.exec(stdout) ?? [];
  if (version) return version;
  throw new Error(
    stderr.includes("No solution") ? "the index has no such release with a wheel" : "uv could not read the index",
  );
}

/** The version, if the command line already gives an exact one. */
export function writtenVersion({ ecosystem, wanted }: WantedPackage): string | undefined {
  return ecosystem === "npm" ? (semver.clean(wanted) ?? undefined) : /^===?\s*(\d[\w.!+]*)$/.exec(wanted)?.[1];
}

/** The newest release that fits. Yanked ones and prereleases are passed over, unless they are asked for. */
export function newestVersion(wanted: WantedPackage, registries: Registries, signal: AbortSignal): Promise<string> {
  return (wanted.ecosystem === "npm" ? npmVersion : pypiVersion)(wanted, registries[wanted.ecosystem], signal);
}
