import assert from "node:assert/strict";
import { matchesGlob } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { isListed, judge } from "../../policy/judge.ts";
import { FAKE_SECRETS } from "../support/fake-secrets.ts";
import { judgeTool } from "../support/judging.ts";
import { policy, snapshotOf } from "../support/manifests.ts";
import { holds } from "../support/property.ts";
import { anyRules, TOOLS } from "../support/rules.ts";

const ARGUMENTS = ["{}", '{"text":"over sixteen bytes"}', JSON.stringify({ key: FAKE_SECRETS["aws-keys"] })];
const CALLS = TOOLS.flatMap((tool) => ARGUMENTS.map((text) => [tool, text] as const));

const stacks = fc.array(anyRules, { maxLength: 4 });
const stacked = (stack) => snapshotOf({ policies: stack.map((rules, index) => policy(`p${index}`, rules)) });

/** The precedence within one policy, as the manual states it. */
function expectedEffect({ tools, defaultAction, arguments: deny }, tool, text) {
  const named = (globs) => globs.some((glob) => matchesGlob(tool, glob));
  const tooLarge = deny.maxPayloadBytes > 0 && text.length > deny.maxPayloadBytes;
  const leaks = deny.secretPatterns.some((group) => text.includes(FAKE_SECRETS[group]));
  if (named(tools.deny) || tooLarge || leaks) return "deny";
  if (named(tools.requireApproval)) return "hold";
  return named(tools.allow) || defaultAction === "Allow" ? "allow" : "deny";
}

test("the strictest enforced answer wins, and names the first policy that gave it", async () => {
  await holds(
    fc.property(stacks, (stack) => {
      const snapshot = stacked(stack);
      for (const [tool, text] of CALLS) {
        const effects = stack.map((rules) => (rules.mode === "Enforce" ? expectedEffect(rules, tool, text) : "none"));
        const strictest = ["deny", "hold", "allow"].find((effect) => effects.includes(effect));
        const decider = strictest && snapshot.policies[effects.indexOf(strictest)];
        const { verdict } = judgeTool(snapshot, tool, text);
        assert.equal(verdict.effect, strictest ?? "allow");
        assert.equal(verdict.policyId, decider?.policyId);
        assert.equal(verdict.rule.source, decider?.source ?? `default:${stack.length ? "audit-only" : "no-policy"}`);
      }
    }),
  );
});

test("a policy in Audit reports exactly what it would have ruled in Enforce", async () => {
  await holds(
    fc.property(stacks, (stack) => {
      const snapshot = stacked(stack);
      for (const [tool, text] of CALLS) {
        const expected = stack
          .map((rules, index) => [`MCPEgressPolicy/team-a/p${index}`, expectedEffect(rules, tool, text)])
          .filter(([, effect], index) => stack[index].mode === "Audit" && effect !== "allow");
        const found = judgeTool(snapshot, tool, text).findings.map(({ rule, effect }) => [rule.source, effect]);
        assert.deepEqual(found, expected);
      }
    }),
  );
});

test("a tool is listed exactly when some call of it is not denied", async () => {
  await holds(
    fc.property(stacks, (stack) => {
      const snapshot = stacked(stack);
      return TOOLS.every(
        (tool) =>
          isListed(snapshot, { method: "tools/list", tool: tool }, { now: 0 }) ===
          (judgeTool(snapshot, tool).verdict.effect !== "deny"),
      );
    }),
  );
});

test("a verdict names the field and the pattern that decided", () => {
  const snapshot = stacked([
    {
      tools: { allow: ["*_file"], deny: ["delete_*"], requireApproval: ["write_*"] },
      arguments: { secretPatterns: ["aws-keys"], maxPayloadBytes: 40 },
    },
  ]);
  const rows = [
    ["read_file", "{}", { field: "tools.allow", pattern: "*_file" }],
    ["delete_file", ARGUMENTS[2], { field: "tools.deny", pattern: "delete_*" }],
    ["write_file", "{}", { field: "tools.requireApproval", pattern: "write_*" }],
    ["other", "{}", { field: "defaultAction" }],
    ["write_file", ARGUMENTS[2], { field: "arguments.deny.secretPatterns", pattern: "aws-keys" }],
    ["read_file", `{"a":"${"x".repeat(40)}"}`, { field: "arguments.deny.maxPayloadBytes", pattern: "40" }],
  ] as const;
  for (const [tool, text, rule] of rows) {
    assert.deepEqual(judgeTool(snapshot, tool, text).verdict.rule, { source: "MCPEgressPolicy/team-a/p0", ...rule });
  }
});

test("other methods answer to argument rules alone, and what cannot be inspected is denied", () => {
  const snapshot = stacked([{ tools: { deny: ["*"] }, arguments: { secretPatterns: ["jwt"] } }]);
  const effectOf = (payload) => judge(snapshot, { method: "prompts/get", payload }, { now: 0 }).verdict.effect;
  assert.equal(effectOf({ text: "{}", bytes: 2, rest: "" }), "allow");
  assert.equal(effectOf({ text: "{}", bytes: 2, rest: FAKE_SECRETS.jwt }), "deny");
  assert.equal(effectOf(undefined), "deny");
});
