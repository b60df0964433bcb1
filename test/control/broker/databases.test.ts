import assert from "node:assert/strict";
import { fork } from "node:child_process";
import { once } from "node:events";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import { pino } from "pino";
import { DatabaseCopies } from "../../../control/broker/copy.ts";
import type { GrantKey } from "../../../control/broker/grant.ts";
import { GrantStore } from "../../../control/broker/grant-store.ts";
import { BrokerKeys } from "../../../control/broker/keys.ts";
import { ObjectStore } from "../../../control/broker/object-store.ts";
import { openBrokerDatabase } from "../../../control/broker/tables.ts";
import type { DatabaseAddress } from "../../../control/database/database.ts";
import { BrokerClient } from "../../../gateway/auth/broker-client.ts";
import { BROKER_NAME } from "../../../lib/broker/protocol.ts";
import { CLIENT, startProvider } from "../../support/broker/provider.ts";
import { folderOf } from "../../support/cli/hangar.ts";
import { credentialsOf, identityOf } from "../../support/peers.ts";
import { startPostgres, withoutPostgres } from "../../support/postgres.ts";
import { freePort, until } from "../../support/wait.ts";

const keyOf = (person: string): GrantKey => ({
  resourceUid: "main",
  providerId: "corp",
  person,
  kind: "oauth",
  target: "crm",
  destination: "there",
});

async function openStores(t: TestContext, address: DatabaseAddress, keys: () => BrokerKeys) {
  const database = await openBrokerDatabase(address, pino({ enabled: false }));
  t.after(() => database.destroy());
  return { database, grants: new GrantStore(database, keys), objects: new ObjectStore(database, keys) };
}

async function checkStores(t: TestContext, address: DatabaseAddress) {
  const [oldKey, newKey] = [BrokerKeys.newKey(), BrokerKeys.newKey()];
  let keys = new BrokerKeys(oldKey);
  const [a, b] = [await openStores(t, address, () => keys), await openStores(t, address, () => keys)];
  const replaced = await a.grants.add(keyOf("ann"), { label: "crm", data: "first secret" });
  const ann = await b.grants.add(keyOf("ann"), { label: "crm", data: "stale secret" });
  const bob = await b.grants.add(keyOf("bob"), { label: "crm", data: "bob's secret" });
  assert.deepEqual(await a.grants.check([replaced, ann, bob]), [replaced]);
  assert.equal(await a.grants.find({ ...keyOf("ann"), destination: "elsewhere" }), undefined);

  let renewals = 0;
  const refresh = { isFresh: (data) => data === "new secret", renew: async () => (renewals++, "new secret") };
  const racing = await Promise.all([a, b, a, b].map(({ grants }) => grants.refreshed<string>(ann, refresh)));
  assert.deepEqual([renewals, new Set(racing.map((grant) => grant?.data))], [1, new Set(["new secret"])]);

  const code = { resourceUid: "main", kind: "code", id: "secret id" };
  await a.objects.put(code, "secret value", 60_000, bob);
  await a.objects.put({ ...code, id: "expired" }, "x", -1);
  assert.equal(await b.objects.get({ ...code, id: "expired" }), undefined);
  assert.equal(await b.objects.get({ ...code, resourceUid: "other" }), undefined);
  assert.equal((await Promise.all([a, b, a, b].map(({ objects }) => objects.use(code)))).filter(Boolean).length, 1);
  for (const table of ["broker_grants", "broker_objects"] as const)
    assert.doesNotMatch(JSON.stringify(await a.database.selectFrom(table).selectAll().execute()), /secret/);

  keys = new BrokerKeys(newKey + oldKey);
  await Promise.all([a.grants.maintain(), b.objects.maintain()]);
  keys = new BrokerKeys(newKey);
  assert.equal((await b.grants.find(keyOf("bob")))?.data, "bob's secret");
  assert.equal((await a.objects.get(code))?.value, "secret value");
  await a.grants.remove(bob);
  assert.deepEqual([await b.grants.check([ann, bob]), await b.objects.get(code)], [[bob], undefined]);
}

