import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type { Tool } from "../../../policy/call.ts";
import { editAt } from "../json-edit.ts";
import { isObject, type JsonObject, numberOrNaN, stringOrEmpty } from "../json.ts";
import { lackedCredential, NOT_RUN_STATE_LOST, saysStateLost, usesState } from "../lost-state.ts";
import {
  type Body,
  errorResponse,
  type Message,
  metaOf,
  type Notification,
  notification,
  type Request,
  type Response,
  request,
  written,
} from "../message.ts";
import { withMirroredHeaders } from "../mirrored-headers.ts";
import { ERROR, META, type RequestMethod, SESSION_REVISION, STATELESS_REVISION } from "../protocol.ts";
import { reopenDelayMs } from "../sse.ts";
import { OWN_ID_PREFIX, RENEWAL_META, versionHeader } from "./negotiate.ts";
import {
  type ClientTransport,
  type Connection,
  type ExchangeOptions,
  type ExchangeResult,
  NO_HEADERS,
  protocolError,
  UpstreamFailure,
  unlessAborted,
} from "./transport.ts";

const HANDSHAKE_TIMEOUT_MS = 60_000;
const ONE_WAY_TIMEOUT_MS = 5000;
/** A sidecar says at once that a session has ended, and a call must not wait for a server that ignores pings. */
const PING_TIMEOUT_MS = 2000;
/** Some servers never answer a method that they do not know. A sidecar waits 20 s for a process to answer it. */
const DISCOVERY_WAIT_MS = 25_000;
/** @limit Rounds of input requests in one call through an MCPGateway. The call then fails. */
const MAX_ROUNDS = 16;

export const NO_ANSWER: Body = { error: { code: ERROR.methodNotFound, message: "the client cannot be asked this" } };

/** Takes what a server sends besides its response. */
export interface Peer {
  /** For an elicitation or sampling request. At `until` it is withdrawn, and counts as declined. */
  ask(method: string, params: JsonObject, until: AbortSignal): Promise<Body>;
  notify(message: Notification): void;
}

export interface RequestOptions {
  method: RequestMethod;
  params?: JsonObject;
  /** Takes the place of `params.arguments`, byte for byte. */
  argumentsText?: string;
  /** It travels in `_meta`, even if it came in a header. */
  traceparent?: string;
  /** For the headers that a tool call to a stateless server must carry. */
  definition?(): Promise<Tool | undefined>;
  signal: AbortSignal;
  peer?: Peer;
  /** An `input_required` result is returned, and not answered through `peer`. */
  passesInput?: boolean;
  /** It fails if the session has ended, and is not sent again in a new one. */
  keepsToSession?: boolean;
  /** For a request that is made for a caller: its own transport, and a call before each round but the first. */
  forwarded?: { transport: ClientTransport; onRepeat(hasRun: boolean): void };
}

export interface ClientOptions {
  transport: ClientTransport;
  /** See `clientMeta`. */
  meta: JsonObject;
  /** Another client's connection, to be used with no handshake. */
  connection?: Connection;
  /** Cuts a handshake short. */
  signal?: AbortSignal;
  /** True if the server is known to have sessions, which saves asking. */
  hasSessions?(): boolean;
  /** How long `server/discover` may go unanswered before `initialize` is tried. */
  discoveryWaitMs?: number;
  /** True if the server keeps state for this client's caller even with no session. */
  hasOwnProcess?(): boolean;
  /** The server's error messages have passed a sidecar's filters, and so may be quoted. */
  quotesErrors?: boolean;
  /** Otherwise they are dropped, since each of many sessions would hold a copy. */
  keepsInstructions?: boolean;
}

export type Negotiated = Connection & { capabilities?: JsonObject; instructions?: unknown };

/** The server has ended a session that was another client's, so no new one is opened. */
export class SessionGone extends Error {}

/** The caller's session was found to have ended, so this call was not sent. */
export class StateLost extends Error {}

function saysSessionEnded({ status, response }: ExchangeResult): boolean {
  return status === 404 && response?.error?.code !== ERROR.methodNotFound;
}

function objectIn(holder: JsonObject | undefined, key: string): JsonObject {
  const value = holder?.[key];
  return isObject(value) ? value : {};
}

