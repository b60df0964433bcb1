import { randomBytes } from "node:crypto";
import { EventEmitter } from "node:events";
import type { RecordAction } from "../../control/admin-actions.ts";
import { BrokerKeys } from "../../control/broker/keys.ts";
import {
  FLEET_KEYS,
  type FleetKey,
  type KeyRotations,
  type KeyStatus,
  RotationRefused,
} from "../../control/key-rotation.ts";
import { condition, type UndatedCondition } from "../../control/summarize/conditions.ts";
import type { EventReason } from "../../control/summarize/reasons.ts";
import { API_VERSION } from "../../crds/common.ts";
import { messageOf } from "../../lib/logger.ts";
import type { Workload } from "../../policy/compile/resources.ts";
import { serverId } from "../../policy/names.ts";
import { rotated } from "../identity/authority.ts";
import { advanceRotation, type KeyVersions, phaseOf, startRotation } from "../identity/key-versions.ts";
import { type KeyName, keyNameOf, uidIn } from "../identity/key-names.ts";
import type { EventRecorder } from "../kube/event-recorder.ts";
import { type RotationParts, waitsFor } from "./waits.ts";

const NAMED_WAITS = 5;
/** With the present value, they must fit the lists that pods and the broker take. */
const MAX_PREVIOUS = 4;
/** `shared` and `seals` are rotated only with all the others. */
const ALL_FLEET_KEYS = [...FLEET_KEYS, "shared", "seals"] as const;

interface Parts extends RotationParts {
  recorder: EventRecorder;
  recordAction: RecordAction;
}

function labelOf(workload: Workload): string {
  return `${workload.kind === "MCPServer" ? "servers" : "gateways"}/${serverId(workload)}`;
}

async function newSecret(name: KeyName): Promise<string> {
  if (name === "ca") return JSON.stringify(await rotated([], Date.now()));
  return name === "broker" ? BrokerKeys.newKey() : randomBytes(32).toString("base64");
}

/** Starts rotations, and takes each to its next phase once nothing holds it up. */
export class Rotations extends EventEmitter<{ progress: [workload: Workload] }> implements KeyRotations {
  readonly #parts: Parts;
  /** Of the present phase of each key. A new leader starts a delay again. */
  readonly #progress = new Map<KeyName, { revision: number; waits: string[]; clearSince?: number }>();

  constructor(parts: Parts) {
    super();
    this.#parts = parts;
  }

