import { EventEmitter } from "node:events";
import { join } from "node:path";
import type { Approval, ApprovalStore } from "../../../control/approvals/approval.ts";
import { messageOf } from "../../../lib/logger.ts";
import { FLEET_NAMESPACE } from "../../manifests/manifest-set.ts";
import { say } from "../../terminal.ts";
import { ApprovalFiles } from "./approval-files.ts";
import { nextPoll } from "../disk.ts";
import { SerialQueue } from "./serial-queue.ts";

/** Two writes that are closer than a file system's clock tick leave the same time. */
const COARSEST_TICK_MS = 2000;

/** The approvals in a state folder, which several processes may share. */
export class StoredApprovals extends EventEmitter<{ changed: []; created: [Approval] }> implements ApprovalStore {
  readonly fleetNamespace = FLEET_NAMESPACE;
  readonly #files: ApprovalFiles;
  readonly #cache = new Map<string, Approval>();
  #faults = new Set<string>();
  #readAsOf: number | undefined;
  readonly #queue = new SerialQueue();

  constructor(stateFolder: string) {
    super();
    // Hidden, because every other file of the state folder is read as a block.
    this.#files = new ApprovalFiles(join(stateFolder, ".approvals"));
  }

  /** Reads what other processes have written, and tells whether there was anything. */
  refresh(): Promise<boolean> {
    return this.#queue.run(async () => {
      const before = new Map(this.#cache);
      const faults = new Set<string>();
      const note = (error: unknown): undefined => void faults.add(messageOf(error));
      const changedAt = await this.#files.changedAt().catch(note);
      if (changedAt !== undefined && changedAt === this.#readAsOf) return false;
      const isSettled = changedAt !== undefined && Date.now() - changedAt > COARSEST_TICK_MS;
      for (const id of new Set([...before.keys(), ...((await this.#files.ids().catch(note)) ?? [])])) {
        this.#keep(id, await this.#files.read(id, before.get(id)).catch(note));
      }
      for (const fault of faults.difference(this.#faults)) say(`warning: a stored approval is passed over: ${fault}`);
      this.#faults = faults;
      this.#readAsOf = isSettled && faults.size === 0 ? changedAt : undefined;
      return before.size !== this.#cache.size || this.list().some((approval) => approval !== before.get(approval.id));
    });
  }

  async follow(stop: AbortSignal): Promise<void> {
    while (await nextPoll(stop)) {
      if (await this.refresh()) this.emit("changed");
    }
  }

  list(): Approval[] {
    return [...this.#cache.values()];
  }

  async read(namespace: string, id: string): Promise<Approval | undefined> {
    const approval = await this.#files.read(id);
    return approval?.namespace === namespace ? approval : undefined;
  }

  create(approval: Approval): Promise<Approval> {
    return this.#queue.run(async () => {
      const made = await this.#files.create(approval).catch((error: unknown) => {
        say(`An approval could not be kept (${messageOf(error)}); name a writable folder with --state-dir.`);
        throw error;
      });
      this.#keep(made.id, made);
      this.emit("created", made);
      return made;
    });
  }

  replace({ namespace, id, version, decision, used, isRecorded }: Approval): Promise<Approval | "conflict"> {
    return this.#queue.run(async () => {
      const stored = await this.read(namespace, id);
      if (stored?.version !== version) return "conflict";
      const written = await this.#files.advance({ ...stored, decision, used, isRecorded });
      if (written !== "conflict") this.#keep(id, written);
      return written;
    });
  }

  remove(approval: Approval): Promise<void> {
    return this.#queue.run(async () => {
      await this.#files.remove(approval);
      this.#keep(approval.id, undefined);
    });
  }

  #keep(id: string, approval: Approval | undefined): void {
    if (approval) this.#cache.set(id, approval);
    else this.#cache.delete(id);
  }
}
