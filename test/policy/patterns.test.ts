import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { hash } from "node:crypto";
import { test } from "node:test";
import * as fc from "fast-check";
import { redactedCopy } from "../../lib/record/redact.ts";
import { compileRuleSet } from "../../policy/compile/rule-set.ts";
import { CHEAP_STEPS, stepsSpent } from "../../policy/cost.ts";
import { patternSpans, patternsOf } from "../../policy/match/patterns.ts";
import { policy, snapshotOf } from "../support/manifests.ts";
import { holds, stringOf } from "../support/property.ts";
import { verdictOn } from "../support/policy-verdict.ts";

const FINANCIAL = patternsOf({ secretPatterns: ["card-numbers", "ibans"] });
const own = (regex: string) => patternsOf({ secretPatterns: [], patterns: [{ name: "own", regex }] });
const found = (text: string, patterns = FINANCIAL) =>
  patternSpans(text, patterns).map(({ start, end }) => text.slice(start, end));
const denying = (regex: string, name = "own") =>
  policy("p", { defaultAction: "Allow", arguments: { patterns: [{ name, regex }] } });

test("the issuers' test cards and the registry's example IBANs are found, and not with a digit changed", () => {
  for (const value of [
    "4111111111111111",
    "4111 1111 1111 1111",
    "5555-5555-5555-4444",
    "2223003122003222",
    "3782 822463 10005",
    "6011111111111117",
    "3566002020360505",
    "3622 720627 1667",
    "6205 5000 0000 0000 004",
    "DE89370400440532013000",
    "GB29 NWBK 6016 1331 9268 19",
    "FR14 2004 1010 0505 0001 3M02 606",
    "NO9386011117947",
    "BE68 5390 0754 7034",
    "nl91abna0417164300",
    "MT84MALT011000012345MTLCAST001S",
  ]) {
    for (const around of ["@", "pay @.", "7,@,12", "2024 @ 123 and", String.raw`{"a":"x\n@"}`, "卡号@。"])
      assert.deepEqual(found(around.replace("@", value)), [value], around.replace("@", value));
    const changed = value.replace(/\d(?=\D*$)/, (digit) => String((Number(digit) + 1) % 10));
    assert.deepEqual(found(changed), [], changed);
  }
  for (const text of ["0.4111111111111111", "4111111111111111.25", "a4111111111111111", "41111111111111110000"])
    assert.deepEqual(found(text), [], text);
});

