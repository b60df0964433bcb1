import type { Canary } from "./canary.ts";
import type { Peer } from "./peer.ts";
import type { Reading } from "./readings.ts";

const UNCONTAINED_PODS_AT_ONCE = 3;
const REACHABILITY_VALID_MS = 5000;

/** Asks contained pods to dial the canary. That one cannot counts only while another pod can. */
export class BackstopProbe {
  readonly #canary: Canary;
  readonly #uncontainedPods: () => Peer[];
  readonly #now: () => number;
  readonly #reachedCanary = new WeakSet<Peer>();
  #reachability: { isReachable: Promise<boolean>; validUntil: number } | undefined;

  /** `uncontainedPods` gives the connected pods that nothing of ours contains. */
  constructor(canary: Canary, uncontainedPods: () => Peer[], now: () => number) {
    this.#canary = canary;
    this.#uncontainedPods = uncontainedPods;
    this.#now = now;
  }

  /** Gives nothing if the pod left meanwhile. */
  async run(peer: Peer): Promise<Reading | undefined> {
    if (!peer.leaderAddress) return "NoPodAddress";
    if (!this.#canary.isListening) return "CanaryDown";
    const { outcome, hasArrived } = await this.#canary.watch((nonce) => peer.ask(nonce));
    if (hasArrived) return "NoEnforcerObserved";
    if (outcome === "gone") return undefined;
    if (outcome === "controlFailed") return "ControlFailed";
    if (outcome !== "blocked") return "Inconclusive";
    return (await this.#isReachable()) ? "EnforcerObserved" : "NoWitness";
  }

  /** One check serves all the probes of a few seconds. */
  #isReachable(): Promise<boolean> {
    if (!this.#reachability || this.#reachability.validUntil <= this.#now()) {
      const reachability = { isReachable: this.#dialFromUncontained(), validUntil: Infinity };
      void reachability.isReachable.then(() => (reachability.validUntil = this.#now() + REACHABILITY_VALID_MS));
      this.#reachability = reachability;
    }
    return this.#reachability.isReachable;
  }

  /** Those that got through last time come first, and the others at random, since foreign policies may hold some back. */
  async #dialFromUncontained(): Promise<boolean> {
    const chosen = this.#uncontainedPods()
      .map((peer) => ({ peer, place: this.#reachedCanary.has(peer) ? -1 : Math.random() }))
      .toSorted((a, b) => a.place - b.place)
      .slice(0, UNCONTAINED_PODS_AT_ONCE);
    const attempts = chosen.map(async ({ peer }) => {
      const { hasArrived } = await this.#canary.watch((nonce) => peer.ask(nonce));
      if (hasArrived) return void this.#reachedCanary.add(peer);
      this.#reachedCanary.delete(peer);
      throw new Error("the uncontained pod did not reach the canary");
    });
    return Promise.any(attempts).then(
      () => true,
      () => false,
    );
  }
}
