import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { payloadOf } from "../../lib/mcp/payload.ts";
import { judge } from "../../policy/judge.ts";
import { policy, server, snapshotOf } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { anyRules, GLOBS, TOOLS } from "../support/rules.ts";

const some = <T>(values: T[]) => fc.subarray(values, { minLength: 1 });
const narrow = fc.subarray(GLOBS.slice(1), { maxLength: 1 });
const partial = (model) => fc.record(model, { requiredKeys: [], noNullPrototype: true });

const anyScope = partial({ allow: some(GLOBS), deny: narrow, requireApproval: narrow });
const anyGrants = fc.array(fc.record({ subjects: some(["user:ci", "group:dba"]), allow: some(GLOBS) }), {
  maxLength: 2,
});
const anyBlock = partial({ tools: some(GLOBS), tenants: some(["acme", "globex"]), principals: some(["ci", "dba"]) });
const anyCondition = fc.record({
  name: fc.constant("condition"),
  when: fc.constantFrom("args.n > 1.0", "caller.tenant == 'acme'", "has(args.n)"),
  action: fc.constantFrom("Deny", "RequireApproval"),
});
const anyPolicy = fc
  .tuple(anyRules, fc.array(anyCondition, { maxLength: 1 }), fc.boolean())
  .map(([rules, conditions, isGuardrail]) => ({ rules: { ...rules, rules: conditions }, isGuardrail }));

const anyWorld = fc.record({
  policies: fc.array(anyPolicy, { maxLength: 2 }),
  access: partial({ own: anyScope, acme: anyScope, grants: anyGrants }),
  withdrawn: fc.subarray(TOOLS, { maxLength: 1 }),
  blocks: fc.array(anyBlock, { maxLength: 1 }),
});

const CALLERS = [undefined, { id: "ci", tenant: "acme", groups: [] }, { id: "dba", tenant: "globex", groups: ["dba"] }];
const CALLS = TOOLS.flatMap((tool) =>
  CALLERS.flatMap((caller) => [{}, { n: 1 }, { n: 2, pad: "x".repeat(20) }].map((args) => ({ tool, caller, args }))),
);
const LISTING = new Map(TOOLS.map((name) => [name, { name, inputSchema: { type: "object" } }]));
const STRICTNESS = { allow: 0, hold: 1, deny: 2 };

/** How strictly the world treats each of the calls. */
function strictnessIn({ policies, access: { own, acme, grants }, withdrawn, blocks }: any): number[] {
  const toolAccess = { ...own, ...(acme && { tenants: { acme } }), ...(grants && { grants }) };
  const all = policies.map(({ rules, isGuardrail }, index) => {
    const made = policy(`p${index}`, rules);
    return isGuardrail
      ? { ...made, kind: "MCPClusterEgressPolicy", metadata: { ...made.metadata, namespace: "" } }
      : made;
  });
  const snapshot = snapshotOf({
    servers: [server("files", { toolAccess, toolProjection: { withdrawn } })],
    policies: all.filter(({ kind }) => kind === "MCPEgressPolicy"),
    clusterPolicies: all.filter(({ kind }) => kind !== "MCPEgressPolicy"),
    blocks: blocks.map((spec, index) => ({
      kind: "MCPBlock",
      metadata: { name: `b${index}`, namespace: "team-a", uid: `b${index}`, generation: 1 },
      spec,
    })),
  });
  return CALLS.map(({ tool, caller, args }) => {
    const call: any = {
      method: "tools/call",
      tool,
      caller: caller && { ...caller, issuer: "test" },
      arguments: args,
      payload: payloadOf(JSON.stringify(args)),
    };
    return STRICTNESS[judge(snapshot, call, { now: 0, tool: LISTING.get(tool), listing: LISTING }).verdict.effect];
  });
}

const withPolicy = (world, added, mode) => ({
  ...world,
  policies: [...world.policies, { ...added, rules: { ...added.rules, mode } }],
});
const withDeny = (lists, glob) => ({ ...lists, deny: [...(lists?.deny ?? []), glob] });

const anyTightening: fc.Arbitrary<(world: any) => any> = fc.oneof(
  anyPolicy.map((added) => (world) => withPolicy(world, added, "Enforce")),
  anyBlock.map((block) => (world) => ({ ...world, blocks: [...world.blocks, block] })),
  fc.constantFrom(...TOOLS).map((tool) => (world) => ({ ...world, withdrawn: [...world.withdrawn, tool] })),
  fc.tuple(fc.constantFrom("own", "acme"), anyScope).map(([at, scope]) => (world) => ({
    ...world,
    access: { [at]: scope, ...world.access },
  })),
  anyGrants.map((grants) => (world) => ({ ...world, access: { grants, ...world.access } })),
  fc.tuple(fc.constantFrom("own", "acme"), fc.constantFrom(...GLOBS)).map(([at, glob]) => (world) => ({
    ...world,
    access: { ...world.access, [at]: withDeny(world.access[at], glob) },
  })),
  fc.constantFrom(...GLOBS).map((glob) => (world) => ({
    ...world,
    policies: world.policies.map((each) => ({
      ...each,
      rules: { ...each.rules, tools: withDeny(each.rules.tools, glob) },
    })),
  })),
);

test("adding a deny, a scope, a block or an Enforce policy never loosens a verdict", async () => {
  let tightened = 0;
  await holds(
    fc.property(anyWorld, anyTightening, (world, tighten) => {
      const [before, after] = [strictnessIn(world), strictnessIn(tighten(world))];
      assert.deepEqual(
        CALLS.filter((_call, index) => after[index] < before[index]),
        [],
      );
      if (after.some((strictness, index) => strictness > before[index])) tightened++;
    }),
    600,
  );
  assert.ok(tightened > 100, `only ${tightened} cases changed a verdict`);
});

test("a policy in Audit never changes an outcome", async () => {
  await holds(
    fc.property(anyWorld, anyPolicy, (world, added) =>
      assert.deepEqual(strictnessIn(withPolicy(world, added, "Audit")), strictnessIn(world)),
    ),
  );
});
