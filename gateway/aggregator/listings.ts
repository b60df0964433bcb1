import { setTimeout as sleep } from "node:timers/promises";
import { notification } from "../../lib/mcp/message.ts";
import { detailOf } from "./conversation.ts";
import type { MemberLink } from "./members.ts";
import { LISTS, type Listing, type ListKind } from "./cached-list.ts";
import type { Presence } from "./session.ts";

const PATIENCE_MS = 5000;
/** For a server that is already known to be slow or down. */
const SHORT_PATIENCE_MS = 500;
const NOTHING: Listing = { entries: [], digest: "" };

export interface Found {
  link: MemberLink;
  isUp: boolean;
  listing: Listing;
}

/** The server's list or, if that is late, the one that this client was last shown. The client hears of a late change. */
export async function listPatiently(presence: Presence, link: MemberLink, kind: ListKind): Promise<Found> {
  const { conversation, lists } = presence.with(link);
  const list = lists[kind];
  const answer = list.current().catch((error: unknown) => {
    if (!conversation.isClosed) link.noteFault(detailOf(error));
  });
  const late = sleep(link.fault === undefined ? PATIENCE_MS : SHORT_PATIENCE_MS, "late" as const, { ref: false });
  const first = await Promise.race([answer, late]);
  if (first && first !== "late") return { link, isUp: true, listing: first };
  const shown = list.last ?? NOTHING;
  if (first === "late") {
    link.noteFault(`it did not answer ${LISTS[kind].method} within ${PATIENCE_MS / 1000} s`);
    const changed = notification(`notifications/${LISTS[kind].capability}/list_changed`);
    void answer.then((listing) => listing && listing.digest !== shown.digest && presence.tell(changed));
  }
  return { link, isUp: false, listing: shown };
}
