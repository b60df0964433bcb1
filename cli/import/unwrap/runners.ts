import type { Ecosystem } from "../../../crds/package-ref.ts";
import { shownName } from "../sensitive.ts";
import { leadingOptions, programName } from "./words.ts";

/** A package as a command line asks for it. */
export interface WantedPackage {
  ecosystem: Ecosystem;
  /** With any extras. */
  name: string;
  /** A version, a range or a tag, as its ecosystem writes one. Empty for the newest. */
  wanted: string;
  bin?: string;
  /** Whether it asks for a certain Python. */
  choosesPython?: boolean;
}

interface Runner {
  ecosystem: Ecosystem;
  starts: string[];
  /** Those that name the package, after which the first word is one of its programs. */
  packageFlags: string[];
  /** Those that make no difference once the package is installed, without and with a value. */
  switches: string[];
  settings: string[];
}

const QUIET = ["-q", "--quiet", "--silent"];
const RUNNERS: Runner[] = [
  {
    ecosystem: "npm",
    starts: ["npx", "bunx", "pnpx", "npm exec", "npm x", "pnpm dlx", "yarn dlx", "bun x"],
    packageFlags: ["-p", "--package"],
    switches: [...QUIET, "-s", "-y", "--yes", "--bun", "--prefer-online", "--prefer-offline", "--ignore-scripts"],
    settings: ["--loglevel", "--cache"],
  },
  {
    ecosystem: "pypi",
    starts: ["uvx", "uv tool run", "pipx run"],
    packageFlags: ["--from", "--spec"],
    switches: [...QUIET, "-n", "--no-cache", "--refresh", "--isolated", "--native-tls", "--no-progress", "-U"],
    settings: ["-p", "--python", "--cache-dir", "--refresh-package"],
  },
];

const SPECS: Record<Ecosystem, RegExp> = {
  npm: /^(?:npm:)?((?:@[a-z0-9][\w.-]*\/)?[A-Za-z0-9][\w.-]*)(?:@([\w.^~<>=*|+ -]*))?$/,
  pypi: /^([A-Za-z0-9][\w.-]*(?:\[[\w.,-]+\])?)(?:@(latest|\d[\w.!+]*)|\s*([<>=!~][\w.<>=!~*,+ ]*))?$/,
};
const LOCAL_FILE = /\.(tgz|gz|whl|zip|py|[cm]?[jt]s)$/;
/** They run the user's own files, which no package holds. */
const INTERPRETER = /^(node|npx|tsx|ts-node|bun|deno|python[\d.]*|uv|fastmcp|dotenv(-cli)?|cross-env)$/;

/** The package that a command runs, or why the command has to stay as it is. Nothing for a command that is no runner. */
export function packageIn(
  words: string[],
): { package: WantedPackage; args: string[] } | { obstacle: string } | undefined {
  const named = [programName(words[0]), ...words.slice(1)];
  for (const { ecosystem, starts, packageFlags, switches, settings } of RUNNERS) {
    const start = starts.map((text) => text.split(" ")).find((one) => one.every((word, at) => word === named[at]));
    if (!start) continue;
    const valued = [...packageFlags, ...settings];
    const { options, rest } = leadingOptions(words.slice(start.length), (flag) => valued.includes(flag));
    // Such as --registry, without which the name might mean somebody else's package.
    const other = options.find(({ flag }) => !valued.includes(flag) && !switches.includes(flag));
    if (other) return { obstacle: `spec.package has nothing like ${start[0]}'s option ${shownName(other.flag)}` };
    const sources = options.filter(({ flag }) => packageFlags.includes(flag));
    if (sources.length > 1) return { obstacle: "it needs several packages" };

    const [first = "", ...args] = rest;
    const spec = sources[0]?.value ?? first;
    const [, name, version = "", range] = SPECS[ecosystem].exec(spec) ?? [];
    if (!name || (LOCAL_FILE.test(spec) && !name.startsWith("@")))
      return { obstacle: "its package comes from a path, a URL or Git, and not from a registry" };
    const bin = sources.length > 0 && first !== name ? first : undefined;
    if (INTERPRETER.test(bin ?? name)) return { obstacle: "it runs a program of this machine" };
    const wanted = version === "latest" ? "" : ecosystem === "pypi" && version ? `==${version}` : (range ?? version);
    const choosesPython = ecosystem === "pypi" && options.some(({ flag }) => flag === "-p" || flag === "--python");
    // npm exec alone takes a "--" after the package for itself.
    return {
      package: { ecosystem, name, wanted, bin, choosesPython },
      args: start[0] === "npm" && args[0] === "--" ? args.slice(1) : args,
    };
  }
  return undefined;
}