  list(): KeyStatus[] {
    const ofWorkloads = this.#parts.caches.workloads().map((it) => this.#statusOf(keyNameOf(it.metadata.uid), it));
    return [...this.#fleetKeys().map((name) => this.#statusOf(name)), ...ofWorkloads];
  }

  /** With no actor, the operator has started it because the workload's key Secret was deleted. */
  async start(target: FleetKey | "all" | Workload, isImmediate: boolean, actor?: string): Promise<KeyStatus[]> {
    const { keyring, caches, broker, recordAction } = this.#parts;
    const workload = typeof target === "string" ? undefined : target;
    const names: KeyName[] =
      typeof target !== "string" ? [keyNameOf(target.metadata.uid)] : target === "all" ? this.#fleetKeys() : [target];
    const brokerKeys = names.includes("broker") ? await broker?.presentKeys() : undefined;
    if (names.includes("broker") && !brokerKeys)
      throw new RotationRefused("the broker has no key until a signIn needs it");
    const secrets = new Map(await Promise.all(names.map(async (name) => [name, await newSecret(name)] as const)));
    const uids = new Set(caches.workloads().map(({ metadata }) => metadata.uid));

    let hasStarted = false;
    await keyring.update((name, found, revision) => {
      const [secret, uid, isIdle] = [secrets.get(name), uidIn(name), phaseOf(found) === "Complete"];
      // A removed workload's last step may be the fleet's revision, which must not fall: pods ignore a lower one.
      if (!secret) return uid && !uids.has(uid) && found.revision < keyring.revision ? undefined : found;
      // The value that it is moving to has leaked with the rest.
      if (target === "all" && !isImmediate && !isIdle)
        throw new RotationRefused(`${name} is being rotated; wait for that, or use --now`);
      if ((found.previous?.length ?? 0) >= MAX_PREVIOUS && (name === "broker" || name === "snapshots"))
        throw new RotationRefused(`${MAX_PREVIOUS} earlier keys are still in use for ${name}; see what it waits for`);
      // Between rotations the broker's own Secret has the last word.
      const current = name === "broker" && isIdle ? { ...found.current, secret: brokerKeys } : found.current;
      const previous = found.previous?.slice(0, MAX_PREVIOUS - 1);
      hasStarted ||= isIdle || isImmediate;
      return startRotation({ ...found, current, previous }, secret, isImmediate, revision);
    }, names);

    if (hasStarted) {
      const key = typeof target === "string" ? target : labelOf(target);
      const manner = isImmediate ? "immediate" : "graceful";
      const detail = actor ? manner : `${manner}, since its key Secret was deleted`;
      recordAction({ operation: "rotate_key", target: `key/${key}`, via: actor ? "api" : "operator", actor, detail });
      this.#recordEvent("KeyRotationStarted", `The rotation of ${key} has started (${detail})`, workload);
    }
    return names.map((name) => this.#statusOf(name, workload));
  }

  /** Nothing for a workload whose own keys were never rotated. It names no pod of another namespace. */
  conditionOf(workload: Workload): UndatedCondition | undefined {
    const { phase, generation, rotated_at, waiting_for } = this.#statusOf(keyNameOf(workload.metadata.uid), workload);
    if (rotated_at === null) return undefined;
    const waits = waiting_for.length > 0 ? `; waiting for ${waiting_for.join("; ")}` : "";
    const message = `generation ${generation} is in use${waits}`;
    return condition("KeysRotated", phase === "Complete", { reason: phase, message });
  }

  /** Call it once the present keys have been handed out. Gives whether a rotation is still under way. */
  async advance(): Promise<boolean> {
    const { keyring, caches } = this.#parts;
    const { epoch } = keyring;
    const underWay = (): KeyName[] =>
      keyring.rotatedNames.filter((it) => phaseOf(keyring.versionsOf(it)) !== "Complete");
    const due = new Map<KeyName, KeyVersions>();
    const workloadOf = (name: KeyName): Workload | undefined =>
      caches.workloads().find(({ metadata }) => metadata.uid === uidIn(name));
    for (const name of underWay()) {
      const versions = keyring.versionsOf(name);
      if (await this.#isDue(name, versions, workloadOf(name))) due.set(name, versions);
    }
    if (due.size === 0 || keyring.epoch !== epoch) return underWay().length > 0;

    await keyring.update((name, found, revision) =>
      due.get(name)?.revision === found.revision ? advanceRotation(found, revision) : found,
    );
    for (const name of due.keys()) {
      const workload = workloadOf(name);
      this.#progress.delete(name);
      if (phaseOf(keyring.versionsOf(name)) === "Complete" && (workload || !uidIn(name)))
        this.#recordEvent("KeyRotated", `The old key of ${workload ? labelOf(workload) : name} is dropped`, workload);
    }
    return underWay().length > 0;
  }

  async #isDue(name: KeyName, { revision }: KeyVersions, workload: Workload | undefined): Promise<boolean> {
    const { pending, delay } = await waitsFor(this.#parts, name).catch((error: unknown) => ({
      pending: [`a check that failed: ${messageOf(error)}`],
      delay: undefined,
    }));
    const earlier = this.#progress.get(name);
    const since = earlier?.revision === revision ? earlier.clearSince : undefined;
    const clearSince = since ?? (pending.length === 0 ? Date.now() : undefined);
    const end = (clearSince ?? 0) + (delay?.ms ?? 0);
    const waits =
      delay && end > Date.now() ? [...pending, `${delay.reason}, until ${new Date(end).toISOString()}`] : pending;
    this.#progress.set(name, { revision, waits, clearSince });
    if (workload && waits.join() !== earlier?.waits.join()) this.emit("progress", workload);
    return waits.length === 0;
  }

  #fleetKeys(): KeyName[] {
    return ALL_FLEET_KEYS.filter((name) => name !== "broker" || this.#parts.broker?.hasKeys());
  }

  #statusOf(name: KeyName, workload?: Workload): KeyStatus {
    const versions = this.#parts.keyring.versionsOf(name);
    const progress = this.#progress.get(name);
    const all = progress?.revision === versions.revision ? progress.waits : [];
    const namespace = workload?.metadata.namespace ?? null;
    // A peer may be another tenant's.
    const isShown = (wait: string): boolean =>
      !namespace || !wait.startsWith("pod ") || wait.startsWith(`pod ${namespace}/`);
    const isOurs = (wait: string): boolean => wait.startsWith(`pod ${this.#parts.keyring.address.namespace}/`);
    const named = all.filter((wait) => isShown(wait) || isOurs(wait)).slice(0, NAMED_WAITS);
    const more = `${all.length - named.length} ${named.length === NAMED_WAITS ? "more" : "pods of its peers in other namespaces"}`;
    return {
      key: workload ? labelOf(workload) : name,
      namespace,
      phase: phaseOf(versions),
      generation: versions.current.generation,
      rotated_at: versions.startedAt ? new Date(versions.startedAt).toISOString() : null,
      waiting_for: all.length > named.length ? [...named, more] : named,
    };
  }

  #recordEvent(reason: EventReason, note: string, workload: Workload | undefined): void {
    const { keyring, recorder } = this.#parts;
    const { namespace, name, uid } = workload?.metadata ?? { ...keyring.address, uid: keyring.stored.uid };
    const type = workload ? { apiVersion: API_VERSION, kind: workload.kind } : { apiVersion: "v1", kind: "Secret" };
    const occurrence = {
      type: "Normal",
      reason,
      action: "Rotate",
      note,
      summary: "Other keys were rotated",
      count: 1,
    } as const;
    recorder.record({ ...type, namespace, name, uid }, occurrence);
  }
}