async function answersTo(interim: JsonObject, { peer, signal }: RequestOptions): Promise<JsonObject> {
  const answers = Object.entries(objectIn(interim, "inputRequests")).map(async ([key, value]) => {
    const asked = isObject(value) ? value : {};
    const { result, error } =
      (await peer?.ask(stringOrEmpty(asked.method), objectIn(asked, "params"), signal)) ?? NO_ANSWER;
    if (result) return [key, result] as const;
    throw protocolError(`the server needs input that the client did not give: ${stringOrEmpty(error.message)}`);
  });
  return Object.fromEntries(await Promise.all(answers));
}

/** A client of one server, in whichever protocol revision that server speaks. */
export class McpClient extends EventEmitter<{ connected: [Negotiated]; failed: [error: unknown]; sessionLost: [] }> {
  /** For good: a session opened after that would never be ended. */
  isClosed = false;
  /** The server checks that this client is still there. */
  wasPinged = false;
  readonly #options: ClientOptions;
  /** What withdraws each unanswered request of the server, by its id. */
  readonly #serverRequests = new Map<unknown, AbortController>();
  #connecting: Promise<Negotiated> | undefined;
  /** Whether that handshake is only to renew a subscription. */
  #isRenewing = false;
  #connection: Negotiated | undefined;
  /** The session in which a caller has made calls. It stays after it has ended, until the caller has been told. */
  #withState: Connection | undefined;
  /** The session, if it has been used for other things than calls, and so may have ended long since. */
  #withoutState: Connection | undefined;

  constructor(options: ClientOptions) {
    super();
    this.setMaxListeners(0);
    this.#options = options;
    this.#connection = options.connection;
  }

  get isConnected(): boolean {
    return this.#connection !== undefined;
  }

  /** Its caller has state in its session, or has yet to be told that it was lost. */
  get hasState(): boolean {
    return this.#withState !== undefined;
  }

  /** Its next call will only say that its state was lost, and needs no session for that. */
  get isLossUntold(): boolean {
    return !this.isClosed && this.#withState !== undefined && this.#withState !== this.#connection;
  }

  /** For one that replaces a client with state: its first call says that the state was lost. */
  markStateLost(): void {
    this.#withState = { isStateless: false, headers: NO_HEADERS };
  }

