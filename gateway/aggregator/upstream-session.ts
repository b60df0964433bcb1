import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { McpClient } from "../../lib/mcp/client/client.ts";
import type { RequestOptions } from "../../lib/mcp/client/options.ts";
import { NO_ANSWER, type Peer } from "../../lib/mcp/client/peer.ts";
import { listenTo } from "../../lib/mcp/client/listen.ts";
import { CLIENT_INFO, clientMeta, versionHeader } from "../../lib/mcp/client/negotiate.ts";
import { LISTS, type ListKind } from "../../lib/mcp/client/paginate.ts";
import { type ClientTransport, type Connection, detailOf, unlessAborted } from "../../lib/mcp/client/transport.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import { type Notification, notification, type Response } from "../../lib/mcp/message.ts";
import { type NotificationMethod, SESSION_REVISION } from "../../lib/mcp/protocol.ts";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";
import type { Caller } from "../../policy/call.ts";
import { CachedList } from "./cached-list.ts";
import { outerUri } from "./content-names.ts";
import type { Subject } from "./exchanged-tokens.ts";
import { type ForwardedCall, Withdrawn } from "./forwarded-call.ts";
import type { MemberLink } from "./members.ts";
import { Asleep, unlessAsleep } from "./waking.ts";

/** Some servers send a stream's headers only with its first event. */
const STREAM_WAIT_MS = 500;
/** A server may end a session that leaves its pings unanswered, and sends them on the standalone stream. */
const PING_WAIT_MS = 2 * 60_000;
/** Lets a server's log tell forwarded calls from its own sidecar's probes. */
const RELAY_INFO = { ...CLIENT_INFO, name: "hangar-gate-relay" };

/** The client that an upstream session is for. */
interface SessionOwner {
  readonly id: string | undefined;
  readonly caller: Caller | undefined;
  readonly subject?: Subject;
  readonly capabilities: JsonObject;
  notify(message: Notification): void;
}

/** What one client of an MCPGateway has open with one server. */
export class UpstreamSession {
  readonly link: MemberLink;
  readonly client: McpClient;
  readonly lists: Record<ListKind, CachedList>;
  /** Takes what the server sends outside any call. */
  readonly peer: Peer;
  /** Whether this session's tools are other than the catalog's. Unset until they have been compared. */
  hasOtherTools: boolean | undefined;
  readonly #owner: SessionOwner;
  /** The tool calls that are under way, the oldest first, if their client takes input requests. */
  readonly #calls = new ShortLivedMap<number, { call: ForwardedCall; peer: Peer | undefined }>();
  #lastCall = 0;
  #listening: { stop: AbortController; opened: Promise<void>; caller: Caller | undefined } | undefined;
  /** A stream is wanted, though there may be no session to hold it yet. */
  #listens = false;
  #connectedAt = -Infinity;

  /** For one call that the server's rules refuse. With no session it gets its sidecar's verdict, and no process. */
  static forRefusal(link: MemberLink, { id, caller }: SessionOwner): UpstreamSession {
    const connection = { isStateless: false, headers: versionHeader(SESSION_REVISION) };
    const upstream = new UpstreamSession(link, { id, caller, capabilities: {}, notify() {} }, connection);
    upstream.hasOtherTools = false;
    return upstream;
  }

