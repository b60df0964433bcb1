import { randomUUID } from "node:crypto";
import { isCatalogPush } from "../../lib/channel/catalog.ts";
import { isPush, type ReplicaMessage } from "../../lib/channel/messages.ts";
import type { ArgumentsKey } from "../../lib/record/arguments-key.ts";
import type { UseQuery } from "../../lib/channel/sleep.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { SleepQueries } from "../aggregator/member-sleep.ts";
import { ApprovalLink } from "../approvals/link.ts";
import { Availability } from "../audit/availability.ts";
import { Recorder, type RecorderParts } from "../audit/recorder.ts";
import { Authenticator } from "../auth/authenticator.ts";
import { PeerIdentity } from "../../lib/auth/peer-identity.ts";
import type { SharedCatalog } from "../catalog/shared-catalog.ts";
import { RequestsInFlight } from "../limits/in-flight.ts";
import type { Handler } from "../request/context.ts";
import { Tasks } from "../sessions/tasks.ts";
import { type Offer, SnapshotHolder } from "../snapshot/snapshot-holder.ts";
import { Admission } from "../transport/admission.ts";
import { ErrorBoundary } from "../transport/error-boundary.ts";
import { HttpEndpoint, type TransportParts } from "../transport/http-endpoint.ts";
import { proxiesIn } from "../transport/source-address.ts";
import type { CallerTokens } from "../upstream/caller-tokens.ts";
import { BrokerClient } from "../auth/broker-client.ts";
import { Revocations } from "../auth/revocations.ts";
import { SignIns } from "../auth/sign-ins.ts";
import { createHandler, type HandlerOptions, type HandlerWithState } from "./create-handler.ts";

const TICK_MS = 1000;

export interface GatewayOptions extends HandlerOptions, Omit<RecorderParts, "server" | "snapshots"> {
  /** What it shows its servers and the broker. Without it, it reaches none. */
  identity?: PeerIdentity;
  hostNames: readonly string[];
  trustedProxies?: readonly string[];
  /** Its MCPGateways stop when it does, so what they still send belongs to their calls in flight. */
  stopsWithItsGateways?: boolean;
}

/** One replica of a sidecar or of an MCPGateway: it wires the parts together, and is their end of the channel. */
export class Gateway {
  readonly http: HttpEndpoint;
  /** For another transport, such as stdio. */
  readonly transport: TransportParts;
  readonly #callerTokens: CallerTokens | undefined;
  readonly #options: GatewayOptions;
  readonly #bootId = randomUUID();
  readonly #snapshots: SnapshotHolder;
  readonly #recorder: Recorder;
  readonly #sessions: HandlerWithState["sessions"];
  readonly #availability: Availability;
  readonly #handler: Handler;
  readonly #broker: BrokerClient;
  readonly #revocations: Revocations;
  readonly #inFlight = new RequestsInFlight();
  readonly #tasks = new Tasks();
  readonly #approvals = new ApprovalLink();
  readonly #sleepQueries = new SleepQueries();
  /** Only an MCPGateway has one. */
  readonly #catalog: SharedCatalog | undefined;
  readonly #ticker = setInterval(() => this.#tick(), TICK_MS).unref();
  /** What may be claimed: it lags the snapshot in force until no call judged by an older one can still go out. */
  #acknowledged: SnapshotHolder["state"] = {};
  #keysRevision: number | undefined;
  #reportedUnknownKeys: number | undefined;
  #sentDefinitions: string | undefined;
  #send: ((message: ReplicaMessage) => void) | undefined;

