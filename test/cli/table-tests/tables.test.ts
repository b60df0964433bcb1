import assert from "node:assert/strict";
import { join } from "node:path";
import { test } from "node:test";
import { loadManifests } from "../../../cli/manifests/load.ts";
import { readTests } from "../../../cli/table-tests/read.ts";
import { digestOf } from "../../../policy/match/digest.ts";
import { folderOf, hangar, manifestYaml, policyYaml, ROOT, serverYaml } from "../../support/cli/hangar.ts";
import { AUTH } from "../../support/cli/replay-traffic.ts";

const server = (spec = {}) => serverYaml("files", { mode: "container", image: "any:1", ...spec });
const policy = (spec: object) =>
  manifestYaml("MCPEgressPolicy", "files", {
    mode: "Enforce",
    targetRef: { kind: "MCPServer", name: "files" },
    ...spec,
  });
const HEAD = "apiVersion: mcp-hangar.io/v1alpha2\nkind: PolicyTest\nserver: files\ntests:\n";
const table = (...rows: string[]) => HEAD + rows.map((row, index) => `  - {name: t${index}, ${row}}\n`).join("");
const load = (text: string) => loadManifests({ texts: new Map([["m.yaml", text]]), findings: [] });
function report(folder: string, ...flags: string[]) {
  const { stdout, status } = hangar(["test", "-f", ".", "-o", "json", ...flags], folder);
  const json = JSON.parse(stdout);
  return { ...json, status, statuses: json.tests.map((result) => result.status) };
}

test("the example passes, and names the rules that no test reached", () => {
  const { status, stdout } = hangar(["test", "-f", "examples/quickstart"], ROOT);
  assert.equal(status, 0, stdout);
  const unreached = (line: number, rule: string) =>
    `examples/quickstart/policy.yaml:${line}: not reached: MCPEgressPolicy/default/files arguments.deny.${rule}`;
  assert.deepEqual(stdout.trimEnd().split("\n"), [
    unreached(19, "secretPatterns 'github-tokens'"),
    unreached(19, "secretPatterns 'pem-blocks'"),
    unreached(20, "maxPayloadBytes '65536'"),
    "6 tests passed, 0 failed; 6 of 9 rules reached",
  ]);
});

test("a failure shows the deciding rule and its line, and the right verdict by another rule fails", () => {
  const rows = table(
    "call: {tool: move_file}, expect: allow",
    "call: {tool: move_file}, expect: deny, rule: {field: rules}",
  );
  const folder = folderOf({
    "s.yaml": server(),
    "p.yaml": policyYaml("files", "move_*"),
    "p.yaml.test": `\uFEFF${rows.replaceAll("\n", "\r\n")}---\r\n`,
  });
  const { status, stdout } = hangar(["test", "-f", "."], folder);
  const why = [
    "  rule: MCPEgressPolicy/default/files tools.deny 'move_*' (p.yaml:13)",
    "  reason: tool 'move_file' matched a deny rule",
  ];
  assert.deepEqual(stdout.trimEnd().split("\n"), [
    "p.yaml.test:5: FAIL: t0",
    "  expected allow, got deny",
    ...why,
    "p.yaml.test:6: FAIL: t1",
    "  expected deny by rules, got deny",
    ...why,
    "p.yaml:8: not reached: MCPEgressPolicy/default/files defaultAction",
    "0 tests passed, 2 failed; 1 of 2 rules reached",
  ]);
  assert.equal(status, 1);
});

