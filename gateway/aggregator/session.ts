import { setMaxListeners } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { isDeepStrictEqual } from "node:util";
import { isObject, type JsonObject } from "../../lib/mcp/json.ts";
import { type Id, type Notification, notification, type Response } from "../../lib/mcp/message.ts";
import { PassingMap } from "../../lib/passing-map.ts";
import type { Caller } from "../../policy/call.ts";
import { outerUri } from "./content-names.ts";
import {
  Conversation,
  type Errand,
  NO_ANSWER,
  type Peer,
  type Reply,
  type Speaker,
  unlessAborted,
} from "./conversation.ts";
import type { MemberLink } from "./members.ts";
import { CachedList, LISTS, type ListKind } from "./cached-list.ts";
import { watch } from "./server-streams.ts";
import { Subscriptions } from "./subscriptions.ts";

/** Some servers send a stream's headers only with its first event. */
const STREAM_PATIENCE_MS = 500;

/** What a server may ask of a client across the hop. */
export const QUESTIONS = new Map([
  ["sampling/createMessage", "sampling"],
  ["elicitation/create", "elicitation"],
]);

export function sharedCapabilities(declared: unknown): JsonObject {
  const shared = [...QUESTIONS.values()].flatMap((name) =>
    isObject(declared) && isObject(declared[name]) ? [[name, declared[name]] as const] : [],
  );
  return Object.fromEntries(shared);
}

/** What one client has open with one server. */
export interface Tie {
  conversation: Conversation;
  lists: Record<ListKind, CachedList>;
  /** For what the server sends outside any call. */
  peer: Peer;
  /** The tool calls that are under way, the oldest first, if their client takes questions. */
  calls: PassingMap<number, Errand>;
  watching?: { stop: AbortController; opened: Promise<void> };
}

export type Listener = (message: Notification) => void;

/** One client's standing at the gateway: a session, or all the stateless requests of one caller. */
export class Presence implements Speaker {
  caller: Caller | undefined;
  readonly capabilities: JsonObject;
  readonly sessionId: string | undefined;
  /** Questions that a session's client has been sent, by their id. */
  readonly questions = new Map<Id, (reply: Reply) => void>();
  readonly subscriptions = new Subscriptions();
  lastUsed = performance.now();
  /** Requests that are running or waiting for the client. */
  operations = 0;
  readonly #ties = new Map<MemberLink, Tie>();
  readonly #listeners = new Set<Listener>();
  #lastCall = 0;
  #isClosed = false;

  constructor(caller: Caller | undefined, capabilities: JsonObject, sessionId?: string) {
    this.sessionId = sessionId;
    this.caller = caller;
    this.capabilities = capabilities;
  }

  get isClosed(): boolean {
    return this.#isClosed;
  }

  get isIdle(): boolean {
    return this.operations === 0 && !this.isListenedTo;
  }

  get isListenedTo(): boolean {
    return this.#listeners.size > 0;
  }

  /** The same caller can come back with other groups, and is then listed other things. */
  arrive(caller: Caller | undefined): void {
    this.lastUsed = performance.now();
    if (caller === this.caller || isDeepStrictEqual(caller, this.caller)) return;
    this.caller = caller;
    for (const { lists } of this.#ties.values()) {
      for (const list of Object.values(lists)) {
        list.void();
        list.last = undefined;
      }
    }
  }

  with(link: MemberLink): Tie {
    const known = this.#ties.get(link);
    if (known) return known;
    const conversation = new Conversation(link, this);
    conversation.isClosed = this.#isClosed;
    const calls = new PassingMap<number, Errand>();
    const newest = (): Peer | undefined => [...calls.values()].findLast(({ trace }) => trace?.carriesQuestions())?.peer;
    const peer: Peer = {
      ask: (...question) => newest()?.ask(...question) ?? Promise.resolve(NO_ANSWER),
      notify: (message) => this.heard(link, message),
    };
    const lists = Object.keys(LISTS).map((kind) => [kind, new CachedList(conversation, kind as ListKind, peer)]);
    const tie: Tie = { conversation, peer, calls, lists: Object.fromEntries(lists) as Tie["lists"] };
    this.#ties.set(link, tie);
    if (this.isListenedTo) startWatching(tie);
    return tie;
  }

  /** Calls a tool. A session-era server may put its questions on the session's stream, which must be open by then. */
  async call(tie: Tie, errand: Errand): Promise<Response> {
    const { conversation, calls } = tie;
    if (Object.keys(this.capabilities).length === 0) return conversation.request(errand);
    const number = ++this.#lastCall;
    calls.set(number, errand);
    try {
      // A server that has answered `server/discover` has no sessions.
      if (!tie.watching && !conversation.link.isStateless) {
        const { isStateless } = await unlessAborted(conversation.open(), errand.signal);
        if (!isStateless && !conversation.isClosed) startWatching(tie);
      }
      if (!conversation.link.isStateless) await tie.watching?.opened;
      return await conversation.request(errand);
    } finally {
      calls.delete(number);
    }
  }

  /** An open stream keeps the server's gateway from giving the session's place to another. */
  dropIdleStreams(): void {
    if (this.isListenedTo) return;
    for (const tie of this.#ties.values()) if (tie.calls.size === 0) stopWatching(tie);
  }

  /** Takes a server's notification that is about no call. */
  heard(link: MemberLink, { method, params }: Notification): void {
    const changed = /^notifications\/(tools|prompts|resources)\/list_changed$/.exec(method)?.[1];
    if (changed) {
      const lists = this.#ties.get(link)?.lists;
      for (const [kind, { capability }] of Object.entries(LISTS))
        if (capability === changed) lists?.[kind as ListKind].void();
      this.tell(notification(method));
    } else if (method === "notifications/resources/updated" && typeof params.uri === "string") {
      this.tell(notification(method, { uri: outerUri(link.member.id, params.uri) }));
    }
  }

  tell(message: Notification): void {
    for (const listener of this.#listeners) listener(message);
  }

  /** While anyone listens, each server in use is listened to in turn. Gives the way to stop. */
  listen(listener: Listener): () => void {
    this.#listeners.add(listener);
    for (const tie of this.#ties.values()) startWatching(tie);
    return () => {
      this.#listeners.delete(listener);
      this.lastUsed = performance.now();
      this.dropIdleStreams();
    };
  }

  /** Ends the dealings with each server that `isKept` does not keep. */
  async keepOnly(isKept: (link: MemberLink) => boolean): Promise<void> {
    const ended = [...this.#ties].filter(([link]) => !isKept(link));
    for (const [link, tie] of ended) {
      this.#ties.delete(link);
      stopWatching(tie);
      this.subscriptions.forgetUnder(outerUri(link.member.id, ""));
    }
    await Promise.all(ended.map(([, { conversation }]) => conversation.close()));
  }

  declineQuestions(): void {
    for (const answer of this.questions.values()) answer(NO_ANSWER);
  }

  close(): Promise<void> {
    this.#isClosed = true;
    this.declineQuestions();
    return this.keepOnly(() => false);
  }
}

function startWatching(tie: Tie): void {
  if (tie.watching) return;
  const stop = new AbortController();
  setMaxListeners(0, stop.signal);
  const late = sleep(STREAM_PATIENCE_MS, undefined, { ref: false });
  tie.watching = { stop, opened: Promise.race([watch(tie.conversation, tie.peer, stop.signal), late]) };
}

function stopWatching(tie: Tie): void {
  tie.watching?.stop.abort();
  tie.watching = undefined;
}
