import "../../lib/crash.ts";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { PackageSpec } from "../../crds/package.ts";
import { packageRefOf } from "../../crds/package-ref.ts";
import {
  INSTALLER_FILES,
  LOCK_LINE_PREFIX,
  packageRefusal,
  packLock,
  type RegistrySettings,
  unpackLock,
} from "../../lib/channel/package-installer.ts";
import { PackageError, type PackageOptions } from "../../lib/packages/manager.ts";
import { runInstallScripts } from "../../lib/packages/npm.ts";
import { installPackage, lockIdOf, lockPackage } from "../../lib/packages/packages.ts";
import { baseEnvironment, registryEnvironment } from "./environment.ts";

const USAGE = "usage: package-installer lock PACKAGE SETTINGS | install PACKAGE LOCK_ID INPUTS FOLDER | scripts FOLDER";

// The server may run as another user.
process.umask(0o022);
const home = mkdtempSync(join(tmpdir(), "hangar-home-"));
// A container's first process has no default handler.
process.on("SIGTERM", () => process.exit(143));

async function optionsFor(spec: PackageSpec, json: string): Promise<PackageOptions> {
  const settings = JSON.parse(json) as RegistrySettings;
  const { ecosystem } = packageRefOf(spec);
  const registry = settings.registries[ecosystem];
  // A Deployment goes on making pods for a spec that has since been refused.
  const refusal = packageRefusal(settings, ecosystem, spec.allowScripts);
  if (refusal || !registry) throw new PackageError(refusal);
  return { registry: registry.url, env: await registryEnvironment(registry, settings, home) };
}

async function printLock(spec: PackageSpec, settings: string): Promise<void> {
  const lock = await lockPackage(packageRefOf(spec), await optionsFor(spec, settings));
  process.stdout.write(`${LOCK_LINE_PREFIX}${packLock(lock)}\n`);
}

async function install(spec: PackageSpec, lockId: string, inputs: string, folder: string): Promise<void> {
  const lock = unpackLock(readFileSync(join(inputs, INSTALLER_FILES.lock)));
  if (lockIdOf(lock) !== lockId) throw new PackageError(`the pod's copy of the lock is not ${lockId}`);
  // Init containers can run again, and what a script left here must not steer a program that has the credential.
  for (const name of readdirSync(folder)) rmSync(join(folder, name), { recursive: true, force: true });
  const options = await optionsFor(spec, readFileSync(join(inputs, INSTALLER_FILES.settings), "utf8"));
  await installPackage(spec, lock, folder, options);
}

function run([verb, first = "", second = "", inputs, folder]: string[]): Promise<void> {
  if (verb === "lock" && second) return printLock(JSON.parse(first) as PackageSpec, second);
  if (verb === "install" && inputs && folder) return install(JSON.parse(first) as PackageSpec, second, inputs, folder);
  if (verb === "scripts" && first) return runInstallScripts(first, { env: baseEnvironment(home) });
  throw new Error(USAGE);
}

try {
  await run(process.argv.slice(2));
} catch (error) {
  // Plain text, since the kubelet makes it the container's termination message, which status quotes.
  process.stderr.write(`${(error as Error).message}\n`);
  process.exitCode = 1;
} finally {
  rmSync(home, { recursive: true, force: true });
}