test("ordinary data is seldom taken for a card or an IBAN", (t) => {
  const count = Number(process.env.RUNS ?? 5000);
  const seeds = Array.from({ length: count }, (_, seed) => hash("sha256", String(seed), "buffer"));
  const big = (seed: Buffer) => seed.readBigUInt64BE() >> 1n;
  const ms = (seed: Buffer) => 1_500_000_000_000 + (seed.readUIntBE(0, 6) % 400_000_000_000);
  const kinds: [string, number, (seed: Buffer) => unknown][] = [
    ["timestamps", 0, (s) => `${ms(s)} ${ms(s)}123 ${ms(s)}123456 ${new Date(ms(s)).toISOString()}`],
    ["compact dates", 0, (s) => new Date(ms(s)).toISOString().replace(/\D/g, "").slice(0, 14)],
    ["UUIDs", 0, (s) => s.toString("hex", 0, 16).replace(/(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-")],
    ["hashes", 0, (s) => `${s.toString("hex")} ${s.toString("hex", 0, 20)} ${s.toString("base64")}`],
    ["floats", 0, (s) => `${Number(big(s)) / 2 ** 63},${-Number(big(s)) / 2 ** 50}`],
    ["snowflake ids", 0.002, (s) => (BigInt(ms(s) - 1_420_070_400_000) << 22n) + (big(s) % 4096n)],
    ["16 hex digits", 0.0005, (s) => s.toString("hex", 0, 8)],
    ["random 63-bit ids", 0.025, big],
    ["random 16-digit ids", 0.04, (s) => 10n ** 15n + (big(s) % (9n * 10n ** 15n))],
  ];
  for (const [kind, most, make] of kinds) {
    const hits = seeds.filter((seed) => found(String(make(seed))).length > 0).length;
    t.diagnostic(`${kind}: ${hits} of ${count}`);
    assert.ok(hits <= most * count, `${kind}: ${hits}`);
  }
});

test("a pattern finds what JavaScript's own engine does", async () => {
  const regexes = [
    "a+b",
    String.raw`\bab?\b`,
    "^a|b$",
    "(a|ab)(c|bcd)",
    "a[^b]*b",
    "😀a?",
    "a.{2}",
    "ab",
    String.raw`\Bb+`,
  ];
  await holds(
    fc.property(fc.constantFrom(...regexes), stringOf(["a", "b", "c", "d", " ", "\n", "😀"], 40), (regex, text) => {
      const expected = [...text.matchAll(new RegExp(regex, "gu"))].map((match) => [match.index, match[0].length]);
      assert.deepEqual(
        patternSpans(text, own(regex)).map(({ start, end }) => [start, end - start]),
        expected,
      );
    }),
    3000,
  );
});

test("a pattern that cannot work is refused with its place", () => {
  for (const [regex, message] of [
    ["(", /missing closing/],
    ["(?<=a)b", /no lookaround/],
    ["a*", /empty text/],
    [String.raw`a|\b`, /empty text/],
    ["^$", /empty text/],
    [String.raw`[^\s\S]`, /no text/],
    ["a{900}b{900}", /over the limit of 1000/],
    ["a\n", /line break/],
    ["\ba\b", /single quotes/],
  ] as const) {
    const { problems }: any = compileRuleSet(denying(regex).spec);
    assert.equal(problems?.[0].path.join("."), "spec.upstreams.0.arguments.deny.patterns.0.regex", regex);
    assert.match(problems[0].message, message);
  }
  const problemOf = (...lists: object[][]) => {
    const upstreams = lists.map((patterns, at) => ({ name: `u${at}`, arguments: { deny: { patterns } } }));
    return (compileRuleSet(policy("p", { upstreams }).spec) as any).problems?.[0].message;
  };
  const many = Array.from({ length: 32 }, (_, at) => ({ name: `p${at}`, regex: "a" }));
  assert.equal(problemOf(many, many), undefined);
  assert.match(problemOf(many, [{ name: "more", regex: "a" }]), /limit of 32 patterns/);
  assert.match(problemOf(many, [{ name: "p0", regex: "b" }]), /another regex/);
  assert.match(problemOf([{ name: "ibans", regex: "b" }]), /built in/);
});

test("each decoded key, string and number of the arguments is searched apart", () => {
  const effects = (regex: string, ...all: object[]) => all.map((args) => verdictOn(denying(regex), args).effect);
  assert.deepEqual(effects('^a"\\sb$', { x: ['a"\nb'] }, { 'a"\tb': 1 }, { x: 'a" bc' }), ["deny", "deny", "allow"]);
  assert.deepEqual(effects("^123$|a.*b", { x: 123 }, { x: 1234 }, { x: ["a", "b"] }), ["deny", "allow", "allow"]);
});

test("a search that is too costly denies, and hides the text from a copy", () => {
  const bits = Array.from({ length: 500 }, (_, seed) => [...hash("sha512", String(seed), "buffer")]).flat();
  const noise = `c${bits.map((byte) => (byte & 1 ? "a" : "b")).join("")}`.replace("c", "c ").repeat(130);
  const { effect, reasons } = verdictOn(denying(String.raw`a[ab]{900}c\d`), { noise });
  assert.equal(effect, "deny");
  assert.match(reasons[1], /over the limit of 50000000 steps/);
  const { copy } = redactedCopy(JSON.stringify({ x: "a".repeat(100_000) }), 8192, own("a*b|aa"));
  assert.equal(copy, '{"x":"[REDACTED:not searched]"}');

  const before = stepsSpent();
  assert.equal(verdictOn(denying(String.raw`\bEMP-\d{6}\b`), { text: "EMP-1 is no id. ".repeat(500) }).effect, "allow");
  assert.ok(stepsSpent() - before < CHEAP_STEPS);
});

test("a rule set with no patterns has no trace of them, and judging by it loads no matcher", () => {
  const plain = policy("p", {
    arguments: { secretPatterns: ["jwt"], patterns: [] },
    results: { secretPatterns: ["jwt"] },
  });
  assert.doesNotMatch(JSON.stringify(snapshotOf({ policies: [plain] })), /"patterns"/);
  const script = `
    import { registerHooks } from "node:module";
    registerHooks({ load(url, context, next) { console.log(url); return next(url, context); } });
    await import("./gateway/filters/content-filter.ts");
    await import("./lib/record/redact.ts");
    const { judgePolicy } = await import("./policy/gates/l7.ts");
    const snapshot = ${JSON.stringify(snapshotOf({ policies: [plain] }))};
    const call = { method: "prompts/get", payload: { text: "{}", bytes: 2, rest: "" } };
    judgePolicy(snapshot.policies[0], call, { now: 0 }, snapshot);`;
  const cwd = new URL("../..", import.meta.url);
  const loaded = execFileSync(process.execPath, ["--input-type=module", "-e", script], { cwd, encoding: "utf8" });
  assert.match(loaded, /l7-payload/);
  assert.equal(/financial|regex-matcher|regular-expression/.exec(loaded)?.[0], undefined);
});
