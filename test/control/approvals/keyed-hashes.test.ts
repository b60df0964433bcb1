import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { test } from "node:test";
import { server } from "../../support/manifests.ts";
import { startApprovalService, HOUR, heldCall } from "../../support/approval-service.ts";

/** As the first release stored it. */
function withPlainHashes(name: string, more = {}) {
  const { timeoutMs: _, sources: __, ...call } = heldCall(name);
  const [requestedAt, expiresAt] = [0, HOUR].map((ms) => new Date(Date.now() + ms).toISOString());
  const serverUid = server("files").metadata.uid;
  const id = randomUUID();
  return { id, namespace: "team-a", server: "files", serverUid, call, requestedAt, expiresAt, version: "v", ...more };
}

function assertNoPlainHash(readable: unknown, { key, argumentsHash }: any) {
  for (const plain of [key, argumentsHash]) assert.ok(!JSON.stringify(readable).includes(plain), "a hash is plain");
}

test("no hash that a gateway sends is stored or recorded plain, and servers share none", async (t) => {
  const { open, decide, store, records } = await startApprovalService(t);
  const { approvalId } = await open(heldCall("one", { argumentsKeyId: "claimed by the gateway" }));
  await open(heldCall(), "mail");
  await decide(approvalId, "approve");
  const [files, mail] = [...store.truth.values()].map(({ call }) => call);
  assertNoPlainHash([files, mail, records], heldCall());
  for (const field of ["key", "argumentsHash", "argumentsKeyId"]) assert.notEqual(files[field], mail[field]);
  assert.deepEqual(
    records.map((record) => [record.arguments_hash, record.arguments_key_id]),
    [[files.argumentsHash, files.argumentsKeyId]],
  );
});

test("an approval that was stored with plain hashes still releases its call, once, and a denial stands", async (t) => {
  const { open, claim, decide, store, service, records } = await startApprovalService(t);
  const decided = (verdict: string) => ({ decision: { verdict, by: "manager", at: new Date().toISOString() } });
  const stored = {
    pending: withPlainHashes("pending"),
    approved: withPlainHashes("approved", decided("approve")),
    denied: withPlainHashes("denied", decided("deny")),
  };
  for (const approval of Object.values(stored)) store.truth.set(approval.id, approval);
  for (const [state, { id }] of Object.entries(stored)) {
    const status = await open(heldCall(state));
    assert.deepEqual([status.approvalId, status.state], [id, state]);
  }

  await decide(stored.pending.id, "approve");
  for (const name of ["pending", "approved"] as const) {
    const { id, call } = stored[name];
    assert.equal((await claim(id, heldCall("other"))).state, "refused");
    const answers = await Promise.all([claim(id, call), claim(id, call)]);
    assert.deepEqual(answers.map(({ state }) => state).sort(), ["claimed", "used"]);
    assert.notEqual((await open(heldCall(name))).approvalId, id);
    assert.ok(records.some((record) => record.approval_id === id));
    assertNoPlainHash([service.list(), records], call);
  }
});
