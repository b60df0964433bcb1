import { isDeepStrictEqual } from "node:util";
import type { ClientCapabilities, ServerRequest } from "@modelcontextprotocol/sdk/types.js";
import { NO_ANSWER } from "../../lib/mcp/client/peer.ts";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import type { Body, Id, Notification } from "../../lib/mcp/message.ts";
import type { Caller } from "../../policy/call.ts";
import { withoutCredential } from "../../policy/credential-id.ts";
import { sha256 } from "../../policy/hash.ts";
import type { Responder } from "../request/context.ts";
import { type ReplyStream, replyStreamTo } from "../request/reply-stream.ts";
import type { ClientSession, Sessions } from "../sessions/sessions.ts";
import type { Subject } from "./exchanged-tokens.ts";
import type { MemberLink } from "./members.ts";
import { Subscriptions } from "./subscriptions.ts";
import { UpstreamSession } from "./upstream-session.ts";

/** What a server may ask of a client through an MCPGateway, and the capability that each needs. */
export const INPUT_REQUESTS: ReadonlyMap<string, string> = new Map<ServerRequest["method"], keyof ClientCapabilities>([
  ["sampling/createMessage", "sampling"],
  ["elicitation/create", "elicitation"],
]);

/** A server may offer its views only to a client that declares this extension. */
const MCP_APPS = "io.modelcontextprotocol/ui";

function forwardedCapabilities(declared: unknown): JsonObject {
  const kept = [...INPUT_REQUESTS.values()].flatMap((name) =>
    isObject(declared) && isObject(declared[name]) ? [[name, declared[name]] as const] : [],
  );
  const apps = isObject(declared) && isObject(declared.extensions) && declared.extensions[MCP_APPS];
  return { ...Object.fromEntries(kept), ...(isObject(apps) && { extensions: { [MCP_APPS]: apps } }) };
}

type Listener = (message: Notification) => void;

/** What an MCPGateway keeps for one client: for a session, or for all the stateless requests of one credential. */
export class AggregatorSession implements ClientSession {
  readonly id: string | undefined;
  caller: Caller | undefined;
  /** The latest credential, for what is sent outside any call. */
  subject: Subject | undefined;
  readonly capabilities: JsonObject;
  /** What takes the answer to each elicitation or sampling request that the client has been sent, by its id. */
  readonly inputRequests = new Map<Id, (answer: Body) => void>();
  readonly subscriptions = new Subscriptions();
  /** Those that are running or waiting for the client. */
  operations = 0;
  isClosed = false;
  /** The uids of the servers at which an upstream session with state was closed, and not yet replaced. */
  readonly lostAt: Set<string>;
  readonly #upstreams = new Map<MemberLink, UpstreamSession>();
  readonly #listeners = new Set<Listener>();
  /** The standalone stream of a GET. */
  #stream: { replies: ReplyStream; end(): void } | undefined;
  #lastUsed = performance.now();

  constructor(id: string | undefined, caller: Caller | undefined, declaredCapabilities: unknown, lostAt?: Set<string>) {
    this.id = id;
    this.lostAt = new Set(lostAt);
    this.caller = caller;
    this.capabilities = forwardedCapabilities(declaredCapabilities);
  }

  get hasListeners(): boolean {
    return this.#listeners.size > 0;
  }

  get hasState(): boolean {
    return this.lostAt.size > 0 || this.#upstreams.values().some(({ client }) => client.hasState);
  }

  idleMs(): number {
    return this.operations > 0 || this.hasListeners ? 0 : performance.now() - this.#lastUsed;
  }

  /** Marks it as used. The same caller can come back with other groups or another credential, and is then listed other things. */
  touch(caller = this.caller): void {
    this.#lastUsed = performance.now();
    if (caller === this.caller || isDeepStrictEqual(caller, this.caller)) return;
    this.caller = caller;
    for (const { lists } of this.#upstreams.values()) for (const list of Object.values(lists)) list.clear();
  }

  /** This client's own session with a server, if its calls have opened one that is not known to have ended. */
  openUpstreamAt(link: MemberLink): UpstreamSession | undefined {
    const upstream = this.#upstreams.get(link);
    return upstream?.client.isConnected ? upstream : undefined;
  }

  /** This client's own session with a server, which is made on first use. */
  upstreamAt(link: MemberLink): UpstreamSession {
    const known = this.#upstreams.get(link);
    if (known) return known;
    const upstream = new UpstreamSession(link, this);
    upstream.client.isClosed = this.isClosed;
    if (this.lostAt.delete(link.member.uid)) upstream.client.markStateLost();
    this.#upstreams.set(link, upstream);
    if (this.hasListeners) upstream.startListening();
    return upstream;
  }

  notify(message: Notification): void {
    for (const listener of this.#listeners) listener(message);
  }

  /** While anyone listens, each server in use is listened to in turn. Gives the way to stop. */
  addListener(listener: Listener): () => void {
    this.#listeners.add(listener);
    for (const upstream of this.#upstreams.values()) upstream.startListening();
    return () => {
      this.#listeners.delete(listener);
      this.touch();
      this.#closeIdleStreams();
    };
  }

  /** Serves a GET, in place of any earlier one. */
  openStream(responder: Responder, isWithheld: (message: Notification) => boolean): void {
    const replies = replyStreamTo(responder, false);
    const stopListening = this.addListener((message) => isWithheld(message) || void replies.send(message));
    const end = (): void => {
      if (this.#stream?.replies !== replies) return;
      this.#stream = undefined;
      stopListening();
      responder.end();
    };
    this.#stream?.end();
    this.#stream = { replies, end };
    responder.onHangUp = end;
    replies.open();
  }

  replaceBlockedStreams(isBlockedAt: (server: string, caller: Caller | undefined) => boolean): void {
    for (const upstream of this.#upstreams.values()) upstream.replaceBlockedStream(isBlockedAt);
  }

  /** Called at intervals. */
  keepUp(): void {
    this.#stream?.replies.keepAlive();
    this.#closeIdleStreams();
  }

  async closeUpstreams(isToClose: (link: MemberLink) => boolean): Promise<void> {
    const closing = [...this.#upstreams.values()].filter(({ link }) => isToClose(link));
    for (const { link, client } of closing) {
      if (client.hasState) this.lostAt.add(link.member.uid);
      this.#upstreams.delete(link);
      this.subscriptions.forgetAt(link.member.id);
    }
    await Promise.all(closing.map((upstream) => upstream.close()));
  }

  declineInputRequests(): void {
    for (const answer of this.inputRequests.values()) answer(NO_ANSWER);
  }

  close(): Promise<void> {
    this.#stream?.end();
    this.isClosed = true;
    this.declineInputRequests();
    this.subscriptions.forgetAt();
    return this.closeUpstreams(() => true);
  }

  /** An open stream keeps a sidecar from giving the session's slot to another. */
  #closeIdleStreams(): void {
    if (!this.hasListeners) for (const upstream of this.#upstreams.values()) upstream.stopListeningIfIdle();
  }
}

/** Nothing if there is no room. Groups and roles count too: two credentials of one principal may be shown different things. */
export function statelessSessionOf(
  sessions: Sessions<AggregatorSession>,
  caller: Caller | undefined,
  declaredCapabilities: unknown,
): AggregatorSession | undefined {
  const key = sha256(JSON.stringify([withoutCredential(caller), forwardedCapabilities(declaredCapabilities)]));
  return sessions.ofStateless(
    key,
    caller,
    (ended) => new AggregatorSession(undefined, caller, declaredCapabilities, ended?.lostAt),
  );
}
