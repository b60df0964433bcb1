import { EventEmitter } from "node:events";
import { lackedCredential, NOT_RUN_STATE_LOST, saysStateLost, usesState } from "../lost-state.ts";
import { errorResponse, type Notification, type Request, type Response } from "../message.ts";
import { ERROR } from "../protocol.ts";
import { handshake } from "./handshake.ts";
import type { ClientOptions, Negotiated, RequestOptions } from "./options.ts";
import { answersTo, type Peer } from "./peer.ts";
import { Sender } from "./sender.ts";
import {
  type Connection,
  type ExchangeResult,
  NO_HEADERS,
  protocolError,
  UpstreamFailure,
  unlessAborted,
} from "./transport.ts";

/** A sidecar says at once that a session has ended, and a call must not wait for a server that ignores pings. */
const PING_TIMEOUT_MS = 2000;
/** @limit Rounds of input requests in one call through an MCPGateway. The call then fails. */
const MAX_ROUNDS = 16;

/** The server has ended a session that was another client's, so no new one is opened. */
export class SessionGone extends Error {}

/** The caller's session was found to have ended, so this call was not sent. */
export class StateLost extends Error {}

function saysSessionEnded({ status, response }: ExchangeResult): boolean {
  return status === 404 && response?.error?.code !== ERROR.methodNotFound;
}

/** A client of one server, in whichever protocol revision that server speaks. */
export class McpClient extends EventEmitter<{ connected: [Negotiated]; failed: [error: unknown]; sessionLost: [] }> {
  /** For good: a session opened after that would never be ended. */
  isClosed = false;
  readonly #options: ClientOptions;
  readonly #sender: Sender;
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
    this.#sender = new Sender(options, (error) => this.emit("failed", error));
    this.#connection = options.connection;
  }

  get wasPinged(): boolean {
    return this.#sender.wasPinged;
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
    if (!this.#connecting) this.#isRenewing = isRenewal;
    this.#connecting ??= handshake({ sender: this.#sender, options: this.#options }, isRenewal)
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
      const { status, response } = await this.#sender.send(connection, next);
      const isLost =
        saysSessionEnded({ status, response }) || (isCall && !connection.isStateless && saysStateLost(response?.error));
      const mayBuildState = isCall && !lackedCredential(response);
      if (isLost) this.#lose(connection);
      else if (mayBuildState && this.#holdsState(connection)) this.#withState ??= connection;
      else if (!mayBuildState && !this.#withState && connection.sessionId !== undefined)
        this.#withoutState = connection;
      if (isCall && (isLost || saysStateLost(response?.error)) && this.#withState === connection)
        this.#withState = undefined;
      if (!response) throw this.#sender.failureOf(method, { status });
      const { result, error } = response;
      // A server that says a session has ended is up.
      const isUp = status === 404 && connection.sessionId !== undefined;
      if (error?.code === ERROR.upstreamFailed && !isUp)
        this.emit("failed", this.#sender.failureOf(method, { status, response }));
      const wasNotTaken = error?.code === ERROR.unknownSession && status === 404;
      // A call has had its verdict, and would get another if it were sent again.
      if (wasNotTaken && isCall) return errorResponse(response.id, ERROR.unknownSession, NOT_RUN_STATE_LOST);
      if (wasNotTaken && mayReopen) mayReopen = false;
      else if (result?.resultType !== "input_required" || options.passesInput) return response;
      else {
        const inputResponses = await unlessAborted(answersTo(result, options.peer, signal), signal);
        next = { ...options, params: { ...options.params, requestState: result.requestState, inputResponses } };
      }
      if (round === MAX_ROUNDS) throw protocolError(`the server asked for input more than ${MAX_ROUNDS} times`);
      forwarded?.onRepeat(result !== undefined);
    }
  }

  /** Holds the session's standalone stream until it ends. Gives its HTTP status. */
  async listen(peer: Peer, signal: AbortSignal, onOpen: () => void): Promise<number> {
    const connection = await this.connect();
    const onMessage = (message: Request | Notification): void => this.#sender.onMessage(connection, message, peer);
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
      await this.#sender.sendOneWay(connection);
  }

  /** A call that the sidecar turned away for its ended session would fail, though its caller had lost nothing. */
  async #checkSession(connection: Connection, signal: AbortSignal): Promise<void> {
    if (connection === this.#connection && !this.#withState) {
      const limit = AbortSignal.any([signal, AbortSignal.timeout(PING_TIMEOUT_MS)]);
      const answer = await this.#sender.send(connection, { method: "ping", signal: limit }).catch(() => undefined);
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
}