async function checkRestore(t: TestContext, address: DatabaseAddress) {
  const ours = new BrokerKeys(BrokerKeys.newKey());
  let keys = ours;
  const { database, grants, objects } = await openStores(t, address, () => keys);
  const add = (key: GrantKey, data: string) => grants.add(key, { label: "crm", data });
  const large = "secret ".repeat(30_000);
  for (const person of ["ann", "bob", "cy"]) await add(keyOf(person), large);
  const client = await add({ ...keyOf("ann"), kind: "client", destination: "" }, "a client named as the server is");
  await add({ ...keyOf("ann"), resourceUid: "other", target: "mail" }, "elsewhere");
  const at = (resourceUid: string, kind: string, id = "id") => ({ resourceUid, kind, id });
  for (const kind of ["RefreshToken", "AuthorizationCode", "session"])
    await objects.put(at("main", kind), kind, 60_000, client);
  await objects.use(at("main", "RefreshToken"));
  for (let index = 0; index < 210; index++) await objects.put(at("main", "Client", `${index}`), index, 600_000);

  const copies = new DatabaseCopies(database);
  const { copyId, pages: count, page } = await copies.begin(keys);
  for (const table of ["broker_grants", "broker_objects"] as const) await database.deleteFrom(table).execute();
  assert.ok(count > 1);
  const pages = [page, ...Array.from({ length: count - 1 }, (_, index) => copies.page(copyId, index + 1).page)];
  assert.throws(() => copies.page(copyId, 0), /start again/);
  for (const each of [...pages, ...pages]) await copies.load(each);

  keys = new BrokerKeys(BrokerKeys.newKey());
  assert.deepEqual([await grants.attach("main", "main-2"), await objects.attach("main", "main-2")], [4, 211]);
  keys = new BrokerKeys(keys.text + ours.text);
  const anew = (person: string) => ({ ...keyOf(person), resourceUid: "main-2", target: "crm-2" });
  await add(anew("bob"), "connected again");
  for (const uid of ["main", "crm", "main"])
    for (const store of [grants, objects]) assert.equal(await store.attach(uid, `${uid}-2`), 0);

  assert.equal((await grants.find(anew("ann")))?.data, large);
  assert.equal((await grants.find(anew("bob")))?.data, "connected again");
  for (const change of [{ destination: "moved" }, { providerId: "another" }])
    assert.equal(await grants.find({ ...anew("cy"), ...change }), undefined);
  const { resourceUid, target } = (await grants.get(client))!;
  assert.deepEqual([resourceUid, target], ["main-2", "crm"]);
  assert.equal((await grants.list({ resource_uid: "other", target: "mail" })).length, 1);
  assert.equal((await grants.list({})).length, 5);
  assert.ok((await objects.get(at("main-2", "RefreshToken")))?.usedAt, "a used token stays used");
  assert.equal(await objects.count(at("main-2", "Client")), 210);
  for (const uid of ["main", "main-2"])
    for (const kind of ["AuthorizationCode", "session"]) assert.equal(await objects.get(at(uid, kind)), undefined);
}

