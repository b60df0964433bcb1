import assert from "node:assert/strict";
import { test } from "node:test";
import { eventually, until } from "../../support/wait.ts";
import { startApprovalService, HOUR, heldCall } from "../../support/approval-service.ts";

const times = (count, act) => Promise.all<any>(Array.from({ length: count }, (_, index) => act(index)));
const having = (statuses, state) => statuses.filter((one) => one.state === state);
const settled = ({ service, store }) => {
  service.sweepSoon();
  return until(() => [...store.truth.values()].every(({ isRecorded }) => isRecorded));
};

test("once the service has stopped, or for an unknown server, a held call is refused", async (t) => {
  const stopped = await startApprovalService(t);
  await stopped.service.stop();
  assert.equal((await stopped.open()).state, "refused");
  const { open, store } = await startApprovalService(t);
  assert.equal((await open(heldCall(), "unknown")).state, "refused");
  assert.equal(store.truth.size, 0);
});

test("racing repeats join one approval and one claims it, though the cache shows nothing", async (t) => {
  const { open, check, claim, decide, store, count } = await startApprovalService(t);
  store.freeze();
  const [{ approvalId: id }] = await times(20, () => open());
  assert.equal(store.truth.size, 1);
  assert.equal((await claim(id)).state, "pending");
  await decide(id, "approve");
  assert.equal((await check(id)).state, "approved");
  const claims = await times(20, () => claim(id));
  assert.deepEqual([having(claims, "claimed").length, having(claims, "used").length], [1, 19]);
  assert.equal(store.truth.get(id).used.correlationId, "repeat");

  const late = await times(20, () => open());
  assert.equal(having(late, "pending").length, 20);
  assert.deepEqual([store.truth.size, await count("requests")], [2, 2]);
});

test("of two services on one store, only one gives the claim", async (t) => {
  const first = await startApprovalService(t);
  const second = await startApprovalService(t, { store: first.store });
  const { approvalId: id } = await first.open();
  await first.decide(id, "approve");
  assert.equal((await second.open()).approvalId, id);
  first.store.freeze();
  const claims = await times(20, (index) => (index % 2 ? first : second).claim(id));
  assert.equal(having(claims, "claimed").length, 1);
});

for (const [fault, next] of [
  ["before", "claimed"],
  ["after", "used"],
] as const) {
  test(`a claim whose write fails ${fault} it is stored is refused, and the next is ${next}`, async (t) => {
    const it = await startApprovalService(t);
    const { approvalId: id } = await it.open();
    await it.decide(id, "approve");
    await settled(it);
    it.store.fault = fault;
    assert.equal((await it.claim(id)).state, "refused");
    assert.equal((await it.claim(id)).state, next);
  });

  test(`a creation that fails ${fault} it is stored leaves one approval after the repeat`, async (t) => {
    const { open, store, count } = await startApprovalService(t);
    store.freeze();
    store.fault = fault;
    assert.equal((await open()).state, "refused");
    assert.equal((await open()).state, "pending");
    assert.deepEqual([store.truth.size, await count("requests")], [1, 1]);
  });
}

test("another server, or another call, cannot reach an approval", async (t) => {
  const { open, check, claim, decide, store } = await startApprovalService(t);
  const { approvalId: id } = await open();
  await decide(id, "approve");
  for (const ask of [check, claim]) {
    assert.equal((await ask(id, heldCall(), "mail")).state, "refused");
    assert.equal((await ask(id, heldCall("two"))).state, "refused");
  }
  assert.equal((await open(heldCall(), "mail")).state, "pending");
  assert.equal(store.truth.get(id).used, undefined);
});

test("a denial reaches a later repeat, and stands until the expiry", async (t) => {
  const { open, claim, store, clock } = await startApprovalService(t);
  const { approvalId: id } = await open();
  store.freeze();
  store.edit(id, { decision: { verdict: "deny", by: "manager", reason: "x".repeat(5000) } });
  clock.now += HOUR - 1;
  const { state, decidedBy, reason } = await open();
  assert.deepEqual([state, decidedBy, reason.length], ["denied", "manager", 2048]);
  assert.equal((await claim(id)).state, "denied");
  clock.now += 1;
  assert.equal((await open()).state, "pending");
});

