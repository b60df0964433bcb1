import { isDeepStrictEqual } from "node:util";
import type { Tool } from "../../policy/call.ts";

/** One listing of the server's tools. It never changes, so what is derived from it can be kept. */
export interface ToolList {
  listing: ReadonlyMap<string, Tool>;
  /** Names that were listed with different definitions. */
  ambiguous: ReadonlySet<string>;
  /** When the listing began, by `performance.now()`. */
  since: number;
  /** More pages are to come. */
  isPartial?: boolean;
}

/** A definition that an earlier list holds is shared with it, along with its digests and its compiled schema. */
export function toolListOf(tools: Iterable<Tool>, since: number, ...earlier: (ToolList | undefined)[]): ToolList {
  const listing = new Map<string, Tool>();
  const ambiguous = new Set<string>();
  for (const tool of tools) {
    const { name } = tool;
    if (!listing.has(name))
      listing.set(
        name,
        earlier.map((list) => list?.listing.get(name)).find((known) => isDeepStrictEqual(known, tool)) ?? tool,
      );
    else if (!isDeepStrictEqual(listing.get(name), tool)) ambiguous.add(name);
  }
  return { listing, ambiguous, since };
}

/** Whether the first list says nothing that the second does not. The first must have been made from the second. */
export function isWithin(list: ToolList, other: ToolList | undefined): boolean {
  return (
    other !== undefined &&
    list.ambiguous.isSubsetOf(other.ambiguous) &&
    list.listing.values().every((tool) => other.listing.get(tool.name) === tool)
  );
}

/** The list of a client that is given this page next. A page that starts like the pages so far starts a new list. */
export function withPage(before: ToolList | undefined, page: ToolList, isPartial: boolean): ToolList {
  const isNextPage = before?.isPartial && before.listing.keys().next().value !== page.listing.keys().next().value;
  if (!isNextPage) return { ...page, isPartial };
  const { listing, ambiguous, since } = toolListOf(
    [...before.listing.values(), ...page.listing.values()],
    before.since,
  );
  return { listing, ambiguous: ambiguous.union(before.ambiguous).union(page.ambiguous), since, isPartial };
}
