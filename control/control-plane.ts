import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import type { MCPGateway } from "../crds/gateway.ts";
import type { MCPServer } from "../crds/server.ts";
import type { ApprovalQuery, HeldCallStatus } from "../lib/channel/approvals.ts";
import {
  type VersionedSnapshot,
  isApprovalQuery,
  isHeadShown,
  isReport,
  type Push,
  type Report,
  type VerdictCount,
} from "../lib/channel/messages.ts";
import { type Logger, messageOf } from "../lib/logger.ts";
import type { ChainHead } from "../lib/record/checkpoint.ts";
import { WorkQueue } from "../lib/work-queue.ts";
import { type Compiled, compile, NOTHING_COMPILED } from "../policy/compile/compile.ts";
import type { CompiledPolicy } from "../policy/compile/policy.ts";
import type { Workload } from "../policy/compile/resources.ts";
import { Fleet, type Replica, type ReplicaIdentity } from "./fleet.ts";
import type { IssuerKeys } from "./issuer-keys.ts";
import type { Notary } from "./notary.ts";
import { Publisher } from "./publisher.ts";
import type { Store } from "./store.ts";
import { type GatewayView, lastPushed, type ServerView, type View } from "./workload-view.ts";

const REMEMBERED_BOOTS = 100_000;

interface NamespaceState {
  compiled: Compiled;
  servers: Map<string, ServerView>;
  gateways: Map<string, GatewayView>;
}

interface ControlEvents {
  /** A gateway has connected. */
  attached: [];
  /** A namespace has been compiled again, so its views may have changed. */
  compiled: [namespace: string];
  /** A new snapshot has been stored and pushed. */
  published: [server: MCPServer, delivery: VersionedSnapshot, previous: VersionedSnapshot | undefined];
  /** A replica of the server has come, gone or reported a change. */
  replicas: [server: MCPServer];
  refusals: [server: MCPServer, tallies: VerdictCount[]];
  /** The same three, for an MCPGateway. */
  gatewayPublished: [gateway: MCPGateway, delivery: VersionedSnapshot, previous: VersionedSnapshot | undefined];
  gatewayReplicas: [gateway: MCPGateway];
  gatewayRefusals: [gateway: MCPGateway, tallies: VerdictCount[]];
}

/** The control plane's end of one gateway's channel. */
export interface Link {
  receive(message: unknown): void;
  detach(): void;
}

/** Answers a held call's query. It never rejects: a failure is the standing `refused`. */
type AnswerApproval = (replica: ReplicaIdentity, query: ApprovalQuery["query"]) => Promise<HeldCallStatus>;

function viewIn(state: NamespaceState | undefined, uid: string): View | undefined {
  return state?.servers.get(uid) ?? state?.gateways.get(uid);
}

/** Compiles each namespace, has its snapshots published, and hears from the gateways. */
export class ControlPlane extends EventEmitter<ControlEvents> {
  /** Without one, gateways get no checkpoints. */
  notary: Notary | undefined;
  readonly #store: Store;
  readonly #queue: WorkQueue;
  readonly #fleet = new Fleet();
  readonly #publisher: Publisher;
  readonly #namespaces = new Map<string, NamespaceState>();
  readonly #lastBatchByBoot = new Map<string, number>();
  readonly #issuerKeys: IssuerKeys | undefined;
  #answerApproval: AnswerApproval = async () => ({ state: "refused", reason: "this control plane takes no approvals" });