test("an approval that has expired, was deleted or was given by its own caller is not claimed", async (t) => {
  const { open, claim, store, clock } = await startApprovalService(t);
  const approved = async (name, by) => {
    const { approvalId } = await open(heldCall(name));
    store.edit(approvalId, { decision: { verdict: "approve", by } });
    return approvalId;
  };
  const [late, deleted, own] = [await approved("a", "boss"), await approved("b", "boss"), await approved("c", "agent")];
  store.freeze();
  store.truth.delete(deleted);
  assert.equal((await claim(deleted, heldCall("b"))).reason, "approval record is gone");
  assert.equal((await open(heldCall("b"))).state, "pending");
  assert.match((await claim(own, heldCall("c"))).reason, /its own caller/);
  clock.now += HOUR;
  assert.equal((await claim(late, heldCall("a"))).state, "expired");
  assert.ok([...store.truth.values()].every(({ used }) => !used));
});

test("the caps hold for racing calls, and a repeat still joins", async (t) => {
  const { open, decide, store } = await startApprovalService(t);
  store.freeze();
  const own = await times(30, (index) => open(heldCall(`own ${index}`)));
  assert.equal(having(own, "pending").length, 16);
  assert.match(having(own, "refused")[0].reason, /this caller already has 16/);
  assert.equal((await open(heldCall("own 0"))).approvalId, own[0].approvalId);
  await decide(own[0].approvalId, "deny");
  assert.equal((await open(heldCall("one more"))).state, "pending");
  const others = await times(260, (index) => open(heldCall(`${index}`, { caller: { id: `${index}`, issuer: "i" } })));
  assert.equal(having(others, "pending").length, 240);
  assert.equal((await open(heldCall(), "mail")).state, "pending");
});

test("each outcome is recorded once, through a failed write and a restart", async (t) => {
  const it = await startApprovalService(t);
  const ids = (await times(4, (index) => it.open(heldCall(`${index}`)))).map(({ approvalId }) => approvalId);
  it.store.edit(ids[0], { decision: { verdict: "approve", by: "manager" } });
  it.store.fault = "before";
  it.service.sweepSoon();
  await until(() => it.store.fault === undefined);
  await it.claim(ids[0], heldCall("0"));
  await it.decide(ids[1], "deny", "too much");
  it.clock.now += HOUR;
  it.store.edit(ids[3], { decision: { verdict: "approve", by: "manager" } });
  await settled(it);
  assert.deepEqual(
    it.records.map((one) => [one.approval_id, one.event_type, one.correlation_id, one.decided_by, one.reason]),
    [
      [ids[0], "ToolApprovalGranted", "call-0", "manager", undefined],
      [ids[1], "ToolApprovalDenied", "call-1", "manager", "too much"],
      [ids[2], "ToolApprovalExpired", "call-2", undefined, undefined],
      [ids[3], "ToolApprovalExpired", "call-3", undefined, undefined],
    ],
  );
  assert.equal(it.store.truth.get(ids[0]).decision.at, it.records[0].decided_at);
  assert.doesNotMatch(JSON.stringify(it.records), /9007199254740993/);
  assert.deepEqual([await it.count("decisions"), await it.count("decisions", { decision: "expired" })], [4, 2]);

  const restarted = await startApprovalService(t, { store: it.store });
  restarted.service.sweepSoon();
  await restarted.service.stop();
  assert.deepEqual(restarted.records, []);
});

test("an old approval is removed, but not before the log has its outcome", async (t) => {
  const { open, service, store, clock, log, records, lines } = await startApprovalService(t);
  await open();
  clock.now += 26 * HOUR;
  log.isBroken = true;
  service.sweepSoon();
  await until(() => lines.some((line) => line.includes("the log cannot be written")));
  assert.equal(store.truth.size, 1);
  log.isBroken = false;
  service.sweepSoon();
  await until(() => store.truth.size === 0);
  assert.equal(records.length, 1);
});

test("a server keeps its 200 newest finished approvals, and every denial that stands", async (t) => {
  const { open, decide, service, store, clock } = await startApprovalService(t);
  const { approvalId: denied } = await open();
  await decide(denied, "deny");
  const ids: string[] = [];
  for (let index = 0; index < 203; index++, clock.now += 10)
    ids.push((await open(heldCall(`${index}`, { timeoutMs: 5 }))).approvalId);
  service.sweepSoon();
  await eventually(() => assert.deepEqual([...store.truth.keys()], [denied, ...ids.slice(3)]));
});
