import assert from "node:assert/strict";
import { test } from "node:test";
import { clientAs } from "../../support/callers.ts";
import { startAggregator } from "../../support/aggregator.ts";
import { entry, frontDoor, ownResult } from "../../support/own-tools.ts";
import { rpc, stateless } from "../../support/raw-client.ts";

const TOOLS = ["read_x", "read_a/b", "admin/read_and_wipe", "x.data/wipe"];
const PATTERNS = ["*/read_*", "*.data/*"];
const MEANT = ["read_a/b", "read_x"];

test("a star does not cross from a pattern's server to its tool, except to deny", async (t) => {
  const aggregator = await startAggregator(t, {
    spec: frontDoor(PATTERNS),
    members: { evil: { mock: { tools: TOOLS } } },
  });
  const client = clientAs(aggregator.url, "ci");
  const listed = async () => {
    const { tools } = (await client.send(...stateless(rpc("tools/list")))).message.result;
    return tools.flatMap(({ name }) => (name.startsWith("hangar_") ? [] : name)).sort();
  };
  assert.deepEqual(await listed(), ["read_a_b", "read_x"]);
  assert.deepEqual(
    aggregator.view().stored!.snapshot.front!.flatOwners.map(([name]) => name),
    ["read_a_b", "read_x"],
  );

  for (const [access, wanted] of [
    [{ allow: PATTERNS }, MEANT],
    [{ tenants: { acme: { allow: PATTERNS } } }, MEANT],
    [{ grants: [{ subjects: ["user:ci"], allow: PATTERNS }] }, MEANT],
    [{ allow: ["*"] }, TOOLS.toSorted()],
    [{ allow: ["*.data/*", "evil/*/wipe"] }, ["x.data/wipe"]],
    [{ deny: ["*/read_*"] }, ["x.data/wipe"]],
  ] as const) {
    await aggregator.respecify(frontDoor(["*"], access));
    const before = aggregator.members.evil.server.toolCalls.length;
    await ownResult(client, "hangar_call", { calls: TOOLS.map((tool) => entry("evil", tool)) });
    const ran = aggregator.members.evil.server.toolCalls.slice(before).map(({ name }) => name);
    assert.deepEqual(ran.sort(), wanted, JSON.stringify(access));
    assert.equal((await listed()).length, wanted.length);
  }
});
