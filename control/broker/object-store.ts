import type { ExpressionBuilder, ExpressionWrapper, SqlBool } from "kysely";
import { sha256 } from "../../policy/hash.ts";
import { LASTING_OBJECTS } from "./copy.ts";
import type { BrokerKeys } from "./keys.ts";
import type { BrokerDatabase, ObjectRow } from "./tables.ts";

type Key = Pick<ObjectRow, "resource_uid" | "kind" | "id_hash">;
type Table = { broker_objects: ObjectRow };

export interface ObjectAddress {
  /** Nothing of one resource can be found through another. */
  resourceUid: string;
  kind: string;
  id: string;
}

const BATCH = 500;
/**
 * Of each kind that anyone can make. The oldest gives way, so that filling the table shuts nobody out.
 * @limit Registered clients that nobody has signed in with, for each resource. The oldest is forgotten.
 */
export const MAX_ANONYMOUS_OBJECTS = 5000;

function keyOf({ resourceUid, kind, id }: ObjectAddress): Key {
  return { resource_uid: resourceUid, kind, id_hash: sha256(id) };
}

function placeOf({ resource_uid: uid, kind, id_hash: id }: Key): string {
  return JSON.stringify([uid, kind, id]);
}

function isLive(
  key: Key,
): (where: ExpressionBuilder<Table, "broker_objects">) => ExpressionWrapper<Table, "broker_objects", SqlBool> {
  return (where) => where.and([where.and(key), where("expires_at", ">", Date.now())]);
}

/** Encrypted values that expire, found by an id that is stored only as its hash. */
export class ObjectStore {
  readonly #database: BrokerDatabase;
  readonly #keys: () => BrokerKeys;

  constructor(database: BrokerDatabase, keys: () => BrokerKeys) {
    this.#database = database;
    this.#keys = keys;
  }

  async put(address: ObjectAddress, value: unknown, lifeMs: number, grantId?: string): Promise<void> {
    const [key, keys] = [keyOf(address), this.#keys()];
    const data = await keys.encrypt(value, placeOf(key));
    const content = { data, key_id: keys.currentId, grant_id: grantId ?? null, expires_at: Date.now() + lifeMs };
    await this.#database
      .insertInto("broker_objects")
      .values({ ...key, ...content })
      .onConflict((conflict) => conflict.columns(["resource_uid", "kind", "id_hash"]).doUpdateSet(content))
      .execute();
  }

  async get<T>(address: ObjectAddress): Promise<{ value: T; usedAt?: number } | undefined> {
    const key = keyOf(address);
    const row = await this.#database.selectFrom("broker_objects").selectAll().where(isLive(key)).executeTakeFirst();
    const value = row && (await this.#keys().decrypt<T>(row.data, placeOf(key)));
    return value === undefined ? undefined : { value, usedAt: row?.used_at ?? undefined };
  }

  /** Notes its first use, after which it is kept for `keepMs` if that is given. Of all who try, on any replica, one gets true. */
  async use(address: ObjectAddress, keepMs?: number): Promise<boolean> {
    const { numUpdatedRows } = await this.#database
      .updateTable("broker_objects")
      .set({ used_at: Date.now(), expires_at: keepMs && Date.now() + keepMs })
      .where(isLive(keyOf(address)))
      .where("used_at", "is", null)
      .executeTakeFirst();
    return numUpdatedRows > 0;
  }

  async remove(address: ObjectAddress): Promise<void> {
    await this.#database
      .deleteFrom("broker_objects")
      .where((where) => where.and(keyOf(address)))
      .execute();
  }

  async count({ resourceUid, kind }: Omit<ObjectAddress, "id">): Promise<number> {
    const { count } = await this.#database
      .selectFrom("broker_objects")
      .select(({ fn }) => fn.countAll().as("count"))
      .where((where) => where.and({ resource_uid: resourceUid, kind }))
      .executeTakeFirstOrThrow();
    return Number(count);
  }

  /** Of one resource's objects of this kind, keeps only the `most` that expire last. */
  async trim(address: Omit<ObjectAddress, "id">, most: number): Promise<void> {
    const excess = (await this.count(address)) - most;
    if (excess <= 0) return;
    const ofKind = { resource_uid: address.resourceUid, kind: address.kind };
    const oldest = this.#database
      .selectFrom("broker_objects")
      .select("id_hash")
      .where((where) => where.and(ofKind))
      .orderBy("expires_at")
      .limit(excess);
    await this.#database
      .deleteFrom("broker_objects")
      .where((where) => where.and(ofKind))
      .where("id_hash", "in", oldest)
      .execute();
  }

  /** Moves what outlasts a restore from a workload's earlier uid to its new one. Gives how many no key decrypts. */
  async attach(from: string, to: string): Promise<number> {
    const [database, keys] = [this.#database, this.#keys()];
    const earlier = database
      .selectFrom("broker_objects")
      .selectAll()
      .where("resource_uid", "=", from)
      .where("kind", "in", LASTING_OBJECTS);
    for (let unreadable = 0; ; ) {
      const rows = await earlier.orderBy("kind").orderBy("id_hash").limit(BATCH).offset(unreadable).execute();
      if (rows.length === 0) return unreadable;
      for (const row of rows) {
        const value = await keys.decrypt(row.data, placeOf(row));
        if (value === undefined) {
          unreadable++;
          continue;
        }
        const moved = { ...row, resource_uid: to, key_id: keys.currentId };
        await database
          .insertInto("broker_objects")
          .values({ ...moved, data: await keys.encrypt(value, placeOf(moved)) })
          .onConflict((conflict) => conflict.doNothing())
          .execute();
        await database
          .deleteFrom("broker_objects")
          .where((where) => where.and({ resource_uid: from, kind: row.kind, id_hash: row.id_hash }))
          .execute();
      }
    }
  }

  /** Deletes what has expired, and encrypts some of the rest with the current key. True if there is more of that to do. */
  async maintain(): Promise<boolean> {
    const [database, keys] = [this.#database, this.#keys()];
    await database.deleteFrom("broker_objects").where("expires_at", "<=", Date.now()).execute();
    const rows = await database
      .selectFrom("broker_objects")
      .selectAll()
      .where("key_id", "in", keys.olderIds)
      .limit(BATCH)
      .execute();
    for (const { resource_uid, kind, id_hash, data } of rows) {
      const key = { resource_uid, kind, id_hash };
      await database
        .updateTable("broker_objects")
        .set({ key_id: keys.currentId, data: await keys.encryptAgain(data, placeOf(key)) })
        .where((where) => where.and({ ...key, data }))
        .execute();
    }
    return rows.length === BATCH;
  }
}
