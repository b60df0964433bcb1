import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { createPublicKey } from "node:crypto";
import { readFileSync } from "node:fs";
import { test } from "node:test";
import { Ajv } from "ajv";
import { decode } from "../../control/history/uses.ts";
import { isAuthentic } from "../../lib/record/checkpoint.ts";
import { publishedRecordSchema } from "../../lib/record/schema.ts";
import { canonicalJson, sha256 } from "../../policy/hash.ts";
import { jsonLinesIn } from "../support/json-lines.ts";
import { faultOf } from "../support/record-check.ts";

const read = (path: string) => readFileSync(new URL(path, import.meta.url), "utf8");
const records = jsonLinesIn(read("v1/records.jsonl"));
const published = read("../../docs/record.schema.json");
const isValid = new Ajv().compile(JSON.parse(published));
const first = (type: string) => records.find(({ event_type }) => event_type === type);
const allowed = first("ToolCallAllowed");

test("the published schema is the generated one", () => {
  assert.ok(published === publishedRecordSchema(), "docs/record.schema.json is stale: run npm run generate");
});

test("a stored log still meets both forms of the schema, and its chain and checkpoints hold", () => {
  const hashes = records.map((record) => sha256(canonicalJson(record)));
  for (const [at, record] of records.entries()) {
    assert.deepEqual([isValid(record), faultOf(record), record.prev], [true, undefined, hashes[at - 1] ?? null]);
  }
  const { checkpoint } = records.at(-1);
  assert.equal(checkpoint.hash, hashes.at(-2));
  assert.ok(isAuthentic(checkpoint, createPublicKey(read("v1/records.pub"))));
});

test("a stored policy history still resolves that log's policy", () => {
  const { uses, fault } = decode(read("v1/policy-history.json"));
  const { policy_id, rule_set } = first("EgressPolicySet");
  assert.deepEqual([fault, uses.find(({ policyId }) => policyId === policy_id)?.ruleSet], [undefined, rule_set]);
});

test("what a later version adds passes the published form alone", () => {
  const set = first("EgressPolicySet");
  for (const later of [
    { ...allowed, added: 1 },
    { ...allowed, gate: "added" },
    { ...allowed, rule: { ...allowed.rule, added: 1 } },
    { ...set, rule_set: { ...set.rule_set, added: 1 } },
    { ...first("ChainClosed"), event_type: "Added" },
  ]) {
    assert.deepEqual([isValid(later), typeof faultOf(later)], [true, "string"], JSON.stringify(later));
  }
});

test("both forms refuse a malformed record", () => {
  for (const malformed of [
    { ...allowed, outcome: "deny" },
    { ...allowed, rule: undefined },
    { ...allowed, seq: "1" },
    { ...allowed, policy_id: "sha256:12" },
    { ...first("ToolInvocationCompleted"), outcome: "allow" },
  ]) {
    assert.deepEqual([isValid(malformed), typeof faultOf(malformed)], [false, "string"], JSON.stringify(malformed));
  }
});

test("a test file whose harness saw a stray field fails", () => {
  const script = `import { checkOutput } from "${import.meta.resolve("../support/record-check.ts")}";
    checkOutput(process.argv[1]);`;
  const line = JSON.stringify({ ...allowed, stray: 1 });
  const { status, stderr } = spawnSync(process.execPath, ["--input-type=module", "-e", script, line]);
  assert.equal(status, 1);
  assert.match(String(stderr), /ToolCallAllowed must NOT have additional properties.*stray/);
});
