import { setTimeout as sleep } from "node:timers/promises";
import type { VersionedSnapshot } from "../../lib/channel/messages.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../work-queue.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import type { Compiler } from "../compiler.ts";
import { giveWay } from "../give-way.ts";
import { decode, encode, isExpired, keyOf, retained, type Use } from "./uses.ts";

const LAST_WRITES_MS = 2000;
/** The queue's key for finding the stored namespaces. No namespace has this name. */
const LISTING = "*";

/** A namespace's stored history, as it was just read. */
export interface HistorySlot {
  content: string | undefined;
  /** With nothing, removes it. */
  replace(content: string | undefined): Promise<void>;
}

export interface HistoryStore {
  namespaces(): Promise<string[]>;
  open(namespace: string): Promise<HistorySlot>;
}

export type PlacedUse = Use & { namespace: string };

/** Remembers each rule set that was published. It only listens to the control plane, so no push waits for it. */
export class PolicyHistory {
  readonly #compiler: Compiler;
  readonly #store: HistoryStore;
  readonly #logger: Logger;
  readonly #now: () => number;
  readonly #queue: WorkQueue;
  readonly #namespaces = new Map<string, Map<string, Use>>();
  /** Stored once the whole namespace is published, so that an edit takes one write and not two. */
  readonly #unstored = new Set<string>();
  readonly #unread = new Set([LISTING]);

  constructor(compiler: Compiler, store: HistoryStore, logger: Logger, now = Date.now) {
    this.#compiler = compiler;
    this.#store = store;
    this.#logger = logger;
    this.#now = now;
    this.#queue = new WorkQueue({
      concurrency: 4,
      firstRetryMs: 1000,
      run: (key) => (key === LISTING ? this.#list() : this.#sync(key)),
      onError: (namespace, error) =>
        logger.warn({ namespace, error: messageOf(error) }, "the policy history is not stored yet"),
    });
    const onPublished = (workload: Workload, stored: VersionedSnapshot, previous?: VersionedSnapshot): void => {
      // The earlier one is news if the last process ended before it had stored it.
      for (const published of [previous, stored]) this.#note(workload, published);
    };
    compiler.on("published", onPublished).on("gatewayPublished", onPublished);
    compiler.on("compiled", (namespace) => this.#follow(namespace));
  }

  /** Call once every namespace has been compiled: a stored use that is not in force by then has ended. */
  start(): void {
    this.#queue.add(LISTING);
  }

  /** Newest first. */
  usesOf(policyId: string): PlacedUse[] {
    const now = this.#now();
    const found: PlacedUse[] = [];
    for (const [namespace, uses] of this.#namespaces) {
      for (const use of uses.values())
        if (use.policyId === policyId && !isExpired(use, now)) found.push({ ...use, namespace });
    }
    return found.sort((a, b) => (b.until ?? now) - (a.until ?? now) || b.from - a.from);
  }

  /** False while some of what is stored has not been read, so that finding nothing proves nothing. */
  get isComplete(): boolean {
    return this.#unread.size === 0;
  }

  /** Resolves when every change has had an attempt at being stored. */
  idle(): Promise<void> {
    return this.#queue.idle();
  }

  async stop(): Promise<void> {
    await Promise.race([this.idle(), sleep(LAST_WRITES_MS, undefined, { ref: false })]);
    void this.#queue.stop();
  }

  #usesIn(namespace: string): Map<string, Use> {
    const uses = this.#namespaces.get(namespace) ?? new Map<string, Use>();
    this.#namespaces.set(namespace, uses);
    return uses;
  }

  /** Marks the snapshot's policies as in force, and gives their keys. */
  #note({ kind, metadata: { namespace, name, uid } }: Workload, stored: VersionedSnapshot | undefined): string[] {
    return (stored?.snapshot.policies ?? []).map(({ policyId, source, ruleSet }) => {
      const uses = this.#usesIn(namespace);
      const key = keyOf({ policyId, uid, source });
      const known = uses.get(key);
      if (!known || known.until !== undefined) {
        uses.set(key, { policyId, source, kind, name, uid, from: known?.from ?? this.#now(), ruleSet });
        this.#unstored.add(namespace);
      }
      return key;
    });
  }

  #follow(namespace: string): void {
    const views = this.#compiler.viewsIn(namespace);
    const inForce = new Set(views.flatMap(({ resource, stored }) => this.#note(resource, stored)));
    for (const [key, use] of this.#namespaces.get(namespace) ?? []) {
      if (use.until !== undefined || inForce.has(key)) continue;
      use.until = this.#now();
      this.#unstored.add(namespace);
    }
    if (this.#unstored.delete(namespace)) this.#queue.add(namespace);
  }

  async #list(): Promise<void> {
    for (const namespace of await this.#store.namespaces()) {
      this.#unread.add(namespace);
      this.#queue.add(namespace);
    }
    this.#unread.delete(LISTING);
  }

  #trim(namespace: string): Use[] {
    const kept = retained([...this.#usesIn(namespace).values()], this.#now());
    if (kept.length === 0) this.#namespaces.delete(namespace);
    else this.#namespaces.set(namespace, new Map(kept.map((use) => [keyOf(use), use])));
    return kept;
  }

  /** Reads before each write, since several `hangar run` may share a folder. */
  async #sync(namespace: string): Promise<void> {
    await giveWay(this.#compiler);
    // Memory stays bounded while the store is out of reach.
    this.#trim(namespace);
    const slot = await this.#store.open(namespace);
    if (slot.content !== undefined) this.#merge(namespace, slot.content);
    this.#unread.delete(namespace);
    const content = encode(this.#trim(namespace));
    if (content === slot.content) return;
    await slot.replace(content);
    this.#sweep();
  }

  #merge(namespace: string, content: string): void {
    const { uses: stored, fault } = decode(content);
    if (fault) this.#logger.warn({ namespace, fault }, "dropping the damaged part of a stored policy history");
    const uses = this.#usesIn(namespace);
    for (const use of stored) {
      const known = uses.get(keyOf(use));
      if (!known) uses.set(keyOf(use), { ...use, until: use.until ?? this.#now() });
      else {
        known.from = Math.min(known.from, use.from);
        if (known.until !== undefined) known.until = Math.max(known.until, use.until ?? 0);
      }
    }
  }

  /** A deleted namespace has no changes of its own that would clear it away. */
  #sweep(): void {
    const now = this.#now();
    for (const [namespace, uses] of this.#namespaces) {
      if (uses.values().every((use) => isExpired(use, now))) this.#queue.add(namespace);
    }
  }
}
