import { execFile, spawnSync } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";
import { condaPackage } from "../conda.ts";
import { installOnce, prefixOf } from "../install-once.ts";

// Debian's packages are only unpacked, so they need no root and start no service.
// The package lists are their own, since a fresh machine has none and only root may update the system's.
const APT = 'apt-get -qq -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache"';

function debianPackage(name: string, program = name) {
  const steps = [
    'mkdir "$0" && cd "$0"',
    "mkdir -p apt/lists/partial apt/cache",
    `${APT} update`,
    `${APT} download ${name}`,
    `dpkg-deb --extract ${name}_*.deb .`,
    `rm -r apt ${name}_*.deb`,
    `test -x usr/bin/${program}`,
  ];
  return {
    async install() {
      await installOnce(prefixOf(name), steps.join(" && "));
      return join(prefixOf(name), "usr/bin");
    },
  };
}

// conda-forge's Prometheus lacks promtool.
const PROMETHEUS = debianPackage("prometheus", "promtool");
const TOOLS = {
  actionlint: condaPackage("actionlint", "1", "shellcheck"),
  "docker-registry": debianPackage("docker-registry"),
  skopeo: condaPackage("skopeo", "1"),
  helm: condaPackage("kubernetes-helm", "4"),
  prometheus: PROMETHEUS,
  promtool: PROMETHEUS,
  // Argo CD's interpreter implements this version.
  "lua5.1": condaPackage("lua", "5.1"),
};

export async function run(program: string, args: string[], input = ""): Promise<string> {
  const running = promisify(execFile)(program, args, { maxBuffer: 64 * 1024 * 1024 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

/** From PATH, or else installed. With neither it gives nothing, and says so. In CI that is a failure. */
export async function findTool(name: keyof typeof TOOLS): Promise<string | undefined> {
  if (!spawnSync(name, ["--help"]).error) return name;
  try {
    return join(await TOOLS[name].install(), name === "lua5.1" ? "lua" : name);
  } catch (error: any) {
    if (process.env.CI) throw error;
    console.error(`\n*** NO ${name}, SO WHAT NEEDS IT IS SKIPPED: ${error.stderr || error.message}\n`);
    return undefined;
  }
}
