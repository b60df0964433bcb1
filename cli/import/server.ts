import { existsSync } from "node:fs";
import { resolve } from "node:path";
import { parseEnv } from "node:util";
import { readText } from "../manifests/files.ts";
import { type Entry, LeftOut } from "./entry.ts";
import type { Lookups } from "./lookup/lookups.ts";
import type { References, SecretValue } from "./references.ts";
import { endpointOf, upstreamOf } from "./remote.ts";
import { holdsToken, shownName } from "./sensitive.ts";
import type { Source } from "./unwrap/unwrap.ts";
import { variablesIn } from "./variables.ts";

const HOST_PATH = /^(--?[\w-]+=)?(\/[^/]|~(\/|$)|\.\.?([\\/]|$)|[A-Za-z]:[\\/]|\\\\)/;
const RELATIVE_PATH = /^(--?[\w-]+=)?\.\.?(\/|$)/;
/** They point into this machine's own installation of Node or Python. */
const INSTALLATION = ["PATH", "NODE_PATH", "PYTHONPATH", "APPDATA", "SYSTEMROOT"];
/** Much used, and by default it writes beside its own code. */
const MEMORY = { name: "@modelcontextprotocol/server-memory", variable: "MEMORY_FILE_PATH" };

async function fileVariables({ envFile, folder, notes }: Entry): Promise<NodeJS.Dict<string>> {
  if (envFile === undefined) return {};
  const text = await readText(resolve(folder, envFile)).catch(() => undefined);
  if (text === undefined)
    notes.push("its file of variables cannot be read, so they are not carried over; add them to env");
  return parseEnv(text ?? "");
}

async function addVariables(entry: Entry, source: Source, references: References): Promise<void> {
  const fromFile = Object.entries(await fileVariables(entry));
  const values = new Map<string, SecretValue>();
  for (const [name, value] of fromFile) values.set(name, { value, unset: [], taken: [], isOptional: false });
  for (const [name, text] of Object.entries(entry.env))
    values.set(name, references.filled(text, entry.optional.includes(name)));
  for (const [name, value] of values) {
    if (!/^[A-Za-z_][\w.-]*$/.test(shownName(name)))
      entry.notes.push("not carried over: a variable whose name is not valid");
    else if (source.kind === "package" && INSTALLATION.includes(name.toUpperCase()))
      entry.notes.push(`not carried over: the variable ${name}, which a package does not need`);
    else references.addVariable(name, value);
  }
}

/** A client starts a server in the project's folder, which matters to a local program and to a relative path. */
function workingDirOf({ cwd, folder, notes }: Entry, source: Source, words: string[]): string | undefined {
  if (cwd !== undefined && (variablesIn(cwd).length > 0 || /^[A-Za-z]:\\/.test(cwd))) {
    notes.push("not carried over: cwd, which is no folder of this machine; set workingDir");
    return undefined;
  }
  if (source.kind === "image") return cwd;
  if (cwd !== undefined) return resolve(folder, cwd);
  const usesFolder = source.kind === "command" || words.some((word) => RELATIVE_PATH.test(word));
  return usesFolder && existsSync(folder) ? resolve(folder) : undefined;
}

/** What runs, and with which words. */
async function programOf(
  entry: Entry,
  source: Exclude<Source, { kind: "remote" }>,
  lookups: Lookups,
): Promise<{ fields: object; command?: string[]; args: string[] }> {
  if (source.kind === "command") {
    entry.notes.push(`only hangar run can start it, since ${source.why}; a cluster needs an image or a package`);
    return { fields: {}, command: source.words.slice(0, 1), args: source.words.slice(1) };
  }
  if (source.kind === "package") {
    const { ecosystem, bin, choosesPython } = source.package;
    if (choosesPython)
      entry.notes.push("not carried over: --python; hangar run follows UV_PYTHON, and a pod has its base image's");
    if (bin && holdsToken(bin)) throw new LeftOut("its package is followed by no program's name");
    return { fields: { package: { [ecosystem]: await lookups.exactPackage(source.package), bin } }, args: source.args };
  }
  entry.notes.push("it is for a cluster, since hangar run starts no image; for a laptop, use --docker command");
  const found = await lookups.image(source.image);
  const image = "digest" in found && !source.image.includes("@") ? `${source.image}@${found.digest}` : source.image;
  if (source.entrypoint || entry.listens) {
    if ("failure" in found) entry.notes.push(`its image has no digest, since ${found.failure}; add one`);
    return { fields: { image }, command: source.entrypoint ? [source.entrypoint] : undefined, args: source.args };
  }
  const advice = "add --entrypoint PROGRAM to its docker run (docker image inspect shows it), or use --docker command";
  if ("failure" in found)
    throw new LeftOut(`a stdio server needs its image's command, and ${found.failure}; ${advice}`);
  const [program, ...args] = [...found.entrypoint, ...(source.args.length > 0 ? source.args : found.cmd)];
  if (!program) throw new LeftOut(`its image names no command; ${advice}`);
  return { fields: { image }, command: [program], args };
}

/** The fields of an MCPServer's spec that say what the server is. They hold no secret. */
export async function serverFields(
  entry: Entry,
  source: Source,
  references: References,
  lookups: Lookups,
): Promise<object> {
  if (source.kind === "remote") {
    if (Object.keys(entry.env).length > 0 || entry.envFile)
      entry.notes.push("not carried over: its variables, which a remote server never sees; use upstream.headers");
    return { mode: "remote", endpoint: endpointOf(entry, source.url).href, upstream: upstreamOf(entry, references) };
  }
  await addVariables(entry, source, references);
  const { fields, command = [], args } = await programOf(entry, source, lookups);
  const words = references.words(command, args);
  if (references.doubtful.length > 0)
    entry.notes.push(
      `arguments that may be secret are in its Secret, as ${references.doubtful.join(", ")}; put any that is not back in args`,
    );
  const workingDir = workingDirOf(entry, source, [...command, ...args]);
  if (source.kind === "package") {
    if (source.package.name === MEMORY.name && !references.values.has(MEMORY.variable))
      entry.notes.push(
        `it starts with no data, and a new version would lose what it stores; copy memory.json* from ~/.npm/_npx/*/node_modules/${MEMORY.name}/dist to a place of your own, and set ${MEMORY.variable} to that file in its env`,
      );
    const variables = references.env.filter(({ name }) => HOST_PATH.test(references.values.get(name)?.value ?? ""));
    const paths = [
      ...words.filter((word) => HOST_PATH.test(word)),
      ...variables.map(({ name }) => `the path in ${name}`),
    ];
    if (workingDir) paths.push("its workingDir");
    if (paths.length > 0)
      entry.notes.push(`a pod lacks ${paths.join(", ")}; in a cluster, add volumes and volumeMounts`);
  }
  if (!entry.listens && Object.keys(entry.headers).length > 0)
    entry.notes.push("not carried over: its headers, which a stdio server never sees; use env");
  const stdio = source.kind === "package" ? undefined : { type: "Stdio" };
  return {
    ...fields,
    command: command.length > 0 ? words.slice(0, command.length) : undefined,
    args: args.length > 0 ? words.slice(command.length) : undefined,
    workingDir,
    transport: entry.listens ? { type: "HTTP", ...entry.listens } : stdio,
    env: references.env.length > 0 ? references.env : undefined,
    upstream: entry.listens && upstreamOf(entry, references),
  };
}
