import { messageOf } from "../../logger.ts";
import type { Id, Message, Notification, Request, Response } from "../message.ts";

// A client speaks to every server in the terms of Streamable HTTP, whatever the server's own transport.

export type Verb = "POST" | "GET" | "DELETE";

/** What every message to a server carries once the protocol revision is known. */
export interface Connection {
  isStateless: boolean;
  /** The server's own id for the session. */
  sessionId?: string;
  /** Protocol headers, by lower-case name. */
  headers: ReadonlyMap<string, string>;
}

export interface ExchangeOptions extends Connection {
  verb: Verb;
  message?: Message;
  signal: AbortSignal;
  /** The request whose reply a GET resumes. A server may replay the responses to others as well. */
  resumedId?: Id;
  /** Called when the reply turns out to be a stream. */
  onOpen?: (sessionId?: string) => void;
  /** Gets what the server sends before its response. */
  onMessage?: (message: Request | Notification) => void;
}

export interface ExchangeResult {
  status: number;
  response?: Response;
  sessionId?: string;
  /** Where a stream that has ended early can be resumed, and after how long. */
  lastEventId?: string;
  retryMs?: number;
}

/** Makes one HTTP exchange. It resolves with the response, or when the reply ends without one. */
export type ClientTransport = (options: ExchangeOptions) => Promise<ExchangeResult>;

export const NO_HEADERS: ReadonlyMap<string, string> = new Map();

/** The message may be shown to callers. The cause can name addresses, so it is only logged. */
export class UpstreamFailure extends Error {
  readonly type: "UpstreamUnreachable" | "UpstreamProtocolError" | "UpstreamClosed";
  constructor(type: UpstreamFailure["type"], message: string, cause?: unknown) {
    super(message, { cause });
    this.type = type;
  }
}

export function protocolError(message: string, cause?: unknown): UpstreamFailure {
  return new UpstreamFailure("UpstreamProtocolError", message, cause);
}

export function timedOut(): UpstreamFailure {
  return new UpstreamFailure("UpstreamClosed", "the server did not answer in time");
}

/** An error's message with its cause, for a log or a status. */
export function detailOf(error: unknown): string {
  if (!(error instanceof UpstreamFailure)) return messageOf(error);
  const cause = error.cause instanceof AggregateError ? (error.cause.errors[0] as unknown) : error.cause;
  return cause instanceof Error ? `${error.message}: ${cause.message}` : error.message;
}

/** A handshake or a listing is shared and goes on, but one request stops waiting for it. */
export function unlessAborted<T>(shared: T | Promise<T>, signal: AbortSignal): Promise<T> {
  return new Promise((resolve, reject) => {
    const giveUp = (): void => reject(timedOut());
    if (signal.aborted) giveUp();
    signal.addEventListener("abort", giveUp);
    void Promise.resolve(shared)
      .then(resolve, reject)
      .finally(() => signal.removeEventListener("abort", giveUp));
  });
}
