import { EventEmitter } from "node:events";
import { type Approval, type ApprovalStore, stateOf } from "../../control/approvals/approval.ts";
import { isForbiddenSelf } from "../../control/approvals/quorum.ts";
import type { MCPApproval } from "../../crds/approval.ts";
import { type Logger, messageOf } from "../../lib/logger.ts";
import { WorkQueue } from "../../control/work-queue.ts";
import type { Keyring } from "../identity/keyring.ts";
import { hasCode, type KubeClient } from "../kube/client.ts";
import type { Informer } from "../kube/informer.ts";
import { keyOf, TYPES } from "../kube/objects.ts";
import { isGuarded } from "./admission.ts";
import { hasPresentSeal, type Verified, verifySeal, type Sealed, type Unsealed, withStatus } from "./seal.ts";
import { approvalOf, newObject, statusOf } from "./wire.ts";

const SWEEP_MS = 60_000;
const READ_ATTEMPTS = 4;
const UUID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

interface Entry {
  object: MCPApproval;
  verified: Verified | undefined;
}

interface Parts {
  client: KubeClient;
  informer: Informer<MCPApproval>;
  keyring: Pick<Keyring, "seals">;
  fleetNamespace: string;
  logger: Logger;
}

/** Keeps approvals as MCPApprovals. One without a valid seal is as if it were not there. */
export class KubeApprovals extends EventEmitter<{ changed: [] }> implements ApprovalStore {
  readonly fleetNamespace: string;
  readonly #parts: Parts;
  /** The newest form of each that a watch, a read or a write has shown. */
  readonly #entries = new Map<string, Entry>();
  readonly #queue: WorkQueue;
  readonly #sweeper: NodeJS.Timeout;

