import type { CallGap, CallsPage } from "../../../control/api/wire/calls.ts";
import type { CallExplanation } from "../../../control/api/wire/explanation.ts";
import { isObject } from "../../../lib/mcp/json.ts";
import type { ApiClient } from "../../api.ts";
import { CommandError } from "../../command.ts";
import type { FoundCall, Query } from "./query.ts";

const PAGE_CALLS = 500;

export type Gaps = Pick<CallsPage, "gaps" | "gaps_truncated">;

function holdsLists(answer: unknown, fields: string[]): boolean {
  return isObject(answer) && fields.every((field) => Array.isArray(answer[field]));
}

const notOurs = (): CommandError => new CommandError("the answer is not that of Hangar Gate's call index; check --api");

/** Visits the newest `limit` calls, newest first. */
export async function searchIndex(
  api: ApiClient,
  { filters, since, until }: Query,
  limit: number,
  visit: (call: FoundCall) => void,
): Promise<Gaps & { truncated: boolean }> {
  const iso = (time: number | undefined): string | undefined =>
    time === undefined ? undefined : new Date(time).toISOString();
  const given = Object.entries({ ...filters, since: iso(since), until: iso(until) });
  const search = new URLSearchParams(given.filter((pair): pair is [string, string] => pair[1] !== undefined));
  let first: CallsPage | undefined;
  for (let left = limit; ; ) {
    search.set("limit", String(Math.min(left, PAGE_CALLS)));
    const page = (await api("GET", `/calls?${search.toString()}`)) as CallsPage;
    if (!holdsLists(page, ["calls", "gaps"]) || !page.calls.every(isObject)) throw notOurs();
    first ??= page;
    page.calls.forEach(visit);
    left -= page.calls.length;
    if (!page.next_cursor || left <= 0)
      return { truncated: Boolean(page.next_cursor), gaps: first.gaps, gaps_truncated: first.gaps_truncated };
    if (page.next_cursor === search.get("cursor")) throw notOurs();
    search.set("cursor", page.next_cursor);
  }
}

export async function explanationFromIndex(
  api: ApiClient,
  id: string,
): Promise<CallExplanation & { gaps?: CallGap[] }> {
  const explanation = await api("GET", `/calls/${encodeURIComponent(id)}`);
  if (!holdsLists(explanation, ["summary", "records", "policies", "establishes", "doesNotEstablish", "problems"]))
    throw notOurs();
  return explanation as CallExplanation;
}
