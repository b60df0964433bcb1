import assert from "node:assert/strict";
import { mkdtempSync, rmSync, statSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type TestContext, test } from "node:test";
import express from "express";
import { pino } from "pino";
import { Registry } from "prom-client";
import { callRoutes } from "../../../control/api/calls.ts";
import { answerErrors } from "../../../control/api/errors.ts";
import { requireUser } from "../../../control/api/guard.ts";
import { openCallIndex } from "../../../control/call-index/call-index.ts";
import { retentionOf } from "../../../control/call-index/retention-flags.ts";
import type { AskCallIndex, CallFilter, Reach } from "../../../control/call-index/interface.ts";
import type { DatabaseAddress } from "../../../control/database/database.ts";
import { contentId } from "../../../policy/hash.ts";
import { answerOf, mounted } from "../../support/api-scene.ts";
import { chainOf, sourceOf } from "../../support/indexed-calls.ts";
import { startPostgres, withoutPostgres } from "../../support/postgres.ts";

const logger = pino({ level: "silent" });
const DAY = 24 * 3600_000;
const [files, mail, wiki] = [sourceOf("files.team-a"), sourceOf("mail.team-a"), sourceOf("wiki.team-b")];
const door = sourceOf("door.platform", "MCPGateway");
const operator = sourceOf("operator", "ControlPlane");
const inNamespace = (name: string): Reach => ({ only: { namespaces: [name], uids: [] } });

function newFile(t: TestContext) {
  const folder = mkdtempSync(join(tmpdir(), "hangar-index-"));
  t.after(() => rmSync(folder, { recursive: true }));
  return { file: join(folder, "calls.db") };
}

async function opened(t: TestContext, address: DatabaseAddress, maxBytes = retentionOf({}).maxBytes) {
  const clock = { at: Date.parse("2027-01-01T00:00:00Z") };
  const registry = new Registry();
  const options = { retention: { ...retentionOf({}), maxBytes }, logger, now: () => clock.at };
  const index = await openCallIndex(address, { ...options, registry });
  const replica = await openCallIndex("url" in address ? address : newFile(t), options);
  t.after(() => Promise.all([index.close(), replica.close()]));
  const search = (filter: CallFilter = {}, reach: Reach = {}) =>
    index.ask({ type: "search", reach, filter, limit: 500 });
  return {
    index,
    replica: "url" in address ? replica : index,
    clock,
    search,
    chain: (source) => chainOf(source, () => (clock.at += 1)),
    ids: async (filter?: CallFilter, reach?: Reach) =>
      (await search(filter, reach)).calls!.map((c) => c.correlation_id),
    gaps: async (filter?: CallFilter, reach?: Reach) =>
      (await search(filter, reach)).gaps!.map(({ reason, workload, records }) => [reason, workload, records]),
    metric: async (name: string) =>
      (await registry.getSingleMetric(`mcp_hangar_call_index_${name}`)!.get()).values[0]!.value,
  };
}

/** A user is `<namespace or *>[/<server>][@<tenant>]`. Only `*` has other rights than `calls:read`. */
async function served(t: TestContext, ask?: AskCallIndex) {
  const metadata = { name: "files", namespace: "team-a", uid: files.uid };
  const compiler: any = { servers: () => [{ resource: { metadata } }], gateways: () => [] };
  const authenticate = async (id: string) => {
    const [place, tenant] = id.split("@");
    const may = async (permission, namespace, name) =>
      (permission === "calls:read" || place === "*") && ["*", namespace, `${namespace}/${name}`].includes(place);
    return { id, groups: [], tenant, may };
  };
  const router = express.Router().use(requireUser(authenticate), callRoutes(compiler, ask), answerErrors(logger));
  const origin = await mounted(t, "/api", router);
  const get = (path: string, user = "*") =>
    answerOf(`${origin}/api/${path}`, { headers: { authorization: `Bearer ${user}` } });
  const ids = async (path: string, user?: string) => (await get(path, user)).body.calls.map((c) => c.correlation_id);
  return { get, ids, metadata };
}

