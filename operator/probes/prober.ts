import { EventEmitter } from "node:events";
import type { Link } from "../../control/sidecar-channel.ts";
import type { ReplicaIdentity } from "../../control/fleet.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { TryConnect } from "../../lib/net/try-connect.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import type { Pod } from "../caches/caches.ts";
import { BackstopProbe } from "./backstop.ts";
import { probeBypass } from "./bypass.ts";
import type { Canary } from "./canary.ts";
import { type Connection, Peer } from "./peer.ts";
import { PROBES, type Probe, type Reading, gradeOf } from "./readings.ts";

/**
 * A probe of a closed port waits 3.5 s, so this is enough for 4,000 pods a minute.
 * @limit Pods that are probed for containment at once.
 */
const CONCURRENCY = 256;
const SOON_MS = 1000;
const FIRST_RETRY_MS = 2000;
/** @limit Periods of probes.containmentSeconds for which a probe's result counts, and at least a minute. */
const PERIODS_UNTIL_STALE = 3;
const LEAST_STALE_MS = 60_000;

/** What the cluster says of a connected pod now. */
export interface PodFacts {
  pod: Pod;
  isContained: boolean;
  hasServerPort: boolean;
  isServerUp: boolean;
}

export interface ProberOptions {
  periodMs: number;
  canary: Canary;
  tryConnect: TryConnect;
  /** Gives nothing once the pod has ended. */
  factsOf(identity: ReplicaIdentity): PodFacts | undefined;
  now(): number;
  logger: Logger;
}

export interface ProbeResult {
  reading: Reading;
  at: number;
}

interface Tracked {
  identity: ReplicaIdentity;
  peer?: Peer;
  results: Partial<Record<Probe, ProbeResult>>;
  isContained?: boolean;
  /** Rounds in a row that proved less than all. */
  unprovedRounds: number;
}

/** Probes each pod that has proved on the channel to be ours, and holds the results while they are recent. */
export class Prober extends EventEmitter<{ changed: [identity: ReplicaIdentity] }> {
  readonly #options: ProberOptions;
  readonly #pods = new Map<string, Tracked>();
  readonly #proxies = new Set<Peer>();
  readonly #backstop: BackstopProbe;
  readonly #queue: WorkQueue;

  constructor(options: ProberOptions) {
    super();
    this.#options = options;
    this.#backstop = new BackstopProbe(
      options.canary,
      () => this.#uncontainedPods(),
      () => options.now(),
    );
    this.#queue = new WorkQueue({
      concurrency: CONCURRENCY,
      run: (podUid) => this.#round(podUid),
      onError: (pod, error) => options.logger.warn({ pod, error: messageOf(error) }, "could not probe a pod"),
    });
  }

  /** Joins a sidecar whose identity the caller has verified. */
  attach(identity: ReplicaIdentity, connection: Connection): Link {
    const peer = new Peer(connection);
    const tracked = this.#pods.get(identity.replica) ?? { identity, results: {}, unprovedRounds: 0 };
    tracked.peer = peer;
    tracked.isContained = this.#options.factsOf(identity)?.isContained;
    this.#pods.set(identity.replica, tracked);
    this.probeSoon(identity.replica);
    return {
      receive: (message) => peer.receive(message),
      detach: () => {
        if (tracked.peer === peer) tracked.peer = undefined;
        peer.close();
      },
    };
  }

  /** Joins a verified pod of the egress proxy. It is never contained or probed, and only shows that the canary can be reached. */
  attachProxy(connection: Connection): Link {
    const peer = new Peer(connection);
    this.#proxies.add(peer);
    return {
      receive: (message) => peer.receive(message),
      detach: () => {
        this.#proxies.delete(peer);
        peer.close();
      },
    };
  }

  probeSoon(podUid: string): void {
    if (this.#pods.get(podUid)?.peer) this.#queue.addAfter(podUid, Math.min(SOON_MS, this.#options.periodMs));
  }

  resultOf(podUid: string, probe: Probe): ProbeResult | undefined {
    const result = this.#pods.get(podUid)?.results[probe];
    const staleMs = Math.max(PERIODS_UNTIL_STALE * this.#options.periodMs, LEAST_STALE_MS);
    return result && this.#options.now() - result.at < staleMs ? result : undefined;
  }

  stop(): void {
    void this.#queue.stop();
    for (const { peer } of this.#pods.values()) peer?.close();
  }

  #uncontainedPods(): Peer[] {
    const free = [...this.#pods.values()].flatMap(({ peer, isContained }) => (isContained === false && peer) || []);
    return [...this.#proxies, ...free].filter(({ offer }) => offer);
  }

  async #round(podUid: string): Promise<void> {
    const tracked = this.#pods.get(podUid);
    const facts = tracked && this.#options.factsOf(tracked.identity);
    if (!tracked || (!facts && !tracked.peer)) return void this.#pods.delete(podUid);
    tracked.isContained = facts?.isContained;
    const isDue = { backstop: facts?.isContained, bypass: facts?.hasServerPort };
    await Promise.all(
      PROBES.map(async (probe) => {
        const { peer, results } = tracked;
        const reading = facts && peer && isDue[probe] ? await this.#read(probe, peer, facts) : undefined;
        const earlier = results[probe]?.reading;
        if (reading) results[probe] = { reading, at: this.#options.now() };
        else if (!isDue[probe] || !this.resultOf(podUid, probe)) delete results[probe];
        if (results[probe]?.reading !== earlier) this.emit("changed", tracked.identity);
      }),
    );
    this.#queue.addAfter(podUid, this.#pause(tracked));
  }

  async #read(probe: Probe, peer: Peer, { pod, isServerUp }: PodFacts): Promise<Reading | undefined> {
    if (!peer.offer) return "GatewayTooOld";
    if (probe === "backstop") return this.#backstop.run(peer);
    const { serverPort } = peer.offer;
    return serverPort ? probeBypass(pod, serverPort, isServerUp, this.#options.tryConnect) : "Inconclusive";
  }

  /** A network plugin may be late with a new pod's rules, so bad news is checked again soon. Jitter spreads the rest. */
  #pause(tracked: Tracked): number {
    const isProved = Object.values(tracked.results).every(({ reading }) => gradeOf(reading) === "held");
    const { periodMs } = this.#options;
    const pauseMs = isProved
      ? periodMs
      : backoffMs(tracked.unprovedRounds, { firstMs: FIRST_RETRY_MS, longestMs: periodMs });
    tracked.unprovedRounds = isProved ? 0 : tracked.unprovedRounds + 1;
    return pauseMs * (0.75 + Math.random() / 4);
  }
}
