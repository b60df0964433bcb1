import { randomUUID } from "node:crypto";
import type { Bearer } from "../../lib/auth/credential.ts";
import type { Accepted } from "../../lib/auth/result.ts";
import type { Report } from "../../lib/channel/messages.ts";
import type { Verb } from "../../lib/mcp/client/transport.ts";
import type { Id, Message } from "../../lib/mcp/message.ts";
import type { SseFrame } from "../../lib/mcp/sse.ts";
import type { Call, Caller } from "../../policy/call.ts";
import { unlessSecret } from "../../policy/match/secrets.ts";
import type { HashedSnapshot, Snapshot } from "../../policy/snapshot.ts";

/** The way back to the client: `reply`, or `open`, any number of `writeEvent` and then `end` or `reply`. */
export interface Responder {
  /** The client has had its answer, or has hung up. */
  readonly isOver: boolean;
  readonly isOpen: boolean;
  /** The client's IP address, if it has one. */
  readonly sourceAddress?: string;
  reply(status: number, json?: string, sessionId?: string): void;
  open(sessionId?: string): void;
  /** False if the client is not keeping up, until `onDrain`. */
  writeEvent(frame: SseFrame): boolean;
  end(): void;
  onDrain?: () => void;
  onHangUp?: () => void;
}

/** What the records of one call share. A request that could not be read has no `call`. */
export interface CallTrace extends Partial<HashedSnapshot> {
  correlationId: string;
  call?: Call;
  /** Who sent the request and from where, for a record that has no `call`. */
  readonly caller?: Caller;
  readonly sourceAddress?: string;
  /** The tool's name as it may be written down. */
  loggedTool?: string;
  /** At an MCPGateway, the server that the call was for. */
  server?: string;
  /** By `performance.now()`. */
  startedAt: number;
  /** Is told how a call that used an approval has ended. */
  onEnded?: (errorType: string | undefined) => void;
}

/** For a record that is not of a request as it came, such as one call of a batch. */
export function newTrace(
  call?: Call,
  judgedBy?: Partial<HashedSnapshot>,
  correlationId: string = randomUUID(),
): CallTrace {
  const { snapshot, snapshotId } = judgedBy ?? {};
  const loggedTool = call?.tool && unlessSecret(call.tool);
  return { correlationId, call, loggedTool, snapshot, snapshotId, startedAt: performance.now() };
}

/** One request of a client, from the transport to the reply. `Session` is its handler's kind of session. */
export interface RequestContext<Session = unknown> extends CallTrace {
  readonly verb: Verb;
  /** A POST's body. */
  readonly message: Message | undefined;
  /** Of MCP 2026-07-28, which has no sessions. */
  readonly isStateless: boolean;
  /** The headers that may go upstream, by lower-case name. */
  readonly headers: ReadonlyMap<string, string>;
  /** Absent for an anonymous caller. */
  readonly caller: Caller | undefined;
  /** Whose share of each limit it uses. */
  readonly holders: readonly string[];
  /** When the credential expires, in ms since the epoch. */
  readonly expiresAt: number;
  /** The client's sign-in at the broker, if the credential is one of the broker's tokens. */
  readonly grantId?: string;
  /** At an MCPGateway, the caller's token. It may go only to its issuer, to be exchanged. */
  readonly bearer?: Bearer;
  /** The MCPGateway that forwarded it, if one did. */
  readonly via: Accepted["via"];
  readonly session: Session | undefined;
  readonly responder: Responder;
  /** What is judged. Absent if the message carries no data, as a list request does not. */
  readonly call: Call | undefined;
  /** The snapshot that judges it, and that its records name. It is replaced if the call waits and is judged again. */
  snapshot: Snapshot;
  snapshotId: string;
  /** The client has cancelled it before it was dispatched. */
  isCancelled: boolean;
  /** Hands a `Rejection`, or any other error, to the error boundary, which records it and answers. */
  fail(this: RequestContext, error: unknown): void;
}

/** A request that ends in a verdict. */
export type JudgedRequest<Session = unknown> = RequestContext<Session> & { call: Call; message: Message };

export function isJudged<Session>(request: RequestContext<Session>): request is JudgedRequest<Session> {
  return request.call !== undefined;
}

export function requestIdOf(message: Message | undefined): Id | undefined {
  return message?.kind === "request" ? message.id : undefined;
}

/** Every other request ends within `callTimeout`. */
export function isSubscription(message: Message | undefined): boolean {
  return message?.kind === "request" && message.method === "subscriptions/listen";
}

/** Serves the requests that have been admitted: the proxy for one server, or the aggregator for many. */
export interface Handler<Session = unknown> {
  /** What it knows of its servers, for the control plane. */
  readonly status: Pick<Report, "upstream" | "unreachable" | "tenantlessCallers" | "drift">;
  /** Its server's definitions for the catalog, packed. */
  readonly definitions?: string;
  handle(request: RequestContext<Session>): void;
  /** Called when another snapshot has come into force, or none is. */
  snapshotChanged(): void;
  close(): Promise<void>;
}
