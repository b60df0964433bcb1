import { randomUUID } from "node:crypto";
import { setTimeout as sleep } from "node:timers/promises";
import { editAt } from "../json-edit.ts";
import { type JsonObject, numberOrNaN, stringOrEmpty } from "../json.ts";
import { type Message, metaOf, type Notification, notification, type Request, request, written } from "../message.ts";
import { withMirroredHeaders } from "../mirrored-headers.ts";
import { reopenDelayMs } from "../sse.ts";
import type { ClientOptions, RequestOptions } from "./options.ts";
import { OWN_ID_PREFIX } from "./negotiate.ts";
import { NO_ANSWER, type Peer } from "./peer.ts";
import {
  type Connection,
  type ExchangeOptions,
  type ExchangeResult,
  protocolError,
  type UpstreamFailure,
  unlessAborted,
} from "./transport.ts";

const ONE_WAY_TIMEOUT_MS = 5000;

/** Sends one message on a given connection, and answers what the server asks meanwhile. */
export class Sender {
  /** The server checks that this client is still there. */
  wasPinged = false;
  readonly #options: ClientOptions;
  readonly #onFailed: (error: unknown) => void;
  /** What withdraws each unanswered request of the server, by its id. */
  readonly #serverRequests = new Map<unknown, AbortController>();

  constructor(options: ClientOptions, onFailed: (error: unknown) => void) {
    this.#options = options;
    this.#onFailed = onFailed;
  }

  failureOf(method: string, { status, response }: ExchangeResult): UpstreamFailure {
    const { error } = response ?? {};
    const how = error ? `error ${numberOrNaN(error.code)}` : `HTTP ${status} and no MCP message`;
    const quoted = this.#options.quotesErrors && stringOrEmpty(error?.message);
    return protocolError(quoted || `the server answered ${method} with ${how}`);
  }

  /** Sends what needs no answer, or with no message ends the session. */
  async sendOneWay(connection: Connection, message?: Message): Promise<void> {
    const signal = AbortSignal.timeout(ONE_WAY_TIMEOUT_MS);
    await this.#options
      .transport({ ...connection, verb: message ? "POST" : "DELETE", message, signal })
      .catch(() => {});
  }

  async send(connection: Connection, options: RequestOptions): Promise<ExchangeResult> {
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
      if (sent.kind !== "request") return this.onMessage(connection, sent, peer);
      signal.addEventListener("abort", giveUp);
      this.onMessage(connection, sent, peer, [(givenUp ??= new AbortController()).signal]);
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
      if (!signal.aborted) this.#onFailed(error);
      // With sessions, hanging up is not cancelling (MCP 2025-11-25, Transports, Sending Messages to the Server).
      else if (!isStateless)
        void this.sendOneWay(connection, notification("notifications/cancelled", { requestId: message.id }));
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

  onMessage(connection: Connection, message: Request | Notification, peer?: Peer, until: AbortSignal[] = []): void {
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
    if (!withdrawn.signal.aborted) await this.sendOneWay(connection, written(id, answer ?? NO_ANSWER));
  }
}
