import assert from "node:assert/strict";
import { hash } from "node:crypto";
import { test } from "node:test";
import { documents, gatewayYaml, memberYaml, TRUST } from "../../support/cli/gateways.ts";
import { folderOf, hangar, manifestYaml, policyYaml, startRun } from "../../support/cli/hangar.ts";
import { RawClient, stateless, toolCall } from "../../support/raw-client.ts";
import { startRecordingServer } from "../../support/recording-server.ts";

const CALLERS = {
  intern: { groups: ["interns"], tenant: "acme" },
  boss: { groups: ["admins"], tenant: "acme" },
  guest: { groups: ["admins"] },
};
const auth = {
  apiKeys: Object.entries(CALLERS).map(([id, rest]) => ({
    principal: id,
    sha256: hash("sha256", `key-of-${id}`),
    ...rest,
  })),
  roleAssignments: ["intern", "boss"].map((principal) => ({ principal, role: "developer" })),
};
const grants = [
  { subjects: ["group:admins"], allow: ["files/*"] },
  { subjects: ["group:interns"], allow: ["files/read_*"] },
];
const MAIN = gatewayYaml("main", { auth, toolAccess: { grants } });
const FILES = memberYaml("files", "https://files.example/mcp");
const as = (id: keyof typeof CALLERS, tool: string, expect: string, call = {}) => ({
  caller: { id, ...CALLERS[id] },
  call: { tool, ...call },
  expect,
});

function run(manifests: string[], rows: object[], ...flags: string[]) {
  const tests = rows.map((row, index) => ({ name: `t${index}`, ...row }));
  const table = { apiVersion: "mcp-hangar.io/v1alpha2", kind: "PolicyTest", server: "files", tests };
  const folder = folderOf({ "m.yaml": documents(...manifests), "t.yaml.test": JSON.stringify(table) });
  return hangar(["test", "-f", ".", ...flags], folder);
}
const report = (manifests: string[], rows: object[]) => JSON.parse(run(manifests, rows, "-o", "json").stdout);
const statuses = (manifests: string[], rows: object[]) => report(manifests, rows).tests.map(({ status }) => status);

test("a call that the MCPGateway does not grant fails its test, which says where it was refused", () => {
  const { status, stdout } = run(
    [MAIN, FILES, policyYaml("files", "write_*")],
    [as("intern", "delete_repo", "allow"), as("boss", "delete_repo", "allow"), as("boss", "write_file", "allow")],
  );
  assert.match(stdout, /FAIL: t0\n.*got deny\n  decided at: MCPGateway\/default\/main\n.*main toolAccess.grants/);
  assert.match(stdout, /FAIL: t2\n.*\n  decided at: MCPServer\/default\/files, through MCPGateway\/default\/main\n/);
  assert.match(stdout, /1 test passed, 2 failed/);
  assert.equal(status, 1);
});

for (const mode of ["egress", "front_door"]) {
  test(`a table agrees with a running ${mode} MCPGateway on every caller and tool`, async (t) => {
    const upstream = await startRecordingServer();
    t.after(upstream.close);
    const manifests = [
      gatewayYaml("main", {
        auth,
        toolAccess: { mode, grants, deny: ["files/echo"] },
        ...(mode === "front_door" && { toolProjection: { flat: [] } }),
      }),
      memberYaml("files", upstream.url),
      policyYaml("files", "write_*"),
    ];
    const { origin } = await startRun(t, ["-f", folderOf({ "m.yaml": documents(...manifests) }), ...TRUST]);
    const rows = [];
    for (const id of ["intern", "boss", "guest"] as const) {
      const client = new RawClient(`${origin}/gateways/main/mcp`, { "x-api-key": `key-of-${id}` });
      for (const tool of ["echo", "read_file", "write_file", "delete_file"]) {
        const before = upstream.toolCalls.length;
        const calls = [{ mcp_server: "files", tool, arguments: {} }];
        await client.send(...stateless(toolCall("hangar_call", { calls })));
        rows.push(as(id, tool, upstream.toolCalls.length > before ? "allow" : "deny"));
      }
    }
    assert.equal(upstream.toolCalls.length, 3);
    assert.deepEqual(statuses(manifests, rows), Array(12).fill("passed"));
  });
}

test("a test holds on each of the server's MCPGateways, unless it names one", () => {
  const server = memberYaml("files", "https://files.example/mcp", {
    gatewayRefs: [{ name: "main" }, { name: "wide" }],
  });
  const manifests = [MAIN, gatewayYaml("wide", { auth }), server];
  const rows = [
    as("intern", "delete_repo", "deny"),
    as("intern", "delete_repo", "allow"),
    as("intern", "delete_repo", "deny", { gateway: "main" }),
    as("intern", "delete_repo", "allow", { gateway: "wide.default" }),
  ];
  assert.deepEqual(
    report(manifests, rows).tests.map(({ status, gateway }) => `${status} ${gateway.split("/")[2]}`),
    ["failed wide", "failed main", "passed main", "passed wide"],
  );
  const [finding] = report(manifests, [as("intern", "a", "deny", { gateway: "other" })]).findings;
  assert.match(`${finding.field} ${finding.message}`, /call.gateway .*do not name 'other.default'/);
});

test("no call is allowed through an MCPGateway that the files lack, or that the server cannot join", () => {
  const rows = [as("boss", "read_file", "allow"), as("boss", "write_file", "deny")];
  const policy = policyYaml("files", "write_*");
  assert.deepEqual(statuses([FILES, policy], rows), ["undetermined", "passed"]);
  assert.match(run([FILES, policy], rows).stdout, /turns on MCPGateway\/default\/main; add its manifest/);
  const choosy = gatewayYaml("main", { auth, allowedServers: { namespaceSelector: { matchLabels: { a: "b" } } } });
  assert.deepEqual(statuses([FILES, policy, choosy], rows), ["failed", "passed"]);
});

test("an MCPGateway's auth, size limit and mode refuse as they do when it runs", () => {
  const small = gatewayYaml("main", { auth, gateway: { maxRequestBytes: 4096 } });
  const stdio = (roles: string[], expect: string) => ({
    caller: { id: "me", issuer: "stdio", roles },
    call: { tool: "a" },
    expect,
  });
  const rows = [
    { call: { tool: "a" }, expect: "deny", rule: { source: "MCPGateway/default/main" } },
    as("boss", "a", "deny", { arguments: { a: "x".repeat(4096) } }),
    { caller: { id: "boss" }, call: { prompt: "a" }, expect: "deny", rule: { source: "default:unknown-target" } },
    stdio(["viewer"], "deny"),
    stdio(["developer"], "allow"),
  ];
  assert.deepEqual(statuses([small, FILES], rows), Array(5).fill("passed"));
});

test("a denial does not pass only because a guardrail has closed the direct route", () => {
  const guardrail = manifestYaml("MCPClusterEgressPolicy", "all", {
    mode: "Enforce",
    defaultAction: "Allow",
    namespaceSelector: {},
    require: { gatewayOnly: true },
  });
  const server = memberYaml("files", "https://files.example/mcp", { auth });
  const rows = [as("boss", "delete_repo", "deny"), as("boss", "delete_repo", "deny", { viaGateway: false })];
  assert.deepEqual(statuses([MAIN, server, guardrail], rows), ["failed", "passed"]);
});