  constructor(parts: Parts) {
    super();
    this.fleetNamespace = parts.fleetNamespace;
    this.#parts = parts;
    this.#queue = new WorkQueue({
      concurrency: 4,
      run: (key) => this.#reconcile(key),
      onError: (approval, error) => parts.logger.warn({ approval, error: messageOf(error) }, "approval not updated"),
    });
    const follow = (object: MCPApproval): void => {
      if (this.#keep(object).verified?.hasNewDecision) this.#queue.add(keyOf(object.metadata));
    };
    for (const object of parts.informer.all()) follow(object);
    parts.informer.on("change", ({ metadata }, _, after) => {
      if (after) follow(after);
      else this.#entries.delete(keyOf(metadata));
      this.emit("changed");
    });
    this.#sweeper = setInterval(() => {
      for (const [key, entry] of this.#entries) if (isStray(entry) || isOverdue(entry)) this.#queue.add(key);
    }, SWEEP_MS).unref();
  }

  list(): Approval[] {
    return [...this.#entries.values()].flatMap(({ verified }) => (verified ? [approvalOf(verified.object)] : []));
  }

  async read(namespace: string, id: string): Promise<Approval | undefined> {
    if (!UUID.test(id)) return undefined;
    for (let attempt = 0; attempt < READ_ATTEMPTS; attempt++) {
      const found = await this.#parts.client.get<MCPApproval>(TYPES.approval, { namespace, name: id });
      if (!found) this.#entries.delete(keyOf({ namespace, name: id }));
      const verified = found && this.#keep(found).verified;
      if (!verified) return undefined;
      const settled = verified.hasNewDecision ? await this.#takeDecision(verified.object) : approvalOf(verified.object);
      if (settled !== "conflict") return settled;
    }
    throw new Error(`MCPApproval ${namespace}/${id} keeps changing`);
  }

  /** In two writes, since the seal covers the uid. */
  async create(approval: Approval): Promise<Approval> {
    const { client } = this.#parts;
    const made = (await client.save(TYPES.approval, newObject(approval))) as MCPApproval;
    try {
      const sealed = await this.#write(made, statusOf(approval, await isGuarded(client, made.metadata)));
      if (sealed === "conflict") throw new Error(`MCPApproval ${keyOf(made.metadata)} was edited as it was made`);
      return sealed;
    } catch (error) {
      // What cannot be deleted now is swept later.
      await client.delete(TYPES.approval, made).catch(() => {});
      throw error;
    }
  }

  async replace(approval: Approval): Promise<Approval | "conflict"> {
    const verified = this.#entries.get(keyOf({ namespace: approval.namespace, name: approval.id }))?.verified;
    // A decision made with kubectl came first, though the writer has not seen it.
    if (verified?.object.metadata.resourceVersion !== approval.version || verified.hasNewDecision) return "conflict";
    return this.#write(verified.object, statusOf(approval, verified.object.status.takesKubectlDecision));
  }

  async remove({ namespace, id }: Approval): Promise<void> {
    const entry = this.#entries.get(keyOf({ namespace, name: id }));
    if (entry) await this.#delete(entry.object);
  }

  /** Checks every seal again, renews those of an earlier key that is still accepted, and gives which those were. */
  async reseal(): Promise<string[]> {
    const found: string[] = [];
    for (const [key, entry] of this.#entries) {
      const verified = entry.verified && this.#keep(entry.object).verified;
      if (!verified || hasPresentSeal(this.#parts.keyring, verified.object)) continue;
      found.push(key);
      const { seal: _, ...status } = verified.object.status;
      if (verified.hasNewDecision) this.#queue.add(key);
      else await this.#write(verified.object, status);
    }
    this.emit("changed");
    return found;
  }

  stop(): Promise<void> {
    clearInterval(this.#sweeper);
    return this.#queue.stop();
  }

  #keep(object: MCPApproval): Entry {
    const { uid, generation } = object.metadata;
    const known = this.#entries.get(keyOf(object.metadata));
    if (known?.object.metadata.uid === uid && known.object.metadata.generation > generation) return known;
    const entry = { object, verified: verifySeal(this.#parts.keyring, object) };
    this.#entries.set(keyOf(object.metadata), entry);
    return entry;
  }

  /** Only the admission policy vouches for `by`, so it must have been in force before the decision and after it. */
  async #takeDecision(object: Sealed): Promise<Approval | "conflict"> {
    const { client, logger } = this.#parts;
    const approval = approvalOf(object);
    // A policy that let the caller decide is an older one, which does not know their aliases.
    const isOwn = isForbiddenSelf(approval, { id: object.spec.decision?.by ?? "" });
    const counts = object.status.takesKubectlDecision && !isOwn && (await isGuarded(client, object.metadata));
    if (!counts) logger.warn({ approval: keyOf(object.metadata) }, "a decision without admission policy is ignored");
    else if (object.spec.decision && object.status.state === "Pending")
      approval.decision = { ...object.spec.decision, at: new Date().toISOString() };
    return this.#write(object, statusOf(approval, counts));
  }

  async #write(object: MCPApproval, status: Unsealed): Promise<Approval | "conflict"> {
    const { client, keyring } = this.#parts;
    try {
      const saved = await client.save(TYPES.approval, withStatus(keyring, object, status));
      this.#keep(saved);
      if (!verifySeal(keyring, saved))
        throw new Error(`MCPApproval ${keyOf(saved.metadata)} was not stored as written`);
      return approvalOf(saved);
    } catch (error) {
      if (hasCode(error, 404, 409)) return "conflict";
      throw error;
    }
  }

  async #delete(object: MCPApproval): Promise<void> {
    await this.#parts.client.delete(TYPES.approval, object);
    this.#entries.delete(keyOf(object.metadata));
  }

  async #reconcile(key: string): Promise<void> {
    const entry = this.#entries.get(key);
    if (!entry) return;
    if (isStray(entry)) {
      this.#parts.logger.warn({ approval: key }, "deleting an MCPApproval that has no valid seal");
      return this.#delete(entry.object);
    }
    const approval = await this.read(entry.object.metadata.namespace, entry.object.metadata.name);
    if (approval && isOverdue(this.#entries.get(key))) await this.replace(approval);
    this.emit("changed");
  }
}

/** A younger one may be between its two writes. */
function isStray({ object, verified }: Entry): boolean {
  return !verified && Date.now() - Date.parse(object.metadata.creationTimestamp ?? "") > SWEEP_MS;
}

/** It has expired, and its status does not say so yet. */
function isOverdue(entry: Entry | undefined): boolean {
  const object = entry?.verified?.object;
  return (
    object !== undefined && object.status.state !== "Expired" && stateOf(approvalOf(object), Date.now()) === "expired"
  );
}
