import type { Resource } from "../../crds/common.ts";
import type { KubeObject } from "../kube/objects.ts";

/** Changes come in bursts, and one status write can cover a burst. */
export const DEBOUNCE_MS = 50;
/** A status that sums over the fleet costs more, and every sidecar's report changes it. */
export const FLEET_DEBOUNCE_MS = 250;

/** Asks for a reconcile of the object, after `DEBOUNCE_MS` unless another delay is given. */
export type Enqueue = (object: KubeObject, delayMs?: number) => void;

/** A problem that only an edit can mend is "done" too: status reports it, and a watch will show the edit. */
export type ReconcileOutcome = { next: "done" } | { next: "recheck"; afterMs: number };

export const DONE: ReconcileOutcome = { next: "done" };

export function recheckAfter(afterMs: number | undefined): ReconcileOutcome {
  return afterMs === undefined ? DONE : { next: "recheck", afterMs };
}

export interface Controller {
  /** Its label in metrics and logs. */
  name: string;
  /** Set if it must not wait behind a burst of snapshots, as the controllers that report on them do. */
  isUrgent?: boolean;
  /** Subscribes to all that can change the result of a reconcile. Called once, when the caches are full. */
  watch(enqueue: Enqueue): void;
  /** Makes all of one resource right. A throw is retried with backoff. */
  reconcile(key: string): Promise<ReconcileOutcome>;
}

export type AnyResource = Resource<string, unknown, unknown>;

/** False while the control plane has yet to compile what the cache holds. It emits an event when it has. */
export function isCompiledFrom(compiled: AnyResource, cached: AnyResource): boolean {
  return compiled.metadata.generation === cached.metadata.generation;
}
