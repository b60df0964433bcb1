import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import * as fc from "fast-check";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { ruleWarnings } from "../../../cli/manifests/rule-checks.ts";
import { globList, widerGlobIn } from "../../../policy/match/glob.ts";
import { folderOf, hangar, manifestYaml, policyYaml, serverYaml } from "../../support/cli/hangar.ts";
import { holds, stringOf } from "../../support/property.ts";

const server = (spec = {}, name = "files") => serverYaml(name, { mode: "container", image: "any:1", ...spec });
const policy = (tools: object, spec = {}, name = "files") =>
  manifestYaml("MCPEgressPolicy", name, {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name: "files" },
    upstreams: [{ name: "a", tools }],
    ...spec,
  });
const guardrail = (mode: string) =>
  manifestYaml("MCPClusterEgressPolicy", "floor", { mode, upstreams: [{ name: "a", tools: { deny: ["drop_*"] } }] });
function warned(...documents: string[]) {
  const { set, findings } = loadManifests({ texts: new Map([["m.yaml", documents.join("---\n")]]), findings: [] });
  assert.deepEqual(findings, []);
  return ruleWarnings(set, new Map()).map(({ message }) =>
    /'(.*?)' (is shadowed|matches no)/.exec(message)!.slice(1).join(" "),
  );
}

test("a rule is shadowed only if a stronger one takes all of its tools", () => {
  const tools = {
    allow: ["*", "drop_table", "pay", "d*"],
    requireApproval: ["pay*", "drop_?"],
    deny: ["drop_*", "drop_x"],
  };
  const rules = [{ name: "r", tools: ["drop_all", "pay"], when: "args.a == 1" }];
  assert.deepEqual(
    warned(server(), policy(tools, { rules })),
    ["drop_table", "pay", "drop_?", "drop_all"].map((glob) => `${glob} is shadowed`),
  );
  const tenants = { a: { allow: ["drop_a", "read"] }, b: { deny: ["read"] } };
  assert.deepEqual(warned(server({ toolAccess: { allow: ["read"], deny: ["drop_*"], tenants } })), [
    "drop_a is shadowed",
  ]);
});

test("another policy shadows a rule only when both are enforced", () => {
  const tools = { allow: ["drop_table"] };
  assert.deepEqual(warned(server(), policy(tools), guardrail("Enforce")), ["drop_table is shadowed"]);
  assert.deepEqual(warned(server(), policy(tools), guardrail("Audit")), []);
  assert.deepEqual(warned(server(), policy(tools, { mode: "Audit" }), guardrail("Enforce")), []);
});

test("a glob is held only against a complete list of tools", () => {
  const rules = policy({ allow: ["read_*", "raed_*"], deny: ["move_*"] });
  const expected = server({ capabilities: { tools: { expectedTools: ["read_file"] } } });
  const pins = { read_file: "a".repeat(64) };
  assert.deepEqual(warned(expected, rules, guardrail("Enforce")), ["move_* matches no", "raed_* matches no"]);
  assert.deepEqual(warned(server({ toolProjection: { pins, unpinned: "Block" } }), rules), ["raed_* matches no"]);
  assert.deepEqual(warned(server({ toolProjection: { pins } }), rules), []);
  const group = manifestYaml("MCPServerGroup", "all", { selector: {} });
  const ofGroup = policy({ allow: ["other"] }, { targetRef: { kind: "MCPServerGroup", name: "all" } });
  assert.deepEqual(warned(expected, group, ofGroup), ["other matches no"]);
  assert.deepEqual(warned(expected, server({}, "unknown"), group, ofGroup), []);
});

test("hangar check warns by a file of definitions and of a missing target, and still exits 0", () => {
  const tools = folderOf({
    "all.json": '{"tools":[{"name":"move_file"}]}',
    "page.json": '{"tools":[],"nextCursor":"2"}',
  });
  const folder = folderOf({
    "s.yaml": server(),
    "p.yaml": policyYaml("files", "mvoe_file"),
    "q.yaml": policyYaml("filez", "a"),
  });
  const check = (file: string) => hangar(["check", "-f", ".", "--tools", `files=${join(tools, file)}`], folder);
  const { status, stdout } = check("all.json");
  assert.equal(status, 0);
  assert.match(
    stdout,
    /^p.yaml:13: warning: .*'mvoe_file' matches no known tool of files.default; did you mean 'move_file'/m,
  );
  assert.match(stdout, /^q.yaml:7: warning: .*no MCPServer "filez"/m);
  assert.equal(check("page.json").status, 2);
});

test("a glob that is called wider matches every name that the narrower does", async () => {
  const glob = stringOf(["a", "b", "*", "?", "[ab]", "[!a]", "[a-c]", "[!bc]"], 3);
  const grow = (stems: string[]) => stems.flatMap((stem) => ["a", "b", "c", "d"].map((letter) => stem + letter));
  const names = [[""], grow([""]), grow(grow([""])), grow(grow(grow([""]))), grow(grow(grow(grow([""]))))].flat();
  let found = 0;
  await holds(
    fc.property(glob, glob, (outer, inner) => {
      if (widerGlobIn([outer])(inner) === undefined) return;
      if (outer !== inner) found++;
      const [wide, narrow] = [globList([outer]), globList([inner])];
      assert.deepEqual(
        names.filter((name) => narrow(name) !== undefined && wide(name) === undefined),
        [],
      );
    }),
    3000,
  );
  assert.ok(found > 100);
});
