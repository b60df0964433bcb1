import type { Approval, ApprovalStore } from "./approval.ts";

const WRITE_ATTEMPTS = 8;

/** Versions are opaque, but an approval only ever gains fields. */
function isBehind(one: Approval, other: Approval): boolean {
  const gains = ({ decision, used, isRecorded }: Approval): unknown[] => [decision, decision?.at, used, isRecorded];
  const own = gains(one);
  return gains(other).some((gain, index) => gain && !own[index]);
}

/** The store, with a list that is never older than what this process has itself read or written. */
export class ApprovalCache {
  readonly #store: ApprovalStore;
  readonly #ahead = new Map<string, Approval>();
  readonly #gone = new Set<string>();

  constructor(store: ApprovalStore) {
    this.#store = store;
  }

  list(): Approval[] {
    const all = new Map(this.#store.list().map((approval) => [approval.id, approval]));
    for (const id of this.#gone) if (!all.delete(id)) this.#gone.delete(id);
    for (const [id, known] of this.#ahead) {
      const cached = all.get(id);
      if (cached && !isBehind(cached, known)) this.#ahead.delete(id);
      else all.set(id, known);
    }
    return [...all.values()];
  }

  find(id: string): Approval | undefined {
    return this.list().find((approval) => approval.id === id);
  }

  /** Those that the cache has yet to catch up with. It never will with one that was deleted meanwhile. */
  ahead(): Approval[] {
    return [...this.#ahead.values()];
  }

  async read({ namespace, id }: Pick<Approval, "namespace" | "id">): Promise<Approval | undefined> {
    const found = await this.#store.read(namespace, id);
    if (found) return this.#remember(found);
    this.#forget(id);
    return undefined;
  }

  async create(approval: Approval): Promise<Approval> {
    return this.#remember(await this.#store.create(approval));
  }

  /**
   * Reads the source of truth and stores what `change` makes of it, if anything, until no other writer is between
   * the two. A write that throws is not tried again, since it may have been stored.
   */
  async update(
    address: Pick<Approval, "namespace" | "id">,
    change: (current: Approval) => Approval | undefined,
  ): Promise<{ approval: Approval; isChanged: boolean } | undefined> {
    for (let attempt = 0; attempt < WRITE_ATTEMPTS; attempt++) {
      const current = await this.read(address);
      if (!current) return undefined;
      const next = change(current);
      if (!next) return { approval: current, isChanged: false };
      const stored = await this.#store.replace(next);
      if (stored !== "conflict") return { approval: this.#remember(stored), isChanged: true };
    }
    throw new Error(`approval ${address.id} keeps being changed by another writer`);
  }

  async remove(approval: Approval): Promise<void> {
    await this.#store.remove(approval);
    this.#forget(approval.id);
  }

  #remember(approval: Approval): Approval {
    const known = this.#ahead.get(approval.id);
    if (!known || !isBehind(approval, known)) this.#ahead.set(approval.id, approval);
    this.#gone.delete(approval.id);
    return approval;
  }

  #forget(id: string): void {
    this.#ahead.delete(id);
    this.#gone.add(id);
  }
}
