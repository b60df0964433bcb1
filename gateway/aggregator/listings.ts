import { setTimeout as sleep } from "node:timers/promises";
import type { SleepState } from "../../lib/channel/sleep.ts";
import { LISTS, type ListKind } from "../../lib/mcp/client/paginate.ts";
import { detailOf } from "../../lib/mcp/client/transport.ts";
import { notification } from "../../lib/mcp/message.ts";
import type { Caller, Facts, Tool } from "../../policy/call.ts";
import { connectToolOf } from "../../policy/gates/credential.ts";
import type { MemberServer } from "../../policy/snapshot.ts";
import type { CatalogMember } from "../catalog/shared-catalog.ts";
import { type Listing, listingOf } from "../catalog/shared-lists.ts";
import { showsTool } from "../filters/list-filter.ts";
import { isTool } from "../upstream/list-tools.ts";
import { withoutBlocked } from "./blocked-credentials.ts";
import type { MemberLink } from "./members.ts";
import type { Router } from "./router.ts";
import type { UpstreamSession } from "./upstream-session.ts";

/** @limit A list's or search's wait for one server. It then answers without that server. */
const WAIT_MS = 5000;
/**
 * For a server that is already known to be slow or down.
 * @limit A list's or search's wait for a server that is failing.
 */
const SHORT_WAIT_MS = 500;
const NAMED_SERVERS = 16;
const NOTHING: Listing = { entries: [], digest: "" };

export interface ServerListing {
  member: MemberServer;
  isUp: boolean;
  /** Absent for a server that never sleeps. */
  sleep?: SleepState;
  /** False if neither the server nor the catalog has said what it offers. */
  isKnown: boolean;
  listing: Listing;
}

export interface ServerTools extends ServerListing {
  /** Those that the server lists for this caller and that the MCPGateway's tool access allows. */
  tools: readonly Tool[];
}

/** The servers, or those named, that the MCPGateway does not close to this caller. */
export function openServers(router: Router, ids?: readonly string[]): MemberLink[] {
  const named = ids && new Set(ids.map((id) => router.idOf(id)));
  return router.parts.members.all().filter(({ member: { id } }) => (named?.has(id) ?? true) && router.maySee(id));
}

/** What the member's own rules show the caller of the catalog, if that holds the list. */
export function sharedListOf(
  member: CatalogMember | undefined,
  kind: ListKind,
  caller: Caller | undefined,
  facts: Facts,
): Listing | undefined {
  return member?.lists?.listFor(kind, caller, { ...facts, isQuarantined: member.entry.isQuarantined });
}

/** It does not wait long. The client is told of a change that comes late. */
async function listInSession(router: Router, upstream: UpstreamSession, kind: ListKind): Promise<Listing | undefined> {
  const { client, link, lists } = upstream;
  const wasConnected = client.isConnected;
  const answer = lists[kind].current().catch((error: unknown): undefined => {
    if (!client.isClosed && (client.isConnected || !wasConnected)) link.markDown(detailOf(error));
  });
  const late = sleep(link.fault === undefined ? WAIT_MS : SHORT_WAIT_MS, "late" as const, { ref: false });
  const first = await Promise.race([answer, late]);
  if (first !== "late") return first;
  link.markDown(`it did not answer ${LISTS[kind].method} within ${WAIT_MS / 1000} s`);
  const [shown, { session }] = [lists[kind].last, router.operation];
  const changed = notification(`notifications/${LISTS[kind].capability}/list_changed`);
  void answer.then((listing) => listing && listing.digest !== shown?.digest && session.notify(changed));
  return undefined;
}

/** The catalog has only what the server shows to its sidecar, which has no caller's credential. */
function listsByCaller({ rules, lists }: CatalogMember): boolean {
  const kind = rules.userCredential?.kind;
  // A session with a stdio server costs a process, so it is opened only if the catalog has nothing.
  return kind === "oauth" || (kind === "secrets" && !lists?.definitions.tools.listing.size);
}

