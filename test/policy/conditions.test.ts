import assert from "node:assert/strict";
import { posix } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { hostWithin } from "../../policy/cel/hosts.ts";
import { pathWithin } from "../../policy/cel/paths.ts";
import { compileRuleSet } from "../../policy/compile/rule-set.ts";
import { isDeniedByName, judgePolicy } from "../../policy/gates/l7.ts";
import { policy, snapshotOf } from "../support/manifests.ts";
import { holds, stringOf } from "../support/property.ts";
import { effect, verdictOn, withRule } from "../support/policy-verdict.ts";

test("a rule that could never work, or whose cost is unbounded, is refused by name", () => {
  const refused = {
    "args.a ==": /syntax error at line 1/,
    "arguments.a == 1": /no variable 'arguments'/,
    "has(request.a)": /no variable 'request'/,
    "caller.name == 'x'": /caller has no field 'name'/,
    "caller['tennant'] == 'x'": /no field 'tennant'/,
    "'email' in caller": /no field 'email'/,
    "caller.id.first == 'x'": /caller.id has no fields/,
    "[caller][0].x": /name a field of caller/,
    "has(tool.description)": /tool has no field/,
    "tool.annotations.readonly": /no field 'readonly'/,
    "args.a.toLowerCase() == 'x'": /no function 'toLowerCase'; did you mean lowerAscii\?/,
    "args.a.subString(1) == 'x'": /did you mean substring\?/,
    "args.a.encrypt() == 'x'": /no function 'encrypt'$/,
    "args.a.split() == []": /is written _.split\(_\) or _.split\(_, _\)/,
    "args.a.format([1]) == 'x'": /literal string/,
    "relativePathWithin(args.a, '/data')": /use pathWithin/,
    "relativePathWithin(args.a, '../data')": /plain relative path/,
    "args.a.pathWithin('/d')": /is written pathWithin\(_, _\)/,
    "pathWithin(args.a, 'data')": /absolute path.*use relativePathWithin/,
    "hostWithin(args.a, '10.0.0.*')": /is not a host/,
    "hostWithin(args.a, ['https://example.com'])": /is not a host/,
    "hostWithin(args.a, args.b)": /literal strings/,
    "args.a.matches('(')": /missing closing/,
    "args.a.matches('(?=a)')": /regexp/,
    "args.a.matches('a{900}b{900}')": /over the limit/,
    "args.a.matches(args.b)": /literal string/,
    "args.a.all(x, x.all(y, y > 0))": /nested or chained/,
    "args.a.map(x, x + x).map(x, x + x) == []": /nested or chained/,
    "args.a.all(x, x in args.b)": /unbounded/,
    "args.a.all(x, args[x] == 1)": /unbounded/,
    "args.a.contains(args.b)": /unbounded/,
    "args.a.all(x, true) && x": /no variable 'x'/,
    "Thing{a: 1} == 1": /no type/,
    [`${"(".repeat(2000)}true${")".repeat(2000)}`]: /nested/,
  };
  for (const [when, message] of Object.entries(refused)) {
    const { problems }: any = compileRuleSet(withRule(when).spec);
    assert.deepEqual(problems?.[0].path, ["spec", "rules", 0, "when"], when);
    assert.match(problems[0].message, /^rule 'r': /);
    assert.match(problems[0].message, message);
  }
});

test("a rule sees the arguments, and one that fails at run time denies", () => {
  const effects = [{ a: 1 }, { a: 2 }, {}, { a: "1" }].map((args) => effect("!(args.a == 1)", args));
  assert.deepEqual(effects, ["allow", "deny", "deny", "deny"]);
  assert.equal(effect("args.a", { a: 0 }), "deny");
  assert.equal(effect("args.a", { a: false, constructor: 1, $typeName: "x" }), "allow");
  assert.equal(effect("pathWithin(args.a, '/d')", { a: 5 }), "deny");
  assert.equal(effect("args.a > 5", { a: 1 }, { isRounded: true }), "deny");
  assert.equal(effect("tool.name == 'x'", { a: 1 }, { isRounded: true }), "allow");
  assert.equal(effect("type(args.a) != string || args.a.matches('^(a+)+$')", { a: `${"a".repeat(5000)}!` }), "allow");
  const failed = verdictOn(withRule("int(args.a) > 5", { action: "RequireApproval" }), { a: "private words" });
  assert.deepEqual([failed.effect, failed.rule.field, failed.rule.pattern], ["deny", "rules", "r"]);
  assert.doesNotMatch(JSON.stringify(failed), /private/);
});

