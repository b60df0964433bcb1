import { setAt } from "../../lib/mcp/json-edit.ts";
import { errorResponse, type Message, type Notification, type Request, resultResponse } from "../../lib/mcp/message.ts";
import { ERROR } from "../../lib/mcp/protocol.ts";
import type { Settings } from "../../policy/snapshot.ts";
import type { Inbound, Responder } from "../request/context.ts";
import { withMirroredHeaders } from "../transport/stdio-headers.ts";
import { InFlight, type Origin } from "./pending-requests.ts";
import type { Session, Ticket } from "../sessions/sessions.ts";
import { ownerOf } from "../upstream/owner.ts";
import { withoutOwnMeta } from "./own-meta.ts";
import { Relay, type RelayParts, type Route } from "./relay.ts";
import { RequestRelay } from "./request-relay.ts";

const MAX_IN_FLIGHT = 4096;
/** A request is kept until it is answered, so a slow server and large calls would otherwise fill the memory. */
const MAX_IN_FLIGHT_CHARACTERS = 128 * 1024 * 1024;

/** A request on its way through the pipeline. */
export interface Passage {
  inbound: Inbound;
  responder: Responder;
  session: Session | undefined;
  settings: Settings;
  /** Of a request in a session, while it waits for its verdict. */
  ticket?: Ticket | undefined;
}

/** Sends upstream what the pipeline has let through. */
export class Dispatcher {
  readonly #parts: RelayParts;
  readonly #sessionless = new InFlight();
  #unanswered = 0;
  #heldCharacters = 0;

  constructor(parts: RelayParts) {
    this.#parts = parts;
  }

  /** Requests in flight, less the streams that are meant to last. */
  get unanswered(): number {
    return this.#unanswered;
  }

  /** Ends the requests that no exchange will end, such as those that wait for their stream to be resumed. */
  cancelAll(): void {
    this.#sessionless.cancelAll();
    for (const session of this.#parts.sessions.all()) session.inFlight.cancelAll();
  }

  /** Why there is no room for this request, if there is none. */
  overload({ text, weight = text.length }: Request): string | undefined {
    if (this.#unanswered >= MAX_IN_FLIGHT)
      return `the limit of ${MAX_IN_FLIGHT} requests in flight is reached; try again`;
    if (this.#heldCharacters + weight <= MAX_IN_FLIGHT_CHARACTERS) return undefined;
    return `the requests in flight would be over the limit of ${MAX_IN_FLIGHT_CHARACTERS} characters; try again`;
  }

  /** Counts a message as in flight until the function that it gives is called. */
  makeRoomFor({ text, weight = text.length }: Message, isLasting = false): () => void {
    const count = isLasting ? 0 : 1;
    this.#unanswered += count;
    this.#heldCharacters += weight;
    return () => {
      this.#unanswered -= count;
      this.#heldCharacters -= weight;
    };
  }

  dispatch(passage: Passage, origin: Origin = {}): void {
    const { inbound, responder, session } = passage;
    if (inbound.via && !session && this.#answersItself(inbound, responder)) return;
    const owner = session ? undefined : ownerOf(inbound);
    const sent = inbound.body?.message;
    const text = sent && withoutOwnMeta(sent);
    const message = sent && text !== undefined && text !== sent.text ? { ...sent, text } : sent;
    const isStateless = inbound.body?.isStateless ?? false;
    const outgoing = {
      verb: inbound.verb,
      message,
      isStateless,
      sessionId: session?.upstreamId,
      headers: inbound.headers,
      owner,
      client: { caller: inbound.caller, expiresAt: inbound.expiresAt },
    };
    const route: Route = {
      outgoing,
      responder,
      session,
      caller: inbound.caller,
      owner,
      inFlight: session?.inFlight ?? this.#sessionless,
    };
    if (session) session.protocolVersion ??= inbound.headers.get("mcp-protocol-version");

    if (message?.kind === "request") this.#ask(message, route, passage.settings, origin);
    else if (
      (session || this.#isShared()) &&
      message?.kind === "notification" &&
      message.method === "notifications/cancelled"
    )
      this.#cancel(message, route, passage.settings);
    else if (inbound.verb === "GET") new Relay(this.#parts, route).start();
    else new Relay(this.#parts, route).startWithin(passage.settings.callTimeoutMs);
  }

  /** With no session, an MCPGateway's DELETE says that its client has left, and its `ping` is for this gateway. */
  #answersItself(inbound: Inbound, responder: Responder): boolean {
    const message = inbound.body?.message;
    if (inbound.verb === "DELETE") {
      this.#parts.upstream.release?.(ownerOf(inbound).key);
      responder.whole(200);
    } else if (message?.kind === "request" && message.method === "ping")
      responder.whole(200, resultResponse(message.id, {}).text);
    else return false;
    return true;
  }

  /** Outside a session the server sees all callers as one, so their ids are kept apart for it. */
  #isShared(): boolean {
    return this.#parts.snapshots.lastApplied?.snapshot.auth !== undefined;
  }

  #ask(sent: Request, route: Route, settings: Settings, origin: Origin): void {
    const { sessions, snapshots, upstream, tasks, recorder } = this.#parts;
    const { outgoing, responder, session, inFlight } = route;
    const opensSession = sent.method === "initialize" && !session;
    if (opensSession) {
      const whyNot = sessions.makeRoom(settings.maxSessions, route.caller);
      if (whyNot) return responder.whole(503, errorResponse(sent.id, ERROR.notReady, whyNot).text);
      sessions.reserve();
    }
    const isLasting = sent.method === "subscriptions/listen";
    const request = inFlight.disambiguate(
      sent,
      !session && ((outgoing.isStateless && upstream.sharesIds) || this.#isShared()),
    );
    outgoing.message = request;
    // An MCPGateway makes its own headers for each server, and would take these for the client's.
    if (outgoing.isStateless && !outgoing.headers.has("mcp-method") && !snapshots.lastApplied?.snapshot.front) {
      outgoing.headers = withMirroredHeaders(outgoing.headers, sent, origin.definition);
    }
    const release = this.makeRoomFor(sent, isLasting);
    new RequestRelay(this.#parts, route, {
      clientId: sent.id,
      request,
      origin: sent.method.startsWith("tasks/")
        ? { ...origin, tool: tasks.toolOf(sent.params.taskId, route.caller), isTaskRequest: true }
        : origin,
      timeoutMs: isLasting ? undefined : settings.callTimeoutMs,
      onEnding: (ending) => {
        release();
        if (opensSession) sessions.release();
        if (origin.trace) recorder.ended(origin.trace, ending);
      },
    }).start();
  }

  #cancel(cancellation: Notification, route: Route, settings: Settings): void {
    const pending = route.inFlight.meantBy(cancellation.params.requestId, route.caller);
    if (!pending) route.session?.cancelUndispatched(cancellation.params.requestId);
    if (!pending || pending.request.method === "initialize") return route.responder.whole(202);
    route.outgoing.message = {
      ...cancellation,
      text: setAt(cancellation.text, ["params", "requestId"], pending.request.id),
    };
    new Relay(this.#parts, route).startWithin(settings.callTimeoutMs);
    pending.cancelled();
  }
}
