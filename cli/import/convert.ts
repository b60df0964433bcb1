import { API_VERSION } from "../../crds/common.ts";
import { identify } from "../../crds/validate/identify.ts";
import { validate } from "../../crds/validate/validate.ts";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { secretsIn } from "../../policy/match/secrets.ts";
import { IMAGE_ONLY_ANNOTATION } from "../run/plan/pod-only.ts";
import { attempt, type Entry, LeftOut } from "./entry.ts";
import type { Lookups } from "./lookup/lookups.ts";
import { GATEWAY_NAME, namer } from "./names.ts";
import { starterPolicy } from "./policy.ts";
import { References } from "./references.ts";
import { holdsToken, isSecretName } from "./sensitive.ts";
import { serverFields } from "./server.ts";
import { type Source, unwrap } from "./unwrap/unwrap.ts";
import { programName } from "./unwrap/words.ts";

export interface Options {
  namespace?: string;
  keepsDocker: boolean;
  /** What `${NAME}` is filled from. */
  environment: NodeJS.ProcessEnv;
  lookups: Lookups;
}

export interface Manifest {
  apiVersion: string;
  kind: string;
  metadata: { name: string; namespace?: string; annotations?: Record<string, string> };
  spec: Record<string, unknown>;
}

export interface Imported {
  name: string;
  server: Manifest;
  policy: Manifest;
  references: References;
  /** A cluster cannot run it. */
  isLocal: boolean;
}

export interface Outcome {
  name: string;
  entry: Entry;
  imported?: Imported;
}

export function manifestOf(kind: string, name: string, namespace: string | undefined, spec: object): Manifest {
  // This drops the fields that are undefined.
  return JSON.parse(JSON.stringify({ apiVersion: API_VERSION, kind, metadata: { name, namespace }, spec })) as Manifest;
}

function checked(manifest: Manifest): Manifest {
  const identity = identify(manifest);
  const result = identity.is === "known" ? validate(identity.known, structuredClone(manifest)) : undefined;
  const [problem] = result && "problems" in result ? result.problems : [];
  if (problem)
    throw new LeftOut(`its ${manifest.kind} would not be valid: ${formatPath(problem.path)}: ${problem.message}`);
  return manifest;
}

/** For a snippet that gives its server no name. */
function nameFrom(source: Source | undefined): string {
  if (source?.kind === "remote") return URL.parse(source.url)?.hostname.split(".").at(-2) ?? "";
  if (source?.kind === "command") return programName(source.words[0]).split(/\s/)[0] ?? "";
  return programName(source?.kind === "image" ? source.image.split(/[:@][^/]*$/)[0] : source?.package.name);
}

async function imported(
  entry: Entry,
  source: Source,
  name: string,
  prefix: string,
  options: Options,
): Promise<Imported> {
  const named = Object.entries({ ...entry.env, ...entry.headers }).filter(([key]) => isSecretName(key));
  const known = [...entry.secrets, ...named.map(([, value]) => value)];
  const references = new References(`${name}-credentials`, options.environment, known);
  // A default of Deny would otherwise close these too, which the client's list of tools did not.
  const open = entry.tools.enabled && { allow: ["*"] };
  const server = manifestOf("MCPServer", name, options.namespace, {
    ...(await serverFields(entry, source, references, options.lookups)),
    promptAccess: open,
    resourceAccess: open,
    requiredPolicies: [name],
    gatewayRefs: [{ name: GATEWAY_NAME, prefix }],
  });
  if (source.kind === "image") server.metadata.annotations = { [IMAGE_ONLY_ANNOTATION]: "true" };
  const policy = manifestOf("MCPEgressPolicy", name, options.namespace, starterPolicy(name, entry));
  return { name, server: checked(server), policy: checked(policy), references, isLocal: source.kind === "command" };
}

/** What becomes of each server. One that several files or projects declare alike is imported once. */
export async function convert(entries: Entry[], options: Options): Promise<Outcome[]> {
  const nameFor = namer();
  const seen = new Set<string>();
  const outcomes: Promise<Outcome>[] = [];
  for (const entry of entries) {
    const source = await attempt(entry, () => unwrap(entry, options.keepsDocker));
    const usesFolder =
      source?.kind === "command" || entry.envFile || entry.cwd || entry.words.some((word) => /(^|=)\./.test(word));
    const likeness = JSON.stringify([
      source,
      { ...entry, words: [], notes: [], folder: usesFolder ? entry.folder : "" },
    ]);
    if (seen.has(likeness)) continue;
    seen.add(likeness);

    const written = entry.name || nameFrom(source);
    const safe = secretsIn(written).length > 0 || (!entry.name && holdsToken(written)) ? "server" : written;
    if (!source) {
      outcomes.push(Promise.resolve({ name: safe || "server", entry }));
      continue;
    }
    const { name, prefix } = nameFor(safe);
    if (entry.name && name !== entry.name.toLowerCase())
      entry.notes.unshift(`in the file it is called ${JSON.stringify(safe.slice(0, 80))}`);
    const made = attempt(entry, () => imported(entry, source, name, prefix, options));
    outcomes.push(made.then((result) => ({ name, entry, imported: result })));
  }
  return Promise.all(outcomes);
}
