import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { loadManifests } from "../../cli/manifests/load.ts";
import { readSnapshot } from "../../lib/channel/messages.ts";
import { compile, NOTHING_COMPILED } from "../../policy/compile/compile.ts";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");
const stored = JSON.parse(read("v1/snapshot.json"));

test("a stored snapshot of format 1 still opens, whole", () => {
  assert.deepEqual(readSnapshot(stored, stored.snapshot.server.uid), stored.snapshot);
});

test("the policies that it was made from still compile to the same ids", () => {
  // The upgrade step for a policy with no mode.
  const text = read("v1/every-gate.yaml").replace("spec: {namespaceSelector", "spec: {mode: Audit, namespaceSelector");
  const { set } = loadManifests({ texts: new Map([["m.yaml", text]]), findings: [] });
  const [{ snapshot }] = compile(set.resources(), NOTHING_COMPILED).snapshots.values();
  const idsOf = ({ policies }) => policies.map(({ policyId }) => policyId);
  assert.equal(idsOf(stored.snapshot).length, 2);
  assert.deepEqual(idsOf(snapshot), idsOf(stored.snapshot));
});