const cases: Record<string, (t: TestContext, address: DatabaseAddress) => Promise<void>> = {
  async "each filter finds its calls, newest first, and pages miss none"(t, address) {
    const { index, chain, clock } = await opened(t, address);
    const own = chain(files);
    const other = {
      user: "bob",
      email: "bob@example.com",
      tool: "x\0y",
      outcome: "deny",
      gateway: door.id,
      source_address: "10.0.0.2",
    };
    const lines = [own.verdict("a"), own.ending("a"), own.verdict("b", other), own.verdict("c")];
    await index.ingest(files, lines);
    const time = new Date(clock.at).toISOString();
    await index.ingest(wiki, [chain(wiki).verdict("d", { occurred_at: time })]);
    const { get, ids } = await served(t, index.ask);
    for (const query of [
      "user=bob&tool=",
      "user=bob@example.com",
      "tool=x%00y",
      "outcome=deny",
      "credential=bob-key&outcome=deny",
      "gateway=door.platform",
      "source_address=10.0.0.2",
      "correlation_id=b",
    ])
      assert.deepEqual(await ids(`calls?${query}`), ["b"], query);
    assert.deepEqual(await ids("calls?server=files.team-a&user=ann"), ["c", "a"]);
    assert.deepEqual(await ids("calls?namespace=team-b"), ["d"]);
    assert.deepEqual(await ids(`calls?until=${new Date(Date.parse(time) - 1).toISOString()}`), ["b", "a"]);
    assert.deepEqual((await ids(`calls?since=${time}`)).sort(), ["c", "d"]);
    const paged: any[] = [];
    for (let cursor = ""; cursor !== null; ) {
      const { body } = await get(`calls?limit=1&cursor=${cursor}`);
      paged.push(...body.calls);
      cursor = body.next_cursor;
    }
    assert.deepEqual(paged, (await get("calls")).body.calls);
    assert.deepEqual([paged.length, paged[3].ending.duration_ms, paged[2].ending], [4, 7, null]);
    for (const query of ["usr=bob", "outcome=no", "since=today", "user=a&user=b", "cursor=x", "namespace=A"])
      assert.equal((await get(`calls?${query}`)).status, 422, query);
  },

  async "a viewer gets only their namespaces, tenant or server"(t, address) {
    const { index, chain } = await opened(t, address);
    const own = chain(files);
    await index.ingest(files, [own.verdict("acme", { tenant: "acme" }), own.verdict("none")]);
    await index.ingest(mail, [chain(mail).verdict("deleted", { tenant: "other" })]);
    await index.ingest(wiki, [chain(wiki).verdict("wiki")]);
    await index.ingest(door, [chain(door).verdict("door", { server: files.id, gateway: door.id, outcome: "deny" })]);
    const { get, ids, metadata } = await served(t, index.ask);
    assert.deepEqual(await ids("calls", "team-a"), ["deleted", "none", "acme"]);
    assert.deepEqual(await ids("calls?server=files.team-a", "platform"), ["door"]);
    assert.deepEqual(await ids("calls", "*@acme"), ["acme"]);
    assert.deepEqual(await ids("calls", "team-a/files"), ["none", "acme"]);
    assert.deepEqual(await ids("calls?correlation_id=wiki", "team-a"), []);
    const statuses = [get("calls", "team-c"), get("calls?namespace=team-b", "team-a"), get("calls/none", "*@acme")];
    assert.deepEqual(
      (await Promise.all(statuses)).map(({ status }) => status),
      [403, 403, 404],
    );
    metadata.uid = "made-again";
    assert.deepEqual(await ids("calls", "team-a/files"), []);
  },

  async "a source adds only to its own calls, and an explanation has its rules and decision"(t, address) {
    const { index, chain, metric } = await opened(t, address);
    const [own, foreign] = [chain(files), chain(wiki)];
    const rule_set = { mode: "Enforce" };
    const policy_id = contentId(rule_set);
    const snapshot = { server: { id: files.id }, policies: [{ policyId: policy_id }] };
    const snapshot_id = contentId({ ...snapshot, policies: [{ policyId: policy_id, ruleSet: rule_set }] });
    const rules = () => [
      own.line({ event_type: "EgressPolicySet", server: files.id, policy_id, rule_set }),
      own.line({ event_type: "SnapshotApplied", server: files.id, snapshot_id, snapshot }),
    ];
    const held = { policy_id, snapshot_id, approval_id: "p", tenant: "acme" };
    await index.ingest(files, [...rules(), own.verdict("a", held), ...rules()]);
    const decision = { event_type: "ToolApprovalGranted", server: files.id, approval_id: "p", correlation_id: "first" };
    await index.ingest(operator, [chain(operator).line({ ...decision, decided_by: "cy" })]);
    await index.ingest(wiki, [
      foreign.verdict("a", { occurred_at: "2026-12-31T00:00:00.000Z" }),
      foreign.ending("a"),
      foreign.line({ ...decision, server: wiki.id }),
      foreign.verdict("forged", { server: files.id }),
      foreign.verdict("long", { tool: "x".repeat(70_000) }),
      foreign.verdict("typed", { reasons: 5 }),
      foreign.verdict("ahead", { occurred_at: "2030-01-01T00:00:00.000Z" }),
      foreign.verdict("deep", { more: JSON.parse("[".repeat(100) + "]".repeat(100)) }),
      "{",
      "null",
    ]);
    await index.prune();
    assert.deepEqual([await metric("ingest_errors_total"), await metric("rows")], [7, 6]);
    const { get, ids } = await served(t, index.ask);
    assert.deepEqual(await ids("calls"), ["a", "a"]);
    const { body } = await get("calls/a", "team-a");
    assert.deepEqual(
      body.records.map(({ record }) => record.event_type),
      ["ToolCallAllowed", "ToolApprovalGranted"],
    );
    assert.deepEqual(
      [body.call.ending, body.policies[0].ruleSet, body.snapshot, body.problems],
      [null, rule_set, null, []],
    );
    assert.deepEqual((await get("calls/a", "*")).body.snapshot, snapshot);
    assert.equal((await get("calls/a", "*@acme")).body.snapshot, null);
    const both = (await get("calls/a")).body;
    assert.equal(both.call.server, files.id);
    assert.match(both.problems.join(), /wiki.team-b sent another verdict/);
  },

  async "repeats change nothing, on two replicas, and gaps open and close"(t, address) {
    const { index, replica, chain, clock, ids, gaps, metric } = await opened(t, address);
    const own = chain(files);
    const lines = ["1", "2", "3", "4", "5", "6"].map((id) => own.verdict(id));
    const some = [lines[1]!, lines[5]!, lines[5]!];
    await Promise.all([index.ingest(files, some), replica.ingest(files, some), index.ingest(files, some)]);
    await index.prune();
    assert.deepEqual([await ids(), await metric("rows")], [["6", "2"], 2]);
    const before = ["before_index", null, null];
    assert.deepEqual(await gaps(), [["dropped", files.id, 3], ["first_seen_late", files.id, 1], before]);
    assert.deepEqual(await gaps({}, inNamespace("team-b")), [before]);
    assert.deepEqual((await gaps({}, { tenant: "acme" }))[0], ["dropped", files.id, null]);
    assert.deepEqual(await gaps({ since: clock.at + 1 }), []);
    await replica.ingest(files, [lines[3]!, lines[0]!]);
    assert.deepEqual(await gaps(), [["dropped", files.id, 1], ["dropped", files.id, 1], before]);
    await index.ingest(files, lines);
    assert.deepEqual(await gaps(), [before]);
    clock.at += 4 * 60_000;
    assert.deepEqual(await gaps(), [["silent", files.id, null], before]);
    await index.ingest(files, [own.line({ event_type: "ChainClosed" })]);
    clock.at += 4 * 60_000;
    assert.deepEqual(await gaps(), [before]);
  },

  async "one chain can hold the calls of several workloads"(t, address) {
    const { index, chain, ids, gaps } = await opened(t, address);
    const own = chain(files);
    const lines = [own.verdict("a"), own.verdict("lost"), own.verdict("b", { server: wiki.id })];
    await index.ingest(operator, [lines[0]!, lines[2]!], ({ server }) => [files, wiki].find(({ id }) => id === server));
    assert.deepEqual(await ids({}, inNamespace("team-b")), ["b"]);
    assert.deepEqual((await gaps())[0], ["dropped", null, 1]);
  },

  async "a flood costs its own namespace's oldest calls, and age takes all"(t, address) {
    const maxBytes = 600_000;
    const { index, chain, clock, ids, gaps, metric } = await opened(t, address, maxBytes);
    const quiet = chain(wiki);
    await index.ingest(
      wiki,
      Array.from({ length: 80 }, (_, n) => quiet.verdict(`quiet-${n}`)),
    );
    const floods = [files, mail, sourceOf("third.team-a")].map((source) => ({ source, own: chain(source) }));
    for (let round = 0; round < 12; round++) {
      const { source, own } = floods[round % 3]!;
      await index.ingest(
        source,
        Array.from({ length: 100 }, (_, n) => own.verdict(`${round}-${n}`)),
      );
    }
    assert.deepEqual([(await ids({ server: wiki.id })).length, (await ids())[0]], [80, "11-99"]);
    assert.ok((await metric("bytes")) <= maxBytes);
    assert.deepEqual([await metric("full"), await metric("rows")], [1, (await ids()).length]);
    assert.deepEqual((await gaps({ server: files.id }))[0], ["retention", files.id, null]);
    assert.equal((await gaps({}, inNamespace("team-b"))).length, 1);

    clock.at += 31 * DAY;
    await index.prune();
    assert.deepEqual([await ids(), await metric("bytes"), await gaps()], [[], 0, [["retention", null, null]]]);
    assert.deepEqual(await index.ask({ type: "namespaces" }), { namespaces: [] });
    if (!("file" in address)) return;
    await index.close();
    // All that came would take 2.9 MB. The rest is room for one batch.
    assert.ok(statSync(address.file).size < 2 * maxBytes, `${statSync(address.file).size} bytes`);
  },
};

for (const [name, run] of Object.entries(cases)) test(`SQLite: ${name}`, (t) => run(t, newFile(t)));

test("PostgreSQL", { skip: withoutPostgres }, async (t) => {
  const { url } = await startPostgres(t);
  const { Client } = await import("pg");
  const client = new Client(url);
  await client.connect();
  for (const [name, run] of Object.entries(cases)) {
    await t.test(name, (each) => run(each, { url }));
    await client.query("drop schema public cascade; create schema public");
  }
  await client.end();
});

test("the API says why when the index is off or its database is down", async (t) => {
  const { index } = await opened(t, newFile(t));
  await index.close();
  for (const [ask, reason] of [
    [undefined, /is off/],
    [index.ask, /database did not answer/],
  ] as const) {
    const { status, body } = await (await served(t, ask)).get("calls");
    assert.equal(status, 503);
    assert.match(body.error.message, reason);
  }
});
