import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { CHEAP_STEPS, stepsSpent } from "../../policy/cost.ts";
import { judge } from "../../policy/judge.ts";
import { policy, server, snapshotOf } from "../support/manifests.ts";

const COSTLY = "args.a.matches('a[ab]{900}c')";
const OVER_LIMIT = /over the limit of 50000000 steps for one call; send shorter/;

/** Text that never repeats within the pattern's reach, so that a DFA keeps needing new states. */
const bits = Array.from({ length: 500 }, (_, seed) => [...hash("sha512", String(seed), "buffer")]).flat();
const NOISE = `c${bits.map((byte) => (byte & 1 ? "a" : "b")).join("")}`.repeat(120);
const PROSE = "drop it on the table, with 1-2 password hints\n".repeat(85_000);

function judged(snapshot, call, facts = {}) {
  const before = stepsSpent();
  const { verdict, findings } = judge(snapshot, call, { now: 0, ...facts });
  return { ...verdict, why: verdict.reasons.join("; "), findings, steps: stepsSpent() - before };
}

function under(rules: object[], args: object, spec = {}, facts = {}) {
  const named = rules.map((rule, index) => ({ name: `r${index}`, ...rule }));
  const snapshot = snapshotOf({ policies: [policy("p", { defaultAction: "Allow", rules: named, ...spec })] });
  const call = { method: "tools/call", tool: "t", arguments: args, payload: payloadOf(JSON.stringify(args)) };
  return judged(snapshot, call, facts);
}

test("a costly match denies whichever way the rule is put, and is a finding in Audit", () => {
  const rules = [
    { when: COSTLY },
    { require: COSTLY },
    { when: `${COSTLY} && false` },
    { require: `${COSTLY} || true` },
  ];
  for (const rule of rules) {
    const { effect, why } = under([rule], { a: NOISE });
    assert.equal(effect, "deny");
    assert.match(why, OVER_LIMIT);
  }
  const held = under([{ when: COSTLY, action: "RequireApproval" }], { a: NOISE }, { defaultAction: "Deny" });
  assert.equal(held.effect, "deny");
  assert.match(held.why, OVER_LIMIT);
  const audited = under([{ when: COSTLY }], { a: NOISE }, { mode: "Audit" });
  assert.equal(audited.effect, "allow");
  assert.match(audited.findings[0].reasons.join(), OVER_LIMIT);
});

test("a call over maxPayloadBytes is denied for its size, without its costly rules", () => {
  const { effect, rule, steps } = under([{ when: COSTLY }], { a: NOISE }, { arguments: { maxPayloadBytes: 65_536 } });
  assert.deepEqual([effect, rule.field], ["deny", "arguments.deny.maxPayloadBytes"]);
  assert.ok(steps < 2 * CHEAP_STEPS);
});

test("ordinary patterns read 4 MB to its end", () => {
  const patterns = ["(?i)\\b(drop|truncate)\\s+table\\b", "password.{0,50}=", "\\d{3}-\\d{2}-\\d{4}", "^[a-z]*$"];
  const rules = patterns.map((pattern) => ({ when: `args.a.matches(r'${pattern}')` }));
  assert.equal(under(rules, { a: PROSE }).effect, "allow");
  assert.match(under(rules, { a: `${PROSE}DROP TABLE` }).why, /matched rule 'r0'/);
});

test("the count does not depend on earlier calls", () => {
  const count = (length) => under([{ when: "args.a.matches('a[ab]{12}c')" }], { a: NOISE.slice(0, length) }).steps;
  const first = count(20_000);
  count(50);
  count(30_000);
  assert.equal(count(20_000), first);
  assert.ok(first > 10 * 20_000, "the states that were built are counted");
});

test("functions, loops and keys are counted, over all of a policy's rules", () => {
  const keys = Object.fromEntries(Array.from({ length: 20_000 }, (_, index) => [`${"k".repeat(100)}${index}`, 1]));
  const costly: [string, object][] = [
    ["int(args.a) == 1", { a: "1".repeat(3_000_000) }],
    ["size(args.a) == 1", { a: PROSE }],
    ["1 in args.a", { a: Array(500_000).fill(2) }],
    ["args.a != args.b", { a: [Array(300_000).fill(2)], b: [Array(300_000).fill(2)] }],
    ["args.a.exists(x, x.p || x.q)", { a: Array(10_000).fill({ p: false, q: false }) }],
    [
      "args.a.exists(x, x.matches('a[ab]{900}c'))",
      { a: bits.slice(0, 200).map((at) => NOISE.slice(at * 99, at * 99 + 999) + "bc") },
    ],
    ["!pathWithin(args.a, '/d')", { a: Array(50_000).fill("/d/a") }],
    ["!hostWithin(args.a, 'a.test')", { a: Array(50_000).fill("http://a.test") }],
    ["has(args.a.b)", { a: keys }],
  ];
  for (const [when, args] of costly) assert.match(under(Array(64).fill({ when }), args).why, OVER_LIMIT, when);
});

test("globs on many long URIs are counted", () => {
  const deny = Array.from({ length: 10 }, (_, index) => `*${"a".repeat(200)}${index}`);
  const snapshot = snapshotOf({ servers: [server("files", { resourceAccess: { deny } })] });
  const listen = (count) => ({ method: "subscriptions/listen", uris: Array(count).fill(`x:${"a".repeat(8000)}`) });
  assert.equal(judged(snapshot, listen(1)).effect, "allow");
  const { effect, why } = judged(snapshot, listen(256));
  assert.equal(effect, "deny");
  assert.match(why, /send fewer or shorter URIs/);
});

test("past a caller's share, only cheap checks are run", () => {
  const facts = { isOverCostShare: true };
  const rules = [{ when: "args.a.matches('x+y')" }];
  assert.equal(under(rules, { a: "short" }, {}, facts).effect, "allow");
  assert.match(under(rules, { a: PROSE }, {}, facts).why, /too costly to check; wait/);
  assert.equal(under(rules, { a: PROSE }, { mode: "Audit" }, facts).effect, "allow");

  const snapshot = snapshotOf({ servers: [server("files", { schemaValidation: { arguments: "Block" } })] });
  const tool = { name: "t", inputSchema: { properties: { a: { pattern: "^d" } } } };
  const known = { tool, listing: new Map([["t", tool]]) };
  const call = { method: "tools/call", tool: "t", arguments: { a: PROSE.slice(0, 500_000) } };
  const { effect, steps } = judged(snapshot, call, known);
  assert.ok(effect === "allow" && steps > CHEAP_STEPS);
  assert.match(judged(snapshot, call, { ...known, ...facts }).why, /too costly to check; wait/);
});
