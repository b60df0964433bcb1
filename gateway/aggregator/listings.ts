import { setTimeout as sleep } from "node:timers/promises";
import { LISTS, type ListKind } from "../../lib/mcp/client/paginate.ts";
import { detailOf } from "../../lib/mcp/client/transport.ts";
import { notification } from "../../lib/mcp/message.ts";
import type { Tool } from "../../policy/call.ts";
import type { MemberServer } from "../../policy/snapshot.ts";
import { isTool } from "../upstream/list-tools.ts";
import type { Listing } from "./cached-list.ts";
import type { MemberLink } from "./members.ts";
import type { Router } from "./router.ts";

const WAIT_MS = 5000;
/** For a server that is already known to be slow or down. */
const SHORT_WAIT_MS = 500;
const NOTHING: Listing = { entries: [], digest: "" };

export interface ServerListing {
  member: MemberServer;
  /** False if it did not answer in time. The listing is then the one that this client was last shown, if any. */
  isUp: boolean;
  /** The same object for as long as the server's list stays the same. */
  listing: Listing;
}

export interface ServerTools extends ServerListing {
  /** Those that the server lists for this caller and that the MCPGateway's tool access allows. */
  tools: readonly Tool[];
}

/** The servers, or those named, that the MCPGateway does not close to this caller. */
export function openServers(router: Router, ids?: readonly string[]): MemberLink[] {
  const named = ids?.map((id) => router.idOf(id));
  return router.parts.members.all().filter(({ member: { id } }) => (named?.includes(id) ?? true) && router.maySee(id));
}

/** Lists each open server as the caller, without waiting long for any. The client is told of a change that comes late. */
export function listServers(router: Router, kind: ListKind, ids?: readonly string[]): Promise<ServerListing[]> {
  const { session } = router.operation;
  const listOne = async (link: MemberLink): Promise<ServerListing> => {
    const { client, lists } = session.upstreamAt(link);
    const answer = lists[kind].current().catch((error: unknown) => {
      if (!client.isClosed) link.markDown(detailOf(error));
    });
    const late = sleep(link.fault === undefined ? WAIT_MS : SHORT_WAIT_MS, "late" as const, { ref: false });
    const first = await Promise.race([answer, late]);
    if (first && first !== "late") return { member: link.member, isUp: true, listing: first };
    const shown = lists[kind].last ?? NOTHING;
    if (first === "late") {
      link.markDown(`it did not answer ${LISTS[kind].method} within ${WAIT_MS / 1000} s`);
      const changed = notification(`notifications/${LISTS[kind].capability}/list_changed`);
      void answer.then((listing) => listing && listing.digest !== shown.digest && session.notify(changed));
    }
    return { member: link.member, isUp: false, listing: shown };
  };
  return Promise.all(openServers(router, ids).map(listOne));
}

export async function listServerTools(router: Router, ids?: readonly string[]): Promise<ServerTools[]> {
  return (await listServers(router, "tools", ids)).map((server) => ({
    ...server,
    tools: server.listing.entries.filter(isTool).filter(({ name }) => router.maySee(server.member.id, name)),
  }));
}

/** Counts and logs that the caller got no tool, if that is so. `servers` must be all that are open to it. */
export function reportIfEmpty({ parts, mode, caller, snapshot }: Router, servers: readonly ServerTools[]): void {
  if (servers.some(({ tools }) => tools.length > 0)) return;
  const isAnyUp =
    servers.length > 0
      ? servers.some(({ isUp }) => isUp)
      : parts.members.all().some(({ fault }) => fault === undefined);
  const hasNoIdentity = !mode.servesTenantless && caller?.tenant === undefined;
  const reason = hasNoIdentity ? "no_identity" : isAnyUp ? "filtered" : "nothing_discovered";
  parts.metrics.emptyProjections.inc({ mcp_server: snapshot.server.id, reason });
  parts.logger.warn({ reason, tenant_id: caller?.tenant }, "empty_projection");
}
