import assert from "node:assert/strict";
import { test } from "node:test";
import { formatPath } from "../../policy/compile/rule-set.ts";
import { judgeTool } from "../support/judging.ts";
import { compiled, guardrail, policy, snapshotOf } from "../support/manifests.ts";

const BAD_RULES = { tools: { allow: ["*"], deny: ["[z-a]"] } };
const good = policy("guard", { tools: { allow: ["read_*"] } });
const bad = policy("guard", BAD_RULES, { generation: 2 });
const before = compiled({ policies: [good] });

const effects = (snapshot) => ["read_file", "delete_file"].map((tool) => judgeTool(snapshot, tool).verdict.effect);

function problemsOf(resource) {
  const [{ problems }] = compiled({ policies: [resource] }).policies.values();
  return problems.map(({ path, message }) => `${formatPath(path)}: ${message}`);
}

test("bad edits, however many, leave the snapshot as it was", () => {
  const once = compiled({ policies: [bad] }, before);
  const twice = compiled({ policies: [policy("guard", BAD_RULES, { generation: 3 })] }, once);
  assert.deepEqual(once.snapshots, before.snapshots);
  assert.deepEqual(twice.snapshots, before.snapshots);
});

test("a bad edit cannot switch enforcement off", () => {
  const edited = policy("guard", { ...BAD_RULES, mode: "Audit" }, { generation: 2 });
  assert.deepEqual(effects(snapshotOf({ policies: [edited] }, before)), ["allow", "deny"]);
});

test("a bad edit from Audit to Enforce denies everything, for a guardrail too and after a restart", () => {
  const asGuardrail = (mode: string, deny: string, generation: number) => {
    const made = guardrail("floor", { mode, upstreams: [{ name: "main", tools: { deny: [deny] } }] });
    return { clusterPolicies: [{ ...made, metadata: { ...made.metadata, generation } }] };
  };
  const asPolicy = (mode: string, deny: string, generation: number) => ({
    policies: [policy("guard", { mode, tools: { allow: ["*"], deny: [deny] } }, { generation })],
  });
  for (const version of [asPolicy, asGuardrail]) {
    const drafted = compiled(version("Audit", "delete_*", 2), compiled(version("Enforce", "delete_*", 1)));
    for (const previous of [drafted, { ...drafted, policies: new Map() }]) {
      const closed = compiled(version("Enforce", "[z-a]", 3), previous);
      assert.deepEqual(effects(snapshotOf(version("Enforce", "[z-a]", 3), previous)), ["deny", "deny"]);
      assert.deepEqual(effects(snapshotOf(version("Enforce", "[y-a]", 4), closed)), ["deny", "deny"]);
      assert.deepEqual(effects(snapshotOf(version("Audit", "[z-a]", 4), closed)), ["allow", "allow"]);
      assert.deepEqual(effects(snapshotOf(version("Enforce", "delete_*", 4), closed)), ["allow", "deny"]);
    }
  }
});

test("after a restart the stored snapshots supply the last good rule set", () => {
  const stored = { policies: new Map(), snapshots: before.snapshots };
  assert.deepEqual(compiled({ policies: [bad] }, stored).snapshots, before.snapshots);
});

test("of stored snapshots that disagree, the newer generation holds", () => {
  const newer = compiled({ policies: [policy("guard", { tools: { allow: ["delete_*"] } }, { generation: 2 })] });
  const stored = [...before.snapshots.values(), ...newer.snapshots.values()];
  for (const order of [stored, stored.toReversed()]) {
    const previous = { policies: new Map(), snapshots: new Map(order.map((one, index) => [`uid-${index}`, one])) };
    const snapshot = snapshotOf({ policies: [policy("guard", BAD_RULES, { generation: 3 })] }, previous);
    assert.deepEqual(effects(snapshot), ["deny", "allow"]);
  }
});

test("a server that arrives after the bad edit gets the last good rule set", () => {
  const withNoServer = compiled({ servers: [], policies: [good] });
  assert.deepEqual(effects(snapshotOf({ policies: [bad] }, withNoServer)), ["allow", "deny"]);
});

test("a new policy does not inherit from a deleted one of its name", () => {
  const remade = policy("guard", BAD_RULES, { uid: "made-again" });
  assert.deepEqual(effects(snapshotOf({ policies: [remade] }, before)), ["deny", "deny"]);
});

test("a repair takes effect, and so does a deletion", () => {
  const stalled = compiled({ policies: [bad] }, before);
  const repaired = policy("guard", { tools: { allow: ["delete_*"] } }, { generation: 3 });
  assert.deepEqual(effects(snapshotOf({ policies: [repaired] }, stalled)), ["deny", "allow"]);
  assert.deepEqual(effects(snapshotOf({}, stalled)), ["allow", "allow"]);
});

test("each problem names its field and its remedy", () => {
  assert.deepEqual(problemsOf(bad), [
    "spec.upstreams[0].tools.deny[0]: the glob '[z-a]' can match no name; write a range from low to high, as in [a-z]",
  ]);
  assert.match(problemsOf(policy("guard", { tools: { allow: ["\ud800"] } }))[0], /tools\.allow\[0\]: .*'\\ud800'/);

  const fromNewerSchema: any = policy("guard");
  fromNewerSchema.spec.upstreams[0].arguments.deny.secretPatterns = ["new-keys"];
  assert.match(problemsOf(fromNewerSchema)[0], /secretPatterns\[0\]: 'new-keys' is not a secret group; use one of jwt/);

  const upstreams = ["a", "b", "c", "d", "e"].map((name) => ({
    name,
    tools: { allow: Array.from({ length: 128 }, (_, index) => String(index).padEnd(256, name)) },
  }));
  assert.match(
    problemsOf(policy("guard", { upstreams }))[0],
    /^spec: the rules take \d+ bytes, over the limit of 131072/,
  );
});