  /** For a session that is known to have ended with its server. */
  forgetSession(keptNoState = false): void {
    if (keptNoState) this.#withState = undefined;
    if (this.#connection) this.#lose(this.#connection);
  }

  async connect(isRenewal = false): Promise<Negotiated> {
    // A renewal may find no room where a call would.
    if (this.#connecting && this.#isRenewing && !isRenewal) await this.#connecting.catch(() => undefined);
    if (this.isClosed) throw new UpstreamFailure("UpstreamClosed", "the session has ended");
    if (this.#connection) return this.#connection;
    this.#connecting ??= this.#negotiate(isRenewal)
      .then(
        (connection) => {
          this.#connection = connection;
          this.emit("connected", connection);
          return connection;
        },
        (error: unknown) => (this.emit("failed", error), Promise.reject(error)),
      )
      .finally(() => (this.#connecting = undefined));
    return this.#connecting;
  }

  /**
   * Gives the final response. A call is never sent twice, and other requests only if a sidecar says they were not taken.
   * A call is not sent to a new session until its caller has been told that the state of the last was lost.
   */
  async request(options: RequestOptions): Promise<Response> {
    const { method, signal, forwarded } = options;
    const isCall = forwarded !== undefined && usesState(method);
    if (isCall && this.#withoutState) await this.#checkSession(this.#withoutState, signal);
    let next = options;
    let mayReopen = !options.keepsToSession;
    for (let round = 1; ; round++) {
      if (isCall && this.isLossUntold) {
        this.#withState = undefined;
        throw new StateLost(NOT_RUN_STATE_LOST);
      }
      const connection = (!this.isClosed && this.#connection) || (await unlessAborted(this.connect(), signal));
      const { status, response } = await this.#send(connection, next);
      const isLost =
        saysSessionEnded({ status, response }) || (isCall && !connection.isStateless && saysStateLost(response?.error));
      const mayBuildState = isCall && !lackedCredential(response);
      if (isLost) this.#lose(connection);
      else if (mayBuildState && this.#holdsState(connection)) this.#withState ??= connection;
      else if (!mayBuildState && !this.#withState && connection.sessionId !== undefined)
        this.#withoutState = connection;
      if (isCall && (isLost || saysStateLost(response?.error)) && this.#withState === connection)
        this.#withState = undefined;
      if (!response) throw this.#failureOf(method, { status });
      const { result, error } = response;
      // A server that says a session has ended is up.
      const isUp = status === 404 && connection.sessionId !== undefined;
      if (error?.code === ERROR.upstreamFailed && !isUp)
        this.emit("failed", this.#failureOf(method, { status, response }));
      const wasNotTaken = error?.code === ERROR.unknownSession && status === 404;
      // A call has had its verdict, and would get another if it were sent again.
      if (wasNotTaken && isCall) return errorResponse(response.id, ERROR.unknownSession, NOT_RUN_STATE_LOST);
      if (wasNotTaken && mayReopen) mayReopen = false;
      else if (result?.resultType !== "input_required" || options.passesInput) return response;
      else {
        const inputResponses = await unlessAborted(answersTo(result, options), signal);
        next = { ...options, params: { ...options.params, requestState: result.requestState, inputResponses } };
      }
      if (round === MAX_ROUNDS) throw protocolError(`the server asked for input more than ${MAX_ROUNDS} times`);
      forwarded?.onRepeat(result !== undefined);
    }
  }

  /** Holds the session's standalone stream until it ends. Gives its HTTP status. */
  async listen(peer: Peer, signal: AbortSignal, onOpen: () => void): Promise<number> {
    const connection = await this.connect();
    const onMessage = (message: Request | Notification): void => this.#onMessage(connection, message, peer);
    const { status } = await this.#options.transport({
      ...connection,
      verb: "GET",
      signal,
      onOpen,
      onMessage,
    });
    if (status === 404) this.#lose(connection);
    return status;
  }

  /** Ends the session. With `evenIfStateless`, the DELETE is sent though there is none. */
  async close(evenIfStateless = false): Promise<void> {
    this.isClosed = true;
    const connection = this.#connection ?? (await this.#connecting?.catch(() => undefined));
    this.#connection = undefined;
    if (connection && (connection.sessionId !== undefined || (evenIfStateless && connection.isStateless)))
      await this.#sendOneWay(connection);
  }

  /** A call that the sidecar turned away for its ended session would fail, though its caller had lost nothing. */
  async #checkSession(connection: Connection, signal: AbortSignal): Promise<void> {
    if (connection === this.#connection && !this.#withState) {
      const limit = AbortSignal.any([signal, AbortSignal.timeout(PING_TIMEOUT_MS)]);
      const answer = await this.#send(connection, { method: "ping", signal: limit }).catch(() => undefined);
      if (answer && saysSessionEnded(answer)) this.#lose(connection);
    }
    this.#withoutState = undefined;
  }

  #holdsState(connection: Connection): boolean {
    return (
      connection === this.#connection &&
      (connection.sessionId !== undefined || this.#options.hasOwnProcess?.() === true)
    );
  }

  #lose(connection: Connection): void {
    if (this.#options.connection?.sessionId !== undefined) throw new SessionGone("the server has ended the session");
    if (this.#connection !== connection || this.#options.connection) return;
    this.#connection = undefined;
    this.emit("sessionLost");
  }

  #failureOf(method: string, { status, response }: ExchangeResult): UpstreamFailure {
    const { error } = response ?? {};
    const how = error ? `error ${numberOrNaN(error.code)}` : `HTTP ${status} and no MCP message`;
    const quoted = this.#options.quotesErrors && stringOrEmpty(error?.message);
    return protocolError(quoted || `the server answered ${method} with ${how}`);
  }

  async #negotiate(isRenewal: boolean): Promise<Negotiated> {
    this.#isRenewing = isRenewal;
    const { signal: cut, discoveryWaitMs = DISCOVERY_WAIT_MS } = this.#options;
    const signal = AbortSignal.any([AbortSignal.timeout(HANDSHAKE_TIMEOUT_MS), ...(cut ? [cut] : [])]);
    if (this.#options.hasSessions?.()) return this.#initialize(isRenewal, signal);
    const done = new AbortController();
    // A stateless server that wants a credential says so to `server/discover`, and only that it has no `initialize`.
    let challenged: UpstreamFailure | undefined;
    const discovery = this.#discover(AbortSignal.any([signal, done.signal]), (failure) => {
      if ("challenge" in failure) challenged = failure;
    });
    try {
      const late = sleep(discoveryWaitMs, undefined, { signal: done.signal, ref: false });
      return (
        (await Promise.race([discovery, late])) ??
        // A stateless server that is only slow refuses `initialize`, and still answers.
        (await this.#initialize(isRenewal, signal).catch(async (error: unknown) => {
          const discovered = await discovery;
          if (!discovered) throw challenged ?? error;
          return discovered;
        }))
      );
    } finally {
      done.abort();
    }
  }

  /** Gives nothing unless the server is stateless. One with sessions may refuse the method in any way at all. */
  async #discover(signal: AbortSignal, onRefused: (failure: UpstreamFailure) => void): Promise<Negotiated | undefined> {
    const stateless = { isStateless: true, headers: versionHeader(STATELESS_REVISION) };
    const discovered = await this.#send(stateless, { method: "server/discover", signal }).catch((error: unknown) => {
      if (signal.aborted || !(error instanceof UpstreamFailure) || error.type === "UpstreamUnreachable") throw error;
      onRefused(error);
    });
    if (!discovered) return undefined;
    const { result, error } = discovered.response ?? {};
    // That says nothing of which revisions the server speaks.
    if (error?.code === ERROR.notReady) throw this.#failureOf("server/discover", discovered);
    const offered = result?.supportedVersions;
    if (!Array.isArray(offered) || !offered.includes(STATELESS_REVISION)) return undefined;
    return { ...stateless, ...this.#described(result) };
  }

  /** MCP 2025-11-25, Lifecycle, Initialization. */
  async #initialize(isRenewal: boolean, signal: AbortSignal): Promise<Negotiated> {
    const { meta } = this.#options;
    const { [META.clientCapabilities]: capabilities, [META.clientInfo]: clientInfo } = meta;
    const _meta = isRenewal ? { [RENEWAL_META]: true } : undefined;
    const params = { protocolVersion: SESSION_REVISION, capabilities, clientInfo, _meta };
    const bare = { isStateless: false, headers: NO_HEADERS };
    const initialized = await this.#send(bare, { method: "initialize", params, signal });
    const { result } = initialized.response ?? {};
    const agreed = versionHeader(result?.protocolVersion);
    const headers = agreed.size > 0 ? agreed : versionHeader(SESSION_REVISION);
    const connection = { isStateless: false, sessionId: initialized.sessionId, headers };
    if (!result) {
      if (connection.sessionId !== undefined) void this.#sendOneWay(connection);
      throw this.#failureOf("initialize", initialized);
    }
    await this.#sendOneWay(connection, notification("notifications/initialized"));
    return { ...connection, ...this.#described(result) };
  }

  #described(result: JsonObject | undefined): Pick<Negotiated, "capabilities" | "instructions"> {
    const instructions = this.#options.keepsInstructions ? result?.instructions : undefined;
    return { capabilities: objectIn(result, "capabilities"), ...(instructions !== undefined && { instructions }) };
  }

  /** Sends what needs no answer, or with no message ends the session. */
  async #sendOneWay(connection: Connection, message?: Message): Promise<void> {
    const signal = AbortSignal.timeout(ONE_WAY_TIMEOUT_MS);
    await this.#options
      .transport({ ...connection, verb: message ? "POST" : "DELETE", message, signal })
      .catch(() => {});
  }