async function checkReplicas(t: TestContext, address: DatabaseAddress) {
  let losesNextReply = false;
  const { issuer, provider, people, granted } = await startProvider(t, {
    intercept(_request, response) {
      if (losesNextReply) response.end = () => response;
      losesNextReply = false;
    },
  });
  const key = BrokerKeys.newKey();
  const keys = new BrokerKeys(key);
  const { database, grants } = await openStores(t, address, () => keys);
  const names = Array.from({ length: 10 }, (_, index) => `person-${index}`);
  const client = (await provider.Client.find(CLIENT.client_id))!;
  for (const accountId of names) {
    people.set(accountId, {});
    const consent = new provider.Grant({ accountId, clientId: CLIENT.client_id });
    consent.addOIDCScope("offline_access");
    const made = {
      accountId,
      client,
      grantId: await consent.save(),
      scope: "offline_access",
      gty: "authorization_code",
    };
    const refreshToken = await new provider.RefreshToken(made).save();
    const data = {
      issuer: { issuer, token_endpoint: `${issuer}/token` },
      client: { id: CLIENT.client_id, secret: CLIENT.client_secret },
      scopes: [],
      tokens: { accessToken: "expired", refreshToken, issuedAt: 1, expiresAt: 2 },
    };
    await grants.add(keyOf(accountId), { label: "crm", data });
  }

  const providers = [{ id: "corp", spec: { issuer: "https://id.example", audiences: [] } }];
  const entries = [
    { uid: "main", resource: { uid: "main", id: "main", url: "http://127.0.0.1/mcp", providers } },
    { uid: "crm", server: { uid: "crm", id: "crm", kind: "oauth", destination: "there", routes: ["main"] } },
  ];
  const [credentials, sidecar] = [await credentialsOf(BROKER_NAME), await identityOf("crm")];
  const startReplica = async () => {
    const port = await freePort();
    const child = fork(join(import.meta.dirname, "../../support/broker/replica.ts"), { execArgv: [] });
    t.after(() => child.kill("SIGKILL"));
    child.send({ database: address, key, entries, credentials, port });
    await once(child, "message");
    const lastApplied: any = { snapshot: { broker: { url: `https://127.0.0.1:${port}` } } };
    const broker = new BrokerClient(sidecar, { lastApplied });
    t.after(() => broker.close());
    const query = (id: string) => ({
      route: "main",
      caller: { issuer: "https://id.example", id },
      destination: "there",
    });
    return { child, ask: (id: string) => broker.ask<any>("/credential", query(id)) };
  };
  const [doomed, survivor] = await Promise.all([startReplica(), startReplica()]);
  /** Five calls for each person. A call whose replica dies goes to the other, as through a Service. */
  const race = () =>
    Array.from({ length: 50 }, async (_, index) => {
      const name = names[Math.floor(index / 5)];
      const answer = await [doomed, survivor][index % 2].ask(name).catch(() => survivor.ask(name));
      const owner = answer.token && (await provider.AccessToken.find(answer.token))?.accountId;
      return owner === name ? "own token" : answer.state;
    });
  const expected = [...Array(5).fill("missing"), ...Array(45).fill("own token")];

  losesNextReply = true;
  const lost = assert.rejects(doomed.ask(names[0]));
  await until(() => granted.length === 1);
  const calls = race();
  await Promise.all(calls.slice(5));
  doomed.child.kill("SIGKILL");
  await lost;
  // This stands for the 15 s after which a claim lapses.
  await database.updateTable("broker_grants").set({ claimed_until: 0 }).execute();
  assert.deepEqual(await Promise.all(calls), expected);
  assert.equal(granted.length, 10, "each grant was refreshed once");

  for (const { id } of await grants.list({})) {
    const renew = async (data) => ({ ...data, tokens: { ...data.tokens, issuedAt: 1, expiresAt: 2 } });
    await grants.refreshed<any>(id, { isFresh: () => false, renew });
  }
  assert.deepEqual(await Promise.all(race()), expected, "the rotated refresh tokens were all kept");
  assert.equal(granted.length, 19);
}

test("grants and objects on SQLite", (t) => checkStores(t, { file: join(folderOf({}), "broker.db") }));

test("a copy is restored on SQLite", (t) => checkRestore(t, { file: join(folderOf({}), "broker.db") }));

test("on PostgreSQL", { skip: withoutPostgres }, async (t) => {
  const { url } = await startPostgres(t);
  await t.test("50 racing calls and a killed replica lose only the grant whose reply died with it", async (t) => {
    await checkReplicas(t, { url });
    const { database } = await openStores(t, { url }, () => assert.fail());
    await database.deleteFrom("broker_grants").execute();
  });
  await t.test("grants and objects", (t) => checkStores(t, { url }));
  await t.test("a copy is restored", (t) => checkRestore(t, { url }));
});
