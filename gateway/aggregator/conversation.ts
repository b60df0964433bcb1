import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { messageOf } from "../../lib/logger.ts";
import { editAt } from "../../lib/mcp/json-edit.ts";
import { isObject, type JsonObject, stringOrEmpty } from "../../lib/mcp/json.ts";
import {
  type Body,
  type Message,
  metaOf,
  type Notification,
  notification,
  type Request,
  type Response,
  request,
  written,
} from "../../lib/mcp/message.ts";
import { ERROR, META, SESSION_REVISION, STATELESS_REVISION } from "../../lib/mcp/protocol.ts";
import { reopenDelayMs } from "../../lib/mcp/sse.ts";
import type { Caller, Tool } from "../../policy/call.ts";
import { withMirroredHeaders } from "../transport/stdio-headers.ts";
import { CLIENT_INFO, OWN_ID_PREFIX } from "../../lib/mcp/client/own-requests.ts";
import { NO_HEADERS, UpstreamFailure } from "../upstream/upstream.ts";
import { type Attempt, RULES_CHANGED, Withdrawn } from "./forwarded-call.ts";
import type { Answer, Hop, MemberLink } from "./members.ts";

const OPENING_TIMEOUT_MS = 60_000;
const COURTESY_TIMEOUT_MS = 5000;
const MAX_ROUNDS = 16;
/** Lets a server's log tell calls that are passed on from its own gateway's probes. */
const RELAY_INFO = { ...CLIENT_INFO, name: "hangar-gate-relay" };

export type Reply = Body;

/** The client, as a server's messages reach it. */
export interface Peer {
  /** At `until` the question is withdrawn, and counts as declined. */
  ask(method: string, params: JsonObject, until: AbortSignal): Promise<Reply>;
  notify(message: Notification): void;
}

export interface Speaker {
  caller: Caller | undefined;
  capabilities: JsonObject;
  /** Of its session at this gateway, if it has one. */
  sessionId?: string;
}

export interface Errand {
  method: string;
  params?: JsonObject;
  /** Takes the place of `params.arguments`, byte for byte. */
  argumentsText?: string;
  /** The caller's. It travels in `_meta`, even if it came in a header. */
  traceparent?: string;
  /** For the headers that a tool call to a stateless server must carry. */
  definition?(): Promise<Tool | undefined>;
  signal: AbortSignal;
  peer?: Peer;
  /** The client can answer an `input_required` result itself. */
  passesInput?: boolean;
  trace?: Attempt;
}

interface Opening {
  isStateless: boolean;
  sessionId?: string;
  headers: ReadonlyMap<string, string>;
  capabilities: JsonObject;
}

export const NO_ANSWER: Reply = { error: { code: ERROR.methodNotFound, message: "the client cannot be asked this" } };

function fault(why: string): UpstreamFailure {
  return new UpstreamFailure("UpstreamProtocolError", why);
}

/** A greeting or a listing is shared and goes on, but one request stops waiting for it. */
export function unlessAborted<T>(shared: T | Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(new UpstreamFailure("UpstreamClosed", "the server did not answer in time"));
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    void Promise.resolve(shared)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", giveUp));
  });
}

function objectIn(holder: JsonObject | undefined, key: string): JsonObject {
  const value = holder?.[key];
  return isObject(value) ? value : {};
}

export function detailOf(error: unknown): string {
  return error instanceof UpstreamFailure ? error.detail : messageOf(error);
}

/** One caller's dealings with one server, in whichever era that server speaks. */
export class Conversation extends EventEmitter<{ sessionLost: [] }> {
  readonly link: MemberLink;
  /** For good: a session opened after that would never be ended. */
  isClosed = false;
  readonly #speaker: Speaker;
  /** What withdraws each open question, by the server's id for it. */
  readonly #questions = new Map<unknown, AbortController>();
  #opening: Promise<Opening> | undefined;
  /** The last greeting that succeeded, and what it gave. */
  #greeted: { opened: Promise<Opening>; opening: Opening } | undefined;

  constructor(link: MemberLink, speaker: Speaker) {
    super();
    this.setMaxListeners(0);
    this.link = link;
    this.#speaker = speaker;
  }

