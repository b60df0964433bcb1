import type { MCPServer } from "../../crds/server.ts";
import { isRecord } from "../../crds/schema.ts";
import { advice, shown } from "../../crds/validate/suggest.ts";
import type { Tool } from "../../policy/call.ts";
import { serverId } from "../../policy/names.ts";
import { UsageError } from "../command.ts";
import { serverIdIn } from "../flags.ts";
import { readFiles } from "./files.ts";
import { formatFinding } from "./finding.ts";
import type { ManifestSet } from "./manifest-set.ts";

export const TOOLS_FLAG = { tools: { type: "string", multiple: true } } as const;
/** @limit Tools in a file of `--tools`. */
export const MAX_TOOLS = 4096;

/** By server id, then by tool name. */
export type Definitions = ReadonlyMap<string, ReadonlyMap<string, Tool>>;

function parseListing(file: string, text: string): Map<string, Tool> {
  let value: unknown;
  try {
    value = JSON.parse(text);
  } catch {
    throw new UsageError(`${file}: not JSON; --tools takes the result of tools/list, as hangar tools prints it`);
  }
  const result = isRecord(value) && isRecord(value.result) ? value.result : value;
  const tools = isRecord(result) ? result.tools : result;
  if (!Array.isArray(tools) || !tools.every((tool): tool is Tool => isRecord(tool) && typeof tool.name === "string"))
    throw new UsageError(`${file}: expected {"tools": [{"name": ...}, ...]}, the result of tools/list`);
  if (isRecord(result) && result.nextCursor)
    throw new UsageError(`${file}: this is one page of several; join their tools and remove nextCursor`);
  if (tools.length > MAX_TOOLS) throw new UsageError(`${file}: over the limit of ${MAX_TOOLS} tools`);
  const listing = new Map(tools.map((tool) => [tool.name, tool]));
  const twin = tools.find((tool) => listing.get(tool.name) !== tool);
  if (twin) throw new UsageError(`${file}: the tool ${shown(twin.name)} is defined twice; keep one`);
  return listing;
}

/** Reads the files of `--tools SERVER=FILE`. */
export async function readDefinitions(set: ManifestSet, flags: readonly string[] = []): Promise<Definitions> {
  const known = set.all("MCPServer").map(({ resource }) => serverId(resource));
  const definitions = new Map<string, Map<string, Tool>>();
  for (const flag of flags) {
    const [, server, file] = /^([^=]+)=(.+)$/s.exec(flag) ?? [];
    if (!server || !file) throw new UsageError(`--tools takes SERVER=FILE, not ${shown(flag)}`);
    const id = serverIdIn(set.namespace, server);
    if (!known.includes(id))
      throw new UsageError(
        `--tools: these files have no server ${shown(id)}${known[0] ? `; ${advice(id, known)}` : ""}`,
      );
    if (definitions.has(id)) throw new UsageError(`--tools names ${id} twice; give it one file`);
    const { texts, findings } = await readFiles({ files: [file], findings: [], stamp: "" });
    if (findings[0]) throw new UsageError(formatFinding(findings[0]));
    definitions.set(id, parseListing(file, texts.get(file) ?? ""));
  }
  return definitions;
}

export interface KnownTools {
  names: string[];
  /** Known from pins alone: these are all that can be called, though the server may offer more. */
  isOnlyCallable: boolean;
}

/** Nothing unless the list is complete. Pins are complete only where a tool with none is refused. */
export function knownTools(server: MCPServer, definitions: Definitions): KnownTools | undefined {
  const { capabilities, toolProjection: projection } = server.spec;
  const listed = definitions.get(serverId(server));
  const expected = capabilities?.tools?.expectedTools;
  if (!listed && !expected && projection?.unpinned !== "Block") return undefined;
  const scopes = projection ? [projection, ...Object.values(projection.tenantOverrides ?? {})] : [];
  const named = scopes.flatMap(({ pins = {}, withdrawn = [] }) => [...Object.keys(pins), ...withdrawn]);
  return {
    names: [...new Set([...(listed?.keys() ?? []), ...(expected ?? []), ...named])],
    isOnlyCallable: !listed && !expected,
  };
}
