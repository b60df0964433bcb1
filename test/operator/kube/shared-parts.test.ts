import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { withSharedParts } from "../../../operator/kube/shared-parts.ts";

// Few keys and values, so that two documents often have equal and nearly equal parts.
const { json } = fc.letrec<{ json: string }>((tie) => ({
  json: fc.oneof(
    { maxDepth: 3 },
    fc.constantFrom("null", "0", "-0", '""', '"0"', "{}", "[]"),
    fc.array(tie("json"), { maxLength: 2 }).map((items) => `[${items.join()}]`),
    fc
      .array(fc.tuple(fc.constantFrom("a", "0", "length", "__proto__"), tie("json")), { maxLength: 2 })
      .map((members) => `{${members.map(([key, value]) => `"${key}":${value}`).join()}}`),
  ),
}));

test("sharing parts changes neither value, nor the order of their keys", async () => {
  await fc.assert(
    fc.property(json, json, (fresh, other) => {
      const known = JSON.parse(other);
      const shared = withSharedParts(JSON.parse(fresh), known);
      assert.deepEqual([shared, known], [JSON.parse(fresh), JSON.parse(other)]);
      assert.equal(JSON.stringify(shared), JSON.stringify(JSON.parse(fresh)));
    }),
    { seed: 1, numRuns: 5000 },
  );
});

test("the equal parts of two pods are held once", () => {
  const pod = (image: string) => ({ containers: [{ image, ports: [{ port: 80 }] }], securityContext: { user: 1 } });
  const known = pod("a");
  const shared = withSharedParts(pod("b"), known);
  assert.equal(shared.securityContext, known.securityContext);
  assert.equal(shared.containers[0].ports, known.containers[0].ports);
  assert.equal(shared.containers[0].image, "b");
});

test("a value nested beyond the stack is kept as it is", () => {
  const deep = () => JSON.parse("[".repeat(50_000) + "]".repeat(50_000));
  const fresh = deep();
  assert.equal(withSharedParts(fresh, deep()), fresh);
});
