import { randomUUID } from "node:crypto";
import { LRUCache } from "lru-cache";
import { setAt } from "../../lib/mcp/json-edit.ts";
import { type Id, type Message, metaOf, type Request, type Response } from "../../lib/mcp/message.ts";
import { META } from "../../lib/mcp/protocol.ts";
import { ShortLivedMap } from "../../lib/short-lived-map.ts";
import type { Caller, Tool } from "../../policy/call.ts";
import type { CallTrace, Responder } from "../request/context.ts";
import { principalKey } from "../../policy/principal.ts";

// Some clients send `id: 1` every time. Such a request travels under an alias, which holds the original, so that
// a reply can be restored even when it comes long after, as a replay on a resumed stream does.
const ALIAS_PREFIX = `hangar-${randomUUID().slice(0, 8)}:`;
const ALIAS = new RegExp(`^${ALIAS_PREFIX}\\d+:([ns])(.*)$`, "s");
let aliases = 0;

function isAlias(value: unknown): value is string {
  return typeof value === "string" && value.startsWith(ALIAS_PREFIX);
}

function aliasOf(original: Id): string {
  return `${ALIAS_PREFIX}${++aliases}:${typeof original === "number" ? "n" : "s"}${original}`;
}

function restoreAt(text: string, path: string[], value: unknown): string {
  const [, type, original] = (isAlias(value) && ALIAS.exec(value)) || [];
  return original === undefined ? text : setAt(text, path, type === "n" ? Number(original) : original);
}

/** The message's text, with each alias in it turned back into what the client sent. */
export function restoreAliases(message: Message, text: string): string {
  if (message.kind === "request") return text;
  const [part, body] = message.kind === "response" ? ["result", message.result] : ["params", message.params];
  const restored = restoreAt(text, [part, "_meta", META.subscriptionId], metaOf(body)?.[META.subscriptionId]);
  if (message.kind === "response") return restoreAt(restored, ["id"], message.id);
  const field = message.method === "notifications/cancelled" ? "requestId" : "progressToken";
  return restoreAt(restored, ["params", field], message.params[field]);
}

/** The call that a message from the server belongs to. */
export interface ReplyOrigin {
  trace?: CallTrace;
  /** The tool whose output it is. For a task, that is the tool which started it. */
  tool?: string;
  definition?: Tool;
  /** It asks about a task. If `tool` is absent, the sidecar did not see the task start. */
  isTaskRequest?: boolean;
  /** The request has ended, so a response to it is a late or repeated one. */
  isPast?: boolean;
}

/** @limit Requests remembered for late or replayed responses. The client gets -31001 for an older one's response. */
const MAX_PAST_REQUESTS = 4096;
/** The origins of the latest requests whose responses may come again, of all sessions. */
const pastOrigins = new LRUCache<string, ReplyOrigin>({ max: MAX_PAST_REQUESTS });
let scopes = 0;

/** The arguments can be large, and no filter of a reply reads them. */
function withoutArguments({ call, correlationId, loggedTool, startedAt }: CallTrace): CallTrace {
  const { method = "", tool, prompt, uris, caller, gateway, sourceAddress } = call ?? {};
  const kept = { method, tool, prompt, uris: uris?.length === 1 ? uris : undefined, caller, gateway, sourceAddress };
  return { call: kept, correlationId, loggedTool, startedAt };
}

/** A request that the upstream has not answered yet. */
export interface PendingRequest {
  readonly clientId: Id;
  /** As the upstream gets it. */
  readonly sent: Request;
  readonly origin: ReplyOrigin;
  readonly caller: Caller | undefined;
  /** Its client is not connected to wait for it. */
  readonly isAbandoned: boolean;
  /** The response is about to be written to this responder, as a text of this length. */
  complete(response: Response, responder: Responder, length: number): void;
  cancel(): void;
}

/**
 * The requests of one session, or all those that have none. No two unanswered ones share an id or a progress token.
 * Nor does one take the id of a past request whose response may still come, as that would get the wrong filter.
 */
export class PendingRequests {
  readonly #byId = new ShortLivedMap<Id, PendingRequest>();
  readonly #tokens = new Set<unknown>();
  readonly #scope = ++scopes;
  #hasPastRequests = false;
  /** Most clients count up, and an id above this one cannot be a past request's. */
  #highestId = -Infinity;

  get size(): number {
    return this.#byId.size;
  }

  /** The request as it can be sent: itself, or under an alias. */
  disambiguate(request: Request, isForced: boolean): Request {
    const meta = metaOf(request.params);
    const token = meta?.progressToken as Id | undefined;
    if (!isForced && this.#isFree(request.id) && !this.#tokens.has(token) && !isAlias(token)) return request;
    const id = aliasOf(request.id);
    const text = setAt(request.text, ["id"], id);
    if (token === undefined) return { ...request, id, text };
    const progressToken = aliasOf(token);
    // The text is what is sent, so the copy need not keep the parsed arguments.
    const params = { ...request.params, arguments: undefined, _meta: { ...meta, progressToken } };
    return { ...request, id, params, text: setAt(text, ["params", "_meta", "progressToken"], progressToken) };
  }

  add(pending: PendingRequest): void {
    this.#byId.set(pending.sent.id, pending);
    const token = metaOf(pending.sent.params)?.progressToken;
    if (token !== undefined) this.#tokens.add(token);
  }

  remove({ sent }: PendingRequest): void {
    this.#byId.delete(sent.id);
    this.#tokens.delete(metaOf(sent.params)?.progressToken);
  }

  cancelAll(isToCancel: (pending: PendingRequest) => boolean = () => true): void {
    for (const pending of this.#byId.values().filter(isToCancel).toArray()) pending.cancel();
  }

  get(upstreamId: Id): PendingRequest | undefined {
    return this.#byId.get(upstreamId);
  }

  /** For a request whose response may come after it has ended: on a resumed stream, or late. */
  remember({ sent: { id }, origin, caller }: PendingRequest): void {
    this.#hasPastRequests = true;
    if (typeof id === "number") this.#highestId = Math.max(this.#highestId, id);
    const trace = origin.trace && withoutArguments(origin.trace);
    pastOrigins.set(this.#keyOf(id, caller), { ...origin, trace, isPast: true });
  }

  pastOrigin(upstreamId: Id, caller: Caller | undefined): ReplyOrigin | undefined {
    return pastOrigins.peek(this.#keyOf(upstreamId, caller));
  }

  /** The request that a client means by this id, unless it has several of that id in flight. */
  findByClientId(clientId: unknown, caller: Caller | undefined): PendingRequest | undefined {
    const candidates = [...this.#byId.values()].filter(
      (pending) => pending.clientId === clientId && principalKey(pending.caller) === principalKey(caller),
    );
    return candidates.length === 1 ? candidates[0] : undefined;
  }

  #isFree(id: Id): boolean {
    if (this.#byId.has(id) || isAlias(id)) return false;
    return !this.#hasPastRequests || (typeof id === "number" && id > this.#highestId);
  }

  #keyOf(id: Id, caller: Caller | undefined): string {
    return JSON.stringify([this.#scope, id, principalKey(caller)]);
  }
}
