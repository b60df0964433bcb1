import type { Message } from "../../lib/mcp/message.ts";
import type { SseFrame } from "../../lib/mcp/sse.ts";
import type { Caller } from "../../policy/call.ts";
import type { Owner } from "./owner.ts";

// Every upstream speaks in the terms of Streamable HTTP, whatever its own transport.

export type Verb = "POST" | "GET" | "DELETE";

export interface Outgoing {
  verb: Verb;
  /** A POST's body. */
  message?: Message;
  isStateless: boolean;
  /** The upstream's own id for the session. */
  sessionId?: string;
  /** Absent from the gateway's own requests. Only an MCPGateway's upstream is told who is calling. */
  client?: { caller: Caller | undefined; expiresAt?: number };
  /** Whose request it is, outside a session. Absent for the gateway's own conversations. */
  owner?: Owner;
  /** Protocol headers, by lower-case name. */
  headers: ReadonlyMap<string, string>;
}

export type StreamFields = Omit<SseFrame, "data">;

/** Gets `whole`, or `open`, any number of `event` and then `end`. `fail` can cut either short. */
export interface ReplySink {
  whole(status: number, message?: Message, sessionId?: string): void;
  open(sessionId?: string): void;
  /** False asks the upstream to pause until `resume`. */
  event(message: Message | undefined, fields: StreamFields): boolean;
  end(): void;
  fail(failure: UpstreamFailure): void;
}

export interface Exchange {
  /** True while it waits for a connection, so that the server cannot have seen it. */
  readonly isUnsent?: boolean;
  /** Gives up on the reply. The sink hears nothing more. */
  abort(): void;
  resume(): void;
  /** The client has hung up, in a session, where that does not cancel. */
  unheard?(): void;
}

/** A process that serves one caller's stateless requests. It counts as a session against the limit. */
export interface CallerProcess {
  readonly caller: Caller | undefined;
  idleMs(): number;
  close(): void;
}

export interface Upstream {
  /** One owner's requests outside a session meet in one process, where only their ids tell their replies apart. */
  readonly sharesIds: boolean;
  /** Never retries, and never calls the sink before it has returned. */
  send(outgoing: Outgoing, sink: ReplySink): Exchange;
  callerProcesses?(): CallerProcess[];
  /** Ends the process of this owner's stateless requests, once it has answered them. */
  release?(ownerKey: string): void;
  close(): Promise<void>;
}

/** The message may be shown to callers. The cause, which can name addresses, is for the operator's eyes. */
export class UpstreamFailure extends Error {
  readonly type: "UpstreamUnreachable" | "UpstreamProtocolError" | "UpstreamClosed";
  constructor(type: UpstreamFailure["type"], message: string, cause?: unknown) {
    super(message, { cause });
    this.type = type;
  }

  get detail(): string {
    const cause = this.cause instanceof AggregateError ? (this.cause.errors[0] as unknown) : this.cause;
    return cause instanceof Error ? `${this.message}: ${cause.message}` : this.message;
  }
}

export const NO_HEADERS: ReadonlyMap<string, string> = new Map();

export const IGNORE_REPLY: ReplySink = { whole() {}, open() {}, event: () => true, end() {}, fail() {} };

const IGNORED_REPLY_MS = 5000;

/** Sends what needs no answer. A server that never gives one does not get to keep the connection. */
export function sendAndForget(upstream: Upstream, outgoing: Outgoing): void {
  const exchange = upstream.send(outgoing, IGNORE_REPLY);
  setTimeout(() => exchange.abort(), IGNORED_REPLY_MS).unref();
}
