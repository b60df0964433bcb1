import { rm, stat } from "node:fs/promises";
import { join } from "node:path";
import type { MCPBlock } from "../../../crds/block.ts";
import { identify } from "../../../crds/validate/identify.ts";
import { withDefaults } from "../../../crds/schema.ts";
import { structureProblems } from "../../../crds/validate/structure.ts";
import { messageOf } from "../../../lib/logger.ts";
import { formatPath } from "../../../policy/compile/rule-set.ts";
import { sha256 } from "../../../policy/hash.ts";
import { sourceOf } from "../../../policy/names.ts";
import { idleValuesIn } from "../../../control/block-values.ts";
import { BlockExists, type NewBlock } from "../../../control/store.ts";
import { blockManifest } from "../../block/manifest.ts";
import { CommandError } from "../../command.ts";
import { parseDocuments } from "../../manifests/documents.ts";
import { type FileListing, listFiles, readFiles } from "../../manifests/files.ts";
import { type ManifestFinding, formatFinding } from "../../manifests/finding.ts";
import { say } from "../../terminal.ts";
import { makePrivateFolder, nextPoll, replaceFile } from "../disk.ts";
import { SerialQueue } from "./serial-queue.ts";

const MAX_STEM_LENGTH = 200;

function fileNameOf(namespace: string, name: string): string {
  const id = `${name}.${namespace}`;
  return `${id.length > MAX_STEM_LENGTH ? sha256(id) : id}.yaml`;
}

/** A block with a value that the CRD's rules refuse still holds as it is written, as a stored one in a cluster does. */
function blockIn(file: string, text: string): MCPBlock | ManifestFinding[] {
  const { documents, findings } = parseDocuments(file, text);
  if (findings.length > 0) return findings;
  const [document] = documents;
  const identity = documents.length === 1 ? identify(document?.value) : undefined;
  if (!document || !identity || !("known" in identity) || identity.known.kind !== "MCPBlock")
    return [{ severity: "error", file, message: "a file of the state folder holds one MCPBlock" }];
  const { kind, schema } = identity.known;
  const block = withDefaults(schema, document.value) as MCPBlock;
  const problems = structureProblems(kind, schema, block);
  if (problems.length > 0) {
    return problems.map(({ path, message }) => {
      return { severity: "error", file, line: document.lineOf(path), field: formatPath(path), message };
    });
  }
  const { name, namespace, labels } = block.metadata;
  // A block that is made again under the same name is another one.
  const uid = `stored-${sha256(text)}`;
  return { ...block, metadata: { name, namespace: namespace || "default", labels, uid, generation: 1 } };
}

/** The blocks made at run time, one manifest each in a folder, which several processes may share. */
export class StoredBlocks {
  readonly #folder: string;
  readonly #listeners: (() => Promise<void>)[] = [];
  /** By file. */
  #blocks = new Map<string, MCPBlock>();
  #stamp: string | undefined;
  readonly #queue = new SerialQueue();

  constructor(folder: string) {
    this.#folder = folder;
  }

  /** A write resolves only after the listener has, so that its block is in force by then. */
  onChange(listener: () => Promise<void>): void {
    this.#listeners.push(listener);
  }

  all(): MCPBlock[] {
    return [...this.#blocks.values()];
  }

  async open(): Promise<void> {
    if (!(await this.#read())) {
      throw new CommandError(
        `not started: the blocks in ${this.#folder} cannot all be read; repair or delete those named`,
      );
    }
    for (const [file, block] of this.#blocks) say(`${sourceOf(block)} is kept from an earlier run, in ${file}`);
  }

  async follow(stop: AbortSignal): Promise<void> {
    while (await nextPoll(stop)) {
      if (!(await this.#queue.run(() => this.#read()))) say("The stored blocks that were read before stay in force.");
    }
  }

  put(block: NewBlock): Promise<void> {
    const file = join(this.#folder, fileNameOf(block.namespace, block.name));
    return this.#queue.run(async () => {
      // Another process may have written it.
      await this.#read();
      const found = this.#blocks.get(file);
      if (found) throw new BlockExists(found);
      try {
        await makePrivateFolder(this.#folder);
        await replaceFile(file, blockManifest(block));
      } catch (error) {
        say(`A block could not be kept (${messageOf(error)}); name a writable folder with --state-dir.`);
        throw error;
      }
      await this.#read();
      say(`Block ${block.name}.${block.namespace} is kept in ${file}`);
    });
  }

  remove(namespace: string, name: string): Promise<boolean> {
    return this.#queue.run(async () => {
      const isMeant = ({ metadata }: MCPBlock): boolean => metadata.namespace === namespace && metadata.name === name;
      const files = [...this.#blocks].filter(([, block]) => isMeant(block)).map(([file]) => file);
      for (const file of files) {
        await rm(file, { force: true });
        this.#blocks.delete(file);
      }
      await this.#notify();
      return files.length > 0;
    });
  }

  /** Resolves once every write has ended. */
  async idle(): Promise<void> {
    await this.#queue.idle();
  }

  async #notify(): Promise<void> {
    for (const listener of this.#listeners) await listener();
  }

  /** The folder is made only when a block is first written. Any other failure to see it is a finding. */
  async #list(): Promise<FileListing> {
    const isAbsent = await stat(this.#folder).then(
      () => false,
      (error: NodeJS.ErrnoException) => error.code === "ENOENT",
    );
    return listFiles(isAbsent ? [] : [this.#folder]);
  }

  /** False if it has found new faults. Then it adds the blocks that it could read, and drops none. */
  async #read(): Promise<boolean> {
    const listing = await this.#list();
    if (listing.stamp === this.#stamp) return true;
    this.#stamp = listing.stamp;
    const { texts, findings: faults } = await readFiles(listing);
    const read = new Map<string, MCPBlock>();
    for (const [file, text] of texts) {
      const block = blockIn(file, text);
      if (Array.isArray(block)) faults.push(...block);
      else read.set(file, block);
    }
    for (const [file, { spec }] of read)
      for (const message of idleValuesIn(spec)) say(formatFinding({ severity: "warning", file, message }));
    for (const fault of faults) say(formatFinding(fault));
    this.#blocks = faults.length > 0 ? new Map([...this.#blocks, ...read]) : read;
    await this.#notify();
    return faults.length === 0;
  }
}
