import { execFileSync } from "node:child_process";
import { existsSync, mkdirSync, rmSync, writeFileSync } from "node:fs";
import { delimiter, join } from "node:path";
import { until } from "./wait.ts";

const canInstall = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "micromamba")));

/** A program from conda-forge, which is installed on first use. */
export function condaPackage(name: string, version: string) {
  // Not below a home folder, which the user nobody may be unable to read.
  const prefix = `/var/tmp/hangar-gate-${process.getuid!()}-${name}-${version}`;
  const stamp = join(prefix, ".installed");
  return {
    /** A test's `skip` option. Under CI it is false, so that the test fails. */
    skip:
      !existsSync(stamp) &&
      !canInstall &&
      !process.env.CI &&
      `${name} is installed with micromamba, which is not on PATH`,

    /** Gives the folder of its programs. Test files run side by side, so one installs and the others wait. */
    async install() {
      if (existsSync(stamp)) return join(prefix, "bin");
      const lock = `${prefix}.lock`;
      await until(() => (mkdirSync(lock), true), { timeoutMs: 300_000 });
      try {
        if (!existsSync(stamp)) {
          rmSync(prefix, { recursive: true, force: true });
          const source = ["--override-channels", "-c", "conda-forge", `${name}=${version}`];
          execFileSync("micromamba", ["create", "-qy", "-p", prefix, ...source], { stdio: ["ignore", 2, 2] });
          writeFileSync(stamp, "");
        }
      } finally {
        rmSync(lock, { recursive: true });
      }
      return join(prefix, "bin");
    },
  };
}
