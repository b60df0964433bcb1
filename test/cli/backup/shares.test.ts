import assert from "node:assert/strict";
import { test } from "node:test";
import { NamespaceShares } from "../../../cli/backup/shares.ts";

function fill(maxBytes: number, objects: [namespace: string, name: string, bytes: number][]) {
  const shares = new NamespaceShares(maxBytes);
  for (const [namespace, name, bytes] of objects)
    shares.add(namespace, { apiVersion: "v1", kind: "Secret", metadata: { name }, data: { a: "A".repeat(bytes) } });
  return [shares.objects.map(({ metadata }) => metadata.name).sort(), Object.fromEntries(shares.leftOut)];
}

test("one namespace may take all the room that others leave", () => {
  assert.deepEqual(
    fill(10_000, [
      ["a", "large", 9000],
      ["b", "small", 10],
    ]),
    [["large", "small"], {}],
  );
});

test("the largest namespace loses its last objects, whether it comes first or last", () => {
  const large = ["a1", "a2", "a3", "a4"].map((name): [string, string, number] => ["a", name, 3000]);
  const small: typeof large = [
    ["b", "b1", 1000],
    ["c", "c1", 1000],
  ];
  for (const objects of [
    [...large, ...small],
    [...small, ...large],
  ])
    assert.deepEqual(fill(10_000, objects), [["a1", "a2", "b1", "c1"], { a: 2 }]);
});
