import type { Registry } from "prom-client";
import type { JsonObject } from "../../lib/mcp/json.ts";
import type { Caller, Verdict, Tool } from "../../policy/call.ts";
import type { GatewaySnapshot, Member } from "../../policy/snapshot.ts";

/** A server as one caller finds it. */
export interface Offering {
  member: Member;
  /** False if it did not answer in time. `tools` are then those that this caller was last shown, if any. */
  isUp: boolean;
  /** Those that the server lists for this caller and that the gateway's tool access allows. */
  tools: readonly Tool[];
  /** The same object for as long as the server's list stays the same. */
  version: object;
}

export type Outcome = {
  correlationId: string;
} /** Numbers that no double holds are raw JSON values, which `JSON.stringify` writes back as they came. */ & (
  | { kind: "result"; result: JsonObject }
  /** The server's gateway said that it is unknown, denied, withdrawn or blocked. */
  | { kind: "notFound" }
  | { kind: "error"; error: JsonObject }
  /** This gateway refused it, and has recorded that. */
  | { kind: "refused"; verdict: Verdict }
  | { kind: "failed"; mayHaveRun: boolean; message: string }
);

export interface Target {
  /** An id or a bare name. */
  server: string;
  tool: string;
  argumentsText: string;
  /** When its time is up, by `performance.now()`. */
  endsAt?: number;
}

/** One client request at an MCPGateway, as its own tools see it. */
export interface Desk {
  readonly snapshot: GatewaySnapshot;
  readonly caller: Caller | undefined;
  /** Aborted when the client cancels or the request times out. */
  readonly signal: AbortSignal;
  /** Calls that are with a server then run on, but no other can be made. */
  readonly hasSessionEnded: boolean;
  readonly registry: Registry;
  /**
   * Asks the servers, or those named, as this caller. A slow one does not hold it up for more than a few seconds.
   * A server that the gateway closes to this caller is left out, and is not contacted.
   */
  survey(ids?: readonly string[]): Promise<Offering[]>;
  /** Counts and logs an empty projection, if these are one. Call it with a survey of all. */
  noteIfEmpty(offerings: readonly Offering[]): void;
  /** Makes one call, which ends in one verdict. It never rejects. */
  invoke(target: Target, signal: AbortSignal): Promise<Outcome>;
  /** Records the denial of a call that is never started. Gives its correlation id. */
  skip(target: Target, reason: string): Promise<string>;
  /** Records a refusal of this very request, such as a malformed batch. The reason must quote no argument. */
  refuse(reason: string): Promise<void>;
}

/** A `hangar_*` tool. The gateway checks `permission` and records the verdict before `run`. */
export interface OwnTool {
  definition: Tool;
  /** Makes it a management tool. */
  permission?: string;
  /** Its entries end in verdicts of their own, so it has none. */
  isEnvelope?: boolean;
  /** Only where the mode projects tools. */
  isProjection?: boolean;
  /** Gives a tool result. `argumentsText` is `args` as the client wrote it. */
  run(desk: Desk, args: JsonObject, argumentsText: string): Promise<JsonObject>;
}
