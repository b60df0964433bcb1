import type { ServerCapabilities } from "@modelcontextprotocol/sdk/types.js";
import { sha256 } from "../../../policy/hash.ts";
import { isObject, type JsonObject, numberOrNaN } from "../json.ts";
import type { Response } from "../message.ts";
import { ERROR, MAX_REPLY_BYTES, OUTAGES, type RequestMethod } from "../protocol.ts";
import type { McpClient } from "./client.ts";
import type { RequestOptions } from "./options.ts";
import { protocolError } from "./transport.ts";

export const LISTS = {
  tools: { method: "tools/list", capability: "tools" },
  prompts: { method: "prompts/list", capability: "prompts" },
  resources: { method: "resources/list", capability: "resources" },
  resourceTemplates: { method: "resources/templates/list", capability: "resources" },
} as const satisfies Record<string, { method: RequestMethod; capability: keyof ServerCapabilities }>;
export type ListKind = keyof typeof LISTS;

/** @limit Pages of one list of one server. */
const MAX_PAGES = 1000;

function isRepeated(value: unknown, seen: Set<string>): boolean {
  const digest = sha256(JSON.stringify(value));
  if (seen.has(digest)) return true;
  seen.add(digest);
  return false;
}

/**
 * Every page of a list (MCP 2025-11-25, Pagination). A server that lacks the method has an empty one.
 * The list ends where it makes no progress: at a cursor or a page that has come before.
 */
export async function listAll(
  client: McpClient,
  kind: ListKind,
  options: Pick<RequestOptions, "signal" | "peer" | "keepsToSession">,
  read: (response: Response) => Pick<Response, "result" | "error"> = (response) => response,
): Promise<JsonObject[]> {
  const { method } = LISTS[kind];
  const pages: JsonObject[][] = [];
  const [seenCursors, seenPages] = [new Set<string>(), new Set<string>()];
  let length = 0;
  let cursor: unknown;
  do {
    const response = await client.request({ method, params: { cursor }, ...options });
    const { result, error } = read(response);
    // An empty cursor is a valid one, but many servers mean by it that there is no more.
    if (error?.code === ERROR.methodNotFound || (cursor === "" && error && !OUTAGES.has(error.code))) break;
    if (!result) throw protocolError(`the server answered ${method} with error ${numberOrNaN(error?.code)}`);
    const entries = result[kind];
    const page = Array.isArray(entries) ? entries.filter(isObject) : [];
    const isPaged = cursor !== undefined || (result.nextCursor ?? undefined) !== undefined;
    if (isPaged && page.length > 0 && isRepeated(page, seenPages)) break;
    pages.push(page);
    length += response.text.length;
    if (pages.length > MAX_PAGES || length > MAX_REPLY_BYTES)
      throw protocolError(`the server's list is over the limit of ${MAX_PAGES} pages or ${MAX_REPLY_BYTES} bytes`);
    cursor = result.nextCursor ?? undefined;
  } while (cursor !== undefined && !isRepeated(cursor, seenCursors));
  // `flat` takes far longer.
  return ([] as JsonObject[]).concat(...pages);
}
