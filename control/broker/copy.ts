import { randomUUID } from "node:crypto";
import { gunzipSync, gzipSync } from "node:zlib";
import type { BrokerKeys } from "./keys.ts";
import type { BrokerDatabase, GrantRow, ObjectRow } from "./tables.ts";

/** A page must fit in one message of the channel, and in one Secret. */
const PAGE_BYTES = 512 * 1024;
/** @limit The broker's database in a backup, compressed. A larger one is refused. */
const MAX_COPY_BYTES = 64 * 1024 * 1024;
const ROWS_READ = 200;
const KEPT_MS = 5 * 60_000;

/** Codes, flows and browsers' sessions are left out: each may have been used or ended since. */
export const LASTING_OBJECTS = [
  "Client",
  "ClientUrl",
  "NewClient",
  "RefreshToken",
  "ReplayDetection",
  "secret-issuer",
  "wanted-scopes",
];

/** As they are stored, so still encrypted. */
export interface Rows {
  grants: GrantRow[];
  objects: ObjectRow[];
}

export interface CopyPage {
  copyId: string;
  pages: number;
  /** `Rows` as JSON, compressed, in Base64. */
  page: string;
}

export function rowsIn(page: string): Rows {
  return JSON.parse(gunzipSync(Buffer.from(page, "base64"), { maxOutputLength: 8 * PAGE_BYTES }).toString()) as Rows;
}

function pageOf(rows: Rows): string {
  return gzipSync(JSON.stringify(rows), { level: 1 }).toString("base64");
}

/** A copy cannot tell which refresh tokens have been used since, and each of those would work again. */
export function withoutSignIns(page: string): string {
  const { grants, objects } = rowsIn(page);
  return pageOf({
    grants: grants.filter(({ kind }) => kind !== "client"),
    objects: objects.filter(({ kind }) => kind !== "RefreshToken"),
  });
}

async function readPages(database: BrokerDatabase, keys: BrokerKeys): Promise<string[]> {
  const pages: string[] = [];
  let rows: Rows = { grants: [], objects: [] };
  let [pageBytes, copyBytes] = [0, 0];
  const endPage = (): void => {
    const page = pageOf(rows);
    copyBytes += page.length;
    if (copyBytes > MAX_COPY_BYTES) throw new Error(`the copy is over the limit of ${MAX_COPY_BYTES} bytes`);
    pages.push(page);
    [rows, pageBytes] = [{ grants: [], objects: [] }, 0];
  };
  const makeRoom = (row: object): void => {
    const bytes = Buffer.byteLength(JSON.stringify(row));
    if (pageBytes + bytes > PAGE_BYTES) endPage();
    pageBytes += bytes;
  };
  const [now, keyIds] = [Date.now(), [keys.currentId, ...keys.olderIds]];

  const grants = database.selectFrom("broker_grants").selectAll().where("key_id", "in", keyIds);
  for (let after: string | undefined = ""; after !== undefined; ) {
    const read: GrantRow[] = await grants.where("id", ">", after).orderBy("id").limit(ROWS_READ).execute();
    for (const row of read.filter(({ expires_at }) => expires_at > now)) {
      makeRoom(row);
      rows.grants.push(row);
    }
    after = read.at(-1)?.id;
  }
  const objects = database.selectFrom("broker_objects").selectAll().where("key_id", "in", keyIds);
  for (let after: [string, string, string] | undefined = ["", "", ""]; after; ) {
    const position: [string, string, string] = after;
    const read: ObjectRow[] = await objects
      .where((where) => where(where.refTuple("resource_uid", "kind", "id_hash"), ">", where.tuple(...position)))
      .orderBy("resource_uid")
      .orderBy("kind")
      .orderBy("id_hash")
      .limit(ROWS_READ)
      .execute();
    for (const row of read.filter(({ kind, expires_at }) => expires_at > now && LASTING_OBJECTS.includes(kind))) {
      makeRoom(row);
      rows.objects.push(row);
    }
    const last = read.at(-1);
    after = last && [last.resource_uid, last.kind, last.id_hash];
  }
  endPage();
  return pages;
}

/** Copies the database for a backup, and loads such a copy. */
export class DatabaseCopies {
  readonly #database: BrokerDatabase;
  /** Held in memory, since a transaction that waited for the reader would hold SQLite's only connection. */
  #held: { id: string; pages: string[]; timer: NodeJS.Timeout } | undefined;

  constructor(database: BrokerDatabase) {
    this.#database = database;
  }

  /** Reads all rows in one transaction, in place of any earlier copy. Gives the first page. */
  async begin(keys: BrokerKeys): Promise<CopyPage> {
    this.#drop();
    const pages = await this.#database
      .transaction()
      .setIsolationLevel("repeatable read")
      .execute((transaction) => readPages(transaction, keys));
    this.#drop();
    this.#held = { id: randomUUID(), pages, timer: setTimeout(() => this.#drop(), KEPT_MS).unref() };
    return this.page(this.#held.id, 0);
  }

  page(copyId: string, index: number): CopyPage {
    const pages = this.#held?.id === copyId ? this.#held.pages : [];
    const page = pages[index];
    if (page === undefined) throw new Error("the copy has ended, or another backup has begun; start again");
    if (index === pages.length - 1) this.#drop();
    return { copyId, pages: pages.length, page };
  }

  /** A row that is there already is newer, and stays. */
  async load(page: string): Promise<void> {
    const { grants, objects } = rowsIn(page);
    await this.#database.transaction().execute(async (transaction) => {
      for (const row of grants)
        await transaction
          .insertInto("broker_grants")
          .values({ ...row, claimed_until: 0 })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
      for (const row of objects)
        await transaction
          .insertInto("broker_objects")
          .values(row)
          .onConflict((conflict) => conflict.doNothing())
          .execute();
    });
  }

  #drop(): void {
    clearTimeout(this.#held?.timer);
    this.#held = undefined;
  }
}
