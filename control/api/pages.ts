import type { Request, Response } from "express";
import { ApiError } from "./errors.ts";

/** @limit The `limit` of a list of the REST API. */
const MAX_PAGE_ITEMS = 1000;
/** @limit The items in a reply of the REST API. A larger list must be read in pages. */
const MAX_PAGE_MIB = 8;
const TIME = /^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d{1,9})?(Z|[+-]\d\d:\d\d)$/;

/** An item's place in its list: by the number, largest first, and then by the text. No two items share one. */
export type Position = [number, string];

export interface List<Item> {
  items: readonly Item[];
  positionOf(item: Item): Position;
  /** What is sent for an item, if not the item itself. */
  viewOf?(item: Item): unknown;
}

function compare([aNumber, aText]: Position, [bNumber, bText]: Position): number {
  return bNumber - aNumber || Number(aText > bText) - Number(aText < bText);
}

function limitOf(value: unknown): number {
  if (value === undefined) return MAX_PAGE_ITEMS;
  if (typeof value === "string" && /^[1-9]\d*$/.test(value) && Number(value) <= MAX_PAGE_ITEMS) return Number(value);
  throw new ApiError(422, "ValidationError", `limit must be a whole number from 1 to ${MAX_PAGE_ITEMS}`);
}

/** A query parameter that bounds a list, in ms since the epoch. */
export function timeIn(name: string, value: unknown): number {
  const time = typeof value === "string" && TIME.test(value) ? Date.parse(value) : NaN;
  if (!Number.isNaN(time)) return time;
  throw new ApiError(422, "ValidationError", `${name} must be a time like 2027-01-31T09:00:00Z`);
}

/** A cursor is a position and not an index, so items that come or go between two pages move no other. */
export function cursorOf([number, text]: Position): string {
  return Buffer.from(`${number} ${text}`).toString("base64url");
}

function positionIn(cursor: unknown): Position {
  const parts = typeof cursor === "string" && /^(\d{1,16}) (.*)$/s.exec(Buffer.from(cursor, "base64url").toString());
  if (parts) return [Number(parts[1]), parts[2] ?? ""];
  throw new ApiError(422, "ValidationError", "the cursor is not one of this API's; follow the Link header as it is");
}

/** For a list that pages itself. */
export function pageAskedFor({ query: { limit, cursor } }: Pick<Request, "query">): {
  limit: number;
  after?: Position;
} {
  return { limit: limitOf(limit), after: cursor === undefined ? undefined : positionIn(cursor) };
}

export function linkNextPage({ originalUrl }: Request, response: Response, position: Position): void {
  const query = new URLSearchParams(/\?(.*)/s.exec(originalUrl)?.[1]);
  query.set("cursor", cursorOf(position));
  // Relative, so that it holds behind a proxy that adds to the path.
  response.set("Link", `<?${query.toString()}>; rel="next"`);
}

/**
 * The views of the page that the request asks for. If more follow, the response gets a `Link` header.
 * A client that asks for no page may not know of that header, so it gets the whole list or an error.
 */
export async function pageOf<Item>(request: Request, response: Response, list: List<Item>): Promise<unknown[]> {
  const isPaged = request.query.limit !== undefined || request.query.cursor !== undefined;
  const { limit, after } = pageAskedFor(request);
  const maxItems = isPaged ? limit : Infinity;
  const rest = list.items
    .map((item) => ({ item, position: list.positionOf(item) }))
    .filter(({ position }) => !after || compare(position, after) > 0)
    .sort((a, b) => compare(a.position, b.position));

  const views: unknown[] = [];
  let bytes = 0;
  let last: Position | undefined;
  for (const { item, position } of rest) {
    const view = list.viewOf ? await list.viewOf(item) : item;
    bytes += Buffer.byteLength(JSON.stringify(view)) + 1;
    if (last && (views.length === maxItems || bytes > MAX_PAGE_MIB * 1024 * 1024)) {
      if (!isPaged) {
        const message = `the list is over ${MAX_PAGE_MIB} MiB; add limit=${MAX_PAGE_ITEMS} and follow the Link header`;
        throw new ApiError(422, "ListTooLargeError", message);
      }
      linkNextPage(request, response, last);
      break;
    }
    views.push(view);
    last = position;
  }
  return views;
}
