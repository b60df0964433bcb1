import assert from "node:assert/strict";
import { test } from "node:test";
import { parse } from "yaml";
import { compileRuleSet } from "../../policy/compile/rule-set.ts";
import { contentId } from "../../policy/hash.ts";
import { CLOSING } from "../support/cli/mistakes.ts";
import { compiled, group, mcpGateway, policy, server, snapshotOf } from "../support/manifests.ts";

const bare = (mode: string) => policy("p", { mode, rules: [{ name: "r", when: "pathWithin(args.path, '/data')" }] });
const appliedAs = (spec: object) => ({
  annotations: { "kubectl.kubernetes.io/last-applied-configuration": JSON.stringify({ spec }) },
});

test("a mistake that the API server admits closes the server", () => {
  for (const [text] of CLOSING) {
    const { kind, spec } = parse(text);
    const resources = kind === "MCPServer" ? { servers: [server("files", spec)] } : { policies: [policy("p", spec)] };
    assert.match(snapshotOf(resources).closures[0]?.reason, /must be corrected/, text);
  }
});

test("the rule set that an earlier release made of a mistake keeps its id, and is not served", () => {
  const resource = bare("Enforce");
  const { ruleSet }: any = compileRuleSet(resource.spec);
  const { uid, generation } = resource.metadata;
  const stored = { source: "MCPEgressPolicy/team-a/p", uid, generation, policyId: contentId(ruleSet), ruleSet };
  const { policies, closures } = snapshotOf({ policies: [resource], lastGood: [stored] });
  assert.deepEqual([policies, closures.length], [[stored], 1]);
  assert.deepEqual(snapshotOf({ policies: [bare("Audit")] }).closures, []);
});

test("a policy whose rules were null never becomes the last good one, even after a restart", () => {
  const mistaken = compiled({ policies: [policy("p", {}, appliedAs({ rules: null }))] });
  const broken = policy("p", { rules: [{ name: "r", when: "args.a ==" }] }, { generation: 2 });
  for (const previous of [mistaken, { ...mistaken, policies: new Map() }])
    assert.match(snapshotOf({ policies: [broken] }, previous).closures[0].reason, /has no earlier rule set/);
});

test("a group that selects everything by a null closes what its policy would have opened", () => {
  const policies = [policy("p", { targetRef: { kind: "MCPServerGroup", name: "g" } })];
  const before = compiled({ policies, groups: [group("g", {})] });
  const groups = [group("g", {}, appliedAs({ selector: { matchLabels: null } }))];
  assert.equal(snapshotOf({ policies, groups }, before).closures.length, 1);
});

test("an annotation that is malformed, or that the spec has outgrown, closes nothing", () => {
  const annotated = (text: string) => ({ annotations: { "kubectl.kubernetes.io/last-applied-configuration": text } });
  for (const text of ["{", "null", '{"spec":null}', '{"spec":{"auth":null,"rateLimits":[{"burst":null}],"x":null}}']) {
    const servers = [server("files", { auth: { allowAnonymous: true } }, annotated(text))];
    assert.deepEqual(snapshotOf({ servers }).closures, [], text);
  }
});

test("an MCPGateway whose auth was null denies every call", () => {
  const gateways = [mcpGateway("door", {}, appliedAs({ auth: null }))];
  assert.match(snapshotOf({ servers: [], gateways }).closures[0].reason, /spec.auth: as last applied/);
});