  open(): Promise<Opening> {
    if (this.isClosed) return Promise.reject(new UpstreamFailure("UpstreamClosed", "the session has ended"));
    this.#opening ??= this.#greet().then(
      (opening) => (this.link.noteFault(undefined), opening),
      (error: unknown) => {
        this.#opening = undefined;
        this.link.noteFault(detailOf(error));
        throw error;
      },
    );
    return this.#opening;
  }

  /** Gives the final response. Nothing is sent twice unless the server's gateway has said that it was not taken. */
  async request(errand: Errand): Promise<Response> {
    const { trace } = errand;
    let { params } = errand;
    let hasReopened = false;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      if (trace && round > 0) Object.assign(trace, { correlationId: randomUUID(), wasSent: false });
      const opened = this.open();
      const opening =
        this.#greeted?.opened === opened ? this.#greeted.opening : await unlessAborted(opened, errand.signal);
      this.#greeted = { opened, opening };
      const { status, response } = await this.#send(opening, round === 0 ? errand : { ...errand, params });
      if (status === 404 && response?.error?.code !== ERROR.methodNotFound) this.#lose(opened);
      if (!response) throw fault(`the server answered HTTP ${status} with no response`);
      const { result, error } = response;
      if (error?.code === ERROR.upstreamFailed) this.link.noteFault(stringOrEmpty(error.message));
      if (error?.code === ERROR.unknownSession && status === 404 && !hasReopened) hasReopened = true;
      else if (result?.resultType !== "input_required" || errand.passesInput) return response;
      else {
        if (trace) trace.hasAskedForInput = true;
        const inputResponses = await unlessAborted(answersTo(result, errand), errand.signal);
        params = { ...errand.params, requestState: result.requestState, inputResponses };
      }
    }
    throw fault(`the server asked for input more than ${MAX_ROUNDS} times`);
  }

  /** Holds the session's standalone stream until it ends. Gives its HTTP status. */
  async stream(peer: Peer, signal: AbortSignal, onOpen: () => void): Promise<number> {
    const opened = this.open();
    const opening = await opened;
    const { status } = await this.#hop(opening, {
      verb: "GET",
      signal,
      onOpen,
      onMessage: (message) => this.#onMessage(opening, message, peer),
    });
    if (status === 404) this.#lose(opened);
    return status;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    const opening = await this.#opening?.catch(() => undefined);
    this.#opening = undefined;
    // A stateless stdio server has a process for each session of an anonymous client.
    const mayHaveProcess = opening?.isStateless && this.#anonymousSessionId !== undefined;
    if (opening && (opening.sessionId !== undefined || mayHaveProcess)) await this.#courtesy(opening, undefined);
  }

  get #anonymousSessionId(): string | undefined {
    return this.#speaker.caller ? undefined : this.#speaker.sessionId;
  }

  #lose(opened: Promise<Opening>): void {
    if (this.#opening !== opened) return;
    this.#opening = undefined;
    this.emit("sessionLost");
  }

  /** In the session era a server may end a request's stream early, and answer on one that resumes it. */
  async #resumed(
    opening: Opening,
    first: Answer,
    hop: Pick<Hop, "signal" | "onMessage" | "resumedId">,
  ): Promise<Answer> {
    const sessionId = opening.sessionId ?? first.sessionId;
    let { response, lastEventId, retryMs } = first;
    while (!response && lastEventId && !opening.isStateless) {
      await sleep(reopenDelayMs(retryMs), undefined, { signal: hop.signal });
      const headers = new Map(opening.headers).set("last-event-id", lastEventId);
      const next = await this.#hop(opening, { verb: "GET", sessionId, headers, ...hop });
      // The request was taken, so a 404 here must not read as leave to send it again.
      if (next.status !== 200) throw fault(`the server answered HTTP ${next.status} when its reply was resumed`);
      ({ response, lastEventId = lastEventId, retryMs = retryMs } = next);
    }
    return { ...first, response };
  }

  #hop(
    { isStateless, sessionId, headers }: Opening,
    hop: Pick<Hop, "verb" | "signal"> & Partial<Hop>,
  ): Promise<Answer> {
    const { caller } = this.#speaker;
    const clientSessionId = this.#anonymousSessionId;
    return this.link.exchange({ isStateless, sessionId, headers, caller, clientSessionId, ...hop });
  }

  /** Sends what needs no answer, or with no message ends the session. */
  async #courtesy(opening: Opening, message: Message | undefined): Promise<void> {
    const signal = AbortSignal.timeout(COURTESY_TIMEOUT_MS);
    await this.#hop(opening, { verb: message ? "POST" : "DELETE", message, signal }).catch(() => undefined);
  }

  async #greet(): Promise<Opening> {
    const signal = AbortSignal.timeout(OPENING_TIMEOUT_MS);
    const stateless: Opening = {
      isStateless: true,
      headers: new Map([["mcp-protocol-version", STATELESS_REVISION]]),
      capabilities: {},
    };
    // Each caller asks for itself, since what a server offers one is not for another.
    const asked =
      this.link.isStateless === false ? undefined : await this.#send(stateless, { method: "server/discover", signal });
    const { result, error } = asked?.response ?? {};
    // That says nothing of which revisions the server speaks.
    if (error?.code === ERROR.notReady) throw fault(stringOrEmpty(error.message));
    const opening =
      Array.isArray(result?.supportedVersions) && result.supportedVersions.includes(STATELESS_REVISION)
        ? { ...stateless, capabilities: objectIn(result, "capabilities") }
        : await this.#initialize(signal);
    this.link.isStateless = opening.isStateless;
    return opening;
  }

  async #initialize(signal: AbortSignal): Promise<Opening> {
    const params = {
      protocolVersion: SESSION_REVISION,
      capabilities: this.#speaker.capabilities,
      clientInfo: RELAY_INFO,
    };
    const bare: Opening = { isStateless: false, headers: NO_HEADERS, capabilities: {} };
    const { status, response, sessionId } = await this.#send(bare, { method: "initialize", params, signal });
    const { result, error } = response ?? {};
    if (!result) throw fault(stringOrEmpty(error?.message) || `the server answered HTTP ${status} with no result`);
    const version = /^[\w.-]{1,32}$/.exec(stringOrEmpty(result.protocolVersion))?.[0] ?? SESSION_REVISION;
    const opening = {
      ...bare,
      sessionId,
      headers: new Map([["mcp-protocol-version", version]]),
      capabilities: objectIn(result, "capabilities"),
    };
    await this.#courtesy(opening, notification("notifications/initialized"));
    return opening;
  }

  async #send(opening: Opening, errand: Errand): Promise<Answer> {
    const { signal, peer, trace } = errand;
    const message = this.#requestFor(opening, errand);
    const headers = opening.isStateless
      ? withMirroredHeaders(opening.headers, message, await unlessAborted(errand.definition?.(), signal))
      : opening.headers;
    // Its questions may outlast a request that is answered, but not one that is given up.
    const givenUp = new AbortController();
    const giveUp = (): void => givenUp.abort();
    const onMessage = (sent: Request | Notification): void => {
      if (sent.kind === "request") signal.addEventListener("abort", giveUp);
      this.#onMessage(opening, sent, peer, [givenUp.signal]);
    };
    signal.throwIfAborted();
    if (trace?.mayPass() === false) throw new Withdrawn(RULES_CHANGED, "before the call was sent");
    if (trace) trace.wasSent = true;
    try {
      const first = await this.#hop(opening, {
        verb: "POST",
        message,
        headers,
        signal,
        onMessage,
        ...(trace && { attempt: trace, caller: trace.caller }),
      });
      return first.response ? first : await this.#resumed(opening, first, { signal, onMessage, resumedId: message.id });
    } catch (error) {
      if (error instanceof Withdrawn) throw error;
      if (!signal.aborted) this.link.noteFault(detailOf(error));
      // Before 2026-07-28, hanging up is not cancelling.
      else if (!opening.isStateless)
        void this.#courtesy(opening, notification("notifications/cancelled", { requestId: message.id }));
      throw error;
    } finally {
      signal.removeEventListener("abort", giveUp);
    }
  }

  #requestFor({ isStateless }: Opening, { method, params = {}, argumentsText, trace, traceparent }: Errand): Request {
    const meta: JsonObject = { ...(traceparent && { traceparent }), ...metaOf(params) };
    const own = [
      [META.protocolVersion, STATELESS_REVISION],
      [META.clientCapabilities, this.#speaker.capabilities],
      [META.clientInfo, RELAY_INFO],
    ] as const;
    for (const [key, value] of own) {
      if (isStateless) meta[key] = value;
      else delete meta[key];
    }
    const id = (trace ? "" : OWN_ID_PREFIX) + randomUUID();
    const made = request(id, method, {
      ...params,
      arguments: argumentsText === undefined ? params.arguments : {},
      _meta: Object.keys(meta).length > 0 ? meta : undefined,
    });
    if (argumentsText === undefined) return made;
    // The text is what is sent. The parsed arguments are read only for the headers of the stateless era.
    made.params.arguments = isStateless ? JSON.parse(argumentsText) : undefined;
    made.text = editAt(made.text, ["params", "arguments"], () => argumentsText);
    return made;
  }

  #onMessage(
    opening: Opening,
    message: Request | Notification,
    peer: Peer | undefined,
    until: AbortSignal[] = [],
  ): void {
    if (message.kind === "request") void this.#answer(opening, message, peer, until);
    else if (message.method === "notifications/cancelled") this.#questions.get(message.params.requestId)?.abort();
    else peer?.notify(message);
  }

  async #answer(
    opening: Opening,
    { id, method, params }: Request,
    peer: Peer | undefined,
    until: AbortSignal[],
  ): Promise<void> {
    const withdrawn = new AbortController();
    this.#questions.set(id, withdrawn);
    const reply =
      method === "ping"
        ? { result: {} }
        : await peer?.ask(method, params, AbortSignal.any([withdrawn.signal, ...until]));
    this.#questions.delete(id);
    if (!withdrawn.signal.aborted) await this.#courtesy(opening, written(id, reply ?? NO_ANSWER));
  }
}

async function answersTo(interim: JsonObject, { peer, signal }: Errand): Promise<JsonObject> {
  const answers = Object.entries(objectIn(interim, "inputRequests")).map(async ([key, question]) => {
    const asked = isObject(question) ? question : {};
    const { result, error } =
      (await peer?.ask(stringOrEmpty(asked.method), objectIn(asked, "params"), signal)) ?? NO_ANSWER;
    if (!result) throw fault(`the server needs input that the client did not give: ${stringOrEmpty(error.message)}`);
    return [key, result] as const;
  });
  return Object.fromEntries(await Promise.all(answers));
}
