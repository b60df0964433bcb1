import { EventEmitter } from "node:events";
import { serverId } from "../../policy/names.ts";
import type { Compiler } from "../compiler.ts";
import type { CallSource } from "./interface.ts";

/**
 * How long a deleted workload's records are still taken. Its pods drain for less.
 * @limit How long the call index still takes a deleted workload's records.
 */
export const DELETED_SOURCE_MS = 2 * 3_600_000;

export const CONTROL_PLANE: CallSource = { kind: "ControlPlane", uid: "hangar-gate", id: "hangar", namespace: "" };

/** Who may feed the call index, by uid. */
export class CallSources extends EventEmitter<{ changed: [uid: string] }> {
  readonly byUid = new Map([[CONTROL_PLANE.uid, CONTROL_PLANE]]);
  /** By namespace, the uids at its last compilation. */
  readonly #live = new Map<string, Set<string>>();

  /** Call it before the control plane first compiles. */
  follow(compiler: Compiler): this {
    compiler.on("compiled", (namespace) => {
      const workloads = compiler.viewsIn(namespace).map(({ resource }) => resource);
      const live = new Set(workloads.map(({ metadata }) => metadata.uid));
      for (const uid of this.#live.get(namespace)?.difference(live) ?? []) this.#forgetLater(namespace, uid);
      if (live.size > 0) this.#live.set(namespace, live);
      else this.#live.delete(namespace);
      for (const workload of workloads) {
        const { uid } = workload.metadata;
        if (this.byUid.has(uid)) continue;
        this.byUid.set(uid, { kind: workload.kind, uid, id: serverId(workload), namespace });
        this.emit("changed", uid);
      }
    });
    return this;
  }

  #forgetLater(namespace: string, uid: string): void {
    const forget = (): void => {
      // Under `hangar run` a uid can come back.
      if (!this.#live.get(namespace)?.has(uid) && this.byUid.delete(uid)) this.emit("changed", uid);
    };
    setTimeout(forget, DELETED_SOURCE_MS).unref();
  }
}
