import { isDeepStrictEqual } from "node:util";
import { CommandError } from "../../command.ts";
import { type ManifestFinding, formatFinding, isError } from "../../manifests/finding.ts";
import { loadManifests } from "../../manifests/load.ts";
import type { ManifestSet } from "../../manifests/manifest-set.ts";
import { counted, say } from "../../terminal.ts";
import { BUSY_CHECK_MS, BusyFiles, lastRenamed } from "./busy-files.ts";
import { nextPoll } from "../disk.ts";
import { cutShort, filesWithLosses } from "./half-written.ts";
import { withNarrowerAuth, withUnenforcedPolicy } from "./unapplied.ts";
import { FileWatch, SETTLED_MS, textsOf, type Version, type WatchedFile } from "./watch.ts";

/** How long a file must hold still if its edit only adds. */
const QUIET_MS = 400;
/** How long an edit waits for the other files to hold still. Those that changed with it have settled by then, or are busy. */
const MAX_WAIT_MS = 2 * SETTLED_MS;

/** By the source of a server or MCPGateway, why it denies every call. */
export type DenyAllReasons = ReadonlyMap<string, string>;

export interface Follower {
  /** The same manifests would now be applied differently, as when a package has been installed. */
  readonly isOutdated?: boolean;
  /** Finds what keeps a valid set from running here, and changes nothing until `apply`. The blocks of `pending` stay. */
  prepare(set: ManifestSet, pending?: ManifestSet): Promise<{ findings: ManifestFinding[]; apply(): Promise<void> }>;
  /** A new block can only stop calls, so it waits neither for a removal nor for another manifest's repair. */
  addBlocks(set: ManifestSet): Promise<void>;
  /** Takes the place of the reasons given before. */
  denyAll(reasons: DenyAllReasons): Promise<void>;
}

/** One version of each file, and what they come to. */
interface State {
  versions: ReadonlyMap<string, Version>;
  set: ManifestSet;
  findings: ManifestFinding[];
  halfWritten: string[];
}

function areSame(a: State["versions"], b: State["versions"] | undefined): boolean {
  return a.size === b?.size && a.entries().every(([path, version]) => b.get(path) === version);
}

/** The servers that a refused edit would have made stricter, where their old rules cannot stand in for it. */
function refusedEdits(applied: State, refused: State): [string, string][] {
  const edits = [
    ...withUnenforcedPolicy(applied.set, refused.set).map(
      ([source, policy]) => [source, `${policy} is set to Enforce`] as const,
    ),
    ...withNarrowerAuth(applied.set, refused.set, refused.halfWritten).map(
      ([source, file]) => [source, `its auth has changed in ${file}`] as const,
    ),
  ];
  const why = (edit: string): string => `${edit}, and that edit cannot be applied until the errors are fixed`;
  return edits.map(([source, edit]) => [source, why(edit)]);
}

/** Decides, after each look at the files, which version of each is applied. */
export class Reloader {
  applied: State | undefined;
  readonly #follower: Follower;
  readonly #namespace: string | undefined;
  /** The last state that was refused, unless one has been applied since. */
  #refused: State | undefined;
  /** What `#refused` closes. */
  #refusedEdits: [string, string][] = [];
  /** By path, since when nothing of a changed file has been applied. */
  #waitingSince = new Map<string, number>();
  /** The files that have held still for `QUIET_MS`, and those of them that must hold still for longer. */
  #quiet: { state: State; lossy: Set<string> } | undefined;
  readonly #busy = new BusyFiles();
  #reasons: DenyAllReasons = new Map();
  /** The resources in force: those of `applied`, and those that `#busy` kept when it was applied. */
  #servedCount = 0;
  #nextBusyCheck = 0;

  constructor(follower: Follower, namespace?: string) {
    this.#namespace = namespace;
    this.#follower = follower;
  }

  async take(files: WatchedFile[]): Promise<void> {
    await this.#reload(files);
    if (this.applied) this.#busy.release(files, this.applied.versions);
    await this.#denyAll(this.#currentReasons());
  }

