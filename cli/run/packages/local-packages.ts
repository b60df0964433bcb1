import { join } from "node:path";
import { type PackageRef, packageRefOf } from "../../../crds/package-ref.ts";
import type { PackageSpec } from "../../../crds/package.ts";
import { messageOf } from "../../../lib/logger.ts";
import { canStart, START_FILE } from "../../../lib/packages/packages.ts";
import { SerialQueue } from "../state/serial-queue.ts";
import { stateBase } from "../state/state-folder.ts";
import { fileNameOf, installInto } from "./install.ts";

const INSTALLS_AT_ONCE = 4;

export type Install = { program: string } | { problem: string } | { isPending: true };

/**
 * The packages of this user's servers. Each is installed once, for every command and process. No two servers share
 * an install, since a package may keep its data there.
 */
export class LocalPackages {
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  readonly #queues: SerialQueue[] = [];
  readonly #queueByPackage = new Map<string, SerialQueue>();
  /** By folder. Each resolves with its problem, if it had one. */
  readonly #pending = new Map<string, Promise<string | undefined>>();
  readonly #problems = new Map<string, string>();
  /** A reload must not wait for a registry, since it may hold a block. */
  waits = true;
  /** An install that `installOf` called pending has ended since the last plan began. */
  hasEnded = false;

  constructor(signal?: AbortSignal) {
    this.#signal = AbortSignal.any([this.#closing.signal, ...(signal ? [signal] : [])]);
  }

  async installOf(spec: PackageSpec, server: string): Promise<Install> {
    const ref = packageRefOf(spec);
    const identity = [ref.ecosystem, ref.requirement, spec.bin, spec.allowScripts === true, server];
    const folder = join(stateBase(), "packages", fileNameOf(ref, identity));
    const program = join(folder, START_FILE);
    if (canStart(ref, folder)) return { program };
    const earlier = this.#problems.get(folder);
    if (earlier) return { problem: earlier };
    const pending = this.#pending.get(folder) ?? this.#start(spec, folder);
    this.#pending.set(folder, pending);
    if (!this.waits) return { isPending: true };
    const problem = await pending;
    return problem ? { problem } : { program };
  }

  /** Call it before each plan. One that follows an edit tries again the packages that failed. */
  beginPlan(waits: boolean): void {
    if (!this.hasEnded) this.#problems.clear();
    [this.waits, this.hasEnded] = [waits, false];
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all(this.#pending.values());
  }

  async #start(spec: PackageSpec, folder: string): Promise<string | undefined> {
    const ref = packageRefOf(spec);
    try {
      await this.#queueOf(ref).run(() => installInto(folder, spec, this.#signal));
      return undefined;
    } catch (error) {
      const problem = `${ref.requirement} cannot be installed: ${messageOf(error)}`;
      this.#problems.set(folder, problem);
      return problem;
    } finally {
      this.#pending.delete(folder);
      this.hasEnded ||= !this.waits;
    }
  }

  /** The servers of one package wait for each other, so that it is resolved once. */
  #queueOf({ requirement }: PackageRef): SerialQueue {
    const queue =
      this.#queueByPackage.get(requirement) ??
      (this.#queues[this.#queueByPackage.size % INSTALLS_AT_ONCE] ??= new SerialQueue());
    this.#queueByPackage.set(requirement, queue);
    return queue;
  }
}
