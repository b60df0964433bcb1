import { isRecord } from "../../../crds/schema.ts";
import { attempt, type Entry, LeftOut, newEntry, PUBLIC_REGISTRY, SSE_ONLY } from "../entry.ts";
import { shownName } from "../sensitive.ts";
import { variableName } from "../variables.ts";

type Json = Record<string, unknown>;

/** A field in either schema: the earlier one has snake_case. */
function field(object: Json, name: string): unknown {
  return object[name] ?? object[name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`)];
}

function textOf(object: Json, ...names: string[]): string | undefined {
  const value = names.map((name) => field(object, name)).find((one) => one !== undefined && one !== null);
  return typeof value === "string" || typeof value === "number" || typeof value === "boolean" ? `${value}` : undefined;
}

function objectsOf(object: Json, name: string): Json[] {
  const value = field(object, name);
  return Array.isArray(value) ? value.filter(isRecord) : [];
}

/** Fills in each `{name}` with its value, or with a variable for the person to set. */
function filled(entry: Entry, template: string, { variables }: Json): string {
  return template.replace(/(?<!\$)\{([\w.-]+)\}/g, (_whole, name: string) => {
    const variable = isRecord(variables) ? variables[name] : undefined;
    return (isRecord(variable) ? valueOf(entry, variable) : undefined) ?? `\${input:${name}}`;
  });
}

function valueOf(entry: Entry, input: Json): string | undefined {
  const template = textOf(input, "value", "default");
  const value = template === undefined ? undefined : filled(entry, template, input);
  if (value && field(input, "isSecret") === true) entry.secrets.push(value);
  return value;
}

function argumentWords(entry: Entry, inputs: Json[]): string[] {
  return inputs.flatMap((input) => {
    const flag = input.type === "named" ? textOf(input, "name") : undefined;
    const isRequired = field(input, "isRequired") === true;
    const asked = `\${input:${variableName(textOf(input, "valueHint") ?? flag ?? "") || "ARGUMENT"}}`;
    const value = valueOf(entry, input);
    if (value === undefined && !isRequired) return [];
    if (flag === undefined) return [value ?? asked];
    return value === undefined && input.format === "boolean" ? [flag] : [flag, value ?? asked];
  });
}

/** Variables or headers. One that has no value and is neither required nor secret is only named in a note. */
function namedValues(entry: Entry, inputs: Json[], asked: (name: string) => string): Record<string, string> {
  const unset: string[] = [];
  const values = inputs.flatMap((input): [string, string][] => {
    const name = textOf(input, "name") ?? "";
    const value = valueOf(entry, input);
    const isRequired = field(input, "isRequired") === true;
    if (!isRequired) entry.optional.push(name);
    if (value !== undefined || isRequired || field(input, "isSecret") === true) return [[name, value ?? asked(name)]];
    unset.push(shownName(name));
    return [];
  });
  if (unset.length > 0) entry.notes.push(`it also takes ${unset.join(", ")}; add those that you want`);
  return Object.fromEntries(values);
}

function readHeaders(entry: Entry, remote: Json): void {
  entry.headers = namedValues(entry, objectsOf(remote, "headers"), (name) => `\${input:${variableName(name)}}`);
}

const kindOf = (item: Json): string => textOf(item, "registryType", "registryName")?.replace("docker", "oci") ?? "";
const transportOf = (item: Json): Json => (isRecord(item.transport) ? item.transport : item);
const isSse = (item: Json): boolean => textOf(transportOf(item), "type", "transportType") === "sse";

/** Writes the package as the command line that a client would run. */
function readPackage(entry: Entry, item: Json): void {
  const [name = "", version] = [textOf(item, "identifier", "name"), textOf(item, "version")];
  if (!/^[@\w]/.test(name)) throw new LeftOut("its package has no identifier");
  const registry = textOf(item, "registryBaseUrl");
  entry.env = namedValues(entry, objectsOf(item, "environmentVariables"), (variable) => `\${${variable}}`);
  const runtime = argumentWords(entry, objectsOf(item, "runtimeArguments"));
  if (kindOf(item) === "oci") {
    const host = URL.parse(registry ?? "")?.host;
    const image = host && !name.startsWith(`${host}/`) ? `${host}/${name}` : name;
    const tagged = version && !/[:@][^/]*$/.test(image) ? `${image}:${version}` : image;
    const passed = Object.keys(entry.env).flatMap((variable) => ["-e", variable]);
    const flags = runtime.filter((word) => word !== "run" && word !== name && word !== tagged);
    entry.words = ["docker", "run", "-i", "--rm", ...flags, ...passed, tagged];
  } else {
    // The same name in the public registry may be somebody else's package.
    const elsewhere = registry && !PUBLIC_REGISTRY.test(registry);
    const [runner, flag] = kindOf(item) === "npm" ? ["npx", "--registry"] : ["uvx", "--default-index"];
    const flags = runtime.filter((word) => word !== name && !word.startsWith(`${name}@`));
    entry.words = [runner, ...flags, ...(elsewhere ? [flag, registry] : []), version ? `${name}@${version}` : name];
  }
  entry.words.push(...argumentWords(entry, objectsOf(item, "packageArguments")));

  const transport = transportOf(item);
  if (transport.type !== "streamable-http") return;
  const flags = objectsOf(item, "packageArguments").concat(objectsOf(item, "environmentVariables"));
  const variables = Object.fromEntries(
    flags.map((one) => [textOf(one, "valueHint", "name")?.replace(/^-+/, "") ?? "", one] as const),
  );
  const url = URL.parse(filled(entry, textOf(transport, "url") ?? "", { variables }));
  if (!url) throw new LeftOut("its package serves HTTP at a URL that the file leaves open; write the port in the URL");
  entry.listens = { port: Number(url.port || 80), path: url.pathname };
  readHeaders(entry, transport);
}

/** Takes the form that needs the least: a package, then a remote server, then an image. */
function readServer(entry: Entry, server: Json): void {
  const [packages, remotes] = [objectsOf(server, "packages"), objectsOf(server, "remotes")];
  const usable = packages.filter((item) => !isSse(item));
  const plain = usable.filter((item) => ["npm", "pypi"].includes(kindOf(item)));
  const chosen = plain.find((item) => transportOf(item).type !== "streamable-http") ?? plain[0];
  const remote = remotes.find((item) => !isSse(item));
  const image = usable.find((item) => kindOf(item) === "oci");
  if (chosen) readPackage(entry, chosen);
  else if (remote) {
    entry.url = filled(entry, textOf(remote, "url") ?? "", remote);
    readHeaders(entry, remote);
  } else if (image) readPackage(entry, image);
  else if ([...packages, ...remotes].some(isSse)) throw new LeftOut(SSE_ONLY);
  else throw new LeftOut("it has no npm, PyPI or OCI package and no remote URL; build an image for it");
  if (packages.length + remotes.length > 1)
    entry.notes.push("it comes in several forms; to import another, remove this one from the file");
}

/** The servers of a `server.json`, or of an answer of the registry's API. None for any other file. */
export async function registryEntries(config: unknown, folder: string): Promise<Entry[]> {
  const items = isRecord(config) && Array.isArray(config.servers) ? config.servers : [config].flat();
  const entries: Entry[] = [];
  for (const item of items.filter(isRecord)) {
    const server = isRecord(item.server) ? item.server : item;
    if (typeof server.name !== "string" || !(server.name.includes("/") || server.packages || server.remotes)) continue;
    // In `com.stripe/mcp`, only the publisher tells servers apart.
    const [publisher = "", name = publisher] = server.name.split("/");
    const entry = newEntry(/^(mcp|server|mcp-server)$/.test(name) ? (publisher.split(".").at(-1) ?? "") : name, folder);
    await attempt(entry, () => readServer(entry, server));
    entries.push(entry);
  }
  return entries;
}