test("a list that is partly within passes no rule that it decides, however that is phrased", () => {
  const args = { paths: ["/d/a", "/d/keys/k"], urls: ["https://a.test", "https://b.test"] };
  for (const when of [
    "pathWithin(args.paths, '/d/keys')",
    "!['paths'].all(k, !pathWithin(args[k], '/d/keys'))",
    "pathWithin(args.paths, '/d/keys') ? true : false",
    "hostWithin(args.urls, 'b.test')",
  ]) {
    const { effect, reasons } = verdictOn(withRule(when, { action: "RequireApproval" }), args);
    assert.equal(effect, "deny", when);
    assert.match(reasons[1], /only partly within/);
  }
  assert.equal(
    verdictOn(withRule("!pathWithin(args.paths, '/d/keys')", { action: "RequireApproval" }), args).effect,
    "hold",
  );
  assert.equal(effect("!pathWithin(args.paths, '/d/keys') && !pathWithin(args.paths, '/d')", args), "allow");
});

test("a loop takes items up to its limit and no more", () => {
  const limits = {
    "args.a.exists(x, x > 1)": 10_000,
    "size(args.a.filter(x, x > 0)) == 0": 1000,
    "2.0 in args.a.map(x, x)": 1000,
  };
  for (const [when, limit] of Object.entries(limits)) {
    assert.equal(effect(when, { a: Array(limit).fill(1) }), "allow", when);
    assert.match(
      verdictOn(withRule(when), { a: Array(limit + 1).fill(1) }).reasons[1],
      new RegExp(`limit of ${limit} items`),
    );
  }
});

test("a key in another letter case than the rule's denies, even behind has()", () => {
  const dodges: [string, object][] = [
    ["has(args.path) && args.path == 'x'", { Path: "x" }],
    ["'force' in args", { FORCE: true }],
    ["has(args.paths)", { pathſ: [] }],
    ["has(args.options.force)", { options: { Force: true } }],
    ["args.edits.exists(e, has(e.path))", { edits: [{ PATH: "x" }] }],
    ["['from', 'to'].exists(k, k in args && args[k] == 'x')", { To: "x" }],
    ["args.exists(k, k == 'force' && args[k] == true)", { Force: true }],
  ];
  for (const [when, args] of dodges)
    assert.match(verdictOn(withRule(when), args).reasons[1], /only in letter case/, when);
  assert.equal(effect("args.path == 'x'", { path: "y", headers: { Path: "x" } }), "allow");
});

test("an anonymous caller has no id and no groups, and hints have MCP's defaults", () => {
  const caller = { id: "ci", issuer: "api-key", type: "service", groups: ["bots"] };
  const home = "!pathWithin(args.path, '/home/' + caller.id)";
  assert.equal(effect(home, { path: "/home/ci/a" }, { caller }), "allow");
  assert.equal(effect(home, { path: "/home/ci/a" }), "deny");
  assert.equal(effect("has(caller.id) || 'bots' in caller.groups", {}), "allow");
  assert.equal(effect("caller.groups.exists(g, g == args.team)", { team: "bots" }, { caller }), "deny");
  const destructive = (definition) => effect("tool.annotations.destructiveHint", {}, { definition });
  assert.equal(destructive({ name: "t", annotations: { destructiveHint: false } }), "allow");
  assert.equal(destructive({ name: "t" }), "deny");
  assert.equal(effect("tool.annotations.readOnlyHint", {}), "deny");
});

test("a rule covers only its tools, and a deny outranks a hold", () => {
  const rules = [
    { name: "ask", when: "args.n > 1", action: "RequireApproval" },
    { name: "stop", when: "args.n > 2", message: "Send less." },
    { name: "other", when: "true", tools: ["u"] },
  ];
  const resource = policy("p", { tools: { allow: ["t"] }, rules });
  assert.deepEqual(
    [1, 2, 3].map((n) => verdictOn(resource, { n }).effect),
    ["allow", "hold", "deny"],
  );
  assert.equal(verdictOn(resource, { n: 3 }).reasons.at(-1), "the call matched rule 'stop': Send less.");
});

