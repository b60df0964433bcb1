import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { judgePolicy } from "../../policy/gates/l7.ts";
import { guardedMock } from "../support/gateway.ts";
import { policy, snapshotOf } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { toolCall } from "../support/raw-client.ts";

const KINDS = [
  {
    call: (value: string) => `pathWithin(${value}, '/etc')`,
    inside: "/etc/passwd",
    outside: "/data/a",
    unreadable: [
      "/data/../etc/passwd",
      "etc/passwd",
      "~/a",
      "",
      "file:///etc/a",
      "/data\\..\\etc",
      "/data/%2e%2e/etc",
      "/%65tc/passwd",
      "/ETC/passwd",
      "/ｅtc/passwd",
      "/etc ",
      "/etc./passwd",
      "/data/%ef%bc%8e%ef%bc%8e/etc",
    ],
  },
  {
    call: (value: string) => `hostWithin(${value}, ['in.test', '192.0.2.1'])`,
    inside: "https://in.test/a",
    outside: "https://out.test/a",
    unreadable: [
      "https://u@in.test",
      "in.test",
      "https:in.test",
      "ftp://in.test",
      "https://%69n.test",
      " https://in.test",
      "http://0xc0.0.2.1",
      "http://[::ffff:c000:201]",
      "https://out.test\\@in.test",
    ],
  },
];

function effect(rule: object, args: object): string {
  const snapshot = snapshotOf({ policies: [policy("p", { defaultAction: "Allow", rules: [{ name: "r", ...rule }] })] });
  const call = { method: "tools/call", tool: "t", arguments: args as any, payload: payloadOf(JSON.stringify(args)) };
  return judgePolicy(snapshot.policies[0], call, { now: 0 }, snapshot).effect;
}

/** Ways to put a condition inside a larger one. `other` is a second call, on a value that can be read. */
const WRAPPERS: ((inner: string, other: string) => string)[] = [
  (inner) => `!(${inner})`,
  (inner) => `(${inner}) == false`,
  (inner) => `(${inner}) || true`,
  (inner) => `(${inner}) && false`,
  (inner) => `(${inner}) ? true : false`,
  (inner) => `has(args.value) ? (${inner}) : false`,
  (inner) => `false in [${inner}]`,
  (inner, other) => `${other} || (${inner})`,
  (inner, other) => `${other} && (${inner})`,
];

test("a value that cannot be read for certain denies, whichever way the rule is put", async () => {
  const forms = (call: (value: string) => string) => [
    call("args.value"),
    call("args.list"),
    `args.list.exists(v, ${call("v")})`,
    `args.list.all(v, ${call("v")})`,
    `args.list.exists_one(v, ${call("v")})`,
    `size(args.list.filter(v, ${call("v")})) > 0`,
    `['other', 'value'].exists(k, k in args && ${call("args[k]")})`,
  ];
  const seen = new Set<string>();
  for (const { call, inside, outside, unreadable } of KINDS) {
    const cases = fc.record({
      form: fc.constantFrom(...forms(call)),
      wrappers: fc.array(fc.constantFrom(...WRAPPERS), { maxLength: 3 }),
      action: fc.constantFrom("Deny", "RequireApproval"),
      other: fc.constantFrom(inside, outside),
      value: fc.constantFrom(...unreadable),
      isFirst: fc.boolean(),
    });
    await holds(
      fc.property(cases, ({ form, wrappers, action, other, value, isFirst }) => {
        const when = `has(args.value) && (${wrappers.reduce((inner, wrap) => wrap(inner, call("args.other")), form)})`;
        const judge = (each: string) =>
          effect({ when, action }, { other, value: each, list: isFirst ? [each, other] : [other, each] });
        assert.equal(judge(value), "deny", when);
        seen.add(judge(other));
      }),
      400,
    );
  }
  assert.deepEqual([...seen].sort(), ["allow", "deny", "hold"]);
});

test("an empty list denies, and a test that comes first keeps a value from being read", () => {
  assert.equal(effect({ when: "pathWithin(args.paths, '/etc') == true" }, { paths: [] }), "deny");
  const when = "args.kind == 'file' && (pathWithin(args.to, '/etc') || pathWithin(args.to, '/root'))";
  assert.equal(effect({ when }, { kind: "url", to: "https://example.com" }), "allow");
  assert.equal(effect({ when }, { kind: "file", to: "/data/né 100%.txt" }), "allow");
  assert.equal(effect({ when }, { kind: "file", to: "https://example.com" }), "deny");
});

test("a path that climbs into a closed folder never reaches the server", async (t) => {
  const rules = [{ name: "no-etc", when: "has(args.path) && pathWithin(args.path, '/etc')", message: "Stay out." }];
  const { client, server } = await guardedMock(t, { policies: [policy("p", { defaultAction: "Allow", rules })] });
  const { message } = await client.send(toolCall("echo", { path: "/data/../etc/passwd" }));
  assert.match(message.result.content[0].text, /rule 'no-etc' could not be evaluated: a path cannot be read.*Stay out/);
  assert.deepEqual(server.toolCalls, []);
  await client.send(toolCall("echo", { path: "/data/a" }));
  assert.equal(server.toolCalls.length, 1);
});