  constructor(link: MemberLink, owner: SessionOwner, connection?: Connection) {
    this.link = link;
    this.#owner = owner;
    this.client = new McpClient({
      transport: this.transportFor(undefined),
      connection,
      meta: clientMeta(RELAY_INFO, owner.capabilities),
      // Each caller asks for itself otherwise, since what a server offers one is not for another.
      hasSessions: () => link.isStateless === false,
      hasOwnProcess: () => link.sleep.endsCallerProcesses,
      quotesErrors: true,
    })
      .on("connected", ({ isStateless, sessionId }) => {
        link.markUp(isStateless);
        this.#connectedAt = sessionId === undefined || link.hasProcesses ? -Infinity : performance.now();
        if (this.#listens || this.#awaitsPings) this.startListening();
      })
      .on("sessionLost", () => this.#onSessionLost())
      .on("failed", (error) => error instanceof Withdrawn || link.markDown(detailOf(error)));
    const newestCall = (): Peer | undefined =>
      [...this.#calls.values()].findLast(({ call }) => call.takesInputRequests)?.peer;
    this.peer = {
      ask: (...request) => newestCall()?.ask(...request) ?? Promise.resolve(NO_ANSWER),
      notify: (message) => this.#onNotification(message),
    };
    const lists = Object.keys(LISTS).map((kind) => [
      kind,
      new CachedList(this.client, link, kind as ListKind, this.peer),
    ]);
    this.lists = Object.fromEntries(lists) as Record<ListKind, CachedList>;
  }

  /** A call is sent as the caller who was judged: the session's may have come back with other groups since. */
  transportFor(call: ForwardedCall | undefined): ClientTransport {
    return (options) => {
      const [{ link }, { caller, subject }] = [this, call ?? this.#owner];
      if (link.sleep.isAway) return Promise.reject(new Asleep());
      // The session's id is all that tells an anonymous client from others.
      const result = link.exchange(options, { caller, sessionId: caller ? undefined : this.#owner.id }, call, subject);
      return link.sleep.state === undefined ? result : result.then(unlessAsleep);
    };
  }

  /** A server with sessions may send its input requests on the standalone stream, which must be open by then. */
  async callTool(call: ForwardedCall, options: RequestOptions): Promise<Response> {
    const { client, link } = this;
    if (client.isLossUntold) return client.request(options);
    if (Object.keys(this.#owner.capabilities).length === 0) {
      // A server's first ping may come with the first call.
      if (!client.hasState && !link.isStateless && !link.hasProcesses) {
        await unlessAborted(client.connect(), options.signal);
        await this.#listening?.opened;
      }
      return client.request(options);
    }
    const key = ++this.#lastCall;
    this.#calls.set(key, { call, peer: options.peer });
    try {
      if (!link.isStateless) {
        const { isStateless } = await unlessAborted(client.connect(), options.signal);
        if (!isStateless && !client.isClosed) this.startListening();
        if (!isStateless) await this.#listening?.opened;
      }
      return await client.request(options);
    } finally {
      this.#calls.delete(key);
    }
  }

  /** It opens no session, since that may cost a process or another client's slot. */
  startListening(): void {
    this.#listens = true;
    if (this.#listening || !this.client.isConnected || this.client.isClosed) return;
    const stop = new AbortController();
    setMaxListeners(0, stop.signal);
    const late = sleep(STREAM_WAIT_MS, undefined, { ref: false });
    const opened = Promise.race([listenTo(this.client, this.peer, stop.signal), late]);
    this.#listening = { stop, opened, caller: this.#owner.caller };
  }

  /** The sidecar filters a stream for the credential that opened it, which the client may have replaced since. */
  replaceBlockedStream(isBlockedAt: (server: string, caller: Caller | undefined) => boolean): void {
    const { id } = this.link.member;
    if (!this.#listening || !isBlockedAt(id, this.#listening.caller) || isBlockedAt(id, this.#owner.caller)) return;
    this.#stopListening();
    this.startListening();
  }

  stopListeningIfIdle(): void {
    if (this.#calls.size > 0) return;
    this.#listens = false;
    if (!this.#awaitsPings) this.#stopListening();
  }

  get #awaitsPings(): boolean {
    const isRecent = performance.now() - this.#connectedAt < PING_WAIT_MS;
    return isRecent || (this.client.wasPinged && !this.link.hasProcesses);
  }

  close(): Promise<void> {
    this.#stopListening();
    // A stateless stdio server has a process for each session of an anonymous client.
    return this.client.close(!this.#owner.caller && this.#owner.id !== undefined);
  }

  #onSessionLost(): void {
    this.#stopListening();
    for (const list of Object.values(this.lists)) list.clear();
    if (this.hasOtherTools) this.#owner.notify(notification("notifications/tools/list_changed"));
    this.hasOtherTools = undefined;
  }

  #stopListening(): void {
    this.#listening?.stop.abort();
    this.#listening = undefined;
  }

  #onNotification({ method, params }: Notification): void {
    const changed = /^notifications\/(tools|prompts|resources)\/list_changed$/.exec(method)?.[1];
    if (changed) {
      for (const [kind, { capability }] of Object.entries(LISTS))
        if (capability === changed) this.lists[kind as ListKind].invalidate();
      this.#owner.notify(notification(method as NotificationMethod));
    } else if (method === "notifications/resources/updated" && typeof params.uri === "string")
      this.#owner.notify(notification(method, { uri: outerUri(this.link.member.id, params.uri) }));
  }
}