test("callers, conditions, holds, prompts and resources are judged, and Audit counts only when asked", () => {
  const folder = folderOf({
    "s.yaml": server({
      auth: { ...AUTH, allowAnonymous: true },
      toolAccess: { tenants: { acme: { deny: ["write_*"] } } },
      promptAccess: { deny: ["leak"] },
      resourceAccess: { deny: ["file:///etc/*"] },
    }),
    "p.yaml": policy({
      mode: "Audit",
      upstreams: [{ name: "a", tools: { allow: ["read_*", "read_file", "write_*"], requireApproval: ["pay"] } }],
      rules: [{ name: "far", tools: ["read_*"], when: "args.y > 5 && !('sre' in caller.groups)" }],
    }),
    "tests.yaml": table(
      "caller: {id: a, tenant: acme}, call: {tool: write_file}, expect: deny",
      "call: {prompt: leak}, expect: deny",
      "call: {resource: 'file:///etc/hosts'}, expect: deny",
      "caller: {id: a, groups: [sre]}, call: {tool: read_file, arguments: {y: 6}}, expect: allow",
      "caller: {id: a}, call: {tool: read_file, arguments: {y: 6}}, expect: deny, rule: {pattern: far}",
      "call: {tool: pay}, expect: hold",
    ),
  });
  assert.deepEqual(report(folder).statuses, ["passed", "passed", "passed", "passed", "failed", "failed"]);
  const { status, unreached } = report(folder, "--as-enforced");
  assert.equal(status, 0);
  assert.deepEqual(
    unreached.map(({ field, pattern }) => pattern ?? field),
    ["write_*", "defaultAction"],
  );
});

test("a verdict that turns on a definition is undetermined until the definition is given", () => {
  const region = { type: "string", "x-mcp-header": "Region" };
  const query = { name: "query", inputSchema: { type: "object", properties: { region } } };
  const pinned = { name: "pinned", inputSchema: { type: "object" } };
  const tools = join(folderOf({ "t.json": JSON.stringify({ tools: [query, pinned] }) }), "t.json");
  const folder = folderOf({
    "s.yaml": server({ toolProjection: { pins: { pinned: digestOf(pinned) } } }),
    "p.yaml": policy({
      upstreams: [
        { name: "a", tools: { deny: ["drop"] }, headers: { allow: [{ name: "Mcp-Param-Region", values: ["eu-*"] }] } },
      ],
    }),
    "p.yaml.test": table(
      "call: {tool: drop}, expect: deny",
      "call: {tool: pinned}, expect: deny, rule: {field: defaultAction}",
      "call: {tool: query, arguments: {region: eu-1}}, expect: allow",
      "call: {tool: query, arguments: {region: eu-1}, sendsHeaders: false}, expect: deny",
    ),
  });
  const without = report(folder);
  assert.deepEqual([without.status, without.statuses], [1, ["passed", "undetermined", "undetermined", "undetermined"]]);
  assert.deepEqual(report(folder, "--tools", `files=${tools}`).statuses, Array(4).fill("passed"));
});

test("a mistake in a table is an error with its line", () => {
  const { set } = load(server());
  const ok = "call: {tool: a}, expect: deny";
  for (const [text, wanted] of [
    [table(ok, `${ok}, caler: {id: a}`), /^6 tests\[1\].caler unknown field; did you mean "caller"/],
    [table("call: {tool: a}, expect: denny"), /^5 tests\[0\].expect .*did you mean "deny"/],
    [table("call: {tool: a}"), /^5 tests\[0\].expect is required/],
    [table("call: {tool: a, prompt: b}, expect: deny"), /^5 tests\[0\].call set exactly one/],
    [table(`${ok}, server: filez`), /^5 tests\[0\].server .*did you mean "files"/],
    [table(ok).replace("server: files\n", ""), /^4 tests\[0\].server is required/],
    [table(ok, ok).replace("t1", "t0"), /^6 .*used twice/],
    [
      table("call: {tool: a, arguments: {id: 9007199254740993}}, expect: deny"),
      /^5 .*arguments.id must be a number within/,
    ],
    [table("call: {tool: a, arguments: &a {b: *a}}, expect: deny"), /^\d .*(nested over|cannot be read)/],
    [policyYaml("files", "a"), /^2 kind a test file holds only/],
  ] as const) {
    const { tests, findings } = readTests(set, new Map([["t.yaml.test", text]]));
    assert.deepEqual(tests, []);
    assert.match(findings.map(({ line, field, message }) => `${line} ${field} ${message}`).join("\n"), wanted);
  }
});

test("the manifests' loader passes over a table, and having no test is a failure", () => {
  const { findings, passedOver } = load(`${server()}---\n${table("call: {tool: a}, expect: deny")}`);
  assert.deepEqual([findings, passedOver], [[], 1]);
  const { status, findings: errors } = report(folderOf({ "s.yaml": server() }));
  assert.equal(status, 1);
  assert.match(errors[0].message, /no tests found/);
});

