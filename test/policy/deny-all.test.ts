import assert from "node:assert/strict";
import { test } from "node:test";
import { MAX_POLICIES_PER_SERVER } from "../../policy/compile/size.ts";
import { isListed } from "../../policy/judge.ts";
import { judgeTool } from "../support/judging.ts";
import { group, policy, server, snapshotOf } from "../support/manifests.ts";

const open = (name, spec = {}, metadata = {}) => policy(name, { defaultAction: "Allow", ...spec }, metadata);
const broken = (name, mode) => open(name, { mode, tools: { deny: ["[z-a]"] } });
const requiring = (...requiredPolicies) => [server("files", { requiredPolicies })];
const namespace = (fields) => [{ name: "team-a", labels: {}, terminating: false, ...fields }];
const labelled = (value, name = "team-a") => namespace({ name, labels: { "mcp-hangar.io/enforce-egress": value } });
const many = (count, spec = {}) => Array.from({ length: count }, (_, index) => open(`p${index}`, spec));
const longGlobs = Array.from({ length: 128 }, (_, index) => String(index).padEnd(256, "x"));

const BY_REQUIRED = "deny MCPServer/team-a/files";
const BY_GUARD = "allow MCPEgressPolicy/team-a/guard";

const ROWS: [string, object, string][] = [
  ["no policy", {}, "allow default:no-policy"],
  ["a required policy is missing", { servers: requiring("guard") }, BY_REQUIRED],
  ["a required policy applies", { servers: requiring("guard"), policies: [open("guard")] }, BY_GUARD],
  ["one of two is missing", { servers: requiring("guard", "more"), policies: [open("guard")] }, BY_REQUIRED],
  [
    "a required policy targets another server",
    { servers: requiring("guard"), policies: [open("guard", { targetRef: { kind: "MCPServer", name: "db" } })] },
    BY_REQUIRED,
  ],
  [
    "a required policy's name is taken only in another namespace",
    { servers: requiring("guard"), policies: [open("guard", {}, { namespace: "team-b" })] },
    BY_REQUIRED,
  ],
  [
    "a required policy applies through a group",
    {
      servers: requiring("guard"),
      groups: [group("all", {})],
      policies: [open("guard", { targetRef: { kind: "MCPServerGroup", name: "all" } })],
    },
    BY_GUARD,
  ],
  [
    "a required policy is in Audit",
    { servers: requiring("guard"), policies: [open("guard", { mode: "Audit" })] },
    "allow default:audit-only",
  ],
  [
    "a required policy in Audit never compiled",
    { servers: requiring("guard"), policies: [broken("guard", "Audit")] },
    BY_REQUIRED,
  ],
  [
    "a policy in Enforce never compiled",
    { policies: [open("guard"), broken("bad", "Enforce")] },
    "deny MCPEgressPolicy/team-a/bad",
  ],
  ["a policy in Audit never compiled", { policies: [open("guard"), broken("bad", "Audit")] }, BY_GUARD],
  ["enforce-egress with no policy", { namespaces: labelled("true") }, "deny default:enforce-egress"],
  [
    "enforce-egress with only a policy in Audit",
    { namespaces: labelled("true"), policies: [open("guard", { mode: "Audit" })] },
    "deny default:enforce-egress",
  ],
  ["enforce-egress with a policy in Enforce", { namespaces: labelled("true"), policies: [open("guard")] }, BY_GUARD],
  ["enforce-egress set to false", { namespaces: labelled("false") }, "allow default:no-policy"],
  ["enforce-egress on another namespace", { namespaces: labelled("true", "team-b") }, "allow default:no-policy"],
  ["a terminating namespace", { namespaces: namespace({ terminating: true }) }, "deny default:namespace-terminating"],
  [
    "a terminating namespace that still has one of its policies",
    { namespaces: namespace({ terminating: true }), policies: [open("guard")] },
    "deny default:namespace-terminating",
  ],
  ["as many policies as fit", { policies: many(MAX_POLICIES_PER_SERVER) }, "allow MCPEgressPolicy/team-a/p0"],
  ["one policy too many", { policies: many(MAX_POLICIES_PER_SERVER + 1) }, "deny default:snapshot-too-large"],
  [
    "too many bytes of rules",
    { policies: many(24, { tools: { allow: longGlobs } }) },
    "deny default:snapshot-too-large",
  ],
];

for (const [situation, resources, expected] of ROWS) {
  test(`${situation}: ${expected}`, () => {
    const snapshot = snapshotOf(resources);
    const { effect, rule } = judgeTool(snapshot, "read_file").verdict;
    assert.equal(`${effect} ${rule.source}`, expected);
    assert.equal(isListed(snapshot, { method: "tools/list", tool: "read_file" }, { now: 0 }), effect === "allow");
  });
}

test("a closed server gives every cause", () => {
  const snapshot = snapshotOf({ servers: requiring("b", "a", "b"), namespaces: labelled("true") });
  assert.deepEqual(judgeTool(snapshot, "read_file").verdict, {
    effect: "deny",
    gate: "snapshot",
    rule: { source: "MCPServer/team-a/files", field: "requiredPolicies", pattern: "a" },
    reasons: [
      "required policy 'a' is missing or does not target this server",
      "required policy 'b' is missing or does not target this server",
      "namespace 'team-a' requires a policy in Enforce mode, and none applies to this server",
    ],
  });
});
