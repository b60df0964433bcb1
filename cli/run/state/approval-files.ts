import { randomUUID } from "node:crypto";
import { link, mkdir, open, readdir, readFile, rename, rm, stat } from "node:fs/promises";
import { join } from "node:path";
import { Ajv } from "ajv";
import Type from "typebox";
import type { Approval } from "../../../control/approvals/approval.ts";
import { heldCall } from "../../../lib/channel/approvals.ts";
import { except, withDraft, writePrivate } from "../disk.ts";

const ID = /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;
const VERSION_FILE = /^([1-9]\d{0,8})\.json$/;
const MAX_FILE_BYTES = 8 * 1024 * 1024;

const text = Type.String();
const isApproval = new Ajv().compile<Omit<Approval, "version">>(
  Type.Object({
    id: text,
    namespace: text,
    server: text,
    serverUid: text,
    call: Type.Omit(heldCall, ["timeoutMs", "sources"]),
    requestedAt: text,
    expiresAt: text,
    decision: Type.Optional(Type.Object({ verdict: Type.Enum(["approve", "deny"]), by: text })),
    used: Type.Optional(Type.Object({ correlationId: text, at: text })),
  }),
);

async function syncFolder(path: string): Promise<void> {
  await using handle = await open(path);
  await handle.sync();
}

/**
 * Approvals on disk, as `<id>/<version>.json`. No file is ever changed, and a hard link fails if its name is taken.
 * That gives compare-and-swap between processes, with no lock that a killed one could leave behind.
 */
export class ApprovalFiles {
  readonly folder: string;

  constructor(folder: string) {
    this.folder = folder;
  }

  async ids(): Promise<string[]> {
    return ((await readdir(this.folder).catch(except("ENOENT"))) ?? []).filter((name) => ID.test(name));
  }

  /** Every write ends by taking a draft out of the folder, so this time follows them all. */
  async changedAt(): Promise<number> {
    return (await stat(this.folder).catch(except("ENOENT")))?.mtimeMs ?? 0;
  }

  /** Throws if the newest version is damaged: an older one might show a used approval as unused. */
  async read(id: string, known?: Approval): Promise<Approval | undefined> {
    if (!ID.test(id)) return undefined;
    const names = (await readdir(join(this.folder, id)).catch(except("ENOENT"))) ?? [];
    const version = String(Math.max(0, ...names.map((name) => Number(VERSION_FILE.exec(name)?.[1] ?? 0))));
    if (version === known?.version) return known;
    const file = join(this.folder, id, `${version}.json`);
    const size = (await stat(file).catch(except("ENOENT")))?.size ?? 0;
    if (size > MAX_FILE_BYTES) throw new Error(`${file} is over the limit of ${MAX_FILE_BYTES} bytes`);
    const content = await readFile(file, "utf8").catch(except("ENOENT"));
    if (content === undefined) return undefined;
    const value: unknown = await Promise.try(() => JSON.parse(content) as unknown).catch(() => undefined);
    if (!isApproval(value) || value.id !== id) throw new Error(`${file} is not an approval`);
    return { ...value, version };
  }

  create(approval: Approval): Promise<Approval> {
    return this.#withDraft(approval, 1, async (draft) => {
      await syncFolder(draft);
      await rename(draft, this.#folderOf(approval));
      await syncFolder(this.folder);
      return { ...approval, version: "1" };
    });
  }

  /** Writes the version after `approval.version`, unless somebody has done so or has removed the approval. */
  advance(approval: Approval): Promise<Approval | "conflict"> {
    const next = Number(approval.version) + 1;
    return this.#withDraft(approval, next, async (draft, name) => {
      const folder = this.#folderOf(approval);
      const isWon = await link(join(draft, name), join(folder, name)).then(() => true, except("EEXIST", "ENOENT"));
      if (!isWon) return "conflict";
      await syncFolder(folder);
      return { ...approval, version: String(next) };
    });
  }

  /** All versions go in one step, so that no reader takes an old one for the newest. */
  async remove(approval: Approval): Promise<void> {
    const bin = join(this.folder, `.removed-${randomUUID()}`);
    await rename(this.#folderOf(approval), bin).catch(except("ENOENT"));
    await rm(bin, { recursive: true, force: true });
  }

  #folderOf({ id }: Approval): string {
    if (!ID.test(id)) throw new Error("an approval's id must be a UUID");
    return join(this.folder, id);
  }

  #withDraft<T>(
    { version: _version, ...content }: Approval,
    version: number,
    publish: (draft: string, name: string) => Promise<T>,
  ): Promise<T> {
    const name = `${version}.json`;
    return withDraft(this.folder, async (draft) => {
      await mkdir(draft, { mode: 0o700 });
      await writePrivate(join(draft, name), `${JSON.stringify(content)}\n`);
      return publish(draft, name);
    });
  }
}
