import { isDeepStrictEqual } from "node:util";
import type { Tool } from "../../policy/call.ts";

/** One listing of the server's tools. It never changes, so what is derived from it can be kept. */
export interface View {
  listing: ReadonlyMap<string, Tool>;
  /** Names that were listed with different definitions. */
  ambiguous: ReadonlySet<string>;
  /** When the listing began, by `performance.now()`. */
  since: number;
  /** More pages are to come. */
  isPartial?: boolean;
}

/** A definition that an earlier view holds is shared with it, along with its digests and its compiled schema. */
export function viewOf(tools: Iterable<Tool>, since: number, ...earlier: (View | undefined)[]): View {
  const listing = new Map<string, Tool>();
  const ambiguous = new Set<string>();
  for (const tool of tools) {
    const { name } = tool;
    if (!listing.has(name))
      listing.set(
        name,
        earlier.map((view) => view?.listing.get(name)).find((known) => isDeepStrictEqual(known, tool)) ?? tool,
      );
    else if (!isDeepStrictEqual(listing.get(name), tool)) ambiguous.add(name);
  }
  return { listing, ambiguous, since };
}

/** Whether the first view says nothing that the second does not. The first must have been made from the second. */
export function isWithin(view: View, other: View | undefined): boolean {
  return (
    other !== undefined &&
    view.ambiguous.isSubsetOf(other.ambiguous) &&
    view.listing.values().every((tool) => other.listing.get(tool.name) === tool)
  );
}

/** The view of a client that is given this page next. A page that starts like the pages so far starts a new list. */
export function withPage(before: View | undefined, page: View, isPartial: boolean): View {
  const isSequel = before?.isPartial && before.listing.keys().next().value !== page.listing.keys().next().value;
  if (!isSequel) return { ...page, isPartial };
  const { listing, ambiguous, since } = viewOf([...before.listing.values(), ...page.listing.values()], before.since);
  return { listing, ambiguous: ambiguous.union(before.ambiguous).union(page.ambiguous), since, isPartial };
}
