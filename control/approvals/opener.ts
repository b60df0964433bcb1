import { randomUUID } from "node:crypto";
import type { HeldCall } from "../../lib/channel/approvals.ts";
import { principalKey } from "../../policy/principal.ts";
import type { ServerView } from "../workload-view.ts";
import { type Approval, stateOf } from "./approval.ts";
import type { ApprovalCache } from "./cache.ts";

/** @limit Pending approvals of one caller on one server. A new call is refused; repeats still join. */
const MAX_PENDING_PER_CALLER = 16;
/** @limit Pending approvals on one server. A new call is refused; repeats still join. */
const MAX_PENDING_PER_SERVER = 256;
const MAX_UNSURE = 1024;
const LAST_DATE_MS = Date.UTC(9999, 0);
/** Should a key have several approvals, a denial wins. */
const PRECEDENCE = ["denied", "approved", "pending"];

/** A held call is refused, and the message is meant for its caller. */
export class HeldCallError extends Error {}

/** Finds the approval that a held call joins, or makes one. The service gives it one call of a key at a time. */
export class ApprovalOpener {
  readonly #cache: ApprovalCache;
  readonly #now: () => number;
  readonly #onCreated: (approval: Approval, view: ServerView, sources: string[]) => void;
  /** They count against the caps from before they are stored. */
  readonly #creating = new Set<Approval>();
  /** By server and key: the id of an approval whose creation failed, and which may have been stored all the same. */
  readonly #unsure = new Map<string, string>();

  constructor(
    cache: ApprovalCache,
    now: () => number,
    onCreated: (approval: Approval, view: ServerView, sources: string[]) => void,
  ) {
    this.#cache = cache;
    this.#now = now;
    this.#onCreated = onCreated;
  }

  async open(view: ServerView, { timeoutMs, sources, ...call }: HeldCall): Promise<Approval> {
    const { namespace, name: server, uid: serverUid } = view.resource.metadata;
    const slot = `${serverUid}/${call.key}`;
    const unsureId = this.#unsure.get(slot);
    const recovered = unsureId && (await this.#cache.read({ namespace, id: unsureId }));
    this.#unsure.delete(slot);
    if (recovered) this.#onCreated(recovered, view, sources);
    const existing = await this.#findCurrent(serverUid, call.key);
    if (existing) return existing;

    const now = this.#now();
    const requestedAt = new Date(now).toISOString();
    const expiresAt = new Date(Math.min(now + timeoutMs, LAST_DATE_MS)).toISOString();
    const draft = { id: randomUUID(), namespace, server, serverUid, call, requestedAt, expiresAt, version: "" };
    this.#checkCaps(draft);
    this.#creating.add(draft);
    const created = await this.#cache
      .create(draft)
      .catch((error: unknown) => {
        if (this.#unsure.size >= MAX_UNSURE) this.#unsure.clear();
        this.#unsure.set(slot, draft.id);
        throw error;
      })
      .finally(() => this.#creating.delete(draft));
    this.#onCreated(created, view, sources);
    return created;
  }

  async #findCurrent(serverUid: string, key: string): Promise<Approval | undefined> {
    const isCurrent = (approval: Approval): boolean => !approval.used && this.#now() < Date.parse(approval.expiresAt);
    const listed = this.#cache.list().filter((one) => one.serverUid === serverUid && one.call.key === key);
    const current = await Promise.all(listed.filter(isCurrent).map((approval) => this.#cache.read(approval)));
    const rank = (approval: Approval): number => PRECEDENCE.indexOf(stateOf(approval, this.#now()));
    return current
      .filter((approval) => approval !== undefined)
      .filter(isCurrent)
      .sort((a, b) => rank(a) - rank(b))[0];
  }

  #checkCaps(draft: Approval): void {
    const all = new Map([...this.#creating, ...this.#cache.list()].map((approval) => [approval.id, approval]));
    const pending = [...all.values()].filter(
      (approval) => approval.serverUid === draft.serverUid && stateOf(approval, this.#now()) === "pending",
    );
    const callerKey = principalKey(draft.call.caller);
    const advice = "wait until one is decided or expires";
    if (pending.filter(({ call }) => principalKey(call.caller) === callerKey).length >= MAX_PENDING_PER_CALLER)
      throw new HeldCallError(`this caller already has ${MAX_PENDING_PER_CALLER} pending approvals here; ${advice}`);
    if (pending.length >= MAX_PENDING_PER_SERVER)
      throw new HeldCallError(`this server already has ${MAX_PENDING_PER_SERVER} pending approvals; ${advice}`);
  }
}