test("a call that cannot happen is an error", () => {
  const joins = { gatewayRefs: [{ name: "main" }] };
  const gateway = (spec: object) => `---\n${manifestYaml("MCPGateway", "main", spec)}`;
  const issuer = { issuer: "https://id.example", audiences: ["mcp"] };
  const as = (caller: string, via = "") => `caller: {id: a, ${caller}}, call: {tool: a, ${via}}`;
  for (const [manifests, row, field] of [
    [server(), as(""), "caller"],
    [server(), as("tenant: acme, issuer: stdio")],
    [server(), "call: {tool: a, viaGateway: true}", "call.viaGateway"],
    [server({ auth: AUTH }), as("tenant: acme")],
    [server({ auth: AUTH }), as("tenant: acne"), "caller.tenant"],
    [server({ auth: { issuers: [issuer] } }), as("tenant: any")],
    [server({ auth: { issuers: [{ ...issuer, tenant: "acme" }] } }), as("tenant: any"), "caller.tenant"],
    [server({ auth: { serviceAccounts: { namespaces: ["agents"] } } }), as("tenant: agents")],
    [server(joins), as("tenant: acme")],
    [server(joins) + gateway({ auth: AUTH }), as("tenant: acme")],
    [server(joins) + gateway({}), as(""), "caller"],
    [server({ ...joins, auth: AUTH }) + gateway({}), as("", "viaGateway: true"), "caller"],
  ]) {
    const { set, findings: faults } = load(manifests);
    assert.deepEqual(
      faults.filter(({ severity }) => severity === "error"),
      [],
    );
    const { findings } = readTests(set, new Map([["t.yaml.test", table(`${row}, expect: deny`)]]));
    assert.deepEqual(
      findings.map((finding) => finding.field),
      field ? [`tests[0].${field}`] : [],
      manifests + row,
    );
  }
});

test("what a sidecar refuses before it judges is denied", () => {
  const unread = (args: string) =>
    `call: {tool: a, arguments: ${args}}, expect: deny, rule: {source: "default:framing"}`;
  const folder = folderOf({
    "s.yaml": server({ gatewayRefs: [{ name: "main" }], gateway: { maxRequestBytes: 4096 } }),
    "g.yaml": manifestYaml("MCPGateway", "main", {}),
    "s.yaml.test": table(
      "call: {tool: a}, expect: allow",
      'call: {tool: a, viaGateway: false}, expect: deny, rule: {source: "default:gateway-only"}',
      ...["{__proto__: {a: 1}}", "{a: 1, A: 2}", '{a: "\\ud800"}', `{a: ${"x".repeat(4096)}}`].map(unread),
    ),
  });
  assert.deepEqual(report(folder).statuses, Array(6).fill("passed"));
});

test("a table or a policy that its name hides is an error", () => {
  const hidden = ["a.json.test", "a.yaml.test.txt", "a.yaml.tests", "p.yaml.txt"];
  const passing = table("call: {tool: a}, expect: allow");
  const folder = folderOf({
    "s.yaml": server(),
    "s.yaml.test": passing,
    ...Object.fromEntries(hidden.map((name) => [name, ""])),
  });
  const { status, findings } = report(folder);
  assert.equal(status, 1);
  assert.deepEqual(
    findings.filter(({ severity }) => severity === "error").map(({ file }) => file),
    hidden,
  );
});

test("a file that may be a table, and a pasted quote or space, are warned of", () => {
  const folder = folderOf({
    "s.yaml": server(),
    "s.yaml.test": table("call: {tool: “a”}, expect: allow", "call: {tool: a\u00a0}, expect: allow"),
    "a.test": table("call: {tool: a}, expect: deny"),
  });
  const { status, stderr } = hangar(["test", "-f", "."], folder);
  assert.equal(status, 0);
  assert.deepEqual(
    stderr
      .trimEnd()
      .split("\n")
      .map((line) => line.split(": warning: ")[0]),
    ["s.yaml.test:5", "s.yaml.test:6", "a.test"],
  );
  const named = report(folder, "-f", "a.test");
  assert.deepEqual([named.statuses, named.findings.length], [["failed", "passed", "passed"], 2]);
});
