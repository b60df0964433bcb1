import assert from "node:assert/strict";
import { test } from "node:test";
import { RateLimits } from "../../../gateway/limits/rate-limits.ts";
import { clientAs, KEYED_AUTH } from "../../support/callers.ts";
import { guardedMock } from "../../support/gateway.ts";
import { server, snapshotOf } from "../../support/manifests.ts";
import { toolCall } from "../../support/raw-client.ts";

function meter(rateLimits: object[], maxBuckets?: number) {
  const clock = { now: 1000.1 };
  const budgets = new RateLimits({ now: () => clock.now, maxBuckets });
  const limitedBy = (limits) => snapshotOf({ servers: [server("files", { rateLimits: limits })] });
  let snapshot = limitedBy(rateLimits);
  /** How many of 20 calls at once pass. */
  const passing = (id = "a", tenant?: string, tool = "t") => {
    const call = {
      method: "tools/call",
      tool,
      caller: { id, tenant, issuer: "api-key", type: "user" as const, groups: [] },
    };
    let passed = 0;
    for (; passed < 20 && !budgets.exhausted(snapshot, call); passed++) budgets.charge(snapshot, call);
    return passed;
  };
  return { clock, passing, change: (limits) => (snapshot = limitedBy(limits)) };
}

test("a budget holds its burst, and refills at its rate and no further", () => {
  const { clock, passing } = meter([{ requestsPerMinute: 7, burst: 3 }]);
  const after = (ms) => ((clock.now += ms), passing());
  assert.deepEqual([0, 8500, 100, 3_600_000].map(after), [3, 0, 1, 3]);
});

test("a budget is shared by a caller, a tenant or the server, and covers only its tools", () => {
  const shares = (per) => {
    const { passing } = meter([{ per, tools: ["t"], requestsPerMinute: 2 }]);
    return [passing("a", "x"), passing("b", "x"), passing("c", "y"), passing("a", "x", "u")];
  };
  assert.deepEqual(["Caller", "Tenant", "Server"].map(shares), [
    [2, 2, 2, 20],
    [2, 0, 2, 20],
    [2, 0, 0, 20],
  ]);
});

test("editing other limits refills nothing, and a repeated limit is charged once", () => {
  const limit = { requestsPerMinute: 4 };
  const { passing, change } = meter([limit, limit]);
  assert.equal(passing(), 4);
  change([{ tools: ["u"], requestsPerMinute: 1 }, limit]);
  assert.equal(passing(), 0);
});

test("with the table full, newcomers share a budget and nobody's is refilled", () => {
  const { clock, passing } = meter([{ requestsPerMinute: 2 }], 2);
  assert.deepEqual(
    ["a", "b", "c", "d", "a"].map((id) => passing(id)),
    [2, 2, 2, 0, 0],
  );
  clock.now += 61_000;
  assert.deepEqual(
    ["d", "e"].map((id) => passing(id)),
    [2, 2],
  );
});

test("a call over its rate limit never reaches the server, and is told when to try again", async (t) => {
  const spec = { auth: KEYED_AUTH, rateLimits: [{ requestsPerMinute: 1, burst: 2 }] };
  const { sidecar, server: mock } = await guardedMock(t, { spec });
  const ci = clientAs(sidecar.url, "ci");
  await ci.send(toolCall("delete_file"));
  await Promise.all([1, 2, 3, 4, 5].map((id) => ci.send(toolCall("echo", {}, id))));
  assert.equal(mock.toolCalls.length, 2, "the denied call cost nothing");

  sidecar.apply({ spec, policies: [] });
  const { result } = (await ci.send(toolCall("echo"))).message;
  assert.match(result.content[0].text, /rate limit of 1 a minute per caller; try again in 60 s/);
  assert.deepEqual([result.isError, sidecar.verdicts().at(-1).gate, mock.toolCalls.length], [true, "rate_limit", 2]);
  await clientAs(sidecar.url, "dba").send(toolCall("echo"));
  assert.equal(mock.toolCalls.length, 3);
});
