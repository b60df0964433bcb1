import { setTimeout as sleep } from "node:timers/promises";
import type { Content, Grant, GrantKey } from "./grant.ts";
import type { BrokerDatabase, GrantRow } from "./tables.ts";

/** A claim is extended while its replica waits for the issuer, so it lapses only if that replica has died. */
const CLAIM_MS = 15_000;
const CLAIM_POLL_MS = 50;
/** Long enough for a database to fail over. */
const STORE_RETRY = { forMs: 60_000, everyMs: 200 };

export interface Refresh<Data> {
  isFresh(data: Data): boolean;
  /** Makes one request to the issuer. Gives nothing if the issuer has ended the grant, and throws on any other fault. */
  renew(data: Data): Promise<Data | undefined>;
}

export type RefreshOutcome = "renewed" | "ended" | "failed";

interface Grants {
  get<Data>(id: string): Promise<Grant<Data> | undefined>;
  remove(id: string, version: number): Promise<boolean>;
  /** They also give up the claim. */
  columnsOf(key: GrantKey, content: Content<unknown>): Promise<Partial<GrantRow>>;
  onAsked(kind: GrantKey["kind"], outcome: RefreshOutcome): void;
}

/**
 * Renews grants' tokens. A refresh token may work only once, so one replica claims the grant before it asks the
 * issuer, and stores the answer before anyone uses it.
 */
export class GrantRefresher {
  readonly #database: BrokerDatabase;
  readonly #grants: Grants;
  readonly #refreshes = new Map<string, Promise<Grant<unknown> | undefined>>();

  constructor(database: BrokerDatabase, grants: Grants) {
    this.#database = database;
    this.#grants = grants;
  }

  refreshed<Data>(id: string, refresh: Refresh<Data>): Promise<Grant<Data> | undefined> {
    const running = this.#refreshes.get(id) ?? this.#refresh(id, refresh).finally(() => this.#refreshes.delete(id));
    this.#refreshes.set(id, running);
    return running as Promise<Grant<Data> | undefined>;
  }

  async idle(): Promise<void> {
    await Promise.allSettled(this.#refreshes.values());
  }

  async #refresh<Data>(id: string, refresh: Refresh<Data>): Promise<Grant<Data> | undefined> {
    const deadline = Date.now() + 2 * CLAIM_MS;
    let grant = await this.#grants.get<Data>(id);
    // What another replica has just stored is as fresh as the issuer makes them.
    const staleVersion = grant && !refresh.isFresh(grant.data) ? grant.version : undefined;
    while (grant && grant.version === staleVersion) {
      if (Date.now() > deadline) throw new Error("another replica is still refreshing the grant");
      const claim = await this.#claim(grant);
      await (claim ? this.#renew(grant, claim, refresh) : sleep(CLAIM_POLL_MS));
      grant = await this.#grants.get<Data>(id);
    }
    return grant;
  }

  async #claim({ id, version }: Grant<unknown>): Promise<number | undefined> {
    const now = Date.now();
    const { numUpdatedRows } = await this.#database
      .updateTable("broker_grants")
      .set({ claimed_until: now + CLAIM_MS })
      .where((where) => where.and({ id, version }))
      .where("claimed_until", "<", now)
      .executeTakeFirst();
    return numUpdatedRows > 0 ? now + CLAIM_MS : undefined;
  }

  async #renew<Data>(grant: Grant<Data>, claim: number, refresh: Refresh<Data>): Promise<void> {
    const { id, version, label } = grant;
    const update = this.#database.updateTable("broker_grants").where((where) => where.and({ id, version }));
    const setClaim = async (until: number): Promise<void> => {
      const { numUpdatedRows } = await update
        .where("claimed_until", "=", claim)
        .set({ claimed_until: until })
        .executeTakeFirst();
      if (numUpdatedRows > 0) claim = until;
    };
    let extended = Promise.resolve();
    const timer = setInterval(() => {
      extended = extended.then(() => setClaim(Date.now() + CLAIM_MS)).catch(() => {});
    }, CLAIM_MS / 3).unref();
    const answer = refresh.renew(grant.data).finally(() => clearInterval(timer));
    const data = await answer.catch(async (error: unknown) => {
      this.#grants.onAsked(grant.kind, "failed");
      await extended;
      await setClaim(0);
      throw error;
    });
    this.#grants.onAsked(grant.kind, data === undefined ? "ended" : "renewed");
    if (data === undefined) {
      await this.#grants.remove(id, version);
      return;
    }
    const store = update.set({ ...(await this.#grants.columnsOf(grant, { label, data })), version: version + 1 });
    // The old refresh token is spent, so this is the only copy of the grant.
    for (const deadline = Date.now() + STORE_RETRY.forMs; ; ) {
      try {
        await store.execute();
        return;
      } catch (error) {
        if (Date.now() > deadline) throw error;
        await sleep(STORE_RETRY.everyMs);
      }
    }
  }
}