  constructor(store: Store, logger: Logger, issuerKeys?: IssuerKeys) {
    super();
    this.#issuerKeys = issuerKeys?.on("changed", (namespace) => this.changed(namespace));
    this.#store = store;
    this.#publisher = new Publisher(store, this.#fleet, (resource, delivery, previous) => {
      if (resource.kind === "MCPGateway") this.emit("gatewayPublished", resource, delivery, previous);
      else this.emit("published", resource, delivery, previous);
    });
    this.#queue = new WorkQueue({
      concurrency: 8,
      longestRetryMs: 5000,
      run: (namespace) => this.#sync(namespace),
      onError: (namespace, error) => logger.warn({ namespace, error: messageOf(error) }, "snapshots not published yet"),
    });
  }

  /** Call whenever a namespace's resources may have changed. */
  changed(namespace: string): void {
    this.#queue.add(namespace);
    this.#publisher.changed(namespace);
  }

  /** Compiles every namespace, those that have just become empty too, and waits for the first attempt at each. */
  refresh(): Promise<void> {
    for (const namespace of [...this.#store.namespaces(), ...this.#namespaces.keys()]) this.changed(namespace);
    return this.#queue.idle();
  }

  stop(): Promise<void> {
    this.#issuerKeys?.stop();
    return this.#queue.stop();
  }

  /** The namespaces that wait to be compiled, and the snapshots that are being stored. */
  get backlog(): number {
    return this.#queue.waiting + this.#publisher.storing;
  }

  viewsIn(namespace: string): (ServerView | GatewayView)[] {
    const state = this.#namespaces.get(namespace);
    return state ? [...state.servers.values(), ...state.gateways.values()] : [];
  }

  servers(): ServerView[] {
    return [...this.#namespaces.values()].flatMap(({ servers }) => [...servers.values()]);
  }

  server(namespace: string, uid: string): ServerView | undefined {
    return this.#namespaces.get(namespace)?.servers.get(uid);
  }

  gateways(): GatewayView[] {
    return [...this.#namespaces.values()].flatMap(({ gateways }) => [...gateways.values()]);
  }

  gateway(namespace: string, uid: string): GatewayView | undefined {
    return this.#namespaces.get(namespace)?.gateways.get(uid);
  }

  policy(namespace: string, uid: string): CompiledPolicy | undefined {
    return this.#namespaces.get(namespace)?.compiled.policies.get(uid);
  }

  replicas(serverUid: string): readonly Readonly<Replica>[] {
    return this.#fleet.of(serverUid);
  }

  answerApprovals(answer: AnswerApproval): void {
    this.#answerApproval = answer;
  }

  /** Joins a gateway whose identity the caller has verified. It is pushed to once it has reported. */
  attach(identity: ReplicaIdentity, send: (push: Push) => void): Link {
    const replica: Replica = { ...identity, send };
    this.#fleet.add(replica);
    this.emit("attached");
    return {
      receive: (message) => {
        if (isReport(message)) this.#onReport(replica, message);
        else if (isHeadShown(message)) this.#onHead(replica, message.head);
        else if (isApprovalQuery(message)) {
          const { queryId, query } = message;
          void this.#answerApproval(identity, query).then((standing) =>
            send({ type: "approvalAnswer", queryId, standing }),
          );
        }
      },
      detach: () => {
        this.#fleet.remove(replica);
        if (replica.report?.upstream.tools) this.#toolsChanged(replica);
        const view = viewIn(this.#namespaces.get(replica.namespace), replica.serverUid);
        if (view) this.#replicasChanged(view);
      },
    };
  }

  #onHead(replica: Replica, head: ChainHead): void {
    const view = viewIn(this.#namespaces.get(replica.namespace), replica.serverUid);
    const checkpoint =
      view && this.notary?.vouch(head, replica.name ?? replica.replica, view.wanted.snapshot.server.id);
    if (checkpoint) replica.send({ type: "checkpoint", checkpoint });
  }

  #replicasChanged({ resource }: View): void {
    if (resource.kind === "MCPGateway") this.emit("gatewayReplicas", resource);
    else this.emit("replicas", resource);
  }

  /** The flat names of the MCPGateways that a server has joined depend on its tools. */
  #toolsChanged({ serverUid }: Replica): void {
    for (const { resource, wanted } of this.gateways()) {
      const { flat = [], members = [] } = wanted.snapshot.front ?? {};
      if (flat.length > 0 && members.some(({ uid }) => uid === serverUid)) this.changed(resource.metadata.namespace);
    }
  }

  #onReport(replica: Replica, { refusals, ...report }: Report): void {
    const earlier = replica.report;
    replica.report = report;
    if (!isDeepStrictEqual(earlier?.upstream.tools, report.upstream.tools)) this.#toolsChanged(replica);
    const view = viewIn(this.#namespaces.get(replica.namespace), replica.serverUid);
    if (view && (report.unknownKeys ?? 0) > (earlier?.unknownKeys ?? 0)) this.#issuerKeys?.hurry(view.resource);
    if (view && !isDeepStrictEqual(earlier, report)) {
      const pushed = lastPushed(view);
      if (this.#publisher.isOutrun(view)) this.changed(replica.namespace);
      else if (!earlier && pushed) replica.send({ type: "snapshot", ...pushed });
      this.#replicasChanged(view);
    }
    if (!view || !refusals) return;
    const boot = `${replica.replica}/${report.bootId}`;
    const isNew = refusals.batch > (this.#lastBatchByBoot.get(boot) ?? -1);
    if (isNew) {
      if (this.#lastBatchByBoot.size >= REMEMBERED_BOOTS) this.#lastBatchByBoot.clear();
      this.#lastBatchByBoot.set(boot, refusals.batch);
      if (view.resource.kind === "MCPGateway") this.emit("gatewayRefusals", view.resource, refusals.tallies);
      else this.emit("refusals", view.resource, refusals.tallies);
    }
    replica.send({ type: "received", batch: refusals.batch });
  }

  async #readStored(workload: Workload, known: View | undefined): Promise<VersionedSnapshot | undefined> {
    if (!known) return this.#store.published(workload);
    // After a failed write the store may or may not hold it, so ask again. A failure to read must not hold up a block.
    return known.publishError ? this.#store.published(workload).catch(() => undefined) : undefined;
  }

  async #sync(namespace: string): Promise<void> {
    const resources = this.#store.resources(namespace);
    const before = this.#namespaces.get(namespace);
    const deliveries = new Map<string, VersionedSnapshot>();
    const workloads = [...resources.servers, ...(resources.gateways ?? [])];
    for (const workload of workloads) {
      const known = viewIn(before, workload.metadata.uid);
      const stored = await this.#readStored(workload, known);
      const delivery = stored && stored.revision > (known?.delivery?.revision ?? 0) ? stored : known?.delivery;
      if (delivery) deliveries.set(workload.metadata.uid, delivery);
    }

    const tokenKeys = await this.#issuerKeys?.follow(namespace, workloads);
    const reportedTools = new Map(
      resources.joining?.servers.map(({ metadata: { uid } }) => [uid, this.#fleet.toolsOf(uid)]),
    );
    const compiled = compile(
      { ...resources, tokenKeys, reportedTools },
      {
        policies: (before?.compiled ?? NOTHING_COMPILED).policies,
        snapshots: deliveries,
      },
    );
    const servers = new Map<string, ServerView>();
    const gateways = new Map<string, GatewayView>();
    for (const resource of workloads) {
      const { uid } = resource.metadata;
      const wanted = compiled.snapshots.get(uid);
      if (!wanted) continue;
      const [delivery, unstored] = [deliveries.get(uid), viewIn(before, uid)?.unstored];
      const view = {
        wanted,
        delivery,
        unstored: unstored && unstored.delivery.revision > (delivery?.revision ?? 0) ? unstored : undefined,
        // It stands until this attempt has succeeded: a status written meanwhile must not drop it.
        publishError: viewIn(before, uid)?.publishError,
        authProblem: this.#issuerKeys?.problemOf(resource),
      };
      if (resource.kind === "MCPGateway")
        gateways.set(uid, { ...view, resource, collisions: compiled.collisions.get(uid) ?? [] });
      else servers.set(uid, { ...view, resource });
    }
    if (workloads.length + compiled.policies.size > 0) this.#namespaces.set(namespace, { compiled, servers, gateways });
    else this.#namespaces.delete(namespace);

    const views = [...servers.values(), ...gateways.values()];
    const failure = await this.#publisher.publishAll(
      namespace,
      resources,
      views,
      (uid) => viewIn(before, uid)?.delivery,
    );
    this.emit("compiled", namespace);
    if (failure) throw new Error(failure);
  }
}
