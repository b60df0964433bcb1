import assert from "node:assert/strict";
import { createHash } from "node:crypto";
import { test } from "node:test";
import * as fc from "fast-check";
import { compiled, policy, server } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { anyRules } from "../support/rules.ts";

function idOf(rules, name = "files", metadata = {}): string {
  const [{ inForce }] = compiled({ policies: [policy(name, rules, metadata)] }).policies.values();
  assert.ok(inForce);
  return inForce.policyId;
}

const snapshotIdOf = (resources) => [...compiled(resources).snapshots.values()][0].snapshotId;

test("the id of a known policy never changes", () => {
  const canonical =
    '{"arguments":{"maxPayloadBytes":65536,"secretPatterns":["aws-keys"]},"defaultAction":"Deny","mode":"Enforce",' +
    '"tools":{"allow":["read_*","write_file"],"deny":["delete_*"],"requireApproval":[]}}';
  const id = idOf({
    tools: { allow: ["write_file", "read_*"], deny: ["delete_*"] },
    arguments: { secretPatterns: ["aws-keys"], maxPayloadBytes: 65536 },
  });
  assert.equal(id, `sha256:${createHash("sha256").update(canonical).digest("hex")}`);
  assert.equal(id, "sha256:6969957679ff90aee6a06b4ab49624df086f2a85b66a3540d54cda021f8fc8eb");
});

test("order, repeats and the split into upstreams do not move it", async () => {
  const rearranged = anyRules.chain((rules) => {
    const { secretPatterns, maxPayloadBytes } = rules.arguments;
    const pieces = [
      ...Object.entries(rules.tools).flatMap(([list, globs]) => globs.map((glob) => ({ tools: { [list]: [glob] } }))),
      ...secretPatterns.map((group) => ({ arguments: { deny: { secretPatterns: [group, group] } } })),
      ...[0, 1, 2].map((times) => ({ arguments: { deny: { maxPayloadBytes: maxPayloadBytes * times } } })),
    ];
    const twice = [...pieces, ...pieces];
    return fc.tuple(fc.constant(rules), fc.shuffledSubarray(twice, { minLength: twice.length }));
  });
  await holds(
    fc.property(rearranged, ([rules, pieces]) => {
      const upstreams = pieces.map((piece, index) => ({ name: `piece-${index}`, ...piece }));
      assert.equal(idOf({ ...rules, upstreams }), idOf(rules));
    }),
  );
});

test("spelled-out defaults do not move it", () => {
  const spelledOut = {
    mode: "Audit",
    defaultAction: "Deny",
    tools: { allow: [], deny: [], requireApproval: [] },
    arguments: { secretPatterns: [], maxPayloadBytes: 0 },
  };
  assert.equal(idOf(spelledOut), idOf({ mode: "Audit", upstreams: undefined }));
});

test("metadata and the target do not move it", async () => {
  const targetRef = { kind: "MCPServerGroup", name: "all" };
  const metadata = { namespace: "team-b", generation: 9, labels: { a: "b" }, annotations: { c: "d" } };
  await holds(fc.property(anyRules, (rules) => idOf({ ...rules, targetRef }, "other", metadata) === idOf(rules)));
});

test("the mode and each rule move it, each to an id of its own", async () => {
  await holds(
    fc.property(anyRules, (rules) => {
      const { mode, defaultAction, tools, arguments: deny } = rules;
      const changes = [
        {},
        { mode: mode === "Audit" ? "Enforce" : "Audit" },
        { defaultAction: defaultAction === "Allow" ? "Deny" : "Allow" },
        ...Object.entries(tools).map(([list, globs]) => ({ tools: { ...tools, [list]: [...globs, "new"] } })),
        { arguments: { ...deny, secretPatterns: [...deny.secretPatterns, "pem-blocks"] } },
        { arguments: { ...deny, maxPayloadBytes: deny.maxPayloadBytes + 1 } },
      ];
      assert.equal(new Set(changes.map((change) => idOf({ ...rules, ...change }))).size, changes.length);
    }),
    100,
  );
});

test("snapshot_id ignores the order of resources and the pod, and follows rules, settings and the uid", () => {
  const policies = [policy("a"), policy("b", { defaultAction: "Allow" })];
  const id = snapshotIdOf({ policies });
  assert.equal(snapshotIdOf({ policies: policies.toReversed() }), id);
  assert.equal(snapshotIdOf({ policies, servers: [server("files", { replicas: 3, image: "other:2" })] }), id);

  assert.notEqual(snapshotIdOf({ policies: policies.slice(1) }), id);
  assert.notEqual(snapshotIdOf({ policies, servers: [server("files", { gateway: { callTimeout: "1m" } })] }), id);
  assert.notEqual(snapshotIdOf({ policies, servers: [server("files", {}, { uid: "made-again" })] }), id);
});
