import { existsSync } from "node:fs";
import { delimiter, join } from "node:path";
import { installOnce, isInstalled, prefixOf } from "./install-once.ts";

const canInstall = (process.env.PATH ?? "").split(delimiter).some((folder) => existsSync(join(folder, "micromamba")));

/** A program from conda-forge, which is installed on first use. `beside` are more packages, as `name=version`. */
export function condaPackage(name: string, version: string, ...beside: string[]) {
  const prefix = prefixOf([name, version, ...beside].join("-").replaceAll("=", "-"));
  const specs = [`${name}=${version}`, ...beside].join(" ");
  return {
    /** A test's `skip` option. Under CI it is false, so that the test fails. */
    skip:
      !isInstalled(prefix) &&
      !canInstall &&
      !process.env.CI &&
      `${name} is installed with micromamba, which is not on PATH`,

    /** Gives the folder of its programs. */
    async install() {
      await installOnce(prefix, `micromamba create -qy -p "$0" --override-channels -c conda-forge ${specs}`);
      return join(prefix, "bin");
    },
  };
}
