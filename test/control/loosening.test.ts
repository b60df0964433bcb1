import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { mayLoosen } from "../../control/loosening.ts";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { judge } from "../../policy/judge.ts";
import type { Snapshot } from "../../policy/snapshot.ts";
import { policy, server, snapshotOf } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { anyRules, GLOBS, TOOLS } from "../support/rules.ts";
import { controlOver } from "../support/tokens.ts";

const block = (name: string, spec: object = {}): any => ({
  kind: "MCPBlock",
  metadata: { name, namespace: "team-a", uid: name, generation: 1 },
  spec,
});

test("a field that it has never heard of may loosen when it comes, changes or goes", () => {
  const plain = snapshotOf({});
  const places = [
    (value) => ({ ...plain, shares: value }),
    (value) => ({ ...plain, settings: { ...plain.settings, shares: value } }),
    (value) => ({ ...plain, server: { ...plain.server, shares: value } }),
  ];
  for (const holding of places) {
    assert.ok(mayLoosen(plain, holding({ calls: 1 })));
    assert.ok(mayLoosen(holding({ calls: 1 }), holding({ calls: 2 })));
    assert.ok(mayLoosen(holding({ calls: 1 }), plain));
    assert.ok(!mayLoosen(holding({ calls: 1 }), holding({ calls: 1 })));
    // A snapshot that is read back from the store has no field that was undefined.
    assert.ok(!mayLoosen(plain, holding(undefined)));
  }
});

test("issuers' new keys wait for no confirmation", () => {
  const withKey = (kid: string) => ({ ...snapshotOf({}), tokenKeys: { issuers: [{ issuer: "a", keys: [{ kid }] }] } });
  assert.ok(!mayLoosen(withKey("old"), withKey("new")));
});

test("a block takes effect at once, even beside an edit that waits for the cache", async (t) => {
  const { control, state, store, published } = controlOver(t, { servers: [server()] });
  await control.compiler.refresh();
  const isCurrent = t.mock.method(store, "isCurrent", async () => false);
  const inForce = () => published.at(-1).snapshot;
  const { settings } = inForce();

  state.blocks = [block("a")];
  await control.compiler.refresh();
  assert.deepEqual([inForce().blocks.length, isCurrent.mock.callCount()], [1, 0]);

  state.blocks = [block("a"), block("b")];
  state.servers = [server("files", { gateway: { maxSessions: 20_000 } })];
  await control.compiler.refresh();
  assert.deepEqual([inForce().blocks.length, inForce().settings], [2, settings]);
});

const some = <T>(values: T[]) => fc.subarray(values, { minLength: 1 });
const maybe = <T>(arbitrary: fc.Arbitrary<T>) => fc.option(arbitrary, { nil: undefined, freq: 2 });
const partial = (model) => fc.record(model, { requiredKeys: [], noNullPrototype: true });
const anyBlock = partial({ tools: some(GLOBS), tenants: some(["acme"]), principals: some(["ci", "dba"]) });
const anyScope = partial({ allow: some(GLOBS), deny: some(GLOBS.slice(1)) });

/** Each is one thing that a person can edit. */
const PARTS = {
  first: maybe(anyRules),
  second: maybe(anyRules),
  needsPinnedImage: fc.boolean(),
  image: fc.constantFrom("registry.example/files:1", `registry.example/files@sha256:${"0".repeat(64)}`),
  toolAccess: maybe(anyScope),
  promptAccess: maybe(anyScope),
  maxStaleness: maybe(fc.constantFrom("1m", "1h")),
  requiredPolicies: fc.constantFrom([], [], [], ["first"]),
  oneBlock: maybe(anyBlock),
  otherBlock: maybe(anyBlock),
};
const anyEdit = fc.oneof(...Object.entries(PARTS).map(([part, value]) => fc.tuple(fc.constant(part), value)));

function compileWorld({ first, second, needsPinnedImage, maxStaleness, oneBlock, otherBlock, ...spec }: any): Snapshot {
  const present = (parts: object) => Object.entries(parts).filter(([, value]) => value);
  const pinning = needsPinnedImage && { defaultAction: "Allow", require: { pinnedImage: true } };
  return snapshotOf({
    servers: [server("files", { ...spec, gateway: { maxStaleness } })],
    policies: present({ first, second, pinning }).map(([name, rules]) => policy(name, rules)),
    blocks: present({ oneBlock, otherBlock }).map(([name, blockSpec]) => block(name, blockSpec)),
  });
}

const CALLERS = [undefined, { id: "ci", tenant: "acme" }, { id: "dba" }];
const CALLS: any[] = TOOLS.flatMap((name) => [
  { method: "tools/call", tool: name },
  { method: "prompts/get", prompt: name },
]).flatMap((call) =>
  CALLERS.map((caller) => ({
    ...call,
    caller: caller && { ...caller, issuer: "test", groups: [] },
    arguments: { n: 1 },
    payload: payloadOf('{"n":1}'),
  })),
);
const LISTING = new Map(TOOLS.map((name) => [name, { name, inputSchema: { type: "object" } }]));
const STRICTNESS = { allow: 0, hold: 1, deny: 2 };

/** How strictly each call is treated, by a sidecar that is connected and by one that was cut off ten minutes ago. */
function strictnessUnder(snapshot: Snapshot): number[] {
  return [undefined, 0].flatMap((disconnectedSince) =>
    CALLS.map((call) => {
      const facts = { now: 600_000, disconnectedSince, tool: LISTING.get(call.tool), listing: LISTING };
      return STRICTNESS[judge(snapshot, call, facts).verdict.effect];
    }),
  );
}

test("a change that it calls no loosening never allows what was denied or held", async () => {
  const seen = { tightened: 0, loosened: 0 };
  await holds(
    fc.property(fc.record(PARTS), fc.array(anyEdit, { minLength: 1, maxLength: 2 }), (world, edits) => {
      const [one, other] = [world, { ...world, ...Object.fromEntries(edits) }].map(compileWorld);
      for (const [previous, next] of [
        [one, other],
        [other, one],
      ]) {
        const [before, after] = [previous, next].map(strictnessUnder);
        const isLooser = after.some((strictness, index) => strictness < before[index]);
        if (isLooser) {
          assert.ok(mayLoosen(previous, next));
          seen.loosened++;
        } else if (!mayLoosen(previous, next) && after.some((strictness, index) => strictness > before[index]))
          seen.tightened++;
      }
    }),
    1500,
  );
  assert.ok(seen.tightened > 50 && seen.loosened > 50, `too few cases changed a verdict: ${JSON.stringify(seen)}`);
});
