import assert from "node:assert/strict";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { setFlagsFromString } from "node:v8";
import { runInNewContext } from "node:vm";
import { HttpResponder } from "../../../gateway/transport/http-responder.ts";
import { AUTH, KEYED } from "../../support/cli/gateways.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { RawClient, rpc, stateless } from "../../support/raw-client.ts";
import { sendJson } from "../../support/recording-server.ts";
import { until } from "../../support/wait.ts";

const DOOR = { auth: AUTH, toolAccess: { mode: "front_door" }, toolProjection: { flat: ["*"] } };
const RESOURCE = { uri: "hangar://files.team-a/test://a" };
const GRANT = { result: {} };
const REFUSAL = { error: { code: -32002, message: "Resource not found" } };
/** Room for a request that should not be sent to arrive. */
const SETTLING_MS = 300;

/** A server with sessions that answers its nth subscription or unsubscription when told to. */
async function scene(t) {
  const seen: string[] = [];
  const replies: ((body: object) => void)[] = [];
  const script = ({ message }, response) => {
    if (!message?.method?.endsWith("subscribe")) return false;
    seen.push(message.method.replace("resources/", ""));
    return replies.push((body) => sendJson(response, { jsonrpc: "2.0", id: message.id, ...body })) > 0;
  };
  const mock = { protocol: "session", sessions: true, script } as const;
  const aggregator = await startAggregator(t, { spec: DOOR, members: { files: { mock } } });
  const session = await new RawClient(aggregator.url, KEYED).session();
  const reached = (nth: number) => until(() => replies[nth - 1]);
  const send = async (method: string, id: number) => {
    const { result, error } = (await session.send(rpc(method, RESOURCE, id))).message ?? {};
    return result ? { result } : { error };
  };
  return {
    aggregator,
    session,
    seen,
    reached,
    answer: async (nth: number, body: object) => (await reached(nth))(body),
    subscribe: (id: number) => send("resources/subscribe", id),
    unsubscribe: () => send("resources/unsubscribe", 99),
  };
}

for (const [name, late] of Object.entries({ grant: GRANT, refusal: REFUSAL }))
  test(`a late ${name} does not end a newer subscription`, async (t) => {
    const { seen, reached, answer, subscribe, unsubscribe } = await scene(t);
    const first = subscribe(1);
    await reached(1);
    await unsubscribe();
    assert.deepEqual((await Promise.all([subscribe(2), answer(2, GRANT)]))[0], GRANT);
    await answer(1, late);
    assert.deepEqual(await first, late);
    await sleep(SETTLING_MS);
    assert.deepEqual(seen, ["subscribe", "subscribe"]);
    await unsubscribe();
    await answer(3, GRANT);
    assert.equal(seen[2], "unsubscribe");
  });

for (const ending of ["is refused", "is taken back"])
  test(`an unsubscription that waited for a newer subscription is sent if that ${ending}`, async (t) => {
    const { seen, reached, answer, subscribe, unsubscribe } = await scene(t);
    const first = subscribe(1);
    await reached(1);
    await unsubscribe();
    const second = subscribe(2);
    await reached(2);
    await Promise.all([first, answer(1, GRANT)]);
    if (ending === "is taken back") await unsubscribe();
    await Promise.all([second, answer(2, REFUSAL)]);
    await answer(3, GRANT);
    assert.deepEqual(seen, ["subscribe", "subscribe", "unsubscribe"]);
  });

test("a subscription does not overtake the unsubscription before it", async (t) => {
  const { seen, reached, answer, subscribe, unsubscribe } = await scene(t);
  await Promise.all([subscribe(1), answer(1, GRANT)]);
  await unsubscribe();
  await reached(2);
  const again = subscribe(2);
  await sleep(SETTLING_MS);
  assert.deepEqual(seen, ["subscribe", "unsubscribe"]);
  await answer(2, GRANT);
  assert.deepEqual((await Promise.all([again, answer(3, GRANT)]))[0], GRANT);
});

test("a repeated subscription outlives the cancellation of the first", async (t) => {
  const { session, reached, answer, subscribe } = await scene(t);
  const first = subscribe(1);
  await reached(1);
  const second = subscribe(2);
  await reached(2);
  await session.send({ jsonrpc: "2.0", method: "notifications/cancelled", params: { requestId: 1 } });
  await first;
  await answer(2, GRANT);
  assert.deepEqual(await second, GRANT);
});

test("each repeat of a subscription has its own verdict, under the rules then in force", async (t) => {
  const { aggregator, seen, answer, subscribe } = await scene(t);
  for (const nth of [1, 2]) await Promise.all([subscribe(nth), answer(nth, GRANT)]);
  const [server] = aggregator.world.servers;
  const spec = { ...server.spec, resourceAccess: { deny: ["test://*"] } };
  await aggregator.change({ servers: [{ ...server, spec, metadata: { ...server.metadata, generation: 99 } }] });
  assert.ok((await subscribe(3)).error);
  assert.deepEqual(
    aggregator.members.files.verdicts().map(({ outcome }) => outcome),
    ["allow", "allow", "deny"],
  );
  assert.deepEqual(seen, ["subscribe", "subscribe"]);
});

test("each refused resource of one subscriptions/listen has a verdict under its own id", async (t) => {
  const aggregator = await startAggregator(t, { spec: DOOR, members: { files: {} } });
  const notifications = { resourceSubscriptions: ["x:a", "x:b", "x:c"] };
  const client = new RawClient(aggregator.url, KEYED);
  const { message } = await client.send(...stateless(rpc("subscriptions/listen", { notifications })));
  assert.equal(message.error.code, -32601);
  assert.equal(new Set(aggregator.verdicts().map(({ correlation_id }) => correlation_id)).size, 3);
  assert.ok(aggregator.members.files.server.relayed.every(({ message }) => !message?.method.includes("subscri")));
});

test("a subscription does not keep the HTTP response that granted it", async (t) => {
  const { answer, subscribe } = await scene(t);
  const responders: WeakRef<object>[] = [];
  const { reply } = HttpResponder.prototype;
  t.after(() => (HttpResponder.prototype.reply = reply));
  HttpResponder.prototype.reply = function (...given) {
    responders.push(new WeakRef(this));
    reply.apply(this, given);
  };
  assert.deepEqual((await Promise.all([subscribe(1), answer(1, GRANT)]))[0], GRANT);
  const last = responders.at(-1)!;
  setFlagsFromString("--expose-gc");
  const collect = runInNewContext("gc");
  await until(() => (collect(), last.deref() === undefined));
});
