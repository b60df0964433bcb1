import assert from "node:assert/strict";
import { test } from "node:test";
import * as fc from "fast-check";
import { parse } from "yaml";
import { policyText } from "../../cli/learn/policy-text.ts";
import { globList } from "../../policy/match/glob.ts";
import { folderOf, hangar, serverYaml } from "../support/cli/hangar.ts";
import { startRecordingServer } from "../support/recording-server.ts";
import { fileOf, logOf, policyOf, type Request, replayOf } from "../support/cli/replay-traffic.ts";

const NONE = { allow: [] };

test("a learned policy is valid, allows only what was allowed, and replays to no change", async (t) => {
  const odd = ["*", "a[b]?", "no", "1e3", 'x: "y" #z', "\u202egnp"];
  const many = Array.from({ length: 130 }, (_, at) => `tool_${at}`);
  const long = "*".repeat(100);
  const upstream = await startRecordingServer({ tools: [...odd, ...many, long, "delete_file"] });
  t.after(() => upstream.close());
  const servers = ["files", "other"].map((name) =>
    serverYaml(name, { mode: "remote", endpoint: upstream.url, promptAccess: NONE, resourceAccess: NONE }),
  );
  const old = policyOf("files", { upstreams: [{ name: "main", tools: { deny: ["delete_*"] } }] });
  const lines = await logOf(
    t,
    [...servers, old],
    [...[...odd, ...many, "delete_file"].map((tool): Request => ["files", tool]), ["other", "no"], ["other", long]],
  );

  const learned = hangar(["learn", "--mode", "Enforce", fileOf([...lines, ...lines])]);
  assert.equal(learned.status, 0, learned.stderr);
  assert.match(learned.stderr, /other.default does not allow the tool .* at most 256 characters/);
  assert.match(learned.stdout, /- tool_0 # 1 call\n/);
  assert.doesNotMatch(learned.stdout, /delete_file|\u202e/);
  const folder = folderOf({ "learned.yaml": learned.stdout, "servers.yaml": servers.join("---\n") });
  // A name with spaces looks like two that were joined by mistake.
  assert.match(
    hangar(["check", "-f", folder]).stdout,
    /^.*: warning: .*#z' is one item;.*\n4 resources valid, 1 warning\n$/,
  );
  const report = await replayOf([...servers, learned.stdout], lines);
  assert.deepEqual([report.unchanged, report.groups.map(({ tool }) => tool)], [138, [long]]);
});

test("a learned name is text in both versions of YAML, and matches itself alone", async () => {
  const name = fc.oneof(
    fc.string({ unit: "binary", minLength: 1 }),
    fc.string({ unit: fc.constantFrom(..."*?[]!-a\\\"'#: \n".split("")), minLength: 1 }),
    fc.constantFrom("y", "Off", "null", "~", "0x1f", "1_0", "2026-01-01", "<<", ".inf", "e1"),
  );
  const holds = fc.property(name, name, fc.constantFrom("1.1", "1.2"), (tool, other, version) => {
    const text = policyText("on.123", { tools: new Map([[tool, { calls: 1, isAlwaysHeld: true }]]) }, "Audit");
    const { metadata, spec } = parse(text, { version });
    assert.deepEqual([metadata.namespace, spec.targetRef.name], ["123", "on"]);
    const matches = globList(spec.upstreams[0].tools.requireApproval);
    assert.deepEqual([matches(tool) !== undefined, matches(other) !== undefined], [true, other === tool]);
  });
  await fc.assert(holds, { seed: 7, numRuns: 300 });
});

test("learn prints nothing without an allowed call, or with a wrong mode", () => {
  const [empty, wrong] = [hangar(["learn", "-"]), hangar(["learn", "--mode", "enforce", "-"])];
  assert.deepEqual([empty.status, empty.stdout, wrong.status, wrong.stdout], [1, "", 2, ""]);
});
