import { Readable } from "node:stream";
import { type buildConnector, Pool } from "undici";
import { RenewedPool } from "../../lib/auth/renewed-pool.ts";
import { slicesOf } from "../../lib/bytes.ts";
import { UpstreamFailure } from "../../lib/mcp/client/transport.ts";
import { NO_HOLDERS } from "../limits/shared-limit.ts";
import { ReplyReader } from "./http-reply.ts";
import { HttpSessions, serverIdOf } from "./http-sessions.ts";
import { ReplyTolerance } from "./http-tolerance.ts";
import type { OwnToken } from "./own-token.ts";
import type { Exchange, Outgoing, ReplySink, Upstream } from "./upstream.ts";

const LARGE_REQUEST_LENGTH = 64 * 1024;

/** A request has one `Cookie` header, which the server's `upstream.headers` may have begun. */
function addCookies(headers: string[], cookies: string | undefined): void {
  if (!cookies) return;
  const at = headers.findIndex((name, index) => index % 2 === 0 && name.toLowerCase() === "cookie");
  if (at < 0) headers.push("cookie", cookies);
  else headers[at + 1] += `; ${cookies}`;
}

/** `name` is in lower case. */
function setHeader(headers: string[], name: string, value: string): void {
  for (let at = headers.length - 2; at >= 0; at -= 2)
    if (headers[at]?.length === name.length && headers[at]?.toLowerCase() === name) headers.splice(at, 2);
  headers.push(name, value);
}

/** A server that speaks Streamable HTTP, at one fixed URL. */
export class HttpUpstream implements Upstream {
  readonly sharesIds = false;
  /** What answers is a sidecar, whose error codes can be believed. */
  isSidecar = false;
  /** A connection is reused only while this gives what it gave when that was opened. */
  credentialsInUse: (() => unknown) | undefined;
  readonly #pools: RenewedPool<Pool>;
  readonly #path: string;
  readonly #fixedHeaders: string[];
  readonly #token: OwnToken | undefined;
  readonly #sessions = new HttpSessions();

  /** `ownHeaders` are names and values in turn. */
  constructor(endpoint: string, connect?: buildConnector.connector, ownHeaders: string[] = [], token?: OwnToken) {
    this.#token = token;
    this.#fixedHeaders = ["accept-encoding", "identity", ...ownHeaders];
    const url = new URL(endpoint);
    this.#path = url.pathname + url.search;
    // Calls are timed by their handler, and a stream may be silent for as long as it likes.
    this.#pools = new RenewedPool(() => new Pool(url.origin, { connect, headersTimeout: 0, bodyTimeout: 0 }));
  }

  send(outgoing: Outgoing, sink: ReplySink): Exchange {
    const { verb, message, sessionId, headers: protocolHeaders, holders = NO_HOLDERS, callerAuth } = outgoing;
    const headers = [...this.#fixedHeaders];
    const callerToken = callerAuth?.token;
    if (callerToken !== undefined) setHeader(headers, "authorization", `Bearer ${callerToken}`);
    const identity = callerAuth?.headers;
    if (identity) for (const [name, value] of identity) setHeader(headers, name, value);
    if (!protocolHeaders.has("accept")) headers.push("accept", "application/json, text/event-stream");
    for (const [name, value] of protocolHeaders) headers.push(name, value);
    if (message) headers.push("content-type", "application/json");
    if (sessionId !== undefined) {
      headers.push("mcp-session-id", serverIdOf(sessionId));
      addCookies(headers, this.#sessions.get(sessionId)?.cookieHeader);
    }
    // undici would keep its own copy of a string until the reply has ended. Of an iterable it keeps nothing.
    const isLarge = message !== undefined && message.text.length > LARGE_REQUEST_LENGTH;
    if (isLarge) headers.push("content-length", String(Buffer.byteLength(message.text)));
    const body = isLarge ? Readable.from(slicesOf(message.text)) : message?.text;
    const reader = new ReplyReader(sink, holders);
    reader.callerToken = callerToken;
    reader.isFromSidecar = this.isSidecar;
    if (!this.isSidecar) reader.tolerance = new ReplyTolerance(this, this.#sessions, outgoing);
    const dispatch = (authorization: string | undefined): void => {
      if (reader.isAbandoned) return;
      if (authorization) {
        headers.push("authorization", authorization);
        reader.onUnauthorized = this.#token?.refused.bind(this.#token, authorization);
      }
      const pool = this.#pools.for(this.credentialsInUse?.());
      pool.dispatch({ path: this.#path, method: verb, headers, body, idempotent: false, blocking: true }, reader);
    };
    const authorization = callerToken === undefined ? this.#token?.header() : undefined;
    if (authorization instanceof Promise) {
      authorization
        .then(dispatch)
        .catch((error: unknown) =>
          reader.fail(
            new UpstreamFailure(
              "UpstreamUnreachable",
              "the sidecar got no token from the server's token endpoint",
              error,
            ),
          ),
        );
    } else dispatch(authorization);
    return reader;
  }

  close(): Promise<void> {
    return this.#pools.destroy();
  }
}
