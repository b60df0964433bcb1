import { randomUUID } from "node:crypto";
import { EventEmitter } from "node:events";
import { sha256 } from "../../policy/hash.ts";
import type { GrantFilter, GrantPosition } from "./admin-query.ts";
import { GrantRefresher, type Refresh, type RefreshOutcome } from "./grant-refresher.ts";
import type { Content, Grant, GrantKey } from "./grant.ts";
import type { BrokerKeys } from "./keys.ts";
import type { BrokerDatabase, GrantRow } from "./tables.ts";

/** @limit A grant that is neither used nor refreshed for this long is deleted. */
const IDLE_LIFE_MS = 90 * 86_400_000;
const BATCH = 500;

function keyIn(row: GrantRow): GrantKey {
  const { resource_uid: resourceUid, provider_id: providerId, person, kind, target, destination } = row;
  return { resourceUid, providerId, person, kind, target, destination };
}

function placeOf({ resourceUid, providerId, person, kind, target, destination }: GrantKey): string {
  return JSON.stringify([resourceUid, providerId, person, kind, target, destination]);
}

function slotOf(key: GrantKey, id: string): string {
  return key.kind === "client" ? id : sha256(placeOf({ ...key, destination: "" }));
}

/** People's grants, with the tokens and secrets that belong to them. */
export class GrantStore extends EventEmitter<{
  added: [kind: GrantKey["kind"]];
  /** This replica has asked an issuer. */
  refreshed: [kind: GrantKey["kind"], outcome: RefreshOutcome];
}> {
  readonly #database: BrokerDatabase;
  readonly #keys: () => BrokerKeys;
  readonly #refresher: GrantRefresher;

  constructor(database: BrokerDatabase, keys: () => BrokerKeys) {
    super();
    this.#database = database;
    this.#keys = keys;
    this.#refresher = new GrantRefresher(database, {
      get: (id) => this.get(id),
      remove: (id, version) => this.remove(id, version),
      columnsOf: (key, content) => this.#columnsOf(key, content),
      onAsked: (kind, outcome) => this.emit("refreshed", kind, outcome),
    });
  }

  /** Gives its id. It ends the person's earlier grant for that server, while one client may be signed in many times. */
  async add(key: GrantKey, content: Content<unknown>, id: string = randomUUID()): Promise<string> {
    const { resourceUid, providerId, person, kind, target, destination } = key;
    const row = {
      id,
      kind,
      resource_uid: resourceUid,
      provider_id: providerId,
      person,
      target,
      destination,
      ...(await this.#columnsOf(key, content)),
      slot: slotOf(key, id),
      version: 0,
      created_at: Date.now(),
    };
    await this.#database
      .insertInto("broker_grants")
      .values(row)
      .onConflict((conflict) => conflict.column("slot").doUpdateSet(row))
      .execute();
    this.emit("added", kind);
    return id;
  }

  async get<Data>(id: string): Promise<Grant<Data> | undefined> {
    return (await this.list<Data>({ id }))[0];
  }

  async find<Data>(key: GrantKey): Promise<Grant<Data> | undefined> {
    const { resourceUid, providerId, person, kind, target, destination } = key;
    const columns = { resource_uid: resourceUid, provider_id: providerId, person, kind, target, destination };
    return (await this.list<Data>(columns))[0];
  }

  /** The newest first. One that no key can decrypt is left out. */
  async list<Data>(columns: Partial<GrantRow>): Promise<Grant<Data>[]> {
    const rows = await this.#database
      .selectFrom("broker_grants")
      .selectAll()
      .where((where) => where.and(columns))
      .where("expires_at", ">", Date.now())
      .orderBy("created_at", "desc")
      .execute();
    return this.#decrypted(rows);
  }

  /** As `list`, from a position on. `next` is set if more follow. */
  async page(
    { resourceUids, ...columns }: GrantFilter,
    limit: number,
    after?: GrantPosition,
  ): Promise<{ grants: Grant<unknown>[]; next?: GrantPosition }> {
    let query = this.#database
      .selectFrom("broker_grants")
      .selectAll()
      .where((where) => where.and(columns))
      .where("expires_at", ">", Date.now());
    // SQL has no empty list.
    if (resourceUids) query = query.where("resource_uid", "in", [...resourceUids, ""]);
    if (after) query = query.where((where) => where(where.refTuple("created_at", "id"), "<", where.tuple(...after)));
    const rows = await query
      .orderBy("created_at", "desc")
      .orderBy("id", "desc")
      .limit(limit + 1)
      .execute();
    const last = rows.length > limit ? rows[limit - 1] : undefined;
    return { grants: await this.#decrypted(rows.slice(0, limit)), next: last && [last.created_at, last.id] };
  }

  async #decrypted<Data>(rows: GrantRow[]): Promise<Grant<Data>[]> {
    const grants = rows.map(async (row): Promise<Grant<Data> | []> => {
      const { id, version, created_at: createdAt, expires_at: expiresAt } = row;
      const content = await this.#keys().decrypt<Content<Data>>(row.data, placeOf(keyIn(row)));
      return content ? { ...keyIn(row), id, version, createdAt, expiresAt, ...content } : [];
    });
    return (await Promise.all(grants)).flat();
  }

  /** Ends it, and its codes and refresh tokens. With a `version`, only if it has not changed since. */
  async remove(id: string, version?: number): Promise<boolean> {
    const { numDeletedRows } = await this.#database
      .deleteFrom("broker_grants")
      .where((where) => where.and(version === undefined ? { id } : { id, version }))
      .executeTakeFirst();
    if (numDeletedRows > 0) await this.#database.deleteFrom("broker_objects").where("grant_id", "=", id).execute();
    return numDeletedRows > 0;
  }

  /** Gives those that have ended, and notes that the others are in use. */
  async check(ids: readonly string[]): Promise<string[]> {
    if (ids.length === 0) return [];
    const now = Date.now();
    const live = await this.#database
      .selectFrom("broker_grants")
      .select(["id", "expires_at"])
      .where("id", "in", ids)
      .where("key_id", "in", [this.#keys().currentId, ...this.#keys().olderIds])
      .where("expires_at", ">", now)
      .execute();
    const ageing = live.filter((row) => row.expires_at < now + IDLE_LIFE_MS - 86_400_000).map(({ id }) => id);
    if (ageing.length > 0)
      await this.#database
        .updateTable("broker_grants")
        .set({ expires_at: now + IDLE_LIFE_MS })
        .where("id", "in", ageing)
        .execute();
    return [...new Set(ids).difference(new Set(live.map(({ id }) => id)))];
  }

  /** Gives the grant with fresh tokens, or nothing if it has ended. */
  refreshed<Data>(id: string, refresh: Refresh<Data>): Promise<Grant<Data> | undefined> {
    return this.#refresher.refreshed(id, refresh);
  }

  idle(): Promise<void> {
    return this.#refresher.idle();
  }

  /** Deletes what has expired, and encrypts some of the rest with the current key. True if there is more of that to do. */
  async maintain(): Promise<boolean> {
    const [database, keys] = [this.#database, this.#keys()];
    await database.deleteFrom("broker_grants").where("expires_at", "<=", Date.now()).execute();
    const rows = await database
      .selectFrom("broker_grants")
      .selectAll()
      .where("key_id", "in", keys.olderIds)
      .limit(BATCH)
      .execute();
    for (const row of rows) {
      await database
        .updateTable("broker_grants")
        .set({ key_id: keys.currentId, data: await keys.encryptAgain(row.data, placeOf(keyIn(row))) })
        .where((where) => where.and({ id: row.id, data: row.data }))
        .execute();
    }
    return rows.length === BATCH;
  }

  /**
   * Moves grants from a workload's earlier uid to its new one. Each keeps its provider and its destination, so it is
   * used only where those are the same. Gives how many no key decrypts.
   */
  async attach(from: string, to: string): Promise<number> {
    const [database, keys] = [this.#database, this.#keys()];
    const rows = await database
      .selectFrom("broker_grants")
      .selectAll()
      // A client chooses its own id, which must not pass for a server's uid.
      .where((is) =>
        is.or([is("resource_uid", "=", from), is.and([is("target", "=", from), is("kind", "!=", "client")])]),
      )
      .execute();
    const moved = (uid: string): string => (uid === from ? to : uid);
    let unreadable = 0;
    for (const row of rows) {
      const content = await keys.decrypt(row.data, placeOf(keyIn(row)));
      if (content === undefined) {
        unreadable++;
        continue;
      }
      const [resourceUid, target] = [moved(row.resource_uid), row.kind === "client" ? row.target : moved(row.target)];
      const key = { ...keyIn(row), resourceUid, target };
      const slot = slotOf(key, row.id);
      const holder = await database
        .selectFrom("broker_grants")
        .select("id")
        .where("slot", "=", slot)
        .executeTakeFirst();
      // The person has connected again meanwhile.
      if (holder && holder.id !== row.id) await this.remove(row.id);
      else {
        const data = await keys.encrypt(content, placeOf(key));
        await database
          .updateTable("broker_grants")
          .set({ resource_uid: resourceUid, target, slot, data, key_id: keys.currentId })
          .where((where) => where.and({ id: row.id, version: row.version }))
          .execute();
      }
    }
    return unreadable;
  }

  async #columnsOf(
    key: GrantKey,
    content: Content<unknown>,
  ): Promise<Pick<GrantRow, "data" | "key_id" | "claimed_until" | "expires_at">> {
    const keys = this.#keys();
    const data = await keys.encrypt(content, placeOf(key));
    return { data, key_id: keys.currentId, claimed_until: 0, expires_at: Date.now() + IDLE_LIFE_MS };
  }
}