test("the order, repeats and case of new rules leave no trace in the rule set", () => {
  const rules = ["a", "b"].map((name) => ({ name, when: "true", tools: ["x", "y"] }));
  const denying = (name, header, ...values) => ({ name, headers: { deny: [{ name: header, values }] } });
  const of = (spec) => compileRuleSet(policy("p", spec).spec);
  assert.deepEqual(
    of({ rules, upstreams: [denying("u", "Mcp-Param-A", "1", "2")], results: { secretPatterns: ["jwt", "aws-keys"] } }),
    of({
      rules: rules.map((rule) => ({ ...rule, when: "true\n", tools: ["y", "x", "y"] })).toReversed(),
      upstreams: [denying("u", "mcp-param-a", "2"), denying("v", "MCP-PARAM-A", "1", "2")],
      results: { secretPatterns: ["aws-keys", "jwt"], action: "Redact", exceptTools: [] },
    }),
  );
  assert.deepEqual(of({ rules: [], upstreams: [{ name: "u", headers: { deny: [] } }] }), of({}));
});

test("require.pinnedImage denies every call to a server whose image has no digest", () => {
  const snapshot = snapshotOf({ policies: [policy("p", { defaultAction: "Allow" })] });
  const bound = {
    ...snapshot.policies[0],
    ruleSet: { ...snapshot.policies[0].ruleSet, require: { pinnedImage: true as const } },
  };
  const unpinned = { ...snapshot, server: { ...snapshot.server, hasUnpinnedImage: true as const } };
  for (const call of [{ method: "tools/call", tool: "t" }, { method: "resources/read" }]) {
    assert.equal(judgePolicy(bound, call, { now: 0 }, snapshot).effect, "allow");
    const { effect, rule } = judgePolicy(bound, call, { now: 0 }, unpinned);
    assert.deepEqual([effect, rule.field], ["deny", "require.pinnedImage"]);
  }
  assert.deepEqual(
    [snapshot, unpinned].map((each) => isDeniedByName(bound, "t", each)),
    [false, true],
  );
});

test("pathWithin is true only for plain absolute paths under the directory", async () => {
  for (const path of ["/data", "/data/", "//data/./a", "/data/a..b", "/data/notes~", "/data/né 100%.txt"]) {
    assert.ok(pathWithin([path], "/data/"), path);
  }
  const outside = [
    "",
    "data/a",
    "~/data",
    "/data2",
    "/Data/a",
    "/data/../etc",
    "/data/a/../b",
    "/data/.. ",
    "/data/a\0",
  ];
  for (const path of [...outside, "/data/..\\etc", "/data/%2E%2e/etc", "/data/．．/etc", "file:///data/a"]) {
    assert.ok(!pathWithin([path], "/data"), path);
    assert.ok(!pathWithin(["/data/a", path], "/data"), path);
  }
  assert.ok(!pathWithin([], "/data"));

  const tails = stringOf(["/", "/", "..", ".", "data", "2", "a", "\\", " ", "%2e", "%2f", "~"], 8);
  const seen = new Set();
  await holds(
    fc.property(fc.constantFrom("/data", "/data/", "/", ""), tails, (head, tail) => {
      const path = head + tail;
      const isWithin = pathWithin([path], "/data");
      seen.add(isWithin);
      const readings = [path, path.trim(), decodeURIComponent(path), path.replaceAll("\\", "/")];
      const lands = readings.every((reading) => `${posix.resolve("/work", reading)}/`.startsWith("/data/"));
      assert.ok(/\.\.|[\\%]| $/.test(path) ? !isWithin || lands : (isWithin === true) === lands, path);
    }),
    3000,
  );
  assert.equal(seen.size, 3);
});

test("hostWithin is true only where URL parsers agree on a listed host", () => {
  const hosts = ["example.com", "*.Example.org", "192.0.2.1", "[2001:db8::1]"];
  const within = [
    "https://EXAMPLE.com./a@b?c",
    "http://a.b.example.org:8080",
    "wss://192.0.2.1/",
    "http://[2001:db8::1]/",
  ];
  for (const url of within) assert.ok(hostWithin([url], hosts), url);
  const others = `https://example.com@other.test https://u:p@example.com https://example.com.other.test
    https://notexample.com https://example.org https://.example.org https://example.com\\@other.test
    https://other.test#@example.com https://other.test/.example.org https:example.com https:///example.com
    //example.com example.com file://example.com/etc https://ex%61mple.com https://ｅxample.com https://example.com..
    http://3221225985 http://0xc0.0.2.1 http://192.0.513 http://192.0.2.01 https://example.com:80:other.test`;
  for (const url of [...others.split(/\s+/), "https://example.com\t.other.test", " https://example.com"]) {
    assert.ok(!hostWithin([url], hosts), url);
  }
  assert.equal(effect("!hostWithin(args.u, ['example.com', '*.example.org'])", { u: within.slice(0, 2) }), "allow");
  assert.equal(effect("!hostWithin(args.u, 'example.com')", { u: within.slice(0, 2) }), "deny");
});