  constructor(options: GatewayOptions) {
    const { server, hostNames, log, metrics } = options;
    const logger = options.logger.child({ server: server.id });
    const snapshots = new SnapshotHolder(server, log);
    const recorder = new Recorder({ ...options, server: server.id, logger, snapshots });
    const [inFlight, approvals, tasks, sleepQueries] = [
      this.#inFlight,
      this.#approvals,
      this.#tasks,
      this.#sleepQueries,
    ];
    const identity = options.identity ?? new PeerIdentity(server.uid);
    const broker = (this.#broker = new BrokerClient(identity, snapshots));
    const revocations = (this.#revocations = new Revocations(broker));
    const common = { snapshots, inFlight, recorder, metrics, logger, onChange: () => this.#report() };
    const { handler, sessions, catalog, callerTokens } = createHandler(options, {
      common,
      identity,
      broker,
      revocations,
      tasks,
      approvals,
      sleepQueries,
    });
    this.#handler = handler;
    this.#sessions = sessions;
    this.#catalog = catalog;
    this.#callerTokens = callerTokens;
    sessions.full.onChange = common.onChange;
    this.#availability = new Availability(server.id, metrics, logger);
    const errors = new ErrorBoundary(snapshots, recorder, logger);
    const admission = new Admission({ snapshots, sessions, tasks, inFlight, errors, handler });
    const signIns = new SignIns(revocations, sessions);
    const authenticator = new Authenticator(snapshots, hostNames, signIns);
    const isProxy = proxiesIn(options.trustedProxies);
    this.transport = {
      callerTokens,
      hostNames,
      isProxy,
      snapshots,
      sessions,
      authenticator,
      signIns,
      admission,
      errors,
    };
    this.http = new HttpEndpoint(this.transport, identity);
    this.#options = { ...options, logger };
    this.#snapshots = snapshots;
    this.#recorder = recorder;
    metrics.addServer(server.id);
    metrics.setHealth(server.id, handler.status.upstream);
  }

  /** Requests that have been admitted and not yet answered. */
  get unanswered(): number {
    return this.#inFlight.count;
  }

  get isServerUp(): boolean {
    return this.#handler.status.upstream.state === "up";
  }

  get snapshot(): Snapshot | undefined {
    return this.#snapshots.inForce?.snapshot;
  }

  /** The public keys of `forwardIdentity`, if that is on. */
  get jwks(): string | undefined {
    return this.#callerTokens?.jwks;
  }

  /** The first shared key is used, and the others are only accepted. */
  useKeys(sharedKeys: Buffer[], argumentsKey: ArgumentsKey): void {
    this.#callerTokens?.useKeys(sharedKeys);
    this.#recorder.argumentsKey = argumentsKey;
  }

  acknowledgeKeys(revision: number): void {
    this.#keysRevision = revision;
    this.#report();
  }

  stopTakingRequests(takesForwarded = this.#options.stopsWithItsGateways ?? false): void {
    this.#inFlight.isStopping = true;
    this.transport.admission.takesForwardedWhileStopping = takesForwarded;
  }

  /** Writes the rules in force to the log again, as for a new file. */
  repeatRules(): void {
    this.#snapshots.repeat(performance.now());
  }

  /** Why calls are being refused whatever they are, if so. */
  unready(): string | undefined {
    if (!this.#snapshots.inForce) return this.#snapshots.whyNoneInForce;
    const { fault } = this.#recorder;
    return fault && `the verdict log cannot be written: ${fault}`;
  }

  /** Starts reporting through `send`, in place of any earlier connection. */
  connect(send: (message: ReplicaMessage) => void): void {
    this.#send = send;
    this.#sentDefinitions = undefined;
    this.#approvals.connect(send);
    this.#sleepQueries.connect(send);
    this.#catalog?.connect(send);
    this.#report();
  }

  receive(push: unknown): void {
    if (this.#catalog && isCatalogPush(push)) return this.#catalog.receive(push);
    if (!isPush(push) || push.type === "checkpoint") return;
    if (push.type === "received") return this.#recorder.counts.acknowledge(push.batch);
    if (push.type === "approvalAnswer") return this.#approvals.receive(push.queryId, push.standing);
    if (push.type === "sleepAnswer") return this.#sleepQueries.receive(push);
    if (push.type === "useQuery") return this.#answerUseQuery(push);
    if (push.type === "resume") return void (this.#inFlight.use.isPaused = false);
    this.offer(push);
    this.#setCutOff(undefined);
  }

  /** Marks the snapshot as stale from that time on, until one is pushed again. */
  cutOff(since: number): void {
    // The next leader may never hear that the server was going to sleep.
    this.#inFlight.use.isPaused = false;
    this.#approvals.connect(undefined);
    this.#sleepQueries.connect(undefined);
    this.#catalog?.connect(undefined);
    this.#setCutOff(this.#snapshots.disconnectedSince ?? since);
  }

  /** Takes a snapshot unless a later one is held already. */
  offer(offer: Offer): void {
    if (!this.#snapshots.isNewer(offer)) return;
    let state: SnapshotHolder["state"] | undefined;
    this.#snapshots.take(offer, () => {
      this.#acknowledged = state ?? this.#snapshots.state;
      this.#report();
    });
    state = this.#snapshots.state;
    if (state.rejected) this.#options.logger.error(state.rejected, "a snapshot was rejected; refusing every call");
    this.#snapshotChanged();
  }

  /** Denies every call, and goes unready, until a snapshot is offered again. */
  withdrawSnapshot(reason: string): void {
    if (this.#snapshots.whyNoneInForce === reason) return;
    this.#snapshots.withdraw(reason);
    this.#snapshotChanged();
  }

  async close(): Promise<void> {
    clearInterval(this.#ticker);
    if (this.#recorder.counts.batch()) this.#report();
    this.#send = undefined;
    this.#approvals.connect(undefined);
    this.stopTakingRequests(false);
    this.#recorder.isClosing = true;
    this.#recorder.unauthenticated.flush();
    this.#sessions.close();
    this.#availability.close();
    this.#options.metrics.forgetServer(this.#options.server.id);
    this.transport.signIns.close();
    this.#revocations.close();
    await this.#handler.close();
    await this.#broker.close();
  }

  /** It looks and pauses in one step, so a call either keeps the server awake or is not taken. */
  #answerUseQuery({ queryId, pauseIfIdleMs = Infinity }: UseQuery): void {
    const { use } = this.#inFlight;
    const idleMs = this.#tasks.running.hasAny ? undefined : use.idleMs;
    if (idleMs !== undefined && idleMs >= pauseIfIdleMs) use.isPaused = true;
    this.#send?.({ type: "useAnswer", queryId, idleMs });
  }

  #snapshotChanged(): void {
    this.#options.metrics.setSnapshot(this.#options.server.id, this.snapshot);
    this.http.snapshotChanged();
    this.#handler.snapshotChanged();
  }

  /** What callers cause is reported on this timer, and not at once. */
  #tick(): void {
    this.#snapshots.repeatIfDue(performance.now());
    const hasUnknownKeys = this.transport.authenticator.unknownKeys !== this.#reportedUnknownKeys;
    if (this.#recorder.counts.batch() ?? hasUnknownKeys) this.#report();
  }

  #setCutOff(since: number | undefined): void {
    this.#snapshots.disconnectedSince = since;
    this.#options.metrics.stale.set({ mcp_server: this.#options.server.id }, since === undefined ? 0 : 1);
  }

  #report(): void {
    const { definitions } = this.#handler;
    const status = { ...this.#handler.status, full: this.#sessions.full.message, keysRevision: this.#keysRevision };
    if (!this.#recorder.isClosing) this.#availability.update(status);
    // First, so that a server is never said to be up with nothing to list.
    if (definitions && definitions !== this.#sentDefinitions) {
      this.#sentDefinitions = definitions;
      this.#send?.({ type: "definitions", packed: definitions });
    }
    const { unknownKeys } = this.transport.authenticator;
    const refusals = this.#recorder.counts.batch();
    this.#reportedUnknownKeys = unknownKeys;
    if (!this.#recorder.isClosing) this.#options.metrics.setHealth(this.#options.server.id, status.upstream);
    this.#send?.({ type: "report", bootId: this.#bootId, ...this.#acknowledged, ...status, unknownKeys, refusals });
  }
}