  async #send(connection: Connection, options: RequestOptions): Promise<ExchangeResult> {
    const { signal, peer, forwarded } = options;
    const { isStateless, sessionId } = connection;
    const message = this.#requestFor(isStateless, options);
    const headers = isStateless
      ? withMirroredHeaders(connection.headers, message, await unlessAborted(options.definition?.(), signal))
      : connection.headers;
    // A server's requests may outlast a request that is answered, but not one that is given up.
    let givenUp: AbortController | undefined;
    const giveUp = (): void => givenUp?.abort();
    // A server may ask before it has answered `initialize`.
    const onOpen = (opened?: string): void => void (connection = { ...connection, sessionId: sessionId ?? opened });
    const onMessage = (sent: Request | Notification): void => {
      if (sent.kind !== "request") return this.#onMessage(connection, sent, peer);
      signal.addEventListener("abort", giveUp);
      this.#onMessage(connection, sent, peer, [(givenUp ??= new AbortController()).signal]);
    };
    signal.throwIfAborted();
    try {
      const { transport } = forwarded ?? this.#options;
      const first = await transport({
        isStateless,
        sessionId,
        headers,
        verb: "POST",
        message,
        signal,
        onOpen,
        onMessage,
      });
      if (first.response || isStateless) return first;
      return await this.#resume(first, { ...connection, verb: "GET", signal, onMessage, resumedId: message.id });
    } catch (error) {
      if (!signal.aborted) this.emit("failed", error);
      // With sessions, hanging up is not cancelling (MCP 2025-11-25, Transports, Sending Messages to the Server).
      else if (!isStateless)
        void this.#sendOneWay(connection, notification("notifications/cancelled", { requestId: message.id }));
      throw error;
    } finally {
      if (givenUp) signal.removeEventListener("abort", giveUp);
    }
  }

  /** A server may end a stream early, and answer on one that resumes it (MCP 2025-11-25, Transports, Resumability). */
  async #resume(first: ExchangeResult, options: ExchangeOptions): Promise<ExchangeResult> {
    let { response, lastEventId, retryMs } = first;
    while (!response && lastEventId) {
      await sleep(reopenDelayMs(retryMs), undefined, { signal: options.signal });
      const headers = new Map(options.headers).set("last-event-id", lastEventId);
      const next = await this.#options.transport({ ...options, headers });
      // The request was taken, so a 404 here must not read as leave to send it again.
      if (next.status !== 200)
        throw protocolError(`the server answered HTTP ${next.status} when its reply was resumed`);
      ({ response, lastEventId = lastEventId, retryMs = retryMs } = next);
    }
    return { ...first, response };
  }

  #requestFor(isStateless: boolean, options: RequestOptions): Request {
    const { method, params = {}, argumentsText, forwarded, traceparent } = options;
    const meta: JsonObject = { ...(traceparent && { traceparent }), ...metaOf(params) };
    for (const [key, value] of Object.entries(this.#options.meta)) {
      if (isStateless) meta[key] = value;
      else delete meta[key];
    }
    const made = request((forwarded ? "" : OWN_ID_PREFIX) + randomUUID(), method, {
      ...params,
      arguments: argumentsText === undefined ? params.arguments : {},
      _meta: Object.keys(meta).length > 0 ? meta : undefined,
    });
    if (argumentsText === undefined) return made;
    // The text is what is sent. The parsed arguments are read only for the headers of a stateless request.
    made.params.arguments = isStateless ? JSON.parse(argumentsText) : undefined;
    made.text = editAt(made.text, ["params", "arguments"], () => argumentsText);
    return made;
  }

  #onMessage(connection: Connection, message: Request | Notification, peer?: Peer, until: AbortSignal[] = []): void {
    if (message.kind === "request") void this.#answer(connection, message, peer, until);
    else if (message.method === "notifications/cancelled") this.#serverRequests.get(message.params.requestId)?.abort();
    else peer?.notify(message);
  }

  async #answer(connection: Connection, asked: Request, peer: Peer | undefined, until: AbortSignal[]): Promise<void> {
    const { id, method, params } = asked;
    const withdrawn = new AbortController();
    this.#serverRequests.set(id, withdrawn);
    const signal = AbortSignal.any([withdrawn.signal, ...until]);
    this.wasPinged ||= method === "ping";
    const answer = method === "ping" ? { result: {} } : await peer?.ask(method, params, signal);
    this.#serverRequests.delete(id);
    if (!withdrawn.signal.aborted) await this.#sendOneWay(connection, written(id, answer ?? NO_ANSWER));
  }
}
