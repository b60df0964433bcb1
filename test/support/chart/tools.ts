import { execFile, spawnSync } from "node:child_process";
import { mkdirSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { promisify } from "node:util";

const CACHE = process.env.TESTCLUSTER_CACHE ?? join(tmpdir(), "testcluster");
const conda = (spec: string) => `micromamba create --yes --quiet --prefix "$PWD/usr" --channel conda-forge ${spec}`;
// Debian's packages are only unpacked, so they need no root and start no service.
// The package lists are their own, since a fresh machine has none and only root may update the system's.
const APT = 'apt-get -qq -o Dir::State::Lists="$PWD/apt/lists" -o Dir::Cache="$PWD/apt/cache"';
const debian = (name: string, program = name) =>
  [
    "mkdir -p apt/lists/partial apt/cache",
    `${APT} update`,
    `${APT} download ${name}`,
    `dpkg-deb --extract ${name}_*.deb .`,
    `rm -r apt ${name}_*.deb`,
    `test -x usr/bin/${program}`,
  ].join(" && ");
// conda-forge's Prometheus lacks promtool.
const PROMETHEUS = debian("prometheus", "promtool");
const TOOLS = {
  actionlint: { folder: "actionlint", install: conda("actionlint shellcheck") },
  "docker-registry": { folder: "registry", install: debian("docker-registry") },
  skopeo: { folder: "skopeo", install: conda("skopeo") },
  helm: { folder: "helm", install: conda("kubernetes-helm=4") },
  prometheus: { folder: "prometheus", install: PROMETHEUS },
  promtool: { folder: "prometheus", install: PROMETHEUS },
  // Argo CD's interpreter implements this version.
  "lua5.1": { folder: "lua", install: `${conda("lua=5.1")} && ln -s lua usr/bin/lua5.1` },
};

export async function run(program: string, args: string[], input = ""): Promise<string> {
  const running = promisify(execFile)(program, args, { maxBuffer: 64 * 1024 * 1024 });
  running.child.stdin?.on("error", () => {}).end(input);
  return (await running).stdout;
}

/** From PATH, or else installed into the cache. With neither it gives nothing, and says so. In CI that is a failure. */
export async function findTool(name: keyof typeof TOOLS): Promise<string | undefined> {
  if (!spawnSync(name, ["--help"]).error) return name;
  const prefix = join(CACHE, TOOLS[name].folder);
  const script = `[ -f "$0/.installed" ] || { rm -rf "$0" && mkdir "$0" && cd "$0" && ${TOOLS[name].install} && touch .installed; }`;
  try {
    mkdirSync(CACHE, { recursive: true });
    await run("flock", [`${prefix}.lock`, "sh", "-c", script, prefix]);
    return join(prefix, "usr/bin", name);
  } catch (error: any) {
    if (process.env.CI) throw error;
    console.error(`\n*** NO ${name}, SO WHAT NEEDS IT IS SKIPPED: ${error.stderr || error.message}\n`);
    return undefined;
  }
}
