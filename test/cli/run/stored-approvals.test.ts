import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { readdirSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test } from "node:test";
import { StoredApprovals } from "../../../cli/run/state/stored-approvals.ts";
import type { Approval } from "../../../control/approvals/approval.ts";
import { standardError } from "../../../lib/stderr.ts";
import { scratchDirectory } from "../../support/scratch.ts";

const storeIn = (folder: string) => new StoredApprovals(folder);
const use = (correlationId: string) => ({ correlationId, at: "2027-01-01T00:10:00.000Z" });

const held = (): Approval => ({
  id: randomUUID(),
  namespace: "default",
  server: "files",
  serverUid: "uid",
  call: {
    key: "a".repeat(64),
    tool: "write_file",
    argumentsHash: "hash",
    copy: "{}",
    concealed: [],
    correlationId: "first",
    rule: { source: "MCPEgressPolicy/default/files" },
    reasons: [],
    quorum: { approvers: [], allowSelf: false },
  },
  requestedAt: "2027-01-01T00:00:00.000Z",
  expiresAt: "2027-01-01T01:00:00.000Z",
  version: "",
});

test("of twenty stores that replace one version, one wins, and all come to see its write", async (t) => {
  const folder = scratchDirectory(t);
  const made = await storeIn(folder).create(held());
  const stores = Array.from({ length: 20 }, () => storeIn(folder));
  const results = await Promise.all(stores.map((store, at) => store.replace({ ...made, used: use(`call-${at}`) })));
  const winners = results.filter((result) => result !== "conflict");
  assert.equal(winners.length, 1);
  for (const store of stores) {
    await store.refresh();
    assert.deepEqual(store.list()[0].used, winners[0].used);
    assert.equal(await store.refresh(), false);
  }
  assert.deepEqual(readdirSync(join(folder, ".approvals")), [made.id]);
  assert.equal(statSync(join(folder, ".approvals", made.id, "2.json")).mode & 0o077, 0);
});

test("a write changes neither the call nor its expiry, and does not bring back what was removed", async (t) => {
  const folder = scratchDirectory(t);
  const [one, other] = [storeIn(folder), storeIn(folder)];
  const made = await one.create(held());
  await one.replace({ ...made, expiresAt: "2030-01-01T00:00:00.000Z", isRecorded: true });
  const stored = (await other.read("default", made.id))!;
  assert.deepEqual([stored.expiresAt, stored.isRecorded], [made.expiresAt, true]);
  assert.equal(await other.read("elsewhere", made.id), undefined);
  assert.equal(await other.read("default", `../.approvals/${made.id}`), undefined);

  await other.remove(stored);
  assert.equal(await one.replace({ ...stored, used: use("late") }), "conflict");
  assert.equal(await one.refresh(), true);
  assert.deepEqual(one.list(), []);
});

test("a damaged file does not make a used approval unused, and harms no other", async (t) => {
  const said = t.mock.method(standardError, "write", () => {});
  const folder = scratchDirectory(t);
  const first = storeIn(folder);
  const [damaged, whole] = [await first.create(held()), await first.create(held())];
  await first.replace({ ...damaged, used: use("once") });
  for (const content of ["", "{}"]) {
    writeFileSync(join(folder, ".approvals", damaged.id, "2.json"), content);
    const next = storeIn(folder);
    await next.refresh();
    await next.refresh();
    assert.deepEqual(next.list(), [whole]);
    await assert.rejects(next.replace({ ...damaged, used: use("twice") }), /2\.json is not an approval/);
  }
  assert.equal(said.mock.callCount(), 2);
});
