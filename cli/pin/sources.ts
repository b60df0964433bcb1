import { HEADER_VALUE } from "../../crds/upstream.ts";
import { serverId } from "../../policy/names.ts";
import { CommandError, UsageError } from "../command.ts";
import { FILE_FLAG, manifestPaths, namespaceOf, networksOf, serverIdIn, TRUST_FLAG } from "../flags.ts";
import { listFiles, readFiles } from "../manifests/files.ts";
import { type ManifestFinding, formatFinding, isError } from "../manifests/finding.ts";
import { loadManifests } from "../manifests/load.ts";
import { ManifestSet } from "../manifests/manifest-set.ts";
import { planServers } from "../run/plan/plan.ts";
import { counted, say } from "../terminal.ts";
import type { Source } from "./listing.ts";
import { pinCount } from "./changes.ts";

/** The flags that say which servers to list. */
export const SOURCE_FLAGS = {
  ...FILE_FLAG,
  ...TRUST_FLAG,
  url: { type: "string" },
  token: { type: "string" },
} as const;

export const SOURCE_USAGE = `  -f, --filename PATH    a file, a folder of .yaml, .yml and .json files, or - for standard input
  -n, --namespace NAME   for manifests and server names that have none (default: default)
  --url URL              request this running endpoint instead; with -f, in place of the one server chosen
  --token TOKEN          a Bearer token for --url
  --trust-network CIDR   let an endpoint be in this private range, or use plain HTTP in it; repeatable`;

interface SourceValues {
  filename?: string[];
  namespace?: string;
  server?: string[];
  url?: string;
  token?: string;
  "trust-network"?: string[];
}

export interface Chosen {
  set: ManifestSet;
  /** Of every file that was read. */
  texts: Map<string, string>;
}

function refuseErrors(findings: ManifestFinding[]): void {
  const errors = findings.filter(isError);
  for (const error of errors) say(formatFinding(error));
  if (errors.length > 0) throw new CommandError(`${counted(errors.length, "error")} in the manifests`);
}

/** A shell's `-f *.yaml` puts paths among the servers' ids. A folder that is named like a server needs its own -f. */
export async function chosenServers(values: SourceValues, words: string[], needsFiles = false): Promise<Chosen> {
  const { filename, url, token, server: servers = [] } = values;
  if (token && !url) throw new UsageError("--token is for --url; a manifest has spec.upstream");
  if (url && !needsFiles && !filename && servers.length + words.length === 0)
    return { set: new ManifestSet(), texts: new Map() };
  const namespace = namespaceOf(values.namespace);
  const isPath = (word: string): boolean => word.includes("/") || /\.(ya?ml|json)$/i.test(word);
  const files = await readFiles(await listFiles(manifestPaths(filename, words.filter(isPath))));
  const { set, findings } = loadManifests(files, { namespace });
  refuseErrors(findings);
  const ids = [...servers, ...words.filter((word) => !isPath(word))].map((id) => serverIdIn(namespace, id));
  if (set.all("MCPServer").length === 0) throw new CommandError("these files hold no MCPServer");
  return { set: ids.length > 0 ? set.withServers(ids) : set, texts: files.texts };
}

function endpointSource(set: ManifestSet, url: string, token: string | undefined, trustedNetworks: string[]): Source {
  if (!/^https?:$/.test(URL.parse(url)?.protocol ?? "")) throw new UsageError("--url takes an http or https URL");
  if (token && !HEADER_VALUE.test(token)) throw new UsageError("--token takes one line of printable ASCII");
  const [server, another] = set.all("MCPServer");
  if (another) throw new UsageError("--url stands for one server, and the files have several; name it");
  const headers = token ? [{ name: "Authorization", value: `Bearer ${token}` }] : [];
  const { origin, pathname } = new URL(url);
  return {
    id: server ? serverId(server.resource) : origin + pathname,
    upstream: { type: "remote", url, trustedNetworks, headers },
  };
}

export async function sourcesOf(set: ManifestSet, values: SourceValues): Promise<Source[]> {
  const trustedNetworks = networksOf(values["trust-network"]);
  if (values.url) return [endpointSource(set, values.url, values.token, trustedNetworks)];
  const { plans, findings } = await planServers(set, trustedNetworks, []);
  refuseErrors(findings);
  return plans;
}

/** The servers that have something to check. */
export function pinnedPart(set: ManifestSet): ManifestSet {
  const pinned = set
    .all("MCPServer")
    .filter(
      ({ resource: { spec } }) =>
        pinCount(spec.toolProjection) > 0 || (spec.toolProjection?.unpinned ?? "Ignore") !== "Ignore",
    );
  if (pinned.length === 0)
    throw new CommandError("nothing to check: none of these servers has spec.toolProjection.pins");
  return set.withServers(pinned.map(({ resource }) => serverId(resource)));
}