/** A call of this tool wakes a server that could otherwise list nothing. */
function connectListing({ caller, parts }: Router, { rules }: CatalogMember): Listing | undefined {
  const tool = connectToolOf(rules);
  const isShown = tool && showsTool({ snapshot: rules, caller, facts: parts.snapshots.factsNow() }, tool);
  return isShown ? listingOf([tool]) : undefined;
}

/** From the caller's own session if it has one, and else from the catalog. A session is opened only for want of both. */
async function listServer(router: Router, link: MemberLink, kind: ListKind): Promise<ServerListing> {
  const { parts, operation, caller } = router;
  const { member } = link;
  const known = await parts.catalog.current(member.uid);
  const shared = sharedListOf(known, kind, caller, parts.snapshots.factsNow());
  // A server that takes only exchanged tokens has listed nothing to its sidecar.
  const needsToken = member.tokenExchange !== undefined && !known?.lists?.definitions.tools.listing.size;
  const isByCaller = known !== undefined && (needsToken || listsByCaller(known));
  const isInCatalog =
    known !== undefined && (!isByCaller || link.sleep.isAway) && (shared !== undefined || !known.lists);
  const upstream = isInCatalog ? operation.session.openUpstreamAt(link) : operation.session.upstreamAt(link);
  const own = upstream && (await listInSession(router, upstream, kind));
  if (own) return { member, isUp: true, isKnown: true, listing: withoutBlocked(own, kind, known?.rules, caller) };
  const last = upstream?.lists[kind].last;
  const isEmpty = kind === "tools" && !shared?.entries.length;
  const standIn = isByCaller && isEmpty ? connectListing(router, known) : undefined;
  const isUp = isInCatalog && known.entry.state === "up" && link.fault === undefined && !link.sleep.isAway;
  const listing = (isByCaller ? (last ?? standIn) : undefined) ?? shared ?? last ?? NOTHING;
  return {
    member,
    isUp,
    sleep: link.sleep.state,
    isKnown: shared !== undefined,
    listing: withoutBlocked(listing, kind, known?.rules, caller),
  };
}

export function listServers(router: Router, kind: ListKind, ids?: readonly string[]): Promise<ServerListing[]> {
  return Promise.all(openServers(router, ids).map((link) => listServer(router, link, kind)));
}

/** After a session's first call: a server may list other tools to a client than it did to its sidecar. */
export async function tellOfOtherTools(router: Router, upstream: UpstreamSession): Promise<void> {
  const { parts, operation, caller } = router;
  if (!upstream.client.isConnected) return;
  upstream.hasOtherTools = false;
  if (!router.mode.projectsTools) return;
  const own = await upstream.lists.tools.current().catch(() => undefined);
  const known = parts.catalog.get(upstream.link.member.uid);
  const shared = sharedListOf(known, "tools", caller, parts.snapshots.factsNow());
  if (!own || !shared || (known && listsByCaller(known)) || own.digest === shared.digest) return;
  upstream.hasOtherTools = true;
  operation.session.notify(notification("notifications/tools/list_changed"));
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
  const troubled = servers.filter(({ isUp, isKnown }) => !isUp && !isKnown).map(({ member }) => member.id);
  const isFull = (id: string): boolean => parts.members.get(id)?.full.message !== undefined;
  const whyTroubled = troubled.every(isFull) ? "server_full" : "server_down";
  const whyHealthy = parts.members.all().length > 0 ? "filtered" : "nothing_discovered";
  const hasNoIdentity = !mode.servesTenantless && caller?.tenant === undefined;
  const reason = hasNoIdentity ? "no_identity" : troubled.length > 0 ? whyTroubled : whyHealthy;
  parts.metrics.emptyProjections.inc({ mcp_server: snapshot.server.id, reason });
  parts.logger.warn(
    { reason, tenant_id: caller?.tenant, servers: troubled.slice(0, NAMED_SERVERS) },
    "empty_projection",
  );
}
