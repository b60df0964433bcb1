import type { Logger } from "../../lib/logger.ts";
import type { JsonObject } from "../../lib/mcp/json.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { MAX_NAME_LENGTH } from "../../lib/mcp/protocol.ts";
import type { Call, Caller, Verdict } from "../../policy/call.ts";
import { deniedByDefault } from "../../policy/gates/own-rule.ts";
import { refusalToShow } from "../../policy/gateway-judge.ts";
import { MODES, type ModeTraits } from "../../policy/modes.ts";
import { parseServerId, serverId } from "../../policy/names.ts";
import type { GatewaySnapshot, HashedSnapshot } from "../../policy/snapshot.ts";
import type { GatewayMetrics } from "../audit/metrics.ts";
import type { Recorder } from "../audit/recorder.ts";
import type { SharedCatalog } from "../catalog/shared-catalog.ts";
import type { InFlightLimits } from "../limits/in-flight.ts";
import type { Holders } from "../limits/shared-limit.ts";
import type { ConnectLink } from "../request/connect-link.ts";
import { type CallTrace, newTrace, type RequestContext } from "../request/context.ts";
import type { SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { asJudged } from "./connect-tool.ts";
import type { ExchangedTokens } from "./exchanged-tokens.ts";
import type { SleepQueries } from "./member-sleep.ts";
import type { Members } from "./members.ts";
import type { Operation } from "./operation.ts";

export interface RouterParts {
  snapshots: SnapshotHolder;
  members: Members;
  sleepQueries: SleepQueries;
  catalog: SharedCatalog;
  exchangedTokens: ExchangedTokens;
  /** The calls that have been let through, each counted for its server and for its caller there. */
  forwarded: InFlightLimits;
  recorder: Recorder;
  metrics: GatewayMetrics;
  logger: Logger;
  /** Takes work that outlasts its request, and that the MCPGateway waits for when it stops. */
  waitFor(work: Promise<unknown>): void;
}

/** One call for one server. */
export interface Destination {
  /** An id, or a bare name in the MCPGateway's namespace. */
  server: string;
  /** As the server knows it. */
  call: Call;
  payloadText: string;
  /** When its time is up, by `performance.now()`. */
  endsAt?: number;
}

/** The servers' side of one operation: the rules that its calls are judged by, and the records that they leave. */
export class Router {
  readonly parts: RouterParts;
  /** Not the whole context: a subscription keeps its router, and must not keep the HTTP response. */
  readonly request: Pick<RequestContext, "call" | "holders" | "snapshot" | "snapshotId">;
  readonly operation: Operation;
  readonly caller: Caller | undefined;
  readonly sourceAddress: string | undefined;
  /** For each tool call that has ended, the link that it was refused with, if any. */
  readonly connectLinks: (ConnectLink | undefined)[] = [];
  /** What the client said when it was asked to open such links. */
  connectAnswers: JsonObject | undefined;

  constructor(
    parts: RouterParts,
    { call, caller, sourceAddress, holders, snapshot, snapshotId }: RequestContext,
    operation: Operation,
  ) {
    this.parts = parts;
    this.request = { call, holders, snapshot, snapshotId };
    this.operation = operation;
    this.caller = caller;
    this.sourceAddress = sourceAddress;
  }

  /** The newest, so that the later calls of a long batch are judged by the rules then in force. */
  get snapshot(): GatewaySnapshot {
    return this.#newest.snapshot as GatewaySnapshot;
  }

  get mode(): ModeTraits {
    return MODES[this.snapshot.front.mode];
  }

  get #newest(): HashedSnapshot {
    return this.parts.snapshots.lastApplied ?? this.request;
  }

  idOf(server: string): string {
    const { namespace } = parseServerId(this.snapshot.server.id, "");
    return serverId({ metadata: parseServerId(server.slice(0, MAX_NAME_LENGTH).toWellFormed(), namespace) });
  }

  /** Whose shares a request for this server uses: the server's, and within that the caller's. */
  holdersAt(id: string): Holders {
    return [id, ...this.request.holders.map((holder) => `${id} ${holder}`)];
  }

  /** Whether the caller may see this tool of the server or, with no tool, the server at all. */
  maySee(server: string, tool?: string): boolean {
    const call = asJudged(this.parts, server, { method: "tools/list", tool, caller: this.caller });
    return !refusalToShow(this.snapshot, server, call, this.parts.snapshots.factsNow());
  }

  /** Records the denial of a call that is never started. Gives its correlation id. */
  async recordSkipped(destination: Destination, reason: string): Promise<string> {
    const trace = this.traceOf(destination);
    await this.record(trace, deniedByDefault("framing", "not-started", reason));
    return trace.correlationId;
  }

  /** Records a verdict on the request itself. One request can have several, each with its own id. */
  recordVerdict(verdict: Verdict, correlationId?: string): Promise<boolean> {
    return this.record(newTrace(this.request.call, this.#newest, correlationId), verdict);
  }

  /** Records that the request itself is malformed or over a limit. The reason must quote no argument. */
  async recordInvalid(reason: string): Promise<void> {
    await this.recordVerdict(deniedByDefault("framing", "framing", reason));
  }

  traceOf({ server, call, payloadText }: Destination, correlationId?: string): CallTrace {
    const { caller, traceparent, gateway } = this.request.call ?? {};
    const whole = {
      ...call,
      caller,
      sourceAddress: this.sourceAddress,
      traceparent,
      gateway,
      payload: payloadOf(payloadText),
    };
    return {
      ...newTrace(whole, this.#newest, correlationId),
      server: this.parts.members.get(this.idOf(server))?.member.id,
    };
  }

  record(trace: CallTrace, verdict: Verdict): Promise<boolean> {
    return new Promise((written) => this.parts.recorder.recordOrCount(trace, verdict, written));
  }
}
