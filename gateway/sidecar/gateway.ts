import { randomUUID } from "node:crypto";
import type { IncomingMessage, ServerResponse } from "node:http";
import { setTimeout as sleep } from "node:timers/promises";
import type { ApprovalQuery } from "../../lib/channel/approvals.ts";
import { isPush, type Report } from "../../lib/channel/messages.ts";
import type { UpstreamConfig } from "../../lib/channel/sidecar-config.ts";
import type { Spans } from "../../lib/export/spans.ts";
import type { Logger } from "../../lib/logger.ts";
import type { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { VerdictLog } from "../../lib/record/verdict-log.ts";
import type { Gate } from "../../policy/call.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { ApprovalLink } from "../approvals/link.ts";
import { HttpEndpoint } from "../transport/http-endpoint.ts";
import type { Inbound, Responder } from "../request/context.ts";
import type { GatewayMetrics } from "../audit/metrics.ts";
import { Pipeline } from "../proxy/proxy.ts";
import { Recorder } from "../audit/recorder.ts";
import { Dispatcher } from "../proxy/dispatcher.ts";
import { ListChanges } from "../proxy/list-changes.ts";
import { Catalog } from "../catalog/catalog.ts";
import type { QuarantineStore } from "../catalog/drift-watch.ts";
import { Sessions } from "../sessions/sessions.ts";
import { type Offer, SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { VerdictCounts } from "../audit/verdict-counts.ts";
import { Tasks } from "../sessions/tasks.ts";
import { Aggregate } from "../aggregator/aggregator.ts";
import { createUpstream, sharedKeyOf } from "../upstream/create.ts";
import type { Upstream } from "../upstream/upstream.ts";

const TICK_MS = 1000;
const LAST_VERDICTS_MS = 1500;
const LAST_VERDICTS_POLL_MS = 20;

export interface GatewayOptions {
  server: { id: string; uid: string };
  upstream: UpstreamConfig;
  hostNames: readonly string[];
  log: VerdictLog;
  argumentsKey: ArgumentsKey;
  metrics: GatewayMetrics;
  logger: Logger;
  newSessionId?: () => string;
  spans?: Spans;
  quarantine?: QuarantineStore;
  /** Its MCPGateways stop when it does, so what they still send belongs to their calls in flight. */
  stopsWithItsGateways?: boolean;
}

/** The gateway of one server: its MCP endpoint, and its end of the channel to the control plane. */
export class Gateway {
  readonly #options: GatewayOptions;
  readonly #logger: Logger;
  readonly #bootId = randomUUID();
  readonly #upstream: Upstream;
  readonly #snapshots: SnapshotHolder;
  readonly #sessions: Sessions;
  readonly #catalog: Catalog;
  readonly #recorder: Recorder;
  readonly #dispatcher: Dispatcher;
  readonly #pipeline: Pipeline;
  readonly #listChanges: ListChanges;
  readonly #http: HttpEndpoint;
  readonly #approvals = new ApprovalLink();
  readonly #tallies = new VerdictCounts();
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  /** What may be claimed: it lags the snapshot in force until no call judged by an older one can still go out. */
  #acknowledged: SnapshotHolder["state"] = {};
  #unknownKeys: number | undefined;
  /** Callers cause it, so it is reported on the timer and not at once. */
  #hasNews = false;
  #send: ((report: Report) => void) | undefined;

  constructor(options: GatewayOptions) {
    const { server, log, metrics, spans } = options;
    const logger = options.logger.child({ server: server.id });
    const snapshots = new SnapshotHolder(server, log);
    const upstream =
      options.upstream.type === "aggregate"
        ? new Aggregate({
            uid: server.uid,
            sharedKey: sharedKeyOf(options.upstream),
            snapshots,
            metrics,
            logger,
            recorder: (): Recorder => recorder,
            onChange: () => this.#report(),
          })
        : createUpstream(options.upstream, logger, (caller) =>
            sessions.makeRoom(snapshots.lastApplied?.snapshot.settings.maxSessions ?? 0, caller),
          );
    const sessions: Sessions = new Sessions(upstream, options.newSessionId);
    const [tallies, tasks] = [this.#tallies, new Tasks()];
    const onChange = (): void => {
      metrics.setHealth(server.id, this.#catalog.health);
      this.#report();
    };
    const catalog = new Catalog({
      server: server.id,
      upstream,
      sessions,
      snapshots,
      log,
      metrics,
      tallies,
      logger,
      onChange,
      quarantine: options.quarantine,
    });
    const recorder: Recorder = new Recorder({
      server: server.id,
      log,
      argumentsKey: options.argumentsKey,
      metrics,
      logger,
      tallies,
      catalog,
      snapshots,
      spans,
    });
    this.#options = options;
    this.#logger = logger;
    this.#upstream = upstream;
    this.#snapshots = snapshots;
    this.#sessions = sessions;
    this.#catalog = catalog;
    this.#recorder = recorder;
    const listChanges = new ListChanges(sessions, catalog);
    const dispatcher = new Dispatcher({ upstream, sessions, snapshots, catalog, tasks, recorder, listChanges, logger });
    const pipeline = new Pipeline({
      snapshots,
      sessions,
      tasks,
      catalog,
      recorder,
      dispatcher,
      link: this.#approvals,
      logger,
    });
    const onUnknownKey = (): void => {
      this.#hasNews = true;
      this.#unknownKeys = (this.#unknownKeys ?? 0) + 1;
    };
    this.#listChanges = listChanges;
    this.#dispatcher = dispatcher;
    this.#pipeline = pipeline;
    this.#http = new HttpEndpoint({ hostNames: options.hostNames, snapshots, pipeline, logger, onUnknownKey });
    metrics.setHealth(server.id, catalog.health);
  }

  /** Requests that have been dispatched and not yet answered. */
  get unanswered(): number {
    return this.#dispatcher.unanswered;
  }

  get isServerUp(): boolean {
    return this.#catalog.health.state === "up";
  }

  hasSession(id: string): boolean {
    return this.#sessions.get(id) !== undefined;
  }

  stopTakingRequests(): void {
    this.#pipeline.isStopping = true;
    this.#pipeline.takesRelayed = this.#options.stopsWithItsGateways ?? false;
  }

  /** Writes the rules in force to the log again, as for a new file. */
  repeatRules(): void {
    this.#snapshots.repeat(performance.now());
  }

  /** Why calls are being refused whatever they are, if so. */
  unready(): string | undefined {
    if (!this.#snapshots.inForce) return this.#snapshots.absence;
    const { fault } = this.#options.log;
    return fault && `the verdict log cannot be written: ${fault}`;
  }

  handle(request: IncomingMessage, response: ServerResponse): void {
    this.#http.handle(request, response);
  }

  /** Serves the metadata of RFC 9728. */
  handleMetadata(request: IncomingMessage, response: ServerResponse): void {
    this.#http.handleMetadata(request, response);
  }

  /** The way in for a transport other than HTTP, which has parsed the message and knows its caller. */
  accept(inbound: Inbound, responder: Responder): void {
    this.#pipeline.accept(inbound, responder);
  }

  /** Records what such a transport has refused by itself, and then answers. */
  refuse(gate: Gate, rule: string, reason: string, answer: () => void): void {
    this.#pipeline.refuse(gate, rule, reason, answer);
  }

  get snapshot(): Snapshot | undefined {
    return this.#snapshots.inForce?.snapshot;
  }

  /** Starts reporting through `send`, in place of any earlier connection. */
  connect(send: (message: Report | ApprovalQuery) => void): void {
    this.#send = send;
    this.#approvals.connect(send);
    this.#report();
  }

  receive(push: unknown): void {
    if (!isPush(push) || push.type === "checkpoint") return;
    if (push.type === "received") return this.#tallies.received(push.batch);
    if (push.type === "approvalAnswer") return this.#approvals.answered(push.queryId, push.standing);
    this.offer(push);
    this.#setCutOff(undefined);
  }

  /** Marks the snapshot as stale from that time on, until one is pushed again. */
  cutOff(since: number): void {
    this.#approvals.connect(undefined);
    this.#setCutOff(this.#snapshots.cutOffSince ?? since);
  }

  /** Takes a snapshot unless a later one is held already. */
  offer(offer: Offer): void {
    if (!this.#snapshots.isNewer(offer)) return;
    let state: SnapshotHolder["state"] | undefined;
    const acknowledge = (): void => {
      this.#acknowledged = state ?? this.#snapshots.state;
      this.#report();
    };
    const before = this.#snapshots.lastApplied?.snapshot;
    this.#snapshots.take(offer, acknowledge);
    state = this.#snapshots.state;
    if (state.rejected) this.#logger.error(state.rejected, "a snapshot was rejected; refusing every call");
    this.#snapshotChanged(before);
  }

  /** Denies every call, and goes unready, until a snapshot is offered again. */
  withdrawSnapshot(reason: string): void {
    if (this.#snapshots.absence === reason) return;
    this.#snapshots.withdraw(reason);
    this.#snapshotChanged(undefined);
  }

  #snapshotChanged(before: Snapshot | undefined): void {
    const after = this.#snapshots.inForce?.snapshot;
    this.#options.metrics.setPolicies(this.#options.server.id, after?.policies ?? []);
    this.#catalog.snapshotChanged();
    this.#http.snapshotChanged();
    if (this.#upstream instanceof Aggregate) this.#upstream.snapshotChanged();
    else if (before && after) this.#listChanges.announce(before, after);
  }

  async close(): Promise<void> {
    clearInterval(this.#ticker);
    if (this.#tallies.batch()) this.#report();
    this.#send = undefined;
    this.#approvals.connect(undefined);
    this.#pipeline.isStopping = true;
    this.#pipeline.takesRelayed = false;
    this.#recorder.isClosing = true;
    this.#catalog.close();
    this.#sessions.close();
    this.#options.metrics.forgetServer(this.#options.server.id);
    await this.#upstream.close();
    // A call that is held, or waits for its tool's definition, has yet to get its verdict.
    const deadline = performance.now() + LAST_VERDICTS_MS;
    while (this.unanswered > 0 && performance.now() < deadline) await sleep(LAST_VERDICTS_POLL_MS);
    this.#dispatcher.cancelAll();
  }

  #tick(): void {
    this.#snapshots.repeatIfDue(performance.now());
    if (this.#upstream instanceof Aggregate) this.#upstream.reviewHolds();
    if (this.#tallies.batch() ?? this.#hasNews) this.#report();
  }

  #setCutOff(since: number | undefined): void {
    this.#snapshots.cutOffSince = since;
    this.#options.metrics.stale.set({ mcp_server: this.#options.server.id }, since === undefined ? 0 : 1);
  }

  #report(): void {
    this.#hasNews = false;
    this.#send?.({
      type: "report",
      bootId: this.#bootId,
      ...this.#acknowledged,
      upstream: this.#catalog.health,
      unreachable: this.#upstream instanceof Aggregate ? this.#upstream.unreachable : undefined,
      drift: this.#catalog.drift,
      unknownKeys: this.#unknownKeys,
      refusals: this.#tallies.batch(),
    });
  }
}
