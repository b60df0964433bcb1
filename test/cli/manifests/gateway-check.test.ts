import assert from "node:assert/strict";
import { test } from "node:test";
import { documents, frontDoorYaml, gatewayYaml, inNamespace, memberYaml } from "../../support/cli/gateways.ts";
import { hangar, manifestYaml } from "../../support/cli/hangar.ts";

const member = (name: string, spec = {}) =>
  memberYaml(name, "https://mcp.example/mcp", { toolAccess: { deny: ["drop_*"] }, ...spec });
const FILES = member("files");
const GUEST = inNamespace("data", member("pg", { gatewayRefs: [{ name: "main", namespace: "default" }] }));
const BY_LABEL = gatewayYaml("main", { allowedServers: { namespaceSelector: { matchLabels: { team: "db" } } } });

function check(...texts: string[]) {
  const { status, stdout } = hangar(["check", "-f", "-", "-o", "json"], undefined, documents(...texts));
  const found = JSON.parse(stdout).findings.map(({ severity, field, message }) => `${severity} ${field}: ${message}`);
  return { status, found };
}

test("a front door over two namespaces, with a gateway-only guardrail, has no finding", () => {
  const gatewayRefs = [{ name: "main", namespace: "platform", prefix: "fs_" }];
  const gateway = frontDoorYaml("main", ["files/read_*"], {
    allowedServers: { namespaceSelector: {} },
    toolAccess: { mode: "front_door", grants: [{ subjects: ["group:dba"], allow: ["pg.data/*"] }] },
  });
  const guardrail = {
    mode: "Audit",
    namespaceSelector: {},
    serverSelector: {},
    require: { gatewayOnly: true, pinnedImage: false },
  };
  assert.deepEqual(
    check(
      inNamespace("platform", gateway),
      inNamespace("platform", member("files", { gatewayRefs })),
      inNamespace("data", member("pg", { gatewayRefs })),
      manifestYaml("MCPClusterEgressPolicy", "closed", guardrail),
    ),
    { status: 0, found: [] },
  );
});

const LABELLED = "apiVersion: v1\nkind: Namespace\nmetadata: {name: data, labels: {team: db}}\n";
const MISSPELT = { tenants: { acme: { deny: ["*", "f*/x", "flies/write_*"] } } };

for (const [what, status, texts, expected] of [
  [
    "flat under egress",
    1,
    [FILES, gatewayYaml("main", { toolProjection: { flat: [] } })],
    [/^error spec.toolProjection.flat: .*egress/],
  ],
  [
    "a front door with no flat",
    1,
    [FILES, gatewayYaml("main", { toolAccess: { mode: "front_door" } })],
    [/^error .*needs toolProjection.flat/],
  ],
  ["a front door with an empty flat", 0, [FILES, frontDoorYaml("main", [])], []],
  [
    "a front door with no auth",
    0,
    [FILES, frontDoorYaml("main", [], { auth: undefined })],
    [/^warning .*no HTTP caller can have a tenant/],
  ],
  [
    "a misspelt gateway",
    0,
    [FILES, gatewayYaml("mainn", {})],
    [/gatewayRefs\[0\]: .*did you mean "mainn"/, /no server .* joins/],
  ],
  [
    "a namespace that is not allowed",
    0,
    [FILES, GUEST, gatewayYaml("main", {})],
    [/gatewayRefs\[0\]: .*not allow servers of namespace data/],
  ],
  ["a namespace with the label", 0, [GUEST, LABELLED, BY_LABEL], []],
  ["a namespace without the label", 0, [GUEST, BY_LABEL], [/does not allow/, /no server .* joins/]],
  [
    "a misspelt server in a pattern",
    0,
    [FILES, gatewayYaml("main", { toolAccess: MISSPELT })],
    [/acme.deny\[2\]: .*names no server.*"files.default"/],
  ],
  [
    "a bare name of another namespace's server",
    0,
    [GUEST, frontDoorYaml("main", ["pg/*"], { allowedServers: { namespaceSelector: {} } })],
    [/flat\[0\]: .*did you mean "pg.data"/],
  ],
] as const) {
  test(`check of ${what}`, () => {
    const result = check(...texts);
    assert.deepEqual([result.status, result.found.length], [status, expected.length], result.found.join("\n"));
    expected.forEach((pattern, index) => assert.match(result.found[index], pattern));
  });
}
