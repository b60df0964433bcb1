import { EventEmitter } from "node:events";
import type { Problem } from "../../control/summarize/conditions.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import { type PackageRef, packageRefOf } from "../../crds/package-ref.ts";
import type { MCPServer } from "../../crds/server.ts";
import { backoffMs } from "../../lib/backoff.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import type { Caches } from "../caches/caches.ts";
import type { KubeClient } from "../kube/client.ts";
import type { Lock } from "../manifests/package.ts";
import { type LockOptions, LockPods } from "./lock-pods.ts";
import { lockNameOf, StoredLocks } from "./stored-locks.ts";

/** @limit Packages that the operator locks at once. The others wait, and namespaces take turns. */
const PODS_AT_ONCE = 3;
const RETRY = { firstMs: 10_000, longestMs: 10 * 60_000 };
const SWEEP_MS = 60 * 60_000;

/** A package that has no lock yet. */
interface Attempts {
  ref: PackageRef;
  failures: number;
  /** Infinity while it waits for its turn, or runs. */
  nextAt: number;
  failure?: string;
}

/** Locks each package once for the whole cluster. Only `lockFor` starts an attempt, so a refused server causes none. */
export class Locks extends EventEmitter<{
  /** What `lockFor` gives for its package may have changed. */
  changed: [server: MCPServer];
  failed: [server: MCPServer, message: string];
}> {
  readonly #caches: Caches;
  readonly #namespace: string;
  readonly #stored: StoredLocks;
  readonly #pods: LockPods;
  readonly #queue: WorkQueue;
  /** By the name of the lock. */
  readonly #attempts = new Map<string, Attempts>();
  /** The names of those that wait for their turn, oldest first. */
  readonly #waiting = new Set<string>();
  /** By namespace, the number of its last turn. */
  readonly #lastTurns = new Map<string, number>();
  #turns = 0;
  readonly #stopped = new AbortController();
  readonly #warn: (error: unknown) => void;

  constructor(client: KubeClient, caches: Caches, options: LockOptions, logger: Logger) {
    super();
    this.#caches = caches;
    this.#namespace = options.namespace;
    this.#stored = new StoredLocks(client, caches.keySecrets, options.namespace);
    this.#pods = new LockPods(client, caches.pods, options);
    this.#warn = (error): void => logger.warn({ error: messageOf(error) }, "could not tidy the locks of packages");
    this.#queue = new WorkQueue({
      concurrency: PODS_AT_ONCE,
      run: (turn) => this.#takeTurn(Number(turn)),
      onError: (_, error) => this.#warn(error),
    });
    caches.keySecrets.on("change", (secret) => {
      if (!this.#stored.isLock(secret)) return;
      this.#attempts.delete(secret.metadata.name);
      for (const server of this.#serversByLock().get(secret.metadata.name) ?? []) this.emit("changed", server);
    });
  }

  async start(): Promise<void> {
    await this.#pods.deleteLeftovers().catch(this.#warn);
    await this.#sweep();
    const timer = setInterval(() => void this.#sweep(), SWEEP_MS);
    this.#stopped.signal.addEventListener("abort", () => clearInterval(timer));
  }

  stop(): Promise<void> {
    this.#stopped.abort();
    return this.#queue.stop();
  }

  /** The lock, or why there is none yet. Ask again after a failure, to have it tried again. */
  lockFor(ref: PackageRef): Lock | Problem {
    const name = lockNameOf(ref);
    try {
      const lock = this.#stored.get(ref);
      if (lock) return lock;
    } catch (error) {
      const message = `${ref.requirement}: ${messageOf(error)}; restore Secret ${name} in ${this.#namespace}, or delete it to lock the package again`;
      return { outlook: "Stalled", reason: "LockDamaged", message };
    }
    const attempts = this.#attempts.get(name) ?? { ref, failures: 0, nextAt: 0 };
    if (attempts.nextAt <= Date.now()) {
      this.#attempts.set(name, Object.assign(attempts, { nextAt: Infinity }));
      this.#waiting.add(name);
      this.#queue.add(String(++this.#turns));
    }
    if (attempts.failure) return { outlook: "Reconciling", reason: "LockFailed", message: attempts.failure };
    const message = `the dependencies of ${ref.requirement} are being locked; running pods are left as they are`;
    return { outlook: "Reconciling", reason: "Locking", message };
  }

  #serversByLock(): Map<string | undefined, MCPServer[]> {
    return Map.groupBy(
      this.#caches.servers.all(),
      ({ spec }) => spec.package && lockNameOf(packageRefOf(spec.package)),
    );
  }

  /** The turn goes to the namespace whose last one is longest ago, so that no team can keep another waiting. */
  async #takeTurn(turn: number): Promise<void> {
    const servers = this.#serversByLock();
    for (const name of this.#waiting) {
      if (servers.has(name) && this.#attempts.has(name)) continue;
      this.#waiting.delete(name);
      this.#attempts.delete(name);
    }
    const lastTurnOf = ({ namespace }: { namespace: string }): number => this.#lastTurns.get(namespace) ?? 0;
    const [next] = [...this.#waiting]
      .flatMap((name) => servers.get(name)?.map(({ metadata: { namespace } }) => ({ name, namespace })) ?? [])
      .sort((a, b) => lastTurnOf(a) - lastTurnOf(b));
    const attempts = next && this.#attempts.get(next.name);
    if (!attempts) return;
    this.#waiting.delete(next.name);
    this.#lastTurns.set(next.namespace, turn);
    await this.#attempt(next.name, attempts);
  }

  async #attempt(name: string, attempts: Attempts): Promise<void> {
    const { ref } = attempts;
    const { signal } = this.#stopped;
    try {
      if (!(await this.#stored.exists(ref))) await this.#stored.add(ref, await this.#pods.lock(ref, signal));
      // Else edits could pile up an hour's worth of unused locks.
      await this.#sweep();
    } catch (error) {
      if (signal.aborted) return;
      attempts.nextAt = Date.now() + backoffMs(attempts.failures++, RETRY);
      attempts.failure = `${ref.requirement} cannot be locked: ${messageOf(error)}`;
      for (const server of this.#serversByLock().get(name) ?? []) {
        this.emit("failed", server, attempts.failure);
        this.emit("changed", server);
      }
    }
  }

  #sweep(): Promise<void> {
    const used = new Set([...this.#serversByLock().keys()].filter((name) => name !== undefined));
    for (const name of this.#attempts.keys()) if (!used.has(name)) this.#attempts.delete(name);
    for (const name of this.#lastTurns.keys()) if (!this.#caches.namespaces.get({ name })) this.#lastTurns.delete(name);
    return this.#stored.dropUnused(used, new Date()).catch(this.#warn);
  }
}
