import { existsSync } from "node:fs";
import { readFile, rename } from "node:fs/promises";
import { join } from "node:path";
import { type PackageRef, packageRefOf } from "../../../crds/package-ref.ts";
import type { PackageSpec } from "../../../crds/package.ts";
import { messageOf } from "../../../lib/logger.ts";
import { runInstallScripts } from "../../../lib/packages/npm.ts";
import { installPackage, lockPackage, START_FILE } from "../../../lib/packages/packages.ts";
import { canonicalJson, sha256 } from "../../../policy/hash.ts";
import { say } from "../../terminal.ts";
import { except, readOrCreate, withDraft } from "../disk.ts";
import { inheritedVariables } from "../plan/inherited.ts";
import { SerialQueue } from "../state/serial-queue.ts";
import { stateBase } from "../state/state-folder.ts";

/** What tells npm and uv where the registry is, and how to reach it. */
const MANAGER_SETTINGS =
  /^(npm_config_|NPM_(AUTH_)?TOKEN$|NODE_AUTH_TOKEN$|UV_|XDG_|SSL_CERT_|NODE_EXTRA_CA_CERTS$|(https?|all|no)_proxy$)/i;
const INSTALLS_AT_ONCE = 4;

export type Install = { program: string } | { problem: string } | { isPending: true };

/** Readable, and apart from any other that `identity` names. */
function fileNameOf({ ecosystem, requirement }: PackageRef, identity: unknown): string {
  const readable = `${ecosystem}-${requirement}`.replace(/[^\w.]+/g, "-").slice(0, 100);
  return `${readable}-${sha256(canonicalJson(identity)).slice(0, 12)}`;
}

/** The packages of this user's servers. Each is locked and installed once, for every command and process. */
export class LocalPackages {
  readonly #closing = new AbortController();
  readonly #signal: AbortSignal;
  readonly #queues = Array.from({ length: INSTALLS_AT_ONCE }, () => new SerialQueue());
  #started = 0;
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

  async installOf(spec: PackageSpec): Promise<Install> {
    const ref = packageRefOf(spec);
    const identity = [ref.ecosystem, ref.requirement, spec.bin, spec.allowScripts === true];
    const folder = join(stateBase(), "packages", fileNameOf(ref, identity));
    const program = join(folder, START_FILE);
    if (existsSync(program)) return { program };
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
      await this.#queues[this.#started++ % INSTALLS_AT_ONCE]?.run(() => this.#install(spec, ref, folder));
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

  async #install(spec: PackageSpec, ref: PackageRef, folder: string): Promise<void> {
    say(`Installing ${ref.requirement}`);
    const signal = this.#signal;
    const options = { env: inheritedVariables(MANAGER_SETTINGS), signal };
    const packages = join(folder, "..");
    const lockFile = join(packages, `${fileNameOf(ref, [ref.ecosystem, ref.requirement])}.lock`);
    const stored = await readFile(lockFile, "utf8").catch(except("ENOENT"));
    const lock = stored ?? (await readOrCreate(lockFile, await lockPackage(ref, options)));
    await withDraft(packages, async (draft) => {
      await installPackage(spec, lock, draft, options);
      if (spec.allowScripts) await runInstallScripts(draft, { env: inheritedVariables(), signal });
      // Another command may have installed the same meanwhile.
      await rename(draft, folder).catch(except("ENOTEMPTY"));
    });
  }
}
