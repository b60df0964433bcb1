import { isDeepStrictEqual } from "node:util";
import { shown } from "../../crds/validate/suggest.ts";
import { serverId } from "../../policy/names.ts";
import { UsageError } from "../command.ts";
import { parseFlags } from "../flags.ts";
import { MAX_FILE_BYTES } from "../manifests/files.ts";
import { MAX_TOOLS } from "../manifests/known-tools.ts";
import { listServers } from "../pin/listing.ts";
import { chosenServers, SOURCE_FLAGS, SOURCE_USAGE, sourcesOf } from "../pin/sources.ts";
import { jsonText, say } from "../terminal.ts";

export const usage = `Usage: hangar tools -f PATH... [SERVER] [OPTIONS]
       hangar tools --url URL [OPTIONS]

Starts a server as hangar run would, and prints its tool definitions and its instructions as JSON.
Save them to a file for --tools SERVER=FILE. SERVER may be left out if the files have only one.

${SOURCE_USAGE}

Exit status: 0; 1 if the server could not be listed, or not all of its tools can be used; 2 for a wrong call.`;

export async function execute(args: string[]): Promise<number> {
  const { values, positionals } = parseFlags(args, SOURCE_FLAGS);
  const { set } = await chosenServers(values, positionals);
  const ids = set.all("MCPServer").map(({ resource }) => serverId(resource));
  if (ids.length > 1) throw new UsageError(`name one server of ${ids.join(", ")}`);
  const [listing] = (await listServers(set, await sourcesOf(set, values))).listed.values();
  if (!listing) return 1;

  const faults: string[] = [];
  // A sidecar withholds a name that has two definitions, and --tools refuses one.
  const tools = [...Map.groupBy(listing.tools, ({ name }) => name)].flatMap(([name, [first, ...others]]) => {
    if (first && others.every((other) => isDeepStrictEqual(other, first))) return [first];
    faults.push(`${shown(name)} is left out: it is listed with different definitions`);
    return [];
  });
  const text = jsonText({ tools, instructions: listing.instructions });
  console.log(text);
  if (tools.length > MAX_TOOLS || Buffer.byteLength(text) >= MAX_FILE_BYTES)
    faults.push(`--tools reads at most ${MAX_TOOLS} tools and ${MAX_FILE_BYTES} bytes; remove some from the file`);
  faults.forEach(say);
  return faults.length > 0 ? 1 : 0;
}
