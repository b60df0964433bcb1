import assert from "node:assert/strict";
import { test } from "node:test";
import { formatFinding, isError } from "../../../cli/manifests/finding.ts";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { folderOf, hangar } from "../../support/cli/hangar.ts";
import { ADMITTED, CLOSING, policy, REFUSED, server } from "../../support/cli/mistakes.ts";

const findingsOf = (text: string) => loadManifests({ texts: new Map([["m.yaml", text]]), findings: [] }).findings;

test("each mistake that would open something is one error, which names its field and what to write", () => {
  for (const [text, field, advice] of [...REFUSED, ...CLOSING]) {
    const findings = findingsOf(text);
    assert.deepEqual(findings.map(isError), [true], `${text}${findings.map(formatFinding).join("\n")}`);
    assert.ok(findings[0].field?.startsWith(`spec.${field}`), formatFinding(findings[0]));
    assert.match(findings[0].message, advice);
    assert.ok(findings[0].line! > 4);
  }
});

test("what only looks like a mistake, or only closes something, is no error", () => {
  for (const text of ADMITTED) assert.deepEqual(findingsOf(text).filter(isError), [], text);
});

test("no command serves or passes a server whose auth is commented out", () => {
  const table = "apiVersion: mcp-hangar.io/v1alpha2\nkind: PolicyTest\nserver: files\ntests:\n";
  const folder = folderOf({
    "m.yaml": server("auth:\n  #  apiKeys: []"),
    "m.yaml.test": `${table}  - {name: a, call: {tool: a}, expect: allow}\n`,
  });
  for (const command of ["check", "test", "run"]) {
    const { status, stdout, stderr } = hangar([command, "-f", "."], folder);
    assert.equal(status, 1, command);
    assert.match(stdout + stderr, /m.yaml:7: error: spec.auth: has no value/);
  }
});

test("a null that only kubectl's annotation holds is an error in what kubectl get prints", () => {
  const applied = (spec: string) =>
    server(spec).replace(
      "name: files",
      `name: files, annotations: {kubectl.kubernetes.io/last-applied-configuration: '{"spec":{"auth":null}}'}`,
    );
  assert.match(findingsOf(applied("")).map(formatFinding).join(), /error: spec.auth: as last applied by kubectl/);
  assert.deepEqual(findingsOf(applied("auth: {allowAnonymous: true}")), []);
});

test("name.* is an error where only its reading as a regular expression matches a known tool", () => {
  const check = (tool: string) => {
    const known = server(`capabilities: {tools: {expectedTools: [${tool}]}}`);
    const denying = policy("upstreams: [{name: a, tools: {deny: [delete.*]}}]");
    return hangar(["check", "-f", "-"], undefined, `${known}---\n${denying}`);
  };
  const { status, stdout } = check("delete_file");
  assert.equal(status, 1);
  assert.match(stdout, /error: .*not a regular expression; write 'delete\*'/);
  assert.equal(check("delete.file").status, 0);
});

test("require lets only those calls pass for which it holds", () => {
  const rules = `defaultAction: Allow
  rules:
    - {name: drafts, tools: [write], require: "pathWithin(args.path, '/drafts') // no others\\n"}
    - {name: small, tools: [pay], require: args.n < 5, action: RequireApproval}`;
  const calls = [
    ["write", "{path: /drafts/a}", "allow"],
    ["write", "{path: /etc/a}", "deny"],
    ["write", "{path: /drafts/../a}", "deny"],
    ["write", "{path: [/drafts/a, /a]}", "deny"],
    ["write", "{}", "deny"],
    ["pay", "{n: 1}", "allow"],
    ["pay", "{n: 9}", "hold"],
  ];
  const tests = calls.map(
    ([tool, args, expect], at) => `  - {name: t${at}, call: {tool: ${tool}, arguments: ${args}}, expect: ${expect}}\n`,
  );
  const folder = folderOf({
    "m.yaml": `${server("")}---\n${policy(rules)}`,
    "m.yaml.test": `apiVersion: mcp-hangar.io/v1alpha2\nkind: PolicyTest\nserver: files\ntests:\n${tests.join("")}`,
  });
  assert.match(hangar(["test", "-f", "."], folder).stdout, /7 tests passed, 0 failed/);
  const [unbalanced] = findingsOf(policy("rules: [{name: r, require: 'true) || (true'}]")).filter(isError);
  assert.match(formatFinding(unbalanced), /spec.rules\[0\].require: rule 'r': syntax error/);
});
