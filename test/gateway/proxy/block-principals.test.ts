import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";
import { guardedMock } from "../../support/gateway.ts";
import { compiled, server, snapshotOf } from "../../support/manifests.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";

const GROUPS = { ann: ["interns"], bob: ["Sales, EMEA"], "user:cy": [], interns: [], "dee*": [] };
const apiKeys = Object.entries(GROUPS).map(([id, groups]) => ({ principal: id, groups, sha256: hash("sha256", id) }));

const blockOf = (spec: object): any => ({
  kind: "MCPBlock",
  metadata: { name: "stop", namespace: "team-a", uid: "stop", generation: 1 },
  spec,
});

test("a block stops the users and groups that it names, and nobody else", async (t) => {
  const { sidecar, server: upstream } = await guardedMock(t, { bare: true });
  let revision = 0;
  const stoppedBy = async (...principals: string[]) => {
    const world = { servers: [server("files", { auth: { apiKeys } })], blocks: [blockOf({ principals })] };
    const [hashed] = compiled(world).snapshots.values();
    sidecar.push({ ...hashed, revision: ++revision });
    const stopped: string[] = [];
    for (const id of Object.keys(GROUPS)) {
      const before = upstream.toolCalls.length;
      await new RawClient(sidecar.url, { "x-api-key": id }).send(...stateless(toolCall("echo")));
      if (upstream.toolCalls.length === before) stopped.push(id);
    }
    return stopped;
  };
  assert.deepEqual(await stoppedBy("user:ann"), ["ann"]);
  assert.deepEqual(await stoppedBy("group:interns"), ["ann"]);
  assert.deepEqual(await stoppedBy("interns"), ["interns"]);
  assert.deepEqual(await stoppedBy("group:Sales, EMEA", "dee[*]"), ["bob", "dee*"]);
  // A stored block stops the callers whose ids are these very words.
  assert.deepEqual(await stoppedBy("user:cy", "dee*"), ["user:cy", "dee*"]);
});

test("only a block on a group needs a field that an earlier sidecar rejects", () => {
  const blockOn = (principal: string) => snapshotOf({ blocks: [blockOf({ principals: [principal] })] }).blocks![0];
  const known = ["source", "uid", "generation", "principals"];
  assert.deepEqual(Object.keys(blockOn("user:ann")), known);
  assert.ok(blockOn("user:ann").principals?.includes("ann"));
  assert.deepEqual(Object.keys(blockOn("group:interns")), [...known, "groups"]);
});
