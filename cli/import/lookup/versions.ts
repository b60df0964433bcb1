import semver from "semver";
import { isRecord } from "../../../crds/schema.ts";
import { messageOf } from "../../../lib/logger.ts";
import { inEmptyFolder, type PackageOptions } from "../../../lib/packages/manager.ts";
import { npmIn } from "../../../lib/packages/npm.ts";
import { resolveWheels } from "../../../lib/packages/pypi.ts";
import { managerEnvironment } from "../../run/packages/manager-environment.ts";
import type { WantedPackage } from "../unwrap/runners.ts";

export interface Registries {
  npm?: string;
  pypi?: string;
}

export const REGISTRY_VARIABLES = { npm: "npm_config_registry", pypi: "UV_DEFAULT_INDEX" } as const;

/** What npm and uv say may hold the user's credentials, so each of their messages is put in other words. */
function reworded(program: string, reword: (message: string) => string): (error: unknown) => never {
  return (error) => {
    const message = messageOf(error);
    throw new Error(message.startsWith(`${program} says:`) ? reword(message) : message);
  };
}

function npmFailure(message: string): string {
  const [, code] = /\bcode (\w{1,40})\b/.exec(message) ?? [];
  return /\bE?404\b/.test(message)
    ? "the registry has no such package"
    : `npm view failed${code ? ` with ${code}` : ""}`;
}

function uvFailure(message: string): string {
  const isMissing = /No solution|unsatisfiable|wheel/i.test(message);
  return isMissing ? "the index has no such release with a wheel" : "uv could not read the index";
}

async function npmVersion({ name, wanted }: WantedPackage, folder: string, options: PackageOptions): Promise<string> {
  const args = ["view", "--json", name, "name", "versions", "dist-tags"];
  const printed = await npmIn(folder, args, options, { fetch_retries: "0" }).catch(reworded("npm", npmFailure));
  const [answer] = [/^\s*[[{]/.test(printed) ? (JSON.parse(printed) as unknown) : undefined].flat();
  if (!isRecord(answer)) throw new Error("the registry has no such release");
  const tags = new Map(Object.entries(isRecord(answer["dist-tags"]) ? answer["dist-tags"] : {}));
  const range = semver.validRange(wanted);
  const tagged = semver.valid(String(tags.get(range === null ? wanted : "latest")));
  // As npm does, this prefers `latest` to a higher version that was never given that tag.
  if (tagged && (range === null || semver.satisfies(tagged, range))) return tagged;
  const highest = range !== null && semver.maxSatisfying([answer.versions].flat().map(String), range);
  if (highest) return highest;
  throw new Error("the registry has no such release");
}

async function pypiVersion({ name, wanted }: WantedPackage, folder: string, options: PackageOptions): Promise<string> {
  const printed = await resolveWheels(folder, name + wanted, ["--python-version=3.13", "--no-deps"], options).catch(
    reworded("uv", uvFailure),
  );
  const [, version] = /^[\w.-]+==([\w.!+]+)/m.exec(printed) ?? [];
  if (version) return version;
  throw new Error("the index has no such release with a wheel");
}

/** The version, if the command line already gives an exact one. */
export function writtenVersion({ ecosystem, wanted }: WantedPackage): string | undefined {
  return ecosystem === "npm" ? (semver.clean(wanted) ?? undefined) : /^===?\s*(\d[\w.!+]*)$/.exec(wanted)?.[1];
}

/** The newest release that fits. Yanked ones and prereleases are passed over, unless they are asked for. */
export function newestVersion(wanted: WantedPackage, registries: Registries, signal: AbortSignal): Promise<string> {
  // As in an install, so that both ask the same registry.
  const options = { registry: registries[wanted.ecosystem], env: managerEnvironment(), signal };
  return inEmptyFolder((folder) => (wanted.ecosystem === "npm" ? npmVersion : pypiVersion)(wanted, folder, options));
}
