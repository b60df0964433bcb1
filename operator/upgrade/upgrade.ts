import { EventEmitter } from "node:events";
import { isDeepStrictEqual } from "node:util";
import { type UndatedCondition, condition } from "../../control/summarize/conditions.ts";
import type { Reason } from "../../control/summarize/reasons.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import type { Caches, ConfigMap } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import { keyOf, TYPES } from "../kube/objects.ts";
import { NAMING } from "../manifests/metadata.ts";
import { type Batch, isCandidate, isDone, type Member, nextMembers, type UpgradeStatus } from "./batch.ts";
import { type Hold, HOLD_ENDS, holdOf, isUpgradedAndHealthy, stageOf, type Staging } from "./stages.ts";

const STATE_NAME = "hangar-gate-upgrade";
const STATE_KEY = "batch.json";
const DEBOUNCE_MS = 200;
const RECHECK_MS = 10_000;
/** How long after the start a server that has not been reconciled delays the first batch. */
const SURVEY_MS = 30_000;
/** @limit How long a batch of an upgrade may take. It has then failed. */
const BATCH_MINUTES = 15;

interface UpgradeOptions {
  /** The operator's. */
  namespace: string;
  upgradeBatchSize: number;
  staging: Staging;
}

/** Gives outdated servers their turns, a batch at a time. The batch is kept in the operator's own namespace. */
export class Upgrade extends EventEmitter<{
  /** What the upgrade means for this server may have changed. */
  changed: [workload: Workload];
  halted: [workload: Workload, cause: string];
  held: [workload: Workload, hold: Hold];
}> {
  readonly startedAt = Date.now();
  readonly #client: KubeClient;
  readonly #caches: Caches;
  readonly #options: UpgradeOptions;
  readonly #logger: Logger;
  readonly #queue: WorkQueue;
  readonly #statuses = new Map<string, UpgradeStatus>();
  /** When a namespace ceased to refuse its server, by uid. The server's time starts again then. */
  readonly #resumedAt = new Map<string, number>();
  #batch: Batch;
  /** The cause for each member that has failed, by uid. */
  #failures = new Map<string, string>();
  /** Why each outdated server gets no batch, by uid. */
  #holds = new Map<string, Hold>();

  static async load(client: KubeClient, caches: Caches, options: UpgradeOptions, logger: Logger): Promise<Upgrade> {
    const stored = await client.get<ConfigMap>(TYPES.configMap, { namespace: options.namespace, name: STATE_NAME });
    try {
      const { members, startedAt } = JSON.parse(stored?.data?.[STATE_KEY] ?? '{"members":[],"startedAt":0}') as Batch;
      return new Upgrade(client, caches, options, logger, { members: [...members], startedAt });
    } catch (error) {
      throw new Error(`ConfigMap ${STATE_NAME} is damaged (${messageOf(error)}); delete it`);
    }
  }

  private constructor(client: KubeClient, caches: Caches, options: UpgradeOptions, logger: Logger, batch: Batch) {
    super();
    this.#client = client;
    this.#caches = caches;
    this.#options = options;
    this.#logger = logger;
    this.#batch = batch;
    this.#queue = new WorkQueue({
      concurrency: 1,
      run: () => this.#step(),
      onError: (_, error) => logger.warn({ error: messageOf(error) }, "could not store the upgrade's batch"),
    });
    caches.onWorkloadChange((_, before, after) => {
      if (!before || before.metadata.uid === after?.metadata.uid) return;
      this.#statuses.delete(before.metadata.uid);
      this.#resumedAt.delete(before.metadata.uid);
      this.#stepAfter(DEBOUNCE_MS);
    });
  }

  get isHalted(): boolean {
    return this.#failures.size > 0;
  }

  get isPaused(): boolean {
    return this.#options.staging.isPaused;
  }

  /** One for each server that the upgrade concerns. */
  pending(): { namespace: string; reason: string }[] {
    return this.#caches.workloads().flatMap((workload) => {
      const found = this.conditionOf(workload);
      return found ? [{ namespace: workload.metadata.namespace, reason: found.reason }] : [];
    });
  }

  /** A server whose sidecars are too old for its snapshot serves nothing, so it has nothing to lose and waits for no batch. */
  hasTurn({ metadata }: Workload): boolean {
    const status = this.#statuses.get(metadata.uid);
    if (status?.isRejecting && isCandidate(status)) return true;
    return this.#batch.members.some(({ uid }) => uid === metadata.uid);
  }

  observe(workload: Workload, status: UpgradeStatus): void {
    const earlier = this.#statuses.get(workload.metadata.uid);
    if (isDeepStrictEqual(earlier, status)) return;
    if (earlier?.namespaceRefusal && !status.namespaceRefusal) this.#resumedAt.set(workload.metadata.uid, Date.now());
    const hadTurn = this.hasTurn(workload);
    this.#statuses.set(workload.metadata.uid, status);
    if (this.hasTurn(workload) !== hadTurn) this.emit("changed", workload);
    this.#stepAfter(DEBOUNCE_MS);
  }

  /** Nothing unless an upgrade concerns the server. It names no other server, which may be another tenant's. */
  conditionOf(workload: Workload): UndatedCondition | undefined {
    const say = (reason: Reason, message: string): UndatedCondition =>
      condition("GatewayUpgraded", false, { reason, message });
    const { noun } = NAMING[workload.kind];
    const cause = this.#failures.get(workload.metadata.uid);
    if (cause)
      return say(
        "UpgradeFailed",
        `the upgrade of sidecars is halted at this ${noun}: ${cause}. Roll the operator back, mend the ${noun}, or scale it to 0`,
      );
    const status = this.#statuses.get(workload.metadata.uid);
    if (this.hasTurn(workload))
      return status?.namespaceRefusal
        ? say("AwaitingNamespace", `the ${noun} is upgraded once its namespace allows it: ${status.namespaceRefusal}`)
        : say("Upgrading", `the ${noun} is in the batch that is rolling`);
    if (!status || !isCandidate(status)) return undefined;
    const hold = this.#holds.get(workload.metadata.uid);
    if (hold && !this.isHalted) return say(hold, `the ${noun} keeps its earlier sidecar ${HOLD_ENDS[hold]}`);
    return this.isHalted
      ? say(
          "UpgradeHalted",
          `a batch has failed, so this ${noun} keeps its earlier sidecar; the operator's log names the cause`,
        )
      : say("AwaitingTurn", `the ${noun} keeps its earlier sidecar until its batch`);
  }

  stop(): Promise<void> {
    return this.#queue.stop();
  }

  #stepAfter(delayMs: number): void {
    this.#queue.addAfter(STATE_NAME, delayMs);
  }

  #candidates(isWanted: (uid: string, status: UpgradeStatus) => boolean): Member[] {
    return this.#caches.workloads().flatMap(({ metadata: { namespace, name, uid } }) => {
      const status = this.#statuses.get(uid);
      return status && isCandidate(status) && isWanted(uid, status)
        ? [{ namespace, name, uid, owed: status.owed }]
        : [];
    });
  }

  /** MCPGateways and servers that cannot reach each other join the batch at once, whatever its size and its failures. */
  async #addThoseWithoutMutualTls(): Promise<void> {
    const inBatch = new Set(this.#batch.members.map(({ uid }) => uid));
    const added = this.#candidates((uid, { lacksMutualTls = false }) => lacksMutualTls && !inBatch.has(uid));
    if (added.length === 0) return;
    await this.#store({ members: [...this.#batch.members, ...added], startedAt: Date.now() });
    this.#logger.info({ batch: added.map(keyOf) }, "upgrading MCPGateways and their servers together");
    for (const workload of added.flatMap((member) => this.#workloadOf(member) ?? [])) this.emit("changed", workload);
  }

  async #step(): Promise<void> {
    await this.#addThoseWithoutMutualTls();
    const unfinished = this.#batch.members.filter((member) => {
      const status = this.#statuses.get(member.uid);
      return this.#workloadOf(member) && !(status && isDone(member, status));
    });
    // Those that their namespace refuses stay in each later batch, so that a failure of their new pods still halts.
    const refused = unfinished.filter(({ uid }) => this.#statuses.get(uid)?.namespaceRefusal);
    const rolling = unfinished.filter((member) => !refused.includes(member));
    this.#noteFailures(rolling);
    const workloads = this.#caches.workloads();
    const isSurveying =
      Date.now() - this.startedAt < SURVEY_MS && workloads.some(({ metadata }) => !this.#statuses.has(metadata.uid));
    if (!isSurveying) this.#noteHolds(workloads);
    if (rolling.length > 0 || isSurveying) return this.#stepAfter(RECHECK_MS);

    const candidates = this.#candidates((uid) => !refused.some((member) => member.uid === uid));
    const free = candidates.filter(({ uid }) => !this.#holds.has(uid));
    const members = nextMembers(free, this.#options.upgradeBatchSize);
    const finished = this.#batch.members.filter((member) => !refused.includes(member));
    if (members.length + finished.length === 0) return;
    await this.#store({ members: [...refused, ...members], startedAt: Date.now() });
    const rest = refused.length > 0 ? ", but for servers that their namespaces refuse" : "";
    const end = this.#holds.size > 0 ? "waits for a pause to end, or for earlier namespaces" : `is over${rest}`;
    this.#logger.info(
      { batch: members.map(keyOf), waiting: candidates.length - members.length, refused: refused.map(keyOf) },
      members.length > 0 ? "upgrading a batch of sidecars" : `the upgrade of sidecars ${end}`,
    );
    for (const workload of [...finished, ...members].flatMap((member) => this.#workloadOf(member) ?? []))
      this.emit("changed", workload);
    this.#stepAfter(DEBOUNCE_MS);
  }

  #noteHolds(workloads: Workload[]): void {
    const { staging } = this.#options;
    const openStage = workloads
      .filter(({ metadata }) => !metadata.deletionTimestamp && !isUpgradedAndHealthy(this.#statuses.get(metadata.uid)))
      .reduce((least, { metadata }) => Math.min(least, stageOf(staging, metadata.namespace)), Infinity);
    const earlier = this.#holds;
    this.#holds = new Map();
    for (const workload of workloads) {
      const { namespace, uid } = workload.metadata;
      const status = this.#statuses.get(uid);
      const isWaiting = status && isCandidate(status);
      const hold = isWaiting ? holdOf(staging, openStage, namespace, status) : undefined;
      if (hold) this.#holds.set(uid, hold);
      if (hold === earlier.get(uid)) continue;
      this.emit("changed", workload);
      if (hold && !this.hasTurn(workload)) this.emit("held", workload, hold);
    }
  }

  #noteFailures(unfinished: Member[]): void {
    const earlier = this.#failures;
    this.#failures = new Map();
    for (const member of unfinished) {
      // A new leader allows the whole time again: it may bring the fix.
      const since = Math.max(this.#batch.startedAt, this.startedAt, this.#resumedAt.get(member.uid) ?? 0);
      const isOverdue = Date.now() - since > BATCH_MINUTES * 60_000;
      const overdue = isOverdue ? `it has not rolled out and acknowledged in ${BATCH_MINUTES} minutes` : undefined;
      const [workload, cause] = [this.#workloadOf(member), this.#statuses.get(member.uid)?.failure ?? overdue];
      if (!workload || !cause) continue;
      this.#failures.set(member.uid, cause);
      if (earlier.has(member.uid)) continue;
      this.#logger.error({ server: keyOf(member), cause }, "the upgrade of sidecars is halted");
      this.emit("halted", workload, cause);
    }
    if (isDeepStrictEqual(earlier, this.#failures)) return;
    for (const workload of this.#caches.workloads()) if (this.conditionOf(workload)) this.emit("changed", workload);
  }

  #workloadOf(member: Member): Workload | undefined {
    const workload = this.#caches.workload(member);
    return workload?.metadata.deletionTimestamp ? undefined : workload;
  }

  /** A turn starts only once it is stored, so that a restart cannot add a second batch to the first. */
  async #store(batch: Batch): Promise<void> {
    const address = { namespace: this.#options.namespace, name: STATE_NAME };
    const stored = await this.#client.get<ConfigMap>(TYPES.configMap, address);
    await this.#client.save<ConfigMap>(TYPES.configMap, {
      metadata: stored?.metadata ?? address,
      data: { [STATE_KEY]: JSON.stringify(batch) },
    });
    this.#batch = batch;
  }
}
