import type { HoldDeadline } from "../../lib/auth/result.ts";
import type { ClientMessage } from "../../lib/mcp/client-message.ts";
import type { SseFrame } from "../../lib/mcp/sse.ts";
import type { Caller } from "../../policy/call.ts";
import type { Verb } from "../upstream/upstream.ts";

/** A client's request, once its framing has passed. */
export interface Inbound {
  verb: Verb;
  body?: ClientMessage;
  sessionId?: string;
  /** Absent for an anonymous caller. */
  caller?: Caller;
  /** When the credential expires, in ms since the epoch. */
  expiresAt?: number;
  /** From the assertion of an MCPGateway that passed it on. */
  via?: { gateway: string; correlationId?: string; patience?: HoldDeadline; sessionId?: string };
  /** The headers that may go upstream, by lower-case name. */
  headers: ReadonlyMap<string, string>;
}

/** The way back to the client: `whole`, or `open`, any number of `frame` and then `end` or `whole`. */
export interface Responder {
  /** The client has had its answer, or has hung up. */
  readonly isOver: boolean;
  readonly isOpen: boolean;
  whole(status: number, json?: string, sessionId?: string): void;
  open(sessionId?: string): void;
  /** False if the client is not keeping up, until `onDrain`. */
  frame(frame: SseFrame): boolean;
  end(): void;
  onDrain?: () => void;
  onHangUp?: () => void;
}
