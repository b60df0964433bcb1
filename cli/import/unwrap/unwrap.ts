import { homedir } from "node:os";
import { join } from "node:path";
import { npmrcLines } from "../../run/packages/manager-environment.ts";
import { type Entry, LeftOut, PUBLIC_REGISTRY } from "../entry.ts";
import { withFolders } from "../variables.ts";
import { addPassedVariables, type DockerRun, dockerRunWords, unwrapDocker } from "./docker.ts";
import { unwrapMcpRemote } from "./mcp-remote.ts";
import { packageIn, type WantedPackage } from "./runners.ts";
import { programName, splitAt, splitLine } from "./words.ts";

/** What a server is, once the programs that only start it are taken away. */
export type Source =
  | { kind: "remote"; url: string }
  | { kind: "package"; package: WantedPackage; args: string[] }
  | ({ kind: "image" } & DockerRun)
  | { kind: "command"; words: string[]; why: string };

const MAX_WORDS = 1024;
const MAX_WORD_LENGTH = 65_536;
const ASSIGNMENT = /^[A-Za-z_]\w*=/;
/** What only a shell can do. A `${NAME}` is the client's own. */
const SHELL_SYNTAX = /[;&|<>`()*?~\\\n]|\$(?!\{)/;
const REGISTRY_VARIABLE = /^(npm_config_(.*:)?registry|UV_(DEFAULT_|EXTRA_)?INDEX(_URL)?|PIP_(EXTRA_)?INDEX_URL)$/i;

/** Takes away one of `cmd /c`, `sh -c`, `env` and `NAME=value`, if the command starts with one. */
function innerWords(entry: Entry, words: string[]): string[] | undefined {
  const [first = "", second = "", ...others] = words;
  const program = programName(first);
  if (ASSIGNMENT.test(first) && second) {
    const [name, value = ""] = splitAt(first, "=");
    entry.env[name] = value;
    return words.slice(1);
  }
  if (["env", "exec"].includes(program) && /^[^-]/.test(second)) return words.slice(1);
  if (program === "cmd") {
    const rest = words.slice(words.findIndex((word) => /^\/[ck]$/i.test(word)) + 1);
    const inner = rest.length === 1 ? splitLine(rest[0] ?? "") : rest;
    return rest.length < words.length && !inner.some((word) => /^(&&?|\|\|?)$/.test(word)) ? inner : undefined;
  }
  const [script = ""] = others;
  const isShell = /^(ba|z|da)?sh$/.test(program) && /^-l?c$/.test(second) && others.length === 1;
  return isShell && !SHELL_SYNTAX.test(script) ? splitLine(script) : undefined;
}

function expandFolders(entry: Entry): void {
  const texts = [...entry.words, entry.url ?? "", ...Object.values(entry.env), ...Object.values(entry.headers)];
  if (texts.length > MAX_WORDS || texts.some((text) => text.length > MAX_WORD_LENGTH))
    throw new LeftOut(`it is over the limit of ${MAX_WORDS} words and values, of ${MAX_WORD_LENGTH} characters each`);
  if (texts.some((text) => text.includes("\0") || !text.isWellFormed()))
    throw new LeftOut("it holds a NUL or a broken Unicode character, which no process can be given");
  const expand = (text: string): string => withFolders(text, entry.folder);
  entry.words = entry.words.map(expand);
  entry.env = Object.fromEntries(Object.entries(entry.env).map(([name, value]) => [name, expand(value)]));
  entry.cwd &&= expand(entry.cwd);
  entry.envFile &&= expand(entry.envFile);
}

/** npx reads the .npmrc of the project that it starts in. An install reads only the user's, and could find another's package. */
function hasProjectRegistry({ folder }: Entry, { ecosystem, name }: WantedPackage): boolean {
  if (ecosystem !== "npm" || folder === homedir()) return false;
  const keys = ["registry", `${splitAt(name, "/")[0]}:registry`];
  const settings = npmrcLines(join(folder, ".npmrc")).map((line) => splitAt(line, "="));
  return settings.some(([key, url = ""]) => keys.includes(key.trim()) && !PUBLIC_REGISTRY.test(url.trim()));
}

/** Moves into the entry what the command line says of variables, headers and tools. */
export function unwrap(entry: Entry, keepsDocker: boolean): Source {
  expandFolders(entry);
  if (entry.url) return { kind: "remote", url: entry.url };
  let { words } = entry;
  for (let inner = innerWords(entry, words); inner?.length; inner = innerWords(entry, words)) words = inner;

  const docker = dockerRunWords(words);
  if (docker) addPassedVariables(entry, docker);
  if (docker && keepsDocker)
    return { kind: "command", words, why: "docker starts it; --docker image gives a cluster its image" };
  if (docker) return { kind: "image", ...unwrapDocker(entry, docker) };

  const found = packageIn(words) ?? { obstacle: "it is a program of this machine" };
  const isBridge = "package" in found ? found.package.name === "mcp-remote" : programName(words[0]) === "mcp-remote";
  if (isBridge) {
    unwrapMcpRemote(entry, "args" in found ? found.args : words.slice(1));
    return { kind: "remote", url: entry.url ?? "" };
  }
  if ("obstacle" in found) return { kind: "command", words, why: found.obstacle };
  if (Object.keys(entry.env).some((name) => REGISTRY_VARIABLE.test(name)))
    return { kind: "command", words, why: "its variables name a registry of its own" };
  if (hasProjectRegistry(entry, found.package))
    return { kind: "command", words, why: "its project's .npmrc names a registry of its own" };
  return { kind: "package", ...found };
}
