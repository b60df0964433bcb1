import { sha256 } from "./hash.ts";
import { firstMatch } from "./match/cached-globs.ts";
import { memo } from "./match/memo.ts";

/** @limit Characters in a flat name. A longer one is cut, and ends in a hash. */
const MAX_LENGTH = 64;
const HASH_LENGTH = 8;

/** Names that begin so are the MCPGateway's own. */
export const RESERVED_PREFIX = "hangar_";

/** How an MCPGateway's rules name a tool. A server's id holds no slash. */
export function targetOf(server: string, tool: string): string {
  return `${server}/${tool}`;
}

export function parseTarget(target: string): { server: string; tool: string } {
  const slash = target.indexOf("/");
  return slash < 0 ? { server: target, tool: "" } : { server: target.slice(0, slash), tool: target.slice(slash + 1) };
}

const byServerGlob = memo((patterns: readonly string[]) => {
  const parts = patterns.map((pattern) => parseTarget(pattern === "*" ? "*/*" : pattern));
  return [...Map.groupBy(parts, ({ server }) => server)].map(([server, group]) => ({
    servers: [server],
    tools: group.map(({ tool }) => tool),
  }));
});

/** Whether a pattern matches, each part as its own glob. Only a slash in the tool's name lets a `*` cross the first. */
export function namesTool(patterns: readonly string[], server: string, tool: string): boolean {
  if (firstMatch(patterns, targetOf(server, tool)) === undefined) return false;
  return (
    !tool.includes("/") ||
    byServerGlob(patterns).some(
      ({ servers, tools }) => firstMatch(servers, server) !== undefined && firstMatch(tools, tool) !== undefined,
    )
  );
}

/** A name that fits `[a-zA-Z0-9_-]{1,64}`, which some clients require. */
export function flatName(tool: string, prefix = ""): string {
  const name = (prefix + tool).replace(/[^\w-]/gu, "_") || "_";
  return name.length <= MAX_LENGTH
    ? name
    : `${name.slice(0, MAX_LENGTH - HASH_LENGTH - 1)}_${sha256(tool).slice(0, HASH_LENGTH)}`;
}
