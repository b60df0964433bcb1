import assert from "node:assert/strict";
import { type TestContext, test } from "node:test";
import { pino } from "pino";
import { createApi } from "../../../control/api/api.ts";
import { controlPlaneOver } from "../../support/control-plane.ts";
import { type HistoryStore, PolicyHistory } from "../../../control/history/history.ts";
import { decode, encode, RETENTION_DAYS, retained, SHARE_BYTES } from "../../../control/history/uses.ts";
import { answerOf, mounted } from "../../support/api-scene.ts";
import { policy, server } from "../../support/manifests.ts";
import { until } from "../../support/wait.ts";

const logger = pino({ enabled: false });
const DAY_MS = 24 * 3600_000;

/** What outlasts a control plane: its resources, its stored history and the time. */
function newWorld() {
  const world = {
    resources: new Map<string, object>(),
    stored: new Map<string, string>(),
    writes: 0,
    now: Date.UTC(2026, 0, 1),
    reach: async () => {},
  };
  const store: HistoryStore = {
    namespaces: () => world.reach().then(() => [...world.stored.keys()]),
    async open(namespace) {
      await world.reach();
      const replace = async (content?: string) => {
        world.writes++;
        if (content === undefined) world.stored.delete(namespace);
        else world.stored.set(namespace, content);
      };
      return { content: world.stored.get(namespace), replace };
    },
  };
  return Object.assign(world, { store });
}

/** A token lists its user's rights: `all`, namespaces, or `namespace/server`. */
async function authenticate(id: string) {
  const may = async (permission: string, namespace?: string, name?: string) =>
    permission === "policy:read" && ["all", namespace, `${namespace}/${name}`].includes(id);
  return { id, groups: [], may };
}

async function start(t: TestContext, world = newWorld()) {
  const store: any = {
    namespaces: () => [...world.resources.keys()],
    resources: (name: string) => ({
      servers: [],
      policies: [],
      groups: [],
      namespaces: [],
      ...world.resources.get(name),
    }),
    published: async () => undefined,
    publish: async () => {},
    isCurrent: async () => true,
  };
  const control = controlPlaneOver(store, logger);
  const history = new PolicyHistory(control.compiler, world.store, logger, () => world.now);
  t.after(() => Promise.all([control.stop(), history.stop()]));
  await control.compiler.refresh();
  history.start();
  const origin = await mounted(t, "/api", createApi({ ...control, blocks: {} as any, authenticate, logger, history }));
  const get = (id: string, token = "all") =>
    answerOf(`${origin}/api/policies/${id}`, { headers: { authorization: `Bearer ${token}` } });
  const publish = async (namespace: string, deny: string[], uid = `uid-${namespace}`) => {
    world.now += 1000;
    const policies = [policy("guard", { tools: { deny } }, { namespace })];
    world.resources.set(namespace, { servers: [server("files", {}, { namespace, uid })], policies });
    await control.compiler.refresh();
    return control.compiler.server(namespace, uid)!.stored!.snapshot.policies[0].policyId;
  };
  return { world, control, history, get, publish };
}

test("a user sees only the places where they may read, and elsewhere a known id looks unknown", async (t) => {
  const { get, publish } = await start(t);
  const id = await publish("a", ["x"]);
  await publish("b", ["x"]);
  const placesFor = async (token: string) => (await get(id, token)).body.uses?.map(({ server }) => server);
  assert.deepEqual(await placesFor("all"), ["files.b", "files.a"]);
  assert.deepEqual(await placesFor("a"), ["files.a"]);
  assert.deepEqual(await placesFor("b/files"), ["files.b"]);
  assert.deepEqual(await get(id, "c"), await (await start(t)).get(id, "c"));
  assert.equal((await get("sha256:12")).status, 422);

  await publish("b", ["y"], "a-later-server");
  assert.equal((await get(id, "b/files")).status, 404);
  assert.deepEqual(await placesFor("b"), ["files.b"]);
});

test("an ended use goes after the retention, one in force stays, and nothing is written at rest", async (t) => {
  const { world, control, history, get, publish } = await start(t);
  const [ended, current, gone] = [await publish("a", ["x"]), await publish("a", ["y"]), await publish("b", ["z"])];
  world.resources.delete("b");
  await control.compiler.refresh();
  await history.idle();
  world.writes = 0;
  world.now += (RETENTION_DAYS - 1) * DAY_MS;
  await control.compiler.refresh();
  await (await start(t, world)).history.idle();
  const statuses = () => Promise.all([ended, current, gone].map(async (id) => (await get(id)).status));
  assert.deepEqual(await statuses(), [200, 200, 200]);
  world.now += 2 * DAY_MS;
  assert.deepEqual(await statuses(), [404, 200, 404]);
  assert.equal(world.writes, 0);

  await publish("c", ["w"]);
  await history.idle();
  assert.equal(world.stored.has("b"), false);
});

test("a namespace that churns loses its own oldest, and no other's", async (t) => {
  const { world, history, get, publish } = await start(t);
  const quiet = await publish("quiet", ["x"]);
  await publish("quiet", ["y"]);
  const ids: string[] = [];
  for (let round = 0; round < 20; round++) {
    const deny = Array.from({ length: 128 }, (_, at) => `${round}-${at}-`.padEnd(240, "x"));
    ids.push(await publish("busy", deny));
  }
  await history.idle();
  assert.ok(world.stored.get("busy")!.length < 2 * SHARE_BYTES);
  for (const read of [get, (await start(t, world)).get]) {
    const statuses = await Promise.all([quiet, ids[0], ids[18]].map(async (id) => (await read(id)).status));
    assert.deepEqual(statuses, [200, 404, 200]);
  }
});

test("a store that hangs and then fails holds up no push, and is caught up", async (t) => {
  const { world, history, publish } = await start(t);
  const old = await publish("a", ["x"]);
  await publish("a", ["y"]);
  await history.idle();

  const outage = Promise.withResolvers<void>();
  world.reach = () => outage.promise;
  const next = await start(t, world);
  const brief = await next.publish("a", ["z"]);
  await next.publish("a", ["w"]);
  assert.deepEqual([(await next.get(old)).status, (await next.get(brief)).status], [503, 200]);
  world.reach = async () => {};
  outage.reject(new Error("the store is down"));
  await until(() => [old, brief].every((id) => world.stored.get("a")!.includes(id)));
  assert.equal((await next.get(old)).status, 200);
});

test("the fullest history fits in a ConfigMap, and a damaged one gives nothing", () => {
  const uses = Array.from({ length: 10_000 }, (_, at): any => ({
    policyId: `id-${at}`,
    ruleSet: { text: "é".repeat(100) },
    from: at,
    ...(at % 2 && { until: at }),
  }));
  const bytes = Buffer.byteLength(encode(retained(uses, 10_000))!);
  assert.ok(bytes > SHARE_BYTES && bytes < 1_000_000, `${bytes}`);
  for (const content of ["", "{", "null", '{"format":1,"uses":[{}],"ruleSets":{}}']) {
    const { uses, fault } = decode(content);
    assert.deepEqual([uses, typeof fault], [[], "string"]);
  }
});

test("a stop waits for the write that is under way", async (t) => {
  const { world, history, publish } = await start(t);
  await history.idle();
  const { promise: reached, resolve: letThrough } = Promise.withResolvers<void>();
  world.reach = () => reached;
  await publish("a", ["x"]);
  setImmediate(() => letThrough());
  await history.stop();
  assert.deepEqual([...world.stored.keys()], ["a"]);
});
