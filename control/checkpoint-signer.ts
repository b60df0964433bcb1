import type { KeyObject } from "node:crypto";
import { ChainKeeper } from "../lib/record/chain-keeper.ts";
import { type ChainHead, type Checkpoint, keyIdOf, publicKeyPem, signCheckpoint } from "../lib/record/checkpoint.ts";
import type { VerdictLog } from "../lib/record/verdict-log.ts";

const REMEMBERED = 100_000;
/** A sidecar asks every 10 s, and besides as it connects and as it closes. */
const GAP_MS = 2000;
const BURST = 8;

function remember<T>(map: Map<string, T>, key: string, value: T): void {
  map.delete(key);
  if (map.size >= REMEMBERED) map.delete(map.keys().next().value ?? "");
  map.set(key, value);
}

/** Signs the heads of chains, and keeps each checkpoint in the control plane's own chain. */
export class CheckpointSigner {
  #key: KeyObject;
  readonly #log: VerdictLog;
  readonly #keeper: ChainKeeper;
  readonly #lastSeqByChain = new Map<string, number>();
  readonly #busyUntilByPod = new Map<string, number>();
  #isStopped = false;

  constructor(key: KeyObject, log: VerdictLog, pace?: ConstructorParameters<typeof ChainKeeper>[1]) {
    this.#key = key;
    this.#log = log;
    this.#keeper = new ChainKeeper(log, pace);
    this.#keeper.connect((head) => this.#keeper.addCheckpoint(this.#checkpointOf(head)));
  }

  get publicKey(): string {
    return publicKeyPem(this.#key);
  }

  get keyId(): string {
    return keyIdOf(this.#key);
  }

  useKey(key: KeyObject): void {
    this.#key = key;
  }

  /** A pod gets a checkpoint only of a chain in its own name, and never of a past that has been signed already. */
  sign(head: ChainHead, pod: string, server: string): Checkpoint | undefined {
    const now = performance.now();
    const [podKey, chainKey] = [`${server}/${pod}`, `${server}/${head.chain}`];
    const busyUntil = Math.max(this.#busyUntilByPod.get(podKey) ?? 0, now) + GAP_MS;
    const isOwn = head.chain.startsWith(`${pod}/`) && head.chain.isWellFormed();
    const isNew = head.seq > (this.#lastSeqByChain.get(chainKey) ?? 0);
    if (this.#isStopped || !isOwn || !isNew || busyUntil > now + BURST * GAP_MS) return undefined;
    remember(this.#busyUntilByPod, podKey, busyUntil);
    remember(this.#lastSeqByChain, chainKey, head.seq);
    const checkpoint = this.#checkpointOf(head, server);
    if (!this.#log.fault) this.#log.appendState({ event_type: "ChainCheckpoint", checkpoint });
    return checkpoint;
  }

  /** Closes the log too. */
  stop(): Promise<void> {
    this.#isStopped = true;
    return this.#keeper.close();
  }

  #checkpointOf({ chain, seq, hash }: ChainHead, server?: string): Checkpoint {
    const signed_at = new Date().toISOString();
    return signCheckpoint({ chain, seq, hash, ...(server && { server }), signed_at }, this.#key);
  }
}
