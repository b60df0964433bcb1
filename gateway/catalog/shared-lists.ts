import { LRUCache } from "lru-cache";
import type { Definitions } from "../../lib/channel/catalog.ts";
import type { ListKind } from "../../lib/mcp/client/paginate.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import { exactBody, type Response } from "../../lib/mcp/message.ts";
import type { Caller, Facts } from "../../policy/call.ts";
import { sha256 } from "../../policy/hash.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { filterContent } from "../filters/content-filter.ts";
import { SHOWS_ENTRY } from "../filters/list-filter.ts";
import { isTool } from "../upstream/list-tools.ts";
import { type ToolList, toolListOf } from "./tool-list.ts";

/** Callers with the same rights are shown the same list, which is then made once. */
const KEPT_LISTINGS = 64;

export interface Listing {
  entries: readonly JsonObject[];
  digest: string;
}

export function listingOf(entries: readonly JsonObject[]): Listing {
  return { entries, digest: sha256(JSON.stringify(entries)) };
}

function responseOf(text: string): Response {
  return { kind: "response", text, result: (JSON.parse(text) as { result: JsonObject }).result };
}

/** A server's definitions as its sidecar listed them. They never change. */
export class SharedDefinitions {
  readonly response: Response;
  readonly lists: Definitions;
  readonly tools: ToolList;

  constructor(json: string) {
    this.response = responseOf(`{"result":${json}}`);
    this.lists = this.response.result as Definitions;
    this.tools = toolListOf(this.lists.tools?.filter(isTool) ?? [], 0);
  }
}

/** A server's definitions under its own rules. Each caller gets what that server's sidecar would list to it. */
export class SharedLists {
  readonly definitions: SharedDefinitions;
  readonly #rules: Snapshot;
  /** Entry for entry, the definitions with their secrets redacted. */
  readonly #redacted: Definitions;
  readonly #listings = new LRUCache<string, Listing>({ max: KEPT_LISTINGS });

  constructor(definitions: SharedDefinitions, rules: Snapshot) {
    const { response } = definitions;
    const { text = '{"result":{}}' } = filterContent(response, response.text, { snapshot: rules });
    this.definitions = definitions;
    this.#rules = rules;
    this.#redacted = exactBody(text === response.text ? response : responseOf(text)).result ?? {};
  }

  /** Nothing if the list was too large to be shared, or to be searched. */
  listFor(kind: ListKind, caller: Caller | undefined, known: Facts): Listing | undefined {
    const [entries, redacted] = [this.definitions.lists[kind], this.#redacted[kind]];
    if (!entries || !redacted) return undefined;
    const { listing, ambiguous } = this.definitions.tools;
    const viewer = { snapshot: this.#rules, caller, facts: { ...known, listing, ambiguous } };
    const isShown = entries.map((entry) => isObject(entry) && SHOWS_ENTRY[kind](viewer, entry));
    const key = kind + isShown.map(Number).join("");
    const shown = this.#listings.get(key) ?? listingOf(redacted.filter((_, at) => isShown[at]));
    this.#listings.set(key, shown);
    return shown;
  }
}