  async #reload(files: WatchedFile[]): Promise<void> {
    const changed = files.filter((file) => !this.#isApplied(file));
    this.#waitingSince = new Map(changed.map(({ path }) => [path, this.#waitingSince.get(path) ?? performance.now()]));
    if (this.applied && changed.length === 0) {
      // An edit has been taken back, and any block that it added goes with it. Or a removal has done waiting.
      if (this.#quiet || this.#hasRemovalDue(this.applied) || this.#follower.isOutdated)
        await this.#judge(this.applied, files);
      this.#quiet = this.#refused = undefined;
      this.#refusedEdits = [];
      return;
    }
    const { state, lossy } = await this.#quietState(changed);
    const hasErrors = state.findings.some(isError);
    const hasSettled = ({ path, stillMs }: WatchedFile): boolean =>
      stillMs >= (hasErrors || lossy.has(path) ? SETTLED_MS : QUIET_MS);
    const unsettled = changed.filter((file) => !hasSettled(file));

    if (unsettled.length > 0 && this.#hasWaitedEnough(changed, unsettled))
      return this.#goOnWithout(files, changed, unsettled);
    // An error is reported without the longer wait.
    if (hasErrors ? changed.some(({ stillMs }) => stillMs < QUIET_MS) : unsettled.length > 0) return;
    if (!areSame(state.versions, this.#refused?.versions)) await this.#judge(state, files);
  }

  #hasRemovalDue({ set }: State): boolean {
    return this.#servedCount > set.entries.size && this.#servedCount > this.#busy.withKept(set).entries.size;
  }

  #isApplied({ path, latest }: WatchedFile): boolean {
    return isDeepStrictEqual(latest, this.applied?.versions.get(path) ?? {});
  }

  /** What is applied, with these versions in place of their files'. */
  #versionsWith(changes: [string, Version][]): State["versions"] {
    const all = new Map([...(this.applied?.versions ?? []), ...changes]);
    return new Map([...all].filter(([, version]) => Object.keys(version).length > 0));
  }

  #load(versions: State["versions"]): State {
    const { applied } = this;
    const reading = textsOf(versions);
    const { set, findings } = loadManifests(reading, { namespace: this.#namespace, previous: applied?.set });
    const cut = applied ? [...cutShort(textsOf(applied.versions).texts, reading.texts)] : [];
    return { versions, set, findings: [...cut, ...findings], halfWritten: cut.map(({ file }) => file) };
  }

  async #quietState(changed: WatchedFile[]): Promise<{ state: State; lossy: Set<string> }> {
    const quiet = changed.filter(({ stillMs }) => stillMs >= QUIET_MS);
    const versions = this.#versionsWith(quiet.map(({ path, latest }) => [path, latest]));
    if (this.#quiet && areSame(versions, this.#quiet.state.versions)) return this.#quiet;
    const { applied } = this;
    if (applied && quiet.length === 0) return { state: applied, lossy: new Set() };
    const state = this.#load(versions);
    if (applied) await this.#follower.addBlocks(state.set);
    const paths = quiet.map(({ path }) => path);
    this.#quiet = { state, lossy: applied ? filesWithLosses(applied.set, state.set, paths) : new Set() };
    return this.#quiet;
  }

  #waitedMs({ path, changingSince }: WatchedFile): number {
    return performance.now() - Math.max(changingSince, this.#waitingSince.get(path) ?? 0);
  }

  #hasWaitedEnough(changed: WatchedFile[], unsettled: WatchedFile[]): boolean {
    const isOverdue = (file: WatchedFile): boolean => this.#waitedMs(file) >= MAX_WAIT_MS;
    const isNew = ({ path, latest }: WatchedFile): boolean => this.#refused?.versions.get(path) !== latest;
    if (changed.some((file) => !unsettled.includes(file) && isNew(file) && isOverdue(file))) return true;
    // A file that has only begun to change may be one half of an edit, so it gets its time to settle.
    return unsettled.some(isOverdue) && unsettled.every((file) => this.#waitedMs(file) >= SETTLED_MS);
  }

  /** Applies the files that have settled. A busy one may be half-written, so what it would change denies every call. */
  async #goOnWithout(files: WatchedFile[], changed: WatchedFile[], unsettled: WatchedFile[]): Promise<void> {
    const now = performance.now();
    if (now < this.#nextBusyCheck) return;
    this.#nextBusyCheck = now + BUSY_CHECK_MS;
    const whole: [string, Version][] = [];
    const busy: WatchedFile[] = [];
    for (const file of changed) {
      const { path, latest } = file;
      const renamed = lastRenamed(file);
      if (!unsettled.includes(file)) whole.push([path, latest]);
      else if (renamed) whole.push([path, renamed]);
      else if (this.#waitedMs(file) >= SETTLED_MS) busy.push(file);
    }
    const state = this.#load(this.#versionsWith(whole));
    for (const { path, latest } of busy)
      this.#busy.noteEdit(path, state.set, this.#load(this.#versionsWith([...whole, [path, latest]])).set);
    const last = this.#refused ?? this.applied;
    const isRemovalDue = !this.#refused && this.#hasRemovalDue(state);
    if (isRemovalDue || !isDeepStrictEqual(state.versions, last?.versions))
      await this.#judge(state, files, this.#quiet?.state.set);
  }

  async #judge(state: State, files: WatchedFile[], pending?: ManifestSet): Promise<void> {
    const { findings } = state;
    const isValid = !findings.some(isError);
    const read = ({ path, latest }: WatchedFile): ManifestSet => this.#load(new Map([[path, latest]])).set;
    if (isValid && this.applied) this.#busy.noteRemovals(this.applied.set, state.set, files, read);
    const set = this.#busy.withKept(state.set);
    const prepared = isValid ? await this.#follower.prepare(set, pending) : undefined;
    const all = [...findings, ...(prepared?.findings ?? [])];
    const errors = all.filter(isError);
    for (const finding of errors.length > 0 ? errors : all) say(formatFinding(finding));
    if (prepared && errors.length === 0) {
      await this.#denyAll(new Map([...this.#reasons, ...this.#busy.reasons]));
      await prepared.apply();
      this.#servedCount = set.entries.size;
      this.#refusedEdits = [];
      this.#busy.release(files, state.versions);
      await this.#denyAll(this.#currentReasons());
      if (this.applied) say(`Reloaded ${counted(set.entries.size, "resource")}.`);
      for (const [path, version] of state.versions)
        if (version !== this.applied?.versions.get(path)) this.#waitingSince.delete(path);
      [this.applied, this.#refused, this.#quiet] = [state, undefined, undefined];
    } else if (this.applied) {
      this.#refused = state;
      this.#refusedEdits = refusedEdits(this.applied, state);
      say("Not reloaded: the last good manifests stay in force.");
    } else throw new CommandError(`not started: ${counted(errors.length, "error")} in the manifests`);
  }

  #currentReasons(): DenyAllReasons {
    return new Map([...this.#refusedEdits, ...this.#busy.reasons]);
  }

  async #denyAll(reasons: DenyAllReasons): Promise<void> {
    const before = this.#reasons;
    if (isDeepStrictEqual(before, reasons)) return;
    this.#reasons = reasons;
    await this.#follower.denyAll(reasons);
    for (const [source, why] of reasons) if (!before.has(source)) say(`${source} denies every call: ${why}`);
    for (const source of before.keys()) if (!reasons.has(source)) say(`${source} serves calls again.`);
  }
}

/** Applies the manifests, and each later state of them that is whole and valid, until `stop`. */
export async function followManifests(
  paths: string[],
  follower: Follower,
  stop: AbortSignal,
  namespace?: string,
): Promise<void> {
  const watch = new FileWatch(paths);
  const reloader = new Reloader(follower, namespace);
  try {
    do await reloader.take(await watch.poll(reloader.applied?.versions ?? new Map()));
    while (await nextPoll(stop));
  } finally {
    await watch.close();
  }
}
