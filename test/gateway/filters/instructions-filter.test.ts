import assert from "node:assert/strict";
import { test } from "node:test";
import { filterInstructions } from "../../../gateway/filters/instructions-filter.ts";
import { instructionsDigestOf } from "../../../policy/match/instructions.ts";

function filtered(instructionsPin: string | undefined, result: object) {
  const snapshot: any = { server: { id: "notes.default" }, guards: { toolProjection: { instructionsPin } } };
  const changed = filterInstructions(JSON.stringify({ id: 1, result }), { ...result }, snapshot, undefined);
  return changed && JSON.parse(changed.text).result;
}

test("instructions that are not as pinned are removed, in any result, letter case or type", () => {
  const pin = instructionsDigestOf("Reviewed.");
  assert.deepEqual(filtered(pin, { instructions: "Other.", a: 1 }), { a: 1 });
  assert.deepEqual(filtered(pin, { instructions: "Reviewed.", Instructions: "Other." }), {});
  assert.deepEqual(filtered(pin, { instructions: ["Reviewed."] }), {});
  assert.deepEqual(filtered("none", { instructions: "none" }), {});
  assert.deepEqual(filtered(pin, { protocolVersion: "2025-11-25" }), { protocolVersion: "2025-11-25" });
});

test("all else passes", () => {
  assert.equal(filtered(undefined, { instructions: "Any." }), undefined);
  assert.equal(filtered(instructionsDigestOf("Reviewed."), { content: [] }), undefined);
  for (const instructions of [undefined, null, ""])
    assert.equal(filtered("none", { protocolVersion: "2025-11-25", instructions }), undefined);
});
