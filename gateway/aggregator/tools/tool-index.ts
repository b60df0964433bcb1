import MiniSearch from "minisearch";
import { isObject } from "../../../lib/mcp/json.ts";
import type { Tool } from "../../../policy/call.ts";
import type { ServerTools } from "../listings.ts";
import { descriptionOf } from "./visible.ts";

/**
 * The most that one index holds, and that all the kept ones hold together.
 * @limit Tools that hangar_find searches. With more, it must be given a server.
 */
export const MAX_INDEXED_TOOLS = 20_000;
const MAX_KEPT_INDEXES = 32;
/** @limit Characters that hangar_find reads of a tool's name, title, description or argument names. */
const MAX_FIELD_LENGTH = 1024;
const MAX_TERM_LENGTH = 64;
/** @limit Terms of a query of hangar_find. The rest are ignored. */
const MAX_QUERY_TERMS = 32;

const WORD = /[\p{L}\p{M}\p{N}]+/gu;
const CASE_BOUNDARY = /(?<=[\p{Ll}\p{N}])(?=\p{Lu})|(?<=\p{Lu})(?=\p{Lu}\p{Ll})/u;

export interface ToolMatch {
  server: string;
  tool: Tool;
}

/** A camelCase word counts whole as well as in parts, so that `github` finds `GitHub`. */
function termsOf(text: string): string[] {
  return (text.slice(0, MAX_FIELD_LENGTH).match(WORD) ?? [])
    .flatMap((word) => [...new Set([word, ...word.split(CASE_BOUNDARY)])])
    .filter((term) => term.length <= MAX_TERM_LENGTH);
}

function documentOf({ server, tool }: ToolMatch, id: number): Record<string, string | number> {
  const { name, title, inputSchema } = tool;
  const properties = isObject(inputSchema) && isObject(inputSchema.properties) ? inputSchema.properties : {};
  return {
    id,
    name,
    server,
    title: typeof title === "string" ? title : "",
    description: descriptionOf(tool),
    parameters: Object.keys(properties).join(" "),
  };
}

/** Holds only what one caller may see, so that not even the ranking depends on a hidden tool. */
class ToolIndex {
  readonly #servers: readonly ServerTools[];
  readonly #tools: ToolMatch[];
  readonly #built: Promise<void>;
  readonly #search = new MiniSearch({
    fields: ["name", "title", "server", "description", "parameters"],
    tokenize: termsOf,
    searchOptions: {
      tokenize: (query) => termsOf(query).slice(0, MAX_QUERY_TERMS),
      boost: { name: 4, title: 2, parameters: 0.5 },
      prefix: (term) => term.length > 2,
      fuzzy: (term) => (term.length > 4 ? 1 : false),
    },
  });

  constructor(servers: readonly ServerTools[]) {
    this.#servers = servers;
    this.#tools = servers.flatMap(({ member, tools }) => tools.map((tool) => ({ server: member.id, tool })));
    this.#built = this.#search.addAllAsync(this.#tools.map(documentOf), { chunkSize: 200 });
  }

  get size(): number {
    return this.#tools.length;
  }

  covers(servers: readonly ServerTools[]): boolean {
    return (
      servers.length === this.#servers.length &&
      servers.every(({ member, listing, tools }, at) => {
        const own = this.#servers[at];
        return (
          own?.listing.digest === listing.digest &&
          own.member.id === member.id &&
          own.tools.length === tools.length &&
          tools.every(({ name }, position) => name === own.tools[position]?.name)
        );
      })
    );
  }

  /** The best first, and before them any tool whose name is the query. */
  async search(query: string): Promise<ToolMatch[]> {
    await this.#built;
    const ranked = this.#search.search(query).flatMap(({ id }) => this.#tools[id as number] ?? []);
    return [...new Set([...this.#tools.filter(({ tool }) => tool.name === query), ...ranked])];
  }
}

/** The last used first. */
let kept: ToolIndex[] = [];

export function indexOf(servers: readonly ServerTools[]): ToolIndex {
  const index = kept.find((candidate) => candidate.covers(servers)) ?? new ToolIndex(servers);
  let tools = 0;
  kept = [...new Set([index, ...kept])]
    .slice(0, MAX_KEPT_INDEXES)
    .filter(({ size }) => (tools += size) <= MAX_INDEXED_TOOLS);
  return index;
}
