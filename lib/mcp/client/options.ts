import type { Tool } from "../../../policy/call.ts";
import type { JsonObject } from "../json.ts";
import type { RequestMethod } from "../protocol.ts";
import type { Peer } from "./peer.ts";
import type { ClientTransport, Connection } from "./transport.ts";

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
