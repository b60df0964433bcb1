import Type from "typebox";
import type { JsonObject } from "../../../lib/mcp/json.ts";
import { listServerTools, reportIfEmpty } from "../listings.ts";
import { clamp, queryTool, ToolError } from "./define.ts";
import { type ToolMatch, indexOf, MAX_INDEXED_TOOLS } from "./tool-index.ts";
import { descriptionOf, serverName } from "./visible.ts";

/** @limit The matches of one hangar_find. Those that do not fit are left out, except the first. */
const MAX_MATCHES_BYTES = 256 * 1024;

/** The best match is given whatever its size, so that every tool can be found. */
function matchesOf(found: ToolMatch[]): JsonObject[] {
  let bytes = 0;
  return found
    .map(({ server, tool }) => ({
      server,
      tool: tool.name,
      description: descriptionOf(tool),
      inputSchema: tool.inputSchema,
      annotations: tool.annotations,
    }))
    .filter((match, rank) => (bytes += Buffer.byteLength(JSON.stringify(match))) <= MAX_MATCHES_BYTES || rank === 0);
}

export const hangarFind = queryTool({
  name: "hangar_find",
  isFrontDoorOnly: true,
  description:
    "Search the tools that you may call, most of which are not in your tool list. Gives the best matches with their input schemas. To use one, pass its server (as mcp_server) and tool to hangar_call.",
  input: Type.Object({
    query: Type.String({ description: "A few words on the task, or a tool's name.", minLength: 1, maxLength: 512 }),
    server: Type.Optional(serverName),
    limit: Type.Optional(Type.Integer({ description: "The most matches to give, 1-50. Default 10." })),
  }),
  async answer(router, { query, server, limit = 10 }) {
    const servers = await listServerTools(router, server === undefined ? undefined : [server]);
    if (server === undefined) reportIfEmpty(router, servers);
    if (servers.reduce((sum, { tools }) => sum + tools.length, 0) > MAX_INDEXED_TOOLS)
      throw new ToolError(`One search covers at most ${MAX_INDEXED_TOOLS} tools. Name a server.`);
    const found = await indexOf(servers).search(query);
    return { total: found.length, matches: matchesOf(found.slice(0, clamp(limit, 1, 50))) };
  },
});
